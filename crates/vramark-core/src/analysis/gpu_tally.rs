//! One GPU's running figures in the second pass.

use std::collections::{BTreeMap, HashMap};

use super::callers::Highs;
use super::card::Card;
use super::ledger::{Ledger, Point};
use super::shortage::Squeeze;
use super::survey::{Claim, Hindsight};
use super::timeline::Timeline;
use super::torch_floor::TorchFloor;
use super::traced::Trace;
use crate::recording::List;
use crate::{Bytes, Nanos};

/// The most processes that are named for a GPU: those with the highest peaks.
pub const MAX_PROCESSES: usize = 1024;

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    Baseline,
    Running,
    Stopped,
}

#[derive(Default)]
pub struct GpuTally {
    pub ledger: Option<Ledger>,
    pub card: Card,
    pub now: Option<Point>,
    /// How much of the card was not the program's, when that was last known.
    pub rest_of_card: Option<Bytes>,
    pub start: Option<Bytes>,
    pub peak: Option<Point>,
    pub at_most: Option<Bytes>,
    /// The program's entries in the latest list, and each one's peak.
    pub entries: Vec<(u32, Bytes)>,
    pub peaks: HashMap<u32, Bytes>,
    pub highs: Highs,
    pub ranks: BTreeMap<u32, Bytes>,
    pub others_peak: Bytes,
    pub others: usize,
    /// The most that the program took at once.
    pub step: Bytes,
    pub torch_floor: TorchFloor,
    pub squeeze: Squeeze,
    pub trace: Trace,
    pub timeline: Timeline,
}

impl GpuTally {
    pub fn reach(&mut self, point: Point) {
        if self.peak.is_none_or(|peak| point.held > peak.held) {
            self.peak = Some(point);
            self.timeline.held.set(point.t, point.held.0);
        }
        self.at_most = self.at_most.max(Some(point.at_most));
    }

    pub fn list(&mut self, list: &List, hindsight: &Hindsight, stage: Stage, start: Nanos) {
        let claimed = |claim| list.entries.iter().filter(move |entry| hindsight.claim(entry) == claim);
        self.entries = claimed(Claim::Ours).filter_map(|entry| Some((entry.pid, entry.bytes?))).collect();
        if stage == Stage::Baseline {
            // The card may contradict this list by the start, so it names processes but sets no peak.
            self.peaks = self.entries.iter().map(|&(pid, _)| (pid, Bytes::ZERO)).collect();
            (self.others_peak, self.others) = (Bytes::ZERO, 0);
        }
        for &(pid, bytes) in &self.entries {
            let peak = self.peaks.entry(pid).or_default();
            if stage != Stage::Baseline || self.entries.len() > 1 {
                *peak = bytes.max(*peak);
            }
        }
        self.highs.note(list.t, &self.entries);
        let mut by_rank = BTreeMap::new();
        for (rank, bytes) in self.entries.iter().filter_map(|&(pid, bytes)| Some((hindsight.rank(pid)?, bytes))) {
            by_rank.entry(rank).and_modify(|sum| *sum = *sum + bytes).or_insert(bytes);
        }
        by_rank.into_iter().for_each(|(rank, bytes)| self.rank_holds(rank, bytes));
        if self.peaks.len() > 2 * MAX_PROCESSES {
            self.peaks = self.highest().into_iter().collect();
        }
        if stage != Stage::Stopped {
            self.squeeze.neighbours(claimed(Claim::Theirs), stage == Stage::Running);
            let theirs: Bytes = claimed(Claim::Theirs).filter_map(|entry| entry.bytes).sum();
            self.timeline.others.set(list.t - start, theirs.0);
            self.others_peak = self.others_peak.max(theirs);
            self.others = self.others.max(claimed(Claim::Theirs).count());
        }
    }

    pub fn rank_holds(&mut self, rank: u32, bytes: Bytes) {
        self.ranks.entry(rank).and_modify(|peak| *peak = bytes.max(*peak)).or_insert(bytes);
    }

    pub fn highest(&self) -> Vec<(u32, Bytes)> {
        let mut peaks: Vec<_> = self.peaks.iter().map(|(&pid, &bytes)| (pid, bytes)).collect();
        peaks.sort_by_key(|&(pid, bytes)| (std::cmp::Reverse(bytes), pid));
        peaks.truncate(MAX_PROCESSES);
        peaks
    }

    /// Whether PyTorch's counter shows more than the readings leave room for.
    pub fn missed_a_peak(&self) -> bool {
        self.torch_floor.missed.is_some_and(|missed| Some(missed.at_most) > self.at_most)
    }

    /// The most by which the card outgrew its lists.
    pub fn unlisted(&self) -> Bytes {
        self.ledger.as_ref().map_or(Bytes::ZERO, |ledger| ledger.unlisted)
    }
}
