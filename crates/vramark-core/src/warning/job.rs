//! Warnings about the ranks of a job together.

use super::explanation::Explanation;
use crate::Bytes;
use crate::words::spell_ranks;

#[derive(Clone, Debug, PartialEq)]
pub enum JobWarning {
    MissingRanks(Vec<u32>),
    DuplicateRanks(Vec<u32>),
    /// `most` is what they take of any one of the GPUs.
    StrayContexts {
        ranks: Vec<u32>,
        gpus: Vec<String>,
        most: Bytes,
    },
    UnreadableFile {
        error: String,
    },
}

impl JobWarning {
    pub(super) fn explain(&self) -> Explanation {
        let spell = |ranks: &[u32]| spell_ranks(ranks.iter().copied());
        match self {
            Self::MissingRanks(ranks) => {
                Explanation::new("missing_ranks", format!("Nothing was seen of {}.", spell(ranks)))
                    .remedy("Give every task's recording, and put {rank} in the name after -o.")
            }
            Self::DuplicateRanks(ranks) => {
                Explanation::new("duplicate_ranks", format!("There is more than one recording of {}.", spell(ranks)))
                    .remedy("Give the files of one job alone.")
            }
            Self::StrayContexts { ranks, gpus, most } => Explanation::new(
                "stray_context",
                format!("Stray contexts take up to {most} of {}, left there by {}.", gpus.join(", "), spell(ranks)),
            )
            .remedy(
                "Choose each rank's device before it first uses CUDA, as with torch.cuda.set_device(local_rank), and \
                 give torch.load a map_location.",
            ),
            Self::UnreadableFile { error } => Explanation::new("unreadable_file", format!("Left out: {error}.")),
        }
    }
}
