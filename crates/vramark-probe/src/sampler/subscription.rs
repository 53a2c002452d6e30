//! One measurement's share of the sampler.

use std::sync::Arc;

use parking_lot::MutexGuard;
use vramark_core::recording::{Record, Stop};
use vramark_core::{Bytes, Nanos};

use super::patience::BRIEF_WAIT;
use super::shared::Sampler;
use super::state::State;
use super::subscriber::{Pace, Sink, Subscriber, Upkeep};
use super::syncing::{Readings, SYNC_TIMEOUT, WATCHDOG_PERIOD};
use crate::now;
use crate::planner::SyncPoint;
use crate::tree::ExitWatch;

/// Once the program has ended, a late call is given until it is this old to show that it has not hung.
const HUNG_AFTER_THE_END: Nanos = Nanos::secs(10);

impl Sampler {
    /// Takes fresh readings, gives `sink` that baseline and a start, and then everything as it comes.
    /// It does not wait for the driver to start: see [`Self::await_start`].
    pub(crate) fn subscribe(self: &Arc<Self>, mut sink: Sink, pace: Pace, point: SyncPoint) -> Subscription {
        let mut state = self.state.lock();
        let deadline = now() + (BRIEF_WAIT - std::mem::take(&mut state.opening.time_held));
        let readings = self.sync_despite_a_stall(&mut state, point, deadline);
        self.note_exits(&mut state, ExitWatch::look);

        state.add_placeholders(&self.selection);
        for record in state.snapshot().into_iter().chain(state.slow_start(&self.selection).map(Record::Fault)) {
            sink(&record);
        }
        let t = now();
        sink(&Record::Start { t });
        if self.root.pid().is_some()
            && let Some(bytes) = state.host_bytes
        {
            sink(&Record::Host { t, bytes, peak: bytes, at_most: state.host_at_most, mapped: None });
        }
        state.planner.reset_peaks(t);
        let mut subscriber = Subscriber::new(sink, pace, t);
        if let Readings::Missing { since } = readings {
            subscriber.start_in_a_gap(since);
        }
        let id = state.add_subscriber(subscriber);
        self.ensure_threads(&mut state);
        if state.driver_asleep_until > t + pace.interval {
            self.wake_driver_thread.notify_one();
        }
        Subscription { handle: SessionHandle { sampler: self.clone(), id }, started_at: t }
    }

    /// Reads the cards for the running measurements, as before a wait for the GPU, which may give memory back.
    pub fn read_now(self: &Arc<Self>) {
        let mut state = self.state.lock();
        if !state.subscribers.is_empty() {
            self.sync(&mut state, SyncPoint::CardsOnly, now() + SYNC_TIMEOUT);
        }
    }

    pub(super) fn do_upkeep(self: &Arc<Self>, state: &mut MutexGuard<State>) {
        let all: Vec<Upkeep> = state.subscribers.values().filter_map(|subscriber| subscriber.upkeep.clone()).collect();
        MutexGuard::unlocked(state, || {
            for upkeep in all {
                upkeep(self);
            }
        });
    }

    /// Hands records to every subscriber. `make` gets a way to find a GPU's number by CUDA's UUID for it.
    pub(crate) fn publish(&self, make: impl FnOnce(&dyn Fn(&str) -> Option<usize>) -> Vec<Record>) {
        let mut state = self.state.lock();
        let find_gpu = |uuid: &str| {
            let (&gpu, _) = state.devices.iter().find(|(_, device)| device.identity().has_uuid(uuid))?;
            Some(gpu)
        };
        for record in make(&find_gpu) {
            state.publish(&record);
        }
    }
}

/// Dropping it ends the flow of records.
pub struct Subscription {
    pub handle: SessionHandle,
    pub started_at: Nanos,
}

impl Subscription {
    /// Takes the last readings that count, and marks the end of what is measured.
    pub fn stop(&self, stop: Stop, point: SyncPoint) {
        let SessionHandle { sampler, id } = &self.handle;
        let mut state = sampler.state.lock();
        let readings = sampler.sync_despite_a_stall(&mut state, point, now() + BRIEF_WAIT);
        sampler.note_exits(&mut state, ExitWatch::look);
        if let Some(subscriber) = state.subscribers.get_mut(id) {
            if let Readings::Missing { .. } = readings {
                subscriber.stop_in_a_gap(now());
            }
            subscriber.stop(stop);
        }
    }

    /// Waits for the calls that are late by calling `sleep`, and gives up when that returns false.
    pub fn await_late_calls(&self, mut sleep: impl FnMut(Nanos) -> bool) {
        let oldest = || self.handle.sampler.state.lock().driver_calls.late(now()).next();
        while oldest().is_some_and(|call| now() < call.since + HUNG_AFTER_THE_END) && sleep(WATCHDOG_PERIOD) {}
    }

    /// Marks the recording as whole.
    pub fn end(self) {
        let mut state = self.handle.sampler.state.lock();
        let t = now();
        let mut hung = state.hung_starts(&self.handle.sampler.selection);
        hung.extend(state.driver_calls.late(t).map(|call| call.as_hung(t)));
        if let Some(mut subscriber) = state.remove_subscriber(self.handle.id) {
            subscriber.end(t, hung);
        }
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.handle.sampler.state.lock().remove_subscriber(self.handle.id);
    }
}

/// A way to take part in a measurement from any thread. Once that has ended, it adds nothing.
#[derive(Clone)]
pub struct SessionHandle {
    sampler: Arc<Sampler>,
    id: u64,
}

impl SessionHandle {
    /// Adds a record of the caller's own.
    pub fn write(&self, record: &Record) {
        if let Some(subscriber) = self.sampler.state.lock().subscribers.get_mut(&self.id) {
            subscriber.write(record);
        }
    }

    /// Brings the recording's time and its count of samples up to date, for somebody who is about to read it.
    pub(crate) fn catch_up(&self) {
        if let Some(subscriber) = self.sampler.state.lock().subscribers.get_mut(&self.id) {
            subscriber.beat_for_a_reader(now());
        }
    }

    pub(crate) fn set_upkeep(&self, upkeep: Upkeep) {
        if let Some(subscriber) = self.sampler.state.lock().subscribers.get_mut(&self.id) {
            subscriber.upkeep = Some(upkeep);
        }
    }

    /// Adds a peak of host memory that the caller knows of.
    pub fn write_host_peak(&self, peak: Bytes) {
        let bytes = self.sampler.state.lock().host_bytes;
        self.write(&Record::Host { t: now(), bytes: bytes.unwrap_or(peak), peak, at_most: None, mapped: None });
    }

    /// Takes fresh readings now.
    pub fn sync(&self, point: SyncPoint) {
        self.sampler.sync(&mut self.sampler.state.lock(), point, now() + SYNC_TIMEOUT);
    }

    /// The last list that was recorded for a GPU shows it as it was at some time after this.
    pub(crate) fn list_began(&self, gpu: usize) -> Option<Nanos> {
        self.sampler.state.lock().planner.list_began(gpu)
    }

    /// Has the next sync point take a new list of a GPU, even if its card has not changed.
    pub(crate) fn invalidate_list(&self, gpu: usize) {
        self.sampler.state.lock().planner.invalidate_list(gpu);
    }

    /// A phase begins, whose own peaks are worth lists.
    pub(crate) fn reset_peaks(&self) {
        self.sampler.state.lock().planner.reset_peaks(now());
    }

    /// While calls are timed, no list should hold the driver's lock, and the sampler should wake less often.
    pub(crate) fn pause_lists(&self) {
        self.set_lists_paused(true);
    }

    pub(crate) fn resume_lists(&self) {
        self.set_lists_paused(false);
    }

    fn set_lists_paused(&self, paused: bool) {
        let mut state = self.sampler.state.lock();
        if let Some(subscriber) = state.subscribers.get_mut(&self.id) {
            subscriber.lists_paused = paused;
        }
        state.update_pace();
    }
}
