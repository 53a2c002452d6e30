//! What each poll of the counters remembers for the next.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::Ordering::SeqCst;

use vramark_core::recording::Traced;
use vramark_core::{Bytes, Nanos};
use vramark_trace::counters::{Counters, SLOTS};

use super::overhead::Overheads;
use super::refusals::Refusals;
use crate::now;

/// A living process on one GPU.
#[derive(PartialEq, Eq, Hash)]
pub struct ProcessOnGpu {
    pub gpu: usize,
    pub slot: usize,
    pub pid: u64,
}

/// A slot's count of changes, and when that count was first seen.
#[derive(Clone, Copy, Default)]
pub struct Changes {
    count: u64,
    since: Nanos,
}

impl Changes {
    pub fn update(&mut self, counters: &Counters, slot: usize) {
        let count = counters.begun[slot].load(SeqCst) + counters.ended[slot].load(SeqCst);
        if count != self.count {
            *self = Self { count, since: now() };
        }
    }

    /// For how long the slot's process had stood still at a time. `None` if it has moved since.
    pub fn quiet_time(self, counters: &Counters, slot: usize, at: Nanos) -> Option<Nanos> {
        let begun = counters.begun[slot].load(SeqCst);
        let ended = counters.ended[slot].load(SeqCst);
        (begun == ended && begun + ended == self.count && self.since <= at).then(|| at - self.since)
    }
}

#[derive(Default)]
pub struct GpuHistory {
    pub last_record: Traced,
    pub overheads: Overheads,
    /// The peaks of the processes that have ended, added up.
    pub departed: Bytes,
    /// When the highest recent total was last taken.
    pub recent_since: Nanos,
}

#[derive(Default)]
pub struct History {
    pub gpus: HashMap<usize, GpuHistory>,
    /// By slot.
    pub changes: Vec<Changes>,
    pub peaks: HashMap<ProcessOnGpu, Bytes>,
    /// What the card held besides traced allocations when a process's overhead was last checked against a list.
    pub untraced_at_last_check: HashMap<ProcessOnGpu, Bytes>,
    pub last_poll_ended: Nanos,
    /// How long processes have stood still for such checks, at the most.
    pub time_paused: Nanos,
    /// What has been recorded: which living processes' ranks, which refusals, and the bits of which troubles.
    pub ranked_pids: HashSet<u32>,
    pub refusals: Refusals,
    pub troubles: u64,
}

impl History {
    pub fn new() -> Self {
        Self { changes: vec![Changes::default(); SLOTS], last_poll_ended: now(), ..Self::default() }
    }

    /// When a traced process was last seen to begin or end a call that counts.
    pub fn last_change(&self) -> Nanos {
        self.changes.iter().map(|changes| changes.since).max().unwrap_or_default()
    }

    pub fn note_departures(&mut self, counters: &Counters) {
        let has_ended = |process: &ProcessOnGpu| counters.pids[process.slot].load(SeqCst) != process.pid;
        self.untraced_at_last_check.retain(|process, _| !has_ended(process));
        for (process, peak) in self.peaks.extract_if(|process, _| has_ended(process)) {
            self.ranked_pids.remove(&(process.pid as u32));
            let gpu = self.gpus.entry(process.gpu).or_default();
            gpu.departed = gpu.departed + peak;
        }
    }
}
