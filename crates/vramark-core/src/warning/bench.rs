//! Warnings about a benchmark's times.

use super::explanation::Explanation;
use crate::Nanos;

#[derive(Clone, Debug, PartialEq)]
pub enum BenchWarning {
    Outliers {
        slow: usize,
        calls: usize,
        slowest: Nanos,
    },
    Drift {
        early: Nanos,
        late: Nanos,
    },
    Interrupted {
        calls: usize,
    },
    SharedProcess,
    /// CUDA was not asked for, and would not have been used.
    CudaLeftOut {
        model: String,
        why: String,
    },
}

impl BenchWarning {
    pub(super) fn explain(&self) -> Explanation {
        match self {
            Self::Outliers { slow, calls, slowest } => Explanation::new(
                "outliers",
                format!("{slow} of {calls} calls were far slower than the rest, up to {slowest}."),
            )
            .remedy("Go by the median, or try a quieter machine."),
            Self::Drift { early, late } => {
                Explanation::new("drift", format!("The calls took {early} at first and {late} at the end."))
                    .remedy("Warm up for longer, and look for heat or other load.")
            }
            Self::Interrupted { calls } => {
                Explanation::new("interrupted", format!("It was interrupted; the figures are from {calls} calls."))
            }
            Self::SharedProcess => Explanation::new(
                "shared_process",
                "These rows share one process's memory, so each peak includes what the others hold.",
            )
            .remedy("`vramark bench` gives each row a process of its own."),
            Self::CudaLeftOut { model, why } => {
                Explanation::new("cuda_left_out", format!("{model} was not run on CUDA: {why}."))
            }
        }
    }
}
