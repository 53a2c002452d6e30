//! Warnings about one GPU's figures.

use super::explanation::Explanation;
use crate::words::plural;
use crate::{Bounds, Bytes};

/// Why Windows's counters are of no use, when they gave no error of their own.
pub const IMPOSSIBLE_COUNT: &str = "they gave an impossible value, above the card's size";

const SHARE_PIDS: &str = "Use `vramark run --trace`, or start the container with --pid=host.";

const FORBID_SPILLS: &str = "To have it fail instead, set \"CUDA - Sysmem Fallback Policy\" to \"Prefer No Sysmem \
                             Fallback\" in NVIDIA Control Panel, under Manage 3D settings.";

#[derive(Clone, Debug, PartialEq)]
pub enum GpuWarning {
    NoFigure,
    /// The peak is the card's growth.
    CardOnly,
    SeveralInferred {
        processes: usize,
    },
    /// The program was running already, and could be any of so many.
    AmongOthers {
        processes: usize,
        peak: Bounds,
    },
    /// So many may have been the program's.
    UnknownOwner {
        processes: usize,
        peak: Bounds,
    },
    WholeSandbox,
    UnexplainedGrowth(Bounds),
    UnlistedMemory(Bytes),
    /// Only PyTorch's counter saw the peak.
    BriefPeak(Bounds),
    /// The driver showed far more than the tracer.
    Untraced,
    MuchOverhead(Bytes),
    Preallocation(Preallocator),
    CountersUnusable {
        why: String,
    },
    Spilled(Bytes),
    MayHaveSpilled,
    Throttled {
        reasons: Vec<String>,
    },
    BusyNeighbour,
}

/// A framework that takes a fixed share of a card.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Preallocator {
    Jax,
    TensorFlow,
    Vllm,
}

impl GpuWarning {
    pub(super) fn explain(&self, gpu: &str) -> Explanation {
        match self {
            Self::NoFigure => Explanation::new(
                "no_gpu_figure",
                format!("{gpu} gave neither its used memory nor a figure for the program, so its peak is unknown."),
            ),
            Self::CardOnly => Explanation::new(
                "device_delta",
                format!(
                    "The driver did not show which memory on {gpu} is the program's, so its peak is the card's growth."
                ),
            )
            .remedy("That leaves out what it held before, and other programs move it too: use a quiet card."),
            Self::SeveralInferred { processes } => Explanation::new(
                "several_inferred",
                format!(
                    "On {gpu}, {processes} processes with another namespace's PIDs count as the program's, since \
                     each left when one of its own processes ended."
                ),
            )
            .remedy("Start the container with --pid=host to be sure."),
            Self::AmongOthers { processes, peak } => Explanation::new(
                "device_delta",
                format!(
                    "{gpu} has {} that could be the program, and the driver does not show which one is. It held {}. \
                     Its growth is the whole card's.",
                    plural(*processes, "process", "processes"),
                    amount(*peak)
                ),
            )
            .remedy(SHARE_PIDS),
            Self::UnknownOwner { processes, peak } => Explanation::new(
                "unknown_owner",
                format!(
                    "{gpu} had {} that could be the program's or another's. The program held {}.",
                    plural(*processes, "process", "processes"),
                    amount(*peak)
                ),
            )
            .remedy(SHARE_PIDS),
            Self::WholeSandbox => Explanation::new(
                "whole_sandbox",
                format!(
                    "The driver lists this whole sandbox as one process, so the peak on {gpu} is the sandbox's growth."
                ),
            )
            .remedy("Run nothing else on the GPU in it, or use `vramark run --trace`."),
            Self::UnexplainedGrowth(Bounds { at_least, at_most }) => Explanation::new(
                "unexplained_growth",
                format!(
                    "{gpu} grew while no process list showed whose the memory was: the program held {at_least}, and \
                     perhaps up to {at_most}."
                ),
            )
            .remedy("For a closer figure, use `vramark run --trace` or a quiet card."),
            Self::UnlistedMemory(bytes) => Explanation::new(
                "unlisted_memory",
                format!(
                    "{gpu} grew by {bytes} more than its listed processes: managed memory, or a process in another \
                     container."
                ),
            )
            .remedy("If the program uses managed memory, go by the figure for \"at most\"."),
            Self::BriefPeak(Bounds { at_least, at_most }) => Explanation::new(
                "brief_peak",
                format!(
                    "PyTorch's counter shows a peak on {gpu} that came and went between two samples: at least \
                     {at_least}, and up to {at_most} with the context."
                ),
            )
            .remedy("`vramark run --trace` sees such peaks exactly."),
            Self::Untraced => Explanation::new(
                "untraced_memory",
                format!(
                    "On {gpu} the driver showed far more than was traced, so the report goes by the driver. Graphics, \
                     libraries loaded with RTLD_DEEPBIND, and processes without LD_PRELOAD or of another user escape \
                     tracing."
                ),
            ),
            Self::MuchOverhead(bytes) => Explanation::new(
                "untraced_memory",
                format!(
                    "On {gpu}, {bytes} of the peak was in no traced allocation. Kernels, stacks and graphs can take \
                     that much. So can graphics and libraries loaded with RTLD_DEEPBIND, whose short peaks may be \
                     missed."
                ),
            ),
            Self::Preallocation(framework) => {
                let cause = format!("The peak on {gpu} looks like {} whatever the model.", framework.habit());
                Explanation::new("preallocation", cause)
                    .remedy(format!("To see what it needs, use {}, or `vramark fit`.", framework.setting()))
            }
            Self::CountersUnusable { why } => Explanation::new(
                "counters_unusable",
                format!("Windows's performance counters did not give each process's memory on {gpu} ({why})."),
            )
            .remedy("If Task Manager lacks it too, update the driver, or rebuild the counters with `lodctr /R`."),
            Self::Spilled(bytes) => Explanation::new(
                "spilled",
                format!(
                    "The program has spilled: while {gpu} was nearly full, its shared GPU memory grew by {bytes}. That \
                     is system memory, which is far slower and not in the peak."
                ),
            )
            .remedy(FORBID_SPILLS),
            Self::MayHaveSpilled => Explanation::new(
                "may_have_spilled",
                format!(
                    "{gpu} was nearly full. On Windows and WSL2, CUDA then spills into slow system memory, which \
                     could not be seen here: look at shared GPU memory in Task Manager."
                ),
            )
            .remedy(FORBID_SPILLS),
            Self::Throttled { reasons } => {
                Explanation::new("throttled", format!("{gpu} held its clocks down ({}).", reasons.join(", ")))
                    .remedy("With more cooling or power it would be faster.")
            }
            Self::BusyNeighbour => Explanation::new(
                "busy_neighbour",
                format!("{gpu} was already busy, with other processes on it, and they slow the calls."),
            )
            .remedy("Use an idle GPU."),
        }
    }
}

fn amount(Bounds { at_least, at_most }: Bounds) -> String {
    if at_least == at_most {
        at_most.to_string()
    } else if at_least == Bytes::ZERO {
        format!("anything up to {at_most}")
    } else {
        format!("between {at_least} and {at_most}")
    }
}

impl Preallocator {
    fn habit(self) -> &'static str {
        match self {
            Self::Jax => "JAX, which takes 75% of the card",
            Self::TensorFlow => "TensorFlow, which takes nearly all of the card",
            Self::Vllm => "vLLM, which takes 90% of the card",
        }
    }

    fn setting(self) -> &'static str {
        match self {
            Self::Jax => "XLA_PYTHON_CLIENT_PREALLOCATE=false",
            Self::TensorFlow => "TF_FORCE_GPU_ALLOW_GROWTH=true",
            Self::Vllm => "a lower --gpu-memory-utilization",
        }
    }
}
