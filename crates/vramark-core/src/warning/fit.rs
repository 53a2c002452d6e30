//! Warnings about the answer of `vramark fit`.

use super::explanation::Explanation;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FitWarning {
    Adapts,
    WentWithout,
    CardRanOut,
    UnexplainedGrowth,
}

impl FitWarning {
    pub(super) fn explain(self) -> Explanation {
        match self {
            Self::Adapts => Explanation::new(
                "adapts",
                "The program adapts to the card: under a limit it does without much of its memory, and may be moving \
                 work to the host. So that it ends well shows nothing of what it needs.",
            )
            .remedy("Make it keep everything on the GPU, and fit it again."),
            Self::WentWithout => Explanation::new(
                "went_without",
                "In the run that this answer rests on, the program was refused memory and went on without it. That is \
                 harmless if it was a workspace or a cache.",
            )
            .remedy(
                "If it left work on the CPU, then it did not really fit: make it keep everything on the GPU, and fit \
                 it again.",
            ),
            Self::CardRanOut => Explanation::new(
                "card_ran_out",
                "The real card ran out of memory before the limit was reached, so more may fit than this shows.",
            )
            .remedy("Free the card, or use a larger one."),
            Self::UnexplainedGrowth => Explanation::new(
                "unexplained_growth",
                "Some runs were counted as not fitting because the card grew, though the driver did not tie that to the program.",
            )
            .remedy("If another program grew meanwhile, less may do: fit it again on a quiet card."),
        }
    }
}
