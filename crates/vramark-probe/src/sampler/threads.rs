//! The sampler's two threads: one calls the driver, and one samples the host and is the first one's watchdog.

use std::sync::Arc;

use parking_lot::MutexGuard;
use vramark_core::Nanos;
use vramark_core::recording::LATE_CALL;

use super::driver_calls::Replaced;
use super::shared::Sampler;
use super::state::{State, Thread};
use crate::pacing::Pacing;
use crate::planner::Step;
use crate::tree::ExitWatch;
use crate::{now, spawn};

/// With nobody to serve, the threads make no call, and after this long they end.
const IDLE_TIMEOUT: Nanos = Nanos::millis(200);
/// A block subscribes this soon after its sync point, and should not have to wake the driver's thread for that.
const SUBSCRIPTION_DELAY: Nanos = Nanos::millis(1);
/// After this long without a sync point, the next may have to wait for the end of such a sleep.
const QUIET_TIME: Nanos = Nanos::secs(1);
const LONGEST_PLAIN_SLEEP: Nanos = Nanos::millis(1);

/// The host is sampled more often early on, for the sake of short commands and blocks.
const EARLY_TIME: Nanos = Nanos::secs(2);
/// That ends sooner for a command of one process, whose peak the kernel keeps.
const EARLY_TIME_OF_ONE_PROCESS: Nanos = Nanos::millis(200);
const EARLY_HOST_PERIOD: Nanos = Nanos::millis(20);
const HOST_PERIOD: Nanos = Nanos::millis(100);
/// When a member ended matters little while it is the only one listed, and is known by its PID.
const SOLE_MEMBER_EXIT_PERIOD: Nanos = Nanos::millis(500);

impl State {
    fn has_work(&self) -> bool {
        !self.subscribers.is_empty() || self.syncs.wanted.is_some() || !self.planner.is_idle()
    }

    fn threads_should_end(&self) -> bool {
        self.forks_under_way > 0 || (!self.has_work() && now() >= self.last_used_at + IDLE_TIMEOUT)
    }

    fn host_period(&self) -> Nanos {
        let early_time = if self.is_command_one_process { EARLY_TIME_OF_ONE_PROCESS } else { EARLY_TIME };
        let is_early = now() < self.last_used_at + early_time;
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
        let t = now();
        let step = state.planner.next(t);
        state.publish_planners_records();
        if state.frameworks.is_look_due {
            self.wake_host_thread.notify_one();
        }
        match step {
            Step::Call(gpu, call) => self.call(state, gpu, call, t)?,
            Step::Identify(gpu, processes) => self.take_shared_list(state, gpu, processes),
            Step::Sampled => {
                let is_whole = !state.planner.has_unwatched_gpu();
                for subscriber in state.subscribers.values_mut() {
                    subscriber.count_sample(t, is_whole);
                }
            }
            Step::Synced => {
                state.syncs.done = state.syncs.begun;
                self.wake_callers.notify_all();
            }
            Step::Sleep(_) if state.syncs.wanted.is_some() => {}
            Step::Sleep(until) => self.sleep(state, until.min(t + IDLE_TIMEOUT)),
        }
        Ok(())
    }

    fn sleep(&self, state: &mut MutexGuard<State>, until: Nanos) {
        state.driver_asleep_until = until;
        let t = now();
        // A wait that can be cut short costs a third more than a plain sleep, and sync points come together or seldom.
        if t > state.last_used_at + QUIET_TIME && until - t <= LONGEST_PLAIN_SLEEP {
            MutexGuard::unlocked(state, || std::thread::sleep((until - t).into()));
        } else {
            self.wake_driver_thread.wait_for(state, (until - t).into());
        }
    }

    /// The watchdog. It leaves a thread whose call is late where it is, and carries on with a new one.
    pub(super) fn replace_driver_thread_if_late(self: &Arc<Self>, state: &mut State) {
        let Some(current) = state.driver_calls.current else { return };
        let time_allowed = state.driver_calls.time_allowed(state.planner.time_of_last(current.gpu, current.call));
        if now() <= current.since + time_allowed {
            return;
        }
        state.driver_calls.current = None;
        state.driver_calls.set_aside.push(current);
        state.planner.set_aside(current.gpu, current.call, now());
        state.publish_planners_records();
        state.driver_thread = Thread::default();
        self.ensure_threads(state);
    }

    fn host_loop(self: &Arc<Self>) {
        let mut state = self.state.lock();
        let mut host_pacing = Pacing::default();
        let mut use_pacing = Pacing::default();
        let mut next_exit_look = Nanos::ZERO;
        let mut period = EARLY_HOST_PERIOD;
        while !state.threads_should_end() {
            let asleep_since = now();
            self.wake_host_thread.wait_for(&mut state, period.into());
            period = state.host_period();
            // After a suspension of the whole process, a call that seems old has had no chance to return.
            let was_suspended = now() >= asleep_since + LATE_CALL;
            if !was_suspended {
                self.replace_driver_thread_if_late(&mut state);
            }
            if std::mem::take(&mut state.frameworks.is_look_due) && !state.planner.cards_only {
                self.look_for_frameworks(&mut state);
            }
            if state.may_list_several_members() || state.has_unmatched_pids() || now() >= next_exit_look {
                self.note_exits(&mut state, ExitWatch::look_if_due);
                next_exit_look = now() + SOLE_MEMBER_EXIT_PERIOD;
            }
            let t = now();
            for subscriber in state.subscribers.values_mut() {
                subscriber.beat_if_due(t);
            }
            self.do_upkeep(&mut state);
            let is_wanted = !state.planner.cards_only && !state.planner.lists_paused && state.forks_under_way == 0;
            if is_wanted && host_pacing.is_due(t) {
                self.sample_host(&mut state, &mut host_pacing);
            }
            if is_wanted && state.has_unmatched_pids() && use_pacing.is_due(t) {
                let began = now();
                self.note_use(&mut state);
                use_pacing.done(began, now());
            }
        }
        state.host_thread.is_running = false;
        self.wake_callers.notify_all();
    }
}
