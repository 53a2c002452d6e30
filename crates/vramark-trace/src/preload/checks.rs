//! Pauses in which vramark reads a process's overhead from the driver. No hook sees a context's own memory, which also
//! grows late, as kernels load. So the process stands still where such growth could otherwise be missed for good.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::process::{self, Process};
use super::sys;

/// The longest that a process waits, in steps of 200 µs.
const PATIENCE: u32 = 10_000;
/// With less room than this, or than an eighth of the limit, late overhead could decide what fits.
const NEAR: u64 = 1 << 30;

#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = check_at_exit;

extern "C" fn check_at_exit() {
    if let Some(process) = process::joined() {
        process.check_overhead();
    }
}

impl Process {
    /// Raises a flag, and returns whether vramark has lowered it in time.
    pub fn ask_vramark(&self, flag: &AtomicU64) -> bool {
        flag.store(1, SeqCst);
        for _ in 0..PATIENCE {
            if flag.load(SeqCst) == 0 || self.counters.answering.load(SeqCst) == 0 {
                break;
            }
            sys::usleep(200);
        }
        let answered = flag.load(SeqCst) == 0;
        if !answered {
            self.counters.answering.store(0, SeqCst);
        }
        answered
    }

    pub fn check_overhead(&self) {
        let mut gpus = self.counters.gpus.iter().take_while(|gpu| gpu.key.load(SeqCst) != 0);
        if gpus.any(|gpu| gpu.cells[self.slot].contexts.load(SeqCst) != 0) {
            self.ask_vramark(&self.counters.unchecked[self.slot]);
        }
    }

    /// Before a new peak near the limit: a program that is refused in time can still empty its cache, and fit.
    #[inline]
    pub fn check_near_limit(&self, gpu: usize, growth: u64) {
        if !self.is_limited() || growth == 0 {
            return;
        }
        let total = self.counters.sums(gpu).total.saturating_add(growth);
        let is_near = total <= self.limit && self.limit - total < NEAR.max(self.limit / 8);
        if is_near && total > self.counters.gpus[gpu].total_peak.load(Relaxed) {
            self.check_overhead();
        }
    }

    /// Before the first free after a new peak under a limit: with its overhead, that peak may have passed the limit.
    #[inline]
    pub fn check_new_peak(&self) {
        if self.has_new_peak.load(Relaxed) {
            self.has_new_peak.store(false, Relaxed);
            self.check_overhead();
        }
    }
}
