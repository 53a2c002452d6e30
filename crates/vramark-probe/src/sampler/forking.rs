//! Keeps the sampler's threads out of the driver while the process forks, so that the child copies no held lock.

use std::sync::Arc;

use parking_lot::MutexGuard;
use vramark_core::Nanos;

use super::shared::Sampler;
use super::state::State;

/// How long a fork waits for the threads, and a question for a fork.
pub const FORK_TIMEOUT: Nanos = Nanos::secs(1);

impl Sampler {
    /// Ends the threads, unless they hang. Call it before a fork.
    pub fn park(&self) {
        let mut state = self.state.lock();
        state.forks_under_way += 1;
        self.wake_driver_thread.notify_all();
        self.wake_host_thread.notify_all();
        let is_busy =
            |state: &mut State| state.driver_thread.is_running || state.host_thread.is_running || state.askers > 0;
        self.wake_callers.wait_while_for(&mut state, is_busy, FORK_TIMEOUT.into());
        let State { driver_thread, host_thread, .. } = &mut *state;
        for thread in [driver_thread, host_thread] {
            if !thread.is_running
                && let Some(handle) = thread.handle.take()
            {
                let _ = handle.join();
            }
        }
    }

    /// Does `work` with a recording, whose lock a child must not copy while it is held.
    pub(crate) fn between_forks<T>(&self, work: impl FnOnce() -> T) -> T {
        let mut state = self.state.lock();
        self.hold_off_forks(&mut state);
        let result = MutexGuard::unlocked(&mut state, work);
        self.allow_forks(&mut state);
        result
    }

    /// Waits for the forks under way, and makes later ones wait for [`Self::allow_forks`].
    pub(super) fn hold_off_forks(&self, state: &mut MutexGuard<State>) {
        self.wake_callers.wait_while_for(state, |state| state.forks_under_way > 0, FORK_TIMEOUT.into());
        state.askers += 1;
    }

    pub(super) fn allow_forks(&self, state: &mut State) {
        state.askers -= 1;
        self.wake_callers.notify_all();
    }

    /// Call it in the parent, after the fork. The child must leave this sampler alone.
    pub fn resume(self: &Arc<Self>) {
        let mut state = self.state.lock();
        state.forks_under_way = state.forks_under_way.saturating_sub(1);
        self.wake_callers.notify_all();
        if !state.subscribers.is_empty() || state.syncs.wanted.is_some() {
            self.ensure_threads(&mut state);
        }
    }
}
