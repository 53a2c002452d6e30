//! One receiver of the sampler's records, and its heartbeat.

use std::sync::Arc;

use vramark_core::Nanos;
use vramark_core::recording::{Fault, Record, Stop};

use super::shared::Sampler;

const HEARTBEAT_PERIOD: Nanos = Nanos::millis(500);
/// So that reading a measurement in a loop does not flood its recording.
const SHORTEST_HEARTBEAT: Nanos = Nanos::millis(1);

/// Takes records as they are made. It runs on the sampler's threads, under its lock, so it must be quick.
pub type Sink = Box<dyn FnMut(&Record) + Send>;

/// Work that is too slow for a sink. The host's thread does it several times a second, without the lock.
pub type Upkeep = Arc<dyn Fn(&Arc<Sampler>) + Send + Sync>;

/// What a subscriber needs.
#[derive(Clone, Copy)]
pub struct Pace {
    pub interval: Nanos,
    /// It has no use for process lists, sensors or host memory.
    pub cards_only: bool,
}

pub struct Subscriber {
    sink: Sink,
    pub upkeep: Option<Upkeep>,
    pub pace: Pace,
    pub lists_paused: bool,
    has_stopped: bool,
    last_beat_at: Nanos,
    /// When every GPU was last sampled.
    watched_at: Nanos,
    /// A gap that a stall had begun before the stop, and that lasted until then.
    gap_at_stop: Option<Nanos>,
    /// These two are since the last heartbeat.
    samples: u64,
    longest_gap: Nanos,
}

impl Subscriber {
    pub fn new(sink: Sink, pace: Pace, now: Nanos) -> Self {
        Self {
            sink,
            upkeep: None,
            pace,
            lists_paused: false,
            has_stopped: false,
            last_beat_at: now,
            watched_at: now,
            gap_at_stop: None,
            samples: 0,
            longest_gap: Nanos::ZERO,
        }
    }

    pub fn write(&mut self, record: &Record) {
        (self.sink)(record);
    }

    /// It starts in the middle of a stall, which began at `since`.
    pub fn start_in_a_gap(&mut self, since: Nanos) {
        self.watched_at = self.watched_at.min(since);
    }

    /// A gap lasts until a sample `is_whole`: no stall has kept a GPU out of it.
    pub fn count_sample(&mut self, t: Nanos, is_whole: bool) {
        self.samples += 1;
        if is_whole {
            self.longest_gap = self.longest_gap.max(t - self.watched_at);
            self.watched_at = t;
        }
    }

    pub fn beat_if_due(&mut self, t: Nanos) {
        self.beat_after(HEARTBEAT_PERIOD, t);
    }

    pub fn beat_for_a_reader(&mut self, t: Nanos) {
        self.beat_after(SHORTEST_HEARTBEAT, t);
    }

    fn beat_after(&mut self, period: Nanos, t: Nanos) {
        if !self.has_stopped && t >= self.last_beat_at + period {
            self.beat(t);
        }
    }

    fn beat(&mut self, t: Nanos) {
        self.write(&Record::Beat { t, samples: self.samples, longest_gap_ns: self.longest_gap });
        self.samples = 0;
        self.longest_gap = Nanos::ZERO;
        self.last_beat_at = t;
    }

    /// Its last readings did not come, though they were waited for until `t`.
    pub fn stop_in_a_gap(&mut self, t: Nanos) {
        self.gap_at_stop = Some(t - self.watched_at);
    }

    pub fn stop(&mut self, stop: Stop) {
        self.beat(stop.t);
        self.write(&Record::Stop(stop));
        self.has_stopped = true;
    }

    /// `hung` has the calls that never came back. Without any, a stall at the stop has turned out to be a gap.
    pub fn end(&mut self, t: Nanos, hung: Vec<Fault>) {
        if let Some(gap) = self.gap_at_stop
            && hung.is_empty()
        {
            self.write(&Record::Beat { t, samples: 0, longest_gap_ns: gap });
        }
        for fault in hung {
            self.write(&Record::Fault(fault));
        }
        self.write(&Record::End { t });
    }
}
