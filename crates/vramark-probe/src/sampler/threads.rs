//! The sampler's two threads: one calls the driver, and one samples the host and is the first one's watchdog.

use std::sync::Arc;

use parking_lot::MutexGuard;
use vramark_core::Nanos;

use super::driver_calls::Replaced;
use super::host_samples::HostPacing;
use super::shared::Sampler;
use super::state::{State, Thread};
use crate::gpu::Failure;
use crate::planner::Step;
use crate::{now, spawn};

/// With nobody to serve, the threads make no call, and after this long they end.
const IDLE_TIMEOUT: Nanos = Nanos::millis(200);
/// A block subscribes this soon after its sync point, and should not have to wake the driver's thread for that.
const SUBSCRIPTION_DELAY: Nanos = Nanos::millis(1);

/// The host is sampled more often early on, for the sake of short commands and blocks.
const EARLY_TIME: Nanos = Nanos::secs(2);
const EARLY_HOST_PERIOD: Nanos = Nanos::millis(20);
const HOST_PERIOD: Nanos = Nanos::millis(100);

/// A call counts as hung a little before its waiter gives up, which leaves time to read the other GPUs.
const HANG_TIMEOUT: Nanos = Nanos::millis(800);

impl State {
    fn has_work(&self) -> bool {
        !self.subscribers.is_empty() || self.syncs.wanted.is_some() || !self.planner.is_idle()
    }

    fn threads_should_end(&self) -> bool {
        self.forks_under_way > 0 || (!self.has_work() && now() >= self.last_used_at + IDLE_TIMEOUT)
    }

    /// Calls share locks, so one that has hung makes others hang. Those get only a few times as long as any has taken.
    fn hang_timeout(&self) -> Nanos {
        match self.driver_calls.stuck_threads {
            0 => HANG_TIMEOUT,
            _ => HANG_TIMEOUT.min(Nanos::millis(50) + self.driver_calls.slowest.times(3.0)),
        }
    }

    fn host_period(&self) -> Nanos {
        let is_early = now() < self.last_used_at + EARLY_TIME;
        if is_early && !self.planner.lists_paused { EARLY_HOST_PERIOD } else { HOST_PERIOD }
    }
}

impl Sampler {
    pub(super) fn ensure_threads(self: &Arc<Self>, state: &mut State) {
        state.last_used_at = now();
        if state.forks_under_way > 0 {
            return;
        }
        if !state.devices.is_empty() {
            self.ensure_thread(&mut state.driver_thread, "vramark-gpu", Self::driver_loop);
        }
        self.ensure_thread(&mut state.host_thread, "vramark-host", Self::host_loop);
    }

    fn ensure_thread(self: &Arc<Self>, thread: &mut Thread, name: &str, work: fn(&Arc<Self>)) {
        if !thread.is_running {
            let sampler = self.clone();
            thread.handle = spawn(name, move || work(&sampler)).ok();
            thread.is_running = thread.handle.is_some();
        }
    }

    fn driver_loop(self: &Arc<Self>) {
        let mut state = self.state.lock();
        while !state.threads_should_end() {
            if !state.has_work() {
                let soon = state.last_used_at + SUBSCRIPTION_DELAY;
                self.sleep(&mut state, if now() < soon { soon } else { now() + IDLE_TIMEOUT });
            } else if let Err(Replaced) = self.take_step(&mut state) {
                return;
            }
        }
        state.driver_thread.is_running = false;
        self.wake_callers.notify_all();
    }

    fn take_step(&self, state: &mut MutexGuard<State>) -> Result<(), Replaced> {
        if state.planner.is_idle()
            && let Some(point) = state.syncs.wanted.take()
        {
            state.syncs.begun += 1;
            state.planner.begin_sync(point, now());
        }
        let step = state.planner.next(now());
        state.publish_planners_records();
        if state.frameworks.is_look_due {
            self.wake_host_thread.notify_one();
        }
        match step {
            Step::Call(gpu, call) => self.call(state, gpu, call)?,
            Step::Sampled => {
                let t = now();
                for subscriber in state.subscribers.values_mut() {
                    subscriber.count_sample(t);
                }
            }
            Step::Synced => {
                state.syncs.done = state.syncs.begun;
                self.wake_callers.notify_all();
            }
            Step::Sleep(_) if state.syncs.wanted.is_some() => {}
            Step::Sleep(until) => self.sleep(state, until.min(now() + IDLE_TIMEOUT)),
        }
        Ok(())
    }

    fn sleep(&self, state: &mut MutexGuard<State>, until: Nanos) {
        state.driver_asleep_until = until;
        self.wake_driver_thread.wait_for(state, (until - now()).into());
    }

    /// The watchdog. It leaves a hung thread where it is, and carries on with a new one.
    pub(super) fn replace_driver_thread_if_hung(self: &Arc<Self>, state: &mut State) {
        let timeout = state.hang_timeout();
        let Some(hung) = state.driver_calls.current.take_if(|call| now() > call.since + timeout) else { return };
        state.driver_calls.generation += 1;
        state.driver_calls.stuck_threads += 1;
        state.planner.answer(hung.gpu, hung.call, Err(Failure::hung(timeout)), now(), Nanos::ZERO);
        state.publish_planners_records();
        state.driver_thread = Thread::default();
        self.ensure_threads(state);
    }

    fn host_loop(self: &Arc<Self>) {
        let mut state = self.state.lock();
        let mut pacing = HostPacing::default();
        let mut period = EARLY_HOST_PERIOD;
        while !state.threads_should_end() {
            let asleep_since = now();
            self.wake_host_thread.wait_for(&mut state, period.into());
            period = state.host_period();
            // After a suspension of the whole process, a call that seems old has had no chance to return.
            let was_suspended = now() >= asleep_since + HANG_TIMEOUT;
            if !was_suspended {
                self.replace_driver_thread_if_hung(&mut state);
            }
            if std::mem::take(&mut state.frameworks.is_look_due) && !state.planner.cards_only {
                self.look_for_frameworks(&mut state);
            }
            let t = now();
            for subscriber in state.subscribers.values_mut() {
                subscriber.beat_if_due(t);
            }
            let is_wanted = !state.planner.cards_only && !state.planner.lists_paused && state.forks_under_way == 0;
            if is_wanted && t >= pacing.next_due {
                self.sample_host(&mut state, &mut pacing);
            }
        }
        state.host_thread.is_running = false;
        self.wake_callers.notify_all();
    }
}
