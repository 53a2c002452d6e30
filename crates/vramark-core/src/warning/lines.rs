//! Where the lines tell less than they should.

use super::explanation::Explanation;
use crate::recording::{LinesGap, MAX_STACKS};
use crate::summary::Line;

#[derive(Clone, Debug, PartialEq)]
pub enum LinesWarning {
    Gap(LinesGap),
    TensorsUnseen,
    /// A line that is a part of the peak, but held less or nothing when the most was alive.
    BesideIdleCache {
        gpu: String,
        line: Line,
    },
}

impl LinesWarning {
    pub(super) fn explain(&self) -> Explanation {
        match self {
            Self::Gap(LinesGap::UnknownPython { version }) => Explanation::new(
                "unknown_python",
                format!("The frames of this build of Python {version} cannot be read, so its memory has no lines."),
            )
            .remedy("Use a release of CPython 3.10 to 3.14, or a newer vramark."),
            Self::Gap(LinesGap::TooManyStacks) => Explanation::new(
                "too_many_stacks",
                format!("The program allocated from over {MAX_STACKS} stacks, and the later ones have no lines."),
            )
            .remedy("Measure a smaller part of it."),
            Self::Gap(LinesGap::Lost) => Explanation::new(
                "lines_lost",
                "Some of a process's allocations and frees were not passed on, so the lines may be wrong.",
            )
            .remedy("See that TMPDIR has room, and that vramark is not stopped while the program runs."),
            Self::BesideIdleCache { gpu, line } => Explanation::new(
                "peak_beside_cache",
                format!(
                    "The peak on {gpu} came at another moment than the lines show: {} held {} beside PyTorch's \
                     cache, and the table counts that as cache.",
                    line.place(),
                    line.bytes
                ),
            )
            .remedy("Call torch.cuda.empty_cache() before that line, to give back what PyTorch no longer uses."),
            Self::TensorsUnseen => Explanation::new(
                "tensors_unseen",
                "PyTorch did not report tensors for the memory that it took, so the lines are the driver's view: its \
                 cache counts to whichever line made it grow.",
            )
            .remedy("To see tensors, use one of PyTorch's own allocators, with caching on."),
        }
    }
}
