//! How long a caller waits for a driver that is slow to start or to answer.

use parking_lot::MutexGuard;
use vramark_core::Nanos;

use super::shared::Sampler;
use super::state::State;
use crate::now;

/// The longest that a measurement holds a program which has not asked for more, and when a longer wait is explained.
pub const BRIEF_WAIT: Nanos = Nanos::secs(3);
/// Without persistence mode, eight GPUs can take half a minute to start.
const FULL_WAIT: Nanos = Nanos::secs(60);
const TICK_WAIT: Nanos = Nanos::secs(1);
/// A stall holds up every GPU. So once one has answered, each of the others is given only this long.
const WAIT_PER_SILENT_GPU: Nanos = Nanos::secs(10);
/// How soon a waiter's Ctrl-C is noticed.
const POLL_PERIOD: Nanos = Nanos::millis(50);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Patience {
    /// For a question that will soon be asked again.
    Tick,
    /// For a measurement that is of use without its first seconds.
    Brief,
    /// For a question, or a measurement that something depends on.
    Full,
}

/// Whoever waits for the driver. It is called on the waiting thread, with no lock held.
pub trait Waiter {
    /// Tells the user why there is no answer yet.
    fn note(&self, message: &str);
    /// Once this is true it stays so, and the answers that were waited for mean nothing.
    fn is_interrupted(&self) -> bool;

    fn patience_with_questions(&self) -> Patience {
        Patience::Full
    }
}

/// For a loop's questions after its first. It leaves out a GPU that is late, so that the others keep their pace.
pub struct LaterTick;

impl Waiter for LaterTick {
    fn patience_with_questions(&self) -> Patience {
        Patience::Tick
    }

    fn note(&self, _message: &str) {}

    fn is_interrupted(&self) -> bool {
        false
    }
}

#[derive(Debug, thiserror::Error)]
#[error("interrupted while waiting for the driver")]
pub struct Interrupted;

/// How far the GPUs have got with starting, or with a question.
#[derive(Clone, Copy)]
pub struct Progress {
    pub began: Nanos,
    /// When a GPU last answered without an error.
    pub last_answer_at: Option<Nanos>,
    pub silent_gpus: usize,
}

impl Progress {
    pub fn deadline(&self, patience: Patience) -> Nanos {
        match (patience, self.last_answer_at) {
            (Patience::Tick, _) => self.began + TICK_WAIT,
            (Patience::Brief, _) => self.began + BRIEF_WAIT,
            (Patience::Full, None) => self.began + FULL_WAIT,
            (Patience::Full, Some(at)) => {
                (self.began + FULL_WAIT).min(at + WAIT_PER_SILENT_GPU.times(self.silent_gpus as f64))
            }
        }
    }
}

impl Sampler {
    /// Waits until `progress` gives `None`, or its deadline has passed. A long wait is explained by `note`.
    pub(super) fn wait_for_driver(
        &self,
        state: &mut MutexGuard<State>,
        patience: Patience,
        waiter: &dyn Waiter,
        note: &str,
        progress: impl Fn(&State) -> Option<Progress>,
    ) -> Result<(), Interrupted> {
        let mut next_poll_at = now() + POLL_PERIOD;
        let mut is_explained = patience != Patience::Full;
        while let Some(so_far) = progress(state)
            && now() < so_far.deadline(patience)
        {
            if now() < next_poll_at {
                self.wake_callers.wait_for(state, (next_poll_at.min(so_far.deadline(patience)) - now()).into());
                continue;
            }
            if MutexGuard::unlocked(state, || waiter.is_interrupted()) {
                return Err(Interrupted);
            }
            if !is_explained && now() >= so_far.began + BRIEF_WAIT {
                MutexGuard::unlocked(state, || waiter.note(note));
                is_explained = true;
            }
            next_poll_at = now() + POLL_PERIOD;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// In seconds from the beginning.
    fn waits(patience: Patience, last_answer_after: Option<u64>, silent_gpus: usize) -> f64 {
        let began = Nanos::secs(100);
        let last_answer_at = last_answer_after.map(|seconds| began + Nanos::secs(seconds));
        (Progress { began, last_answer_at, silent_gpus }.deadline(patience) - began).seconds()
    }

    #[test]
    fn a_silent_driver_gets_three_seconds_or_a_minute() {
        assert_eq!([waits(Patience::Brief, None, 1), waits(Patience::Brief, Some(2), 7)], [3.0, 3.0]);
        assert_eq!([waits(Patience::Full, None, 1), waits(Patience::Full, None, 8)], [60.0, 60.0]);
    }

    #[test]
    fn beside_a_gpu_that_answers_each_silent_one_gets_ten_seconds() {
        assert_eq!([waits(Patience::Full, Some(0), 1), waits(Patience::Full, Some(25), 1)], [10.0, 35.0]);
        assert_eq!([waits(Patience::Full, Some(0), 3), waits(Patience::Full, Some(25), 7)], [30.0, 60.0]);
    }
}
