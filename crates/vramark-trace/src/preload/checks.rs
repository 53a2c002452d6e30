//! Pauses in which vramark reads a process's overhead from the driver. No hook sees a context's own memory, which also
//! grows late, as kernels load. So the process pauses wherever such growth could otherwise be missed for good.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::process::{self, CheckSpacing, Process};
use super::{elf, sys};
use crate::counters::{Cell, Trouble};

/// With less room than this, or than an eighth of the limit, late overhead could decide what fits.
const NEAR: u64 = 1 << 30;
/// Each check at a peak makes the next wait for this much more growth, so that small steps cost few pauses.
const SPACING: u64 = 256 << 10;

/// If a check is due at this peak, it also sets the peak at which the next one is.
fn take_if_due(spacing: &CheckSpacing, peak: u64) -> bool {
    let is_due = peak >= spacing.next_at.load(Relaxed);
    if is_due {
        let earlier_checks = spacing.checks.fetch_add(1, Relaxed);
        spacing.next_at.store(peak.saturating_add(earlier_checks * SPACING), Relaxed);
    }
    is_due
}

#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = check_at_exit;

extern "C" fn check_at_exit() {
    if let Some(process) = process::joined() {
        process.check_overhead();
    }
}

/// Children of `multiprocessing` leave this way, which runs no finaliser.
#[unsafe(no_mangle)]
extern "C" fn _exit(status: i32) -> ! {
    check_at_exit();
    // A sanitiser has one of its own, which sets the status.
    dynamic!(elf::next_function, c"_exit"(status => i32) -> ());
    sys::_Exit(status)
}

impl Process {
    /// Raises a flag, and returns whether vramark has lowered it in time.
    pub fn ask_vramark(&self, flag: &AtomicU64) -> bool {
        flag.store(1, SeqCst);
        sys::wait_until(200, || flag.load(SeqCst) == 0 || self.counters.answering.load(SeqCst) == 0);
        let answered = flag.load(SeqCst) == 0;
        if !answered {
            self.counters.answering.store(0, SeqCst);
        }
        answered
    }

    fn cells(&self) -> impl Iterator<Item = &Cell> {
        self.counters.gpus.iter().take_while(|gpu| gpu.key.load(SeqCst) != 0).map(|gpu| &gpu.cells[self.slot])
    }

    pub fn check_overhead(&self) {
        let has_context = self.cells().any(|cell| cell.contexts.load(SeqCst) != 0);
        if has_context && !self.ask_vramark(&self.counters.unchecked[self.slot]) {
            self.counters.report(Trouble::NoAnswer);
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
        if is_near
            && total > self.counters.gpus[gpu].total_peak.load(Relaxed)
            && take_if_due(&self.checks.before_growth, total)
        {
            self.check_overhead();
        }
    }

    /// Before the first free after a new peak, which is the last chance to see that peak with its overhead.
    #[inline]
    pub fn check_new_peak(&self) {
        if self.checks.has_new_peak.load(Relaxed) {
            self.checks.has_new_peak.store(false, Relaxed);
            let peak = self.cells().map(|cell| cell.peak.load(Relaxed)).sum();
            if take_if_due(&self.checks.before_free, peak) {
                self.check_overhead();
            }
        }
    }
}
