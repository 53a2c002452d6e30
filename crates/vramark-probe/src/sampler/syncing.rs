//! Waits for fresh readings at a sync point, though not for ever.

use std::sync::Arc;

use parking_lot::MutexGuard;
use vramark_core::Nanos;

use super::shared::Sampler;
use super::state::State;
use crate::now;
use crate::planner::SyncPoint;

pub const SYNC_TIMEOUT: Nanos = Nanos::secs(1);
/// What a sync point is given when its caller has next to no time left.
const SHORTEST_TIMEOUT: Nanos = Nanos::millis(200);
/// A start or a stop waits for a late call until it is this old, so a call that has hung is waited for only once.
const STALL_WORTH_WAITING_FOR: Nanos = Nanos::secs(2);

/// A sync point is usually done sooner than a sleeping thread can be woken, so its waiter first spins for this long.
const SPIN_TIME: Nanos = Nanos::micros(150);
/// After that, it looks this often for a call that is late.
pub const WATCHDOG_PERIOD: Nanos = Nanos::millis(20);

pub enum Readings {
    Fresh,
    /// A stall has kept some GPU unread.
    Missing {
        since: Nanos,
    },
}

impl Sampler {
    /// Has the driver's thread read every card now. Returns whether that was done by the deadline.
    pub(super) fn sync(self: &Arc<Self>, state: &mut MutexGuard<State>, point: SyncPoint, deadline: Nanos) -> bool {
        let asked_at = now();
        let has_gpus = !state.devices.is_empty();
        // One that has already begun may have read a card before now.
        let awaited = state.syncs.begun + 1;
        if has_gpus {
            state.syncs.wanted = state.syncs.wanted.max(Some(point));
            self.ensure_threads(state);
            self.wake_driver_thread.notify_one();
        }
        if let Some(record) = MutexGuard::unlocked(state, || self.sample_root_process()) {
            state.publish(&record);
        }
        while has_gpus && state.syncs.done < awaited {
            if now() >= deadline {
                return false;
            } else if now() < asked_at + SPIN_TIME {
                MutexGuard::unlocked(state, std::thread::yield_now);
            } else {
                self.wake_callers.wait_for(state, (deadline - now()).min(WATCHDOG_PERIOD).into());
                self.replace_driver_thread_if_late(state);
            }
        }
        true
    }

    /// For a start or a stop, whose readings matter most: it sits out a short stall, and then asks again.
    pub(super) fn sync_despite_a_stall(
        self: &Arc<Self>,
        state: &mut MutexGuard<State>,
        point: SyncPoint,
        deadline: Nanos,
    ) -> Readings {
        let asked_at = now();
        let own_deadline = || now() + (deadline - now()).clamp(SHORTEST_TIMEOUT, SYNC_TIMEOUT);
        let mut is_done = self.sync(state, point, own_deadline());
        let has_met_a_stall = state.planner.has_unwatched_gpu() || state.driver_calls.late(now()).next().is_some();
        if has_met_a_stall && self.sit_out_the_stall(state, deadline) {
            is_done = self.sync(state, point, own_deadline());
        }
        if !is_done {
            state.planner.forget_readings_before(asked_at);
        }
        let stalled_at = state.driver_calls.late(now()).next().map_or(asked_at, |call| call.since);
        if state.planner.has_unwatched_gpu() { Readings::Missing { since: stalled_at } } else { Readings::Fresh }
    }

    /// Returns whether every late call has come back.
    fn sit_out_the_stall(&self, state: &mut MutexGuard<State>, deadline: Nanos) -> bool {
        loop {
            let Some(oldest) = state.driver_calls.late(now()).next() else { return true };
            let time_left = deadline.min(oldest.since + STALL_WORTH_WAITING_FOR) - now();
            if time_left == Nanos::ZERO {
                return false;
            }
            self.wake_callers.wait_for(state, time_left.min(WATCHDOG_PERIOD).into());
        }
    }
}
