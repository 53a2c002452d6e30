//! What each of the program's processes, and each rank, held on one GPU.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use crate::analysis::attribution::{Attribution, Stage};
use crate::recording::Entry;
use crate::{Bytes, Nanos};

/// The most processes that are named for a GPU: those with the highest peaks.
pub const MAX_PROCESSES: usize = 1024;
/// The most highs that are kept of a process, and the most departed processes whose highs are kept.
const MAX_HIGHS: usize = 256;

/// A listed size that no later list has matched.
#[derive(Clone, Serialize, Deserialize)]
struct High {
    t: Nanos,
    bytes: Bytes,
}

/// The maps are by PID, but for the ranks.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Processes {
    /// As the latest list had them.
    pub now: HashMap<u32, Bytes>,
    pub peaks: HashMap<u32, Bytes>,
    pub rank_peaks: BTreeMap<u32, Bytes>,
    /// Each process's highs fall with time.
    highs: HashMap<u32, Vec<High>>,
}

impl Processes {
    /// `entries` are the program's own.
    pub fn listed(&mut self, t: Nanos, entries: &[Entry], attribution: &Attribution, stage: Stage) {
        self.now.clear();
        if stage == Stage::Baseline {
            self.peaks.clear();
        }
        if self.highs.len() > entries.len() + MAX_HIGHS {
            self.highs.clear();
        }
        // A baseline list may be out of date by the start. It is used only where the levels cannot stand in for it,
        // as they can for a sole process.
        let sets_peaks = stage != Stage::Baseline || entries.len() > 1;
        let mut by_rank: BTreeMap<u32, Bytes> = BTreeMap::new();
        for entry in entries {
            let Some(bytes) = entry.bytes else { continue };
            self.now.insert(entry.pid, bytes);
            self.raise(entry.pid, if sets_peaks { bytes } else { Bytes::ZERO });
            self.note_high(entry.pid, High { t, bytes });
            if let Some(rank) = attribution.rank(entry.pid) {
                let held = by_rank.entry(rank).or_default();
                *held = *held + bytes;
            }
        }
        for (rank, held) in by_rank {
            self.raise_rank(rank, held);
        }
        if self.peaks.len() > 2 * MAX_PROCESSES {
            self.peaks = self.highest().into_iter().collect();
        }
    }

    pub fn raise(&mut self, pid: u32, held: Bytes) {
        let peak = self.peaks.entry(pid).or_default();
        *peak = held.max(*peak);
    }

    pub fn raise_rank(&mut self, rank: u32, held: Bytes) {
        let peak = self.rank_peaks.entry(rank).or_default();
        *peak = held.max(*peak);
    }

    fn note_high(&mut self, pid: u32, new: High) {
        let highs = self.highs.entry(pid).or_default();
        highs.truncate(highs.partition_point(|high| high.bytes > new.bytes).min(MAX_HIGHS));
        highs.push(new);
    }

    /// The PIDs with their peaks, the highest first.
    pub fn highest(&self) -> Vec<(u32, Bytes)> {
        let mut peaks: Vec<_> = self.peaks.iter().map(|(&pid, &peak)| (pid, peak)).collect();
        peaks.sort_by_key(|&(pid, peak)| (Reverse(peak), pid));
        peaks.truncate(MAX_PROCESSES);
        peaks
    }

    /// The most that a list showed for a process between two times.
    pub fn listed_peak(&self, pid: u32, from: Nanos, to: Nanos) -> Option<Bytes> {
        Some(self.highs.get(&pid)?.iter().find(|high| (from..=to).contains(&high.t))?.bytes)
    }

    pub fn last_listed(&self, pid: u32) -> Option<Nanos> {
        Some(self.highs.get(&pid)?.last()?.t)
    }
}
