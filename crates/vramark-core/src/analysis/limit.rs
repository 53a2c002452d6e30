//! Whether a run under a limit kept to it. The tracer refuses allocations, but cannot refuse a context's later growth.

use super::traced::Trace;
use crate::Bytes;
use crate::summary::{Gpu, Method};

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

pub struct UnderLimit<'a> {
    pub limit: Bytes,
    pub gpu: &'a Gpu,
    pub trace: &'a Trace,
    /// How the driver's own figures were obtained, and how many of the program's processes it listed.
    pub method: Option<Method>,
    pub listed: usize,
}

impl UnderLimit<'_> {
    /// Managed memory is not limited, and the driver may count it.
    fn allowed(&self) -> Bytes {
        self.limit + self.gpu.managed_peak_bytes.unwrap_or_default()
    }

    pub fn enforcement(&self) -> Enforcement {
        if self.trace.missed_a_process(self.listed) {
            Enforcement::Escaped
        } else if self.gpu.peak_bytes > Some(self.allowed()) {
            Enforcement::Passed
        } else if self.trace.with_late_overhead(self.method) > self.allowed() {
            Enforcement::PerhapsPassed
        } else {
            Enforcement::Kept
        }
    }

    /// Why the run does not show that the program fits, if it does not.
    pub fn loophole(&self) -> Option<String> {
        let (label, peak) = (self.gpu.label(), self.gpu.peak_bytes.unwrap_or_default());
        let at_most = self.trace.with_late_overhead(self.method);
        match self.enforcement() {
            Enforcement::Escaped => Some(format!("some of the memory on {label} was not traced")),
            _ if peak > self.allowed() + OVERSHOOT => Some(format!("the program held {peak} on {label}")),
            _ if at_most > self.allowed() + OVERSHOOT => {
                Some(format!("the program may have held {at_most} on {label}"))
            }
            _ => None,
        }
    }
}
