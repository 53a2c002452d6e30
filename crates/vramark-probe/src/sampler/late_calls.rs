//! The driver's calls that have yet to return. One that is late is a gap in the sampling. It has hung only if it is
//! still out when a measurement ends.

use vramark_core::Nanos;
use vramark_core::recording::{Fault, LATE_CALL};

use crate::gpu::Failure;
use crate::planner::Call;

/// Calls share locks, so one that is late makes others late. Those get this, and a few times as long as any has taken.
const LATE_BEHIND_ANOTHER: Nanos = Nanos::millis(50);
/// A call that was slow last time gets twice as long, up to this. Otherwise a slow driver's answers would never count.
const LONGEST_ALLOWED: Nanos = Nanos::secs(5);

#[derive(Clone, Copy, PartialEq)]
pub struct CallInProgress {
    pub gpu: usize,
    pub call: Call,
    pub since: Nanos,
}

impl CallInProgress {
    pub fn as_hung(&self, now: Nanos) -> Fault {
        Failure::hung(now - self.since).into_fault(self.since, Some(self.gpu), self.call.source())
    }
}

#[derive(Default)]
pub struct DriverCalls {
    /// That of the driver's thread.
    pub current: Option<CallInProgress>,
    /// Those of the threads that it has replaced.
    pub set_aside: Vec<CallInProgress>,
    /// The longest that a call has taken without being set aside.
    pub slowest: Nanos,
}

impl DriverCalls {
    /// How long the current call may take before it is set aside.
    pub fn time_allowed(&self, took_last_time: Nanos) -> Nanos {
        let behind_another = LATE_CALL.min(LATE_BEHIND_ANOTHER + self.slowest.times(3.0));
        let usual = if self.set_aside.is_empty() { LATE_CALL } else { behind_another };
        usual.max(took_last_time.times(2.0).min(LONGEST_ALLOWED))
    }

    /// The oldest comes first.
    pub fn late(&self, now: Nanos) -> impl Iterator<Item = CallInProgress> {
        self.set_aside.iter().copied().chain(self.current.filter(|call| now > call.since + LATE_CALL))
    }
}
