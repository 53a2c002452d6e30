//! One measurement's share of the sampler.

use std::sync::Arc;

use vramark_core::recording::{Record, Stop};
use vramark_core::{Bytes, Nanos};

use super::{Edge, Sampler};
use crate::now;

/// Dropping it ends the flow of records.
pub struct Subscription {
    pub tap: Tap,
    pub start: Nanos,
}

/// A way to take part in a measurement. Once that has ended, it adds nothing.
#[derive(Clone)]
pub struct Tap {
    pub(super) sampler: Arc<Sampler>,
    pub(super) id: u64,
}

impl Tap {
    /// Adds a record of the caller's own.
    pub fn write(&self, record: &Record) {
        self.sampler.state.lock().subscriber(self.id).into_iter().for_each(|own| own.sink.record(record));
    }

    /// Adds a peak of host memory that the caller knows of.
    pub fn host_peak(&self, peak: Bytes) {
        let bytes = self.sampler.state.lock().host_bytes;
        self.write(&Record::Host { t: now(), bytes: bytes.unwrap_or(peak), peak });
    }

    /// Takes fresh readings now.
    pub fn look(&self, edge: Edge) {
        self.sampler.edge(&mut self.sampler.state.lock(), edge);
    }

    /// The last list that was recorded for a GPU shows it as it was at some time after this.
    pub(crate) fn list_began(&self, gpu: usize) -> Option<Nanos> {
        self.sampler.state.lock().planner.list_began(gpu)
    }

    /// Has the next look take a new list of a GPU, even if its card has not moved.
    pub(crate) fn doubt_list(&self, gpu: usize) {
        self.sampler.state.lock().planner.doubt_list(gpu);
    }

    /// A phase begins, with highs of its own.
    pub fn restart_highs(&self) {
        self.sampler.state.lock().planner.restart(now());
    }

    /// While calls are timed, no list holds the driver's lock, and the sampler wakes less often.
    pub fn hush(&self, hushed: bool) {
        let mut state = self.sampler.state.lock();
        state.subscriber(self.id).into_iter().for_each(|own| own.hushed = hushed);
        state.set_pace();
    }
}

impl Subscription {
    /// Takes the last readings that count, and marks the end of what is measured.
    pub fn stop(&self, stop: Stop, edge: Edge) {
        let mut state = self.tap.sampler.state.lock();
        self.tap.sampler.edge(&mut state, edge);
        state.subscriber(self.tap.id).into_iter().for_each(|own| own.stop(stop.clone()));
    }

    /// Marks the recording as whole.
    pub fn end(self) {
        let mut state = self.tap.sampler.state.lock();
        if let Some(mut own) = state.leave(self.tap.id) {
            own.sink.record(&Record::End { t: now() });
        }
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.tap.sampler.state.lock().leave(self.tap.id);
    }
}
