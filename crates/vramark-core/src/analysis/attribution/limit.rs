//! Whether a run under a limit kept to it. The tracer refuses allocations, but cannot refuse a context's later growth.

use super::tracer::TracerAndDriver;
use crate::Bytes;
use crate::summary::Gpu;
use crate::warning::Loophole;

/// Pools grow in steps, and kernels load late, so this much too much does not yet void a run.
const OVERSHOOT: Bytes = Bytes::mib(64);

/// From the best case to the worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Enforcement {
    #[default]
    Kept,
    /// Growth that the driver did not tie to the program, or to the moment of its peak, would take it past the limit.
    PerhapsPassed,
    Passed,
    /// Some of the program was not held to the limit at all.
    Escaped,
}

/// How one GPU fared under the limit.
pub struct UnderLimit {
    pub enforcement: Enforcement,
    /// Why the run does not show that the program fits, if it does not.
    pub loophole: Option<Loophole>,
}

impl UnderLimit {
    /// `listed` is how many of the program's processes the driver listed on the GPU.
    pub fn new(limit: Bytes, gpu: &Gpu, tracer: &TracerAndDriver, listed: usize) -> Self {
        if tracer.missed_a_process(listed) {
            return Self { enforcement: Enforcement::Escaped, loophole: Some(Loophole::Untraced { gpu: gpu.label() }) };
        }
        // Managed memory is not limited, and the driver may count it.
        let allowed = limit + gpu.managed_peak_bytes.unwrap_or_default();
        let peak = gpu.peak_bytes.unwrap_or_default();
        let at_most = tracer.peak_with_late_overhead();
        let enforcement = if peak > allowed {
            Enforcement::Passed
        } else if at_most > allowed {
            Enforcement::PerhapsPassed
        } else {
            Enforcement::Kept
        };
        let loophole = if peak > allowed + OVERSHOOT {
            Some(Loophole::Held { gpu: gpu.label(), bytes: peak })
        } else if at_most > allowed + OVERSHOOT {
            Some(Loophole::MayHaveHeld { gpu: gpu.label(), bytes: at_most })
        } else {
            None
        };
        Self { enforcement, loophole }
    }
}
