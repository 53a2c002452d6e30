//! One receiver of the sampler's records, and its heartbeat.

use vramark_core::Nanos;
use vramark_core::recording::{Record, Stop};

const HEARTBEAT_PERIOD: Nanos = Nanos::millis(500);

/// Takes records as they are made. It runs on the sampler's threads, under its lock, so it must be quick.
pub type Sink = Box<dyn FnMut(&Record) + Send>;

/// What a subscriber needs.
#[derive(Clone, Copy)]
pub struct Pace {
    pub interval: Nanos,
    /// It has no use for process lists, sensors or host memory.
    pub cards_only: bool,
}

pub struct Subscriber {
    sink: Sink,
    pub pace: Pace,
    pub lists_paused: bool,
    has_stopped: bool,
    last_beat_at: Nanos,
    last_sample_at: Nanos,
    /// These two are since the last heartbeat.
    samples: u64,
    longest_gap: Nanos,
}

impl Subscriber {
    pub fn new(sink: Sink, pace: Pace, now: Nanos) -> Self {
        Self {
            sink,
            pace,
            lists_paused: false,
            has_stopped: false,
            last_beat_at: now,
            last_sample_at: now,
            samples: 0,
            longest_gap: Nanos::ZERO,
        }
    }

    pub fn write(&mut self, record: &Record) {
        (self.sink)(record);
    }

    pub fn count_sample(&mut self, t: Nanos) {
        self.samples += 1;
        self.longest_gap = self.longest_gap.max(t - self.last_sample_at);
        self.last_sample_at = t;
    }

    pub fn beat_if_due(&mut self, t: Nanos) {
        if !self.has_stopped && t >= self.last_beat_at + HEARTBEAT_PERIOD {
            self.beat(t);
        }
    }

    fn beat(&mut self, t: Nanos) {
        self.write(&Record::Beat { t, samples: self.samples, longest_gap_ns: self.longest_gap });
        self.samples = 0;
        self.longest_gap = Nanos::ZERO;
        self.last_beat_at = t;
    }

    pub fn stop(&mut self, stop: Stop) {
        self.beat(stop.t);
        self.write(&Record::Stop(stop));
        self.has_stopped = true;
    }
}
