//! Holds back the signals that would end vramark, until it is ready for them.

use std::mem::zeroed;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI32};

use libc::*;
use vramark_core::Nanos;

use super::kernel::{self, take_signal};
use super::signal::set_of;
use crate::exit;

pub const ENDING: [c_int; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];

/// The other signals that are passed on: all that someone might send, and that do not mean a fault in vramark.
pub fn relayed() -> impl Iterator<Item = c_int> {
    let named = [SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH, SIGTSTP, SIGCONT, SIGXCPU, SIGABRT, SIGVTALRM, SIGPROF, SIGIO];
    named.into_iter().chain(kernel::more_signals())
}

/// The last signal to end that has been taken, or 0.
pub static TOLD_TO_END: AtomicI32 = AtomicI32::new(0);
/// Whether SIGINT has killed the command, or has broken off vramark's own work.
pub static ENDED_BY_SIGINT: AtomicBool = AtomicBool::new(false);

/// The mask from before any signal was held, which commands get.
pub static INHERITED_MASK: OnceLock<sigset_t> = OnceLock::new();

/// The exit code for a signal to end, if one has been taken.
pub fn told_to_end() -> Option<i32> {
    let number = TOLD_TO_END.load(Relaxed);
    (number != 0).then_some(exit::SIGNAL_BASE + number)
}

fn is_ignored(number: c_int) -> bool {
    // SAFETY: with no new action given, the call only fills `action`, which is plain data.
    unsafe {
        let mut action: sigaction = zeroed();
        sigaction(number, null(), &mut action) == 0 && action.sa_sigaction == SIG_IGN
    }
}

/// While this lives, the signals that would end vramark wait to be asked for.
pub struct Interrupts {
    mask_before: sigset_t,
}

impl Interrupts {
    pub fn new() -> Self {
        Self::holding([])
    }

    /// For a program that has the whole screen, and would leave it in disorder if it were stopped.
    pub fn without_stopping() -> Self {
        Self::holding([SIGTSTP])
    }

    pub(super) fn holding(more: impl IntoIterator<Item = c_int>) -> Self {
        // SAFETY: it changes only this thread's mask, through pointers to live plain data.
        unsafe {
            let mut mask_before = zeroed();
            pthread_sigmask(SIG_BLOCK, &set_of(ENDING.into_iter().chain(more)), &mut mask_before);
            INHERITED_MASK.get_or_init(|| mask_before);
            Self { mask_before }
        }
    }

    /// Sleeps for `time`, unless vramark is told to end. Then it returns the exit code for that.
    pub fn wait(&self, time: Nanos) -> Option<i32> {
        let signal = take_signal(&set_of(ENDING.into_iter().filter(|&number| !is_ignored(number))), time)?;
        TOLD_TO_END.store(signal.number, Relaxed);
        ENDED_BY_SIGINT.store(signal.number == SIGINT, Relaxed);
        Some(exit::SIGNAL_BASE + signal.number)
    }
}

impl Drop for Interrupts {
    fn drop(&mut self) {
        // What is pending was meant for the work that is over, and for any that was to follow.
        self.wait(Nanos::ZERO);
        while take_signal(&set_of(ENDING.into_iter().chain(relayed())), Nanos::ZERO).is_some() {}
        // SAFETY: it changes only this thread's mask.
        unsafe { pthread_sigmask(SIG_SETMASK, &self.mask_before, null_mut()) };
    }
}
