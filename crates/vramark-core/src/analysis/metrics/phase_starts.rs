//! What was in use each time that a phase began.

use serde::{Deserialize, Serialize};

use super::phases::PhaseId;
use crate::recording::Kept;
use crate::{Bytes, Nanos};

const MAX_SERIES: usize = 256;
const MAX_STARTS: usize = 64;

/// Whose memory is read, and where.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Meter {
    Host,
    /// The `pid` is that of another process, which tells of itself.
    Gpu {
        number: usize,
        pid: Option<u32>,
    },
}

/// The lowest start of a few calls in a row. `call` counts from 0, and `t` from the measurement's start.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct CallStart {
    pub call: u64,
    pub t: Nanos,
    pub kept: Kept,
}

/// One phase by one meter.
#[derive(Clone, Serialize, Deserialize)]
pub struct StartSeries {
    pub phase: PhaseId,
    pub meter: Meter,
    pub starts: Vec<CallStart>,
    /// The meter's last reading, at the edge of any block.
    pub latest: Bytes,
    calls: u64,
    calls_per_start: u64,
}

impl StartSeries {
    pub fn has_every_call(&self) -> bool {
        self.calls_per_start == 1
    }

    fn add(&mut self, t: Nanos, kept: Kept) {
        // Tensors cannot be set against what the driver showed before there were any.
        if self.starts.last().is_some_and(|last| last.kept.cache.is_some() != kept.cache.is_some()) {
            self.starts.clear();
        }
        self.take(CallStart { call: self.calls, t, kept });
        self.calls = self.calls.saturating_add(1);
        if self.starts.len() > MAX_STARTS {
            self.calls_per_start = self.calls_per_start.saturating_mul(2);
            for start in std::mem::take(&mut self.starts) {
                self.take(start);
            }
        }
    }

    fn take(&mut self, start: CallStart) {
        let group = |start: &CallStart| start.call / self.calls_per_start.max(1);
        match self.starts.last_mut() {
            Some(last) if group(last) == group(&start) => {
                if start.kept.bytes < last.kept.bytes {
                    *last = start;
                }
            }
            _ => self.starts.push(start),
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct PhaseStarts(Vec<StartSeries>);

impl PhaseStarts {
    /// A call whose start is unknown still counts.
    pub fn started(&mut self, phase: PhaseId, meter: Meter, t: Nanos, kept: Option<Kept>) {
        match (self.0.iter_mut().find(|series| series.phase == phase && series.meter == meter), kept) {
            (Some(series), Some(kept)) => series.add(t, kept),
            (Some(series), None) => series.calls = series.calls.saturating_add(1),
            (None, Some(kept)) => self.begin_series(phase, meter, t, kept),
            (None, None) => {}
        }
    }

    fn begin_series(&mut self, phase: PhaseId, meter: Meter, t: Nanos, kept: Kept) {
        if self.0.len() >= MAX_SERIES {
            // A phase that was called once gives way to one that may be called again.
            let Some(once) = self.0.iter().position(|series| series.calls == 1) else { return };
            self.0.remove(once);
        }
        let starts = vec![CallStart { call: 0, t, kept }];
        self.0.push(StartSeries { phase, meter, starts, latest: kept.bytes, calls: 1, calls_per_start: 1 });
    }

    pub fn read(&mut self, meter: Meter, bytes: Bytes) {
        for series in self.0.iter_mut().filter(|series| series.meter == meter) {
            series.latest = bytes;
        }
    }

    pub fn on_gpu(&self, gpu: usize) -> Vec<&StartSeries> {
        self.0.iter().filter(|series| matches!(series.meter, Meter::Gpu { number, .. } if number == gpu)).collect()
    }

    pub fn on_host(&self) -> Vec<&StartSeries> {
        self.0.iter().filter(|series| series.meter == Meter::Host).collect()
    }

    pub fn count(&self) -> usize {
        self.0.iter().map(|series| series.starts.len()).sum()
    }

    pub fn phases(&self) -> impl Iterator<Item = PhaseId> {
        self.0.iter().map(|series| series.phase)
    }
}
