//! A recording under way, from its baseline to its end.

use std::sync::Arc;

use parking_lot::Mutex;
use vramark_core::Nanos;
use vramark_core::analysis::{Scan, awaits_departures};
use vramark_core::recording::{Header, Kind, Record, Stop};

use super::buffer::RecordingBuffer;
use crate::now;
use crate::planner::SyncPoint;
use crate::sampler::{Pace, Sampler, SessionHandle, Subscription};

/// How long the driver is given to take back a dead process's memory, and how often it is asked meanwhile.
const DEPARTURE_TIMEOUT: Nanos = Nanos::secs(3);
const DEPARTURE_PERIOD: Nanos = Nanos::millis(10);

/// Dropping it unfinished leaves the recording cut short.
pub struct Session {
    kind: Kind,
    subscription: Subscription,
    recording: RecordingBuffer,
    /// The analysis's first pass, which knows whether more readings are worth waiting for. A block has no use for it,
    /// since its process lives on.
    scan: Option<Arc<Mutex<Scan>>>,
}

/// Blocks may come by the thousand, so they do not get a process list at each end unless time allows.
fn sync_point(kind: Kind) -> SyncPoint {
    match kind {
        Kind::Block => SyncPoint::Paced,
        Kind::Run | Kind::Attach | Kind::Device => SyncPoint::Eager,
    }
}

impl Session {
    /// Takes a baseline, and records from then on.
    ///
    /// `observe` sees each record too. It runs on the sampler's threads, so it must be quick.
    pub fn start(sampler: &Arc<Sampler>, header: &Header, observe: impl FnMut(&Record) + Send + 'static) -> Self {
        Self::start_after(&[], sampler, header, observe)
    }

    /// The same, with some records of the caller's own before the baseline.
    pub(super) fn start_after(
        first: &[Record],
        sampler: &Arc<Sampler>,
        header: &Header,
        mut observe: impl FnMut(&Record) + Send + 'static,
    ) -> Self {
        let recording = RecordingBuffer::new(header);
        for record in first {
            recording.append(record);
        }
        let scan: Option<Arc<Mutex<Scan>>> = (header.kind != Kind::Block).then(Arc::default);
        let sink = {
            let recording = recording.clone();
            let scan = scan.clone();
            move |record: &Record| {
                observe(record);
                recording.append(record);
                if let Some(scan) = &scan {
                    scan.lock().observe(record);
                }
            }
        };
        let pace = Pace { interval: header.interval_ns, cards_only: false };
        let subscription = sampler.subscribe(Box::new(sink), pace, sync_point(header.kind));
        Self { kind: header.kind, subscription, recording, scan }
    }

    pub fn started_at(&self) -> Nanos {
        self.subscription.started_at
    }

    pub fn handle(&self) -> &SessionHandle {
        &self.subscription.handle
    }

    /// It can be read while it grows.
    pub fn recording(&self) -> &RecordingBuffer {
        &self.recording
    }

    /// Takes the last readings, and ends the recording.
    ///
    /// In a container, a listed process is known to be the program only by leaving with it. Where that is so, this
    /// waits for the driver by calling `sleep`, and gives up when that returns false.
    pub fn finish(self, stop: Stop, mut sleep: impl FnMut(Nanos) -> bool) -> RecordingBuffer {
        let deadline = stop.t + DEPARTURE_TIMEOUT;
        let has_program_ended = stop.survivors.is_some();
        self.subscription.stop(stop, sync_point(self.kind));
        if has_program_ended {
            self.await_departures(deadline, &mut sleep);
        }
        self.subscription.await_late_calls(sleep);
        self.subscription.end();
        self.recording
    }

    fn await_departures(&self, deadline: Nanos, mut sleep: impl FnMut(Nanos) -> bool) {
        let Some(scan) = &self.scan else { return };
        let is_waiting = || awaits_departures(&scan.lock(), self.kind);
        while is_waiting() && now() < deadline && sleep(DEPARTURE_PERIOD) {
            self.handle().sync(SyncPoint::Eager);
        }
        if is_waiting() {
            self.handle().sync(SyncPoint::LastChance);
        }
    }
}
