//! One measurement's share of the sampler.

use std::sync::Arc;

use parking_lot::MutexGuard;
use vramark_core::recording::{Record, Stop};
use vramark_core::{Bytes, Nanos};

use super::shared::Sampler;
use super::state::State;
use super::subscriber::{Pace, Sink, Subscriber};
use crate::gpu::CALL_TIMEOUT;
use crate::now;
use crate::planner::SyncPoint;

/// A sync point is usually done sooner than a sleeping thread can be woken, so its waiter first spins for this long.
const SPIN_TIME: Nanos = Nanos::micros(150);
/// After that, it looks this often for a call that has hung.
const WATCHDOG_PERIOD: Nanos = Nanos::millis(20);

impl Sampler {
    /// Takes fresh readings, gives `sink` that baseline and a start, and then everything as it comes.
    pub(crate) fn subscribe(self: &Arc<Self>, mut sink: Sink, pace: Pace, point: SyncPoint) -> Subscription {
        let mut state = self.state.lock();
        self.await_opening(&mut state);
        self.sync(&mut state, point);

        for record in state.snapshot() {
            sink(&record);
        }
        let t = now();
        sink(&Record::Start { t });
        if self.root.pid().is_some()
            && let Some(bytes) = state.host_bytes
        {
            sink(&Record::Host { t, bytes, peak: bytes });
        }
        state.planner.reset_peaks(t);
        let id = state.add_subscriber(Subscriber::new(sink, pace, t));
        self.ensure_threads(&mut state);
        if state.driver_asleep_until > t + pace.interval {
            self.wake_driver_thread.notify_one();
        }
        Subscription { handle: SessionHandle { sampler: self.clone(), id }, started_at: t }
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

    /// Has the driver's thread read every card now, and waits for that, though not for ever.
    fn sync(self: &Arc<Self>, state: &mut MutexGuard<State>, point: SyncPoint) {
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
        let deadline = asked_at + CALL_TIMEOUT;
        while has_gpus && state.syncs.done < awaited && now() < deadline {
            if now() < asked_at + SPIN_TIME {
                MutexGuard::unlocked(state, std::thread::yield_now);
            } else {
                self.wake_callers.wait_for(state, (deadline - now()).min(WATCHDOG_PERIOD).into());
                self.replace_driver_thread_if_hung(state);
            }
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
        sampler.sync(&mut state, point);
        if let Some(subscriber) = state.subscribers.get_mut(id) {
            subscriber.stop(stop);
        }
    }

    /// Marks the recording as whole.
    pub fn end(self) {
        let mut state = self.handle.sampler.state.lock();
        if let Some(mut subscriber) = state.remove_subscriber(self.handle.id) {
            subscriber.write(&Record::End { t: now() });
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

    /// Adds a peak of host memory that the caller knows of.
    pub fn write_host_peak(&self, peak: Bytes) {
        let bytes = self.sampler.state.lock().host_bytes;
        self.write(&Record::Host { t: now(), bytes: bytes.unwrap_or(peak), peak });
    }

    /// Takes fresh readings now.
    pub fn sync(&self, point: SyncPoint) {
        self.sampler.sync(&mut self.sampler.state.lock(), point);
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
