//! The parts of an attribution that a stretch of records was judged by, and whether they have come true.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::shares::{Listed, Shares};
use crate::Nanos;
use crate::analysis::attribution::{Attribution, Levels, Reliance};
use crate::analysis::metrics::Metrics;
use crate::recording::{ProcessList, Record};
use crate::summary::Method;

/// How figures that rest on assumptions compare with those that an attribution would give.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Accord {
    Exact,
    /// Less was known, so the bounds hold but may be wider.
    Cautious,
    Mistaken,
}

impl Accord {
    fn of<T: PartialEq>(assumed: T, actual: T, was_cautious: bool) -> Self {
        match (assumed == actual, was_cautious) {
            (true, _) => Self::Exact,
            (false, true) => Self::Cautious,
            (false, false) => Self::Mistaken,
        }
    }
}

/// How many assumptions have not come true. The fewer the better, and mistakes count first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Misses {
    mistaken: usize,
    cautious: usize,
}

impl Misses {
    pub fn accord(self) -> Accord {
        match self {
            Self { mistaken: 0, cautious: 0 } => Accord::Exact,
            Self { mistaken: 0, .. } => Accord::Cautious,
            _ => Accord::Mistaken,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Assumption {
    List { listed: Vec<Listed>, shares: Box<Shares> },
    MayHaveEnded { pid: u32, at: Nanos },
    Rank { pid: u32, rank: Option<u32> },
    HasSeveralRanks(bool),
    UsesLists { gpu: usize, uses_lists: bool },
    IsMatched { gpu: usize, is_matched: bool },
    IsPresent { gpu: usize, is_present: bool },
    Reliance { gpu: usize, reliance: Reliance },
}

impl Assumption {
    fn accord(&self, actual: &Attribution) -> Accord {
        let on = |gpu| actual.gpus.get(&gpu).copied().unwrap_or_default();
        match *self {
            Self::List { ref listed, ref shares } => {
                let now = Shares::new(listed, &actual.owners);
                Accord::of(&**shares, &now, shares.follows_from(&now))
            }
            Self::MayHaveEnded { pid, at } => {
                let now = actual.owners.alive_at(pid);
                Accord::of(Some(at), now, now.is_none_or(|now| now > at))
            }
            Self::Rank { pid, rank } => Accord::of(rank, actual.rank(pid), true),
            Self::HasSeveralRanks(has_several) => Accord::of(has_several, actual.workers.len() > 1, true),
            Self::UsesLists { gpu, uses_lists } => Accord::of(uses_lists, on(gpu).uses_lists(), uses_lists),
            Self::IsMatched { gpu, is_matched } => {
                Accord::of(is_matched, on(gpu).method == Some(Method::Process), !is_matched)
            }
            Self::IsPresent { gpu, is_present } => Accord::of(is_present, on(gpu).is_present, !is_present),
            Self::Reliance { gpu, reliance } => {
                let now = on(gpu).reliance;
                Accord::of(reliance, now, now == Reliance::Higher)
            }
        }
    }

    fn concerns_only(&self, is_followed: impl Fn(u32) -> bool) -> bool {
        match self {
            Self::List { listed, .. } => listed.iter().all(|listed| is_followed(listed.pid)),
            Self::MayHaveEnded { pid, .. } | Self::Rank { pid, .. } => is_followed(*pid),
            _ => true,
        }
    }
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Assumptions {
    all: BTreeSet<Assumption>,
    /// By PID, the latest time at which a process was taken to be alive.
    alive_until: BTreeMap<u32, Nanos>,
    /// By GPU, the program's processes in the latest list. They count until the next.
    listed: BTreeMap<usize, Vec<u32>>,
}

impl Assumptions {
    pub fn misses(&self, actual: &Attribution) -> Misses {
        let mut misses = Misses::default();
        for assumption in &self.all {
            match assumption.accord(actual) {
                Accord::Exact => {}
                Accord::Cautious => misses.cautious += 1,
                Accord::Mistaken => misses.mistaken += 1,
            }
        }
        for (&pid, &until) in &self.alive_until {
            misses.mistaken += usize::from(actual.owners.alive_at(pid).is_some_and(|at| at < until));
        }
        misses
    }

    /// No assumptions, but ready for the same next records.
    pub fn afresh(&self) -> Self {
        Self { listed: self.listed.clone(), ..Self::default() }
    }

    /// Roughly their size in memory, in steps of a timeline.
    pub fn weight(&self) -> usize {
        8 * self.all.len()
    }

    /// Notes what judging these records by `attribution` assumes.
    pub fn note(&mut self, records: &[Record], attribution: &Attribution) {
        let mut latest_on_gpu = BTreeMap::new();
        let mut has_remote_calls = false;
        for record in records {
            match record {
                Record::Card { t, gpu, .. } => _ = latest_on_gpu.insert(*gpu, *t),
                Record::List(list) => {
                    self.note_list(list, attribution);
                    latest_on_gpu.insert(list.gpu, list.t);
                }
                Record::Enter { caller: Some(caller), .. } => {
                    self.all.insert(Assumption::Rank { pid: caller.pid, rank: attribution.rank(caller.pid) });
                }
                Record::Leave { found: Some(_), .. } => has_remote_calls = true,
                _ => {}
            }
        }
        for (gpu, t) in latest_on_gpu {
            let on_gpu = attribution.gpus[&gpu];
            self.note_lives(gpu, t, attribution);
            self.all.insert(Assumption::UsesLists { gpu, uses_lists: on_gpu.uses_lists() });
        }
        if has_remote_calls {
            self.note_remote_calls(attribution);
        }
    }

    /// The same for records that were only looked at, and will be noted again.
    pub fn note_ahead(&mut self, records: &[Record], attribution: &Attribution) {
        let listed = self.listed.clone();
        self.note(records, attribution);
        self.listed = listed;
    }

    fn note_list(&mut self, list: &ProcessList, attribution: &Attribution) {
        let listed: Vec<Listed> =
            list.entries.iter().map(|entry| Listed { pid: entry.pid, owner: entry.owner }).collect();
        let shares = Box::new(Shares::new(&listed, &attribution.owners));
        let ours = shares.ours.union(&shares.contested).copied().collect();
        for &pid in &shares.ours {
            self.all.insert(Assumption::Rank { pid, rank: attribution.rank(pid) });
        }
        self.all.insert(Assumption::List { listed, shares });
        // The readings before this list depend on the processes in it, and on those in the list before.
        self.note_lives(list.gpu, list.t, attribution);
        self.listed.insert(list.gpu, ours);
        self.note_lives(list.gpu, list.t, attribution);
    }

    fn note_lives(&mut self, gpu: usize, t: Nanos, attribution: &Attribution) {
        for &pid in self.listed.get(&gpu).into_iter().flatten() {
            match attribution.owners.alive_at(pid) {
                Some(at) if at < t => _ = self.all.insert(Assumption::MayHaveEnded { pid, at }),
                _ => {
                    let until = self.alive_until.entry(pid).or_default();
                    *until = t.max(*until);
                }
            }
        }
    }

    fn note_remote_calls(&mut self, attribution: &Attribution) {
        for (&gpu, pids) in &self.listed {
            let Some(on_gpu) = attribution.gpus.get(&gpu).filter(|_| !pids.is_empty()) else { continue };
            let is_matched = on_gpu.method == Some(Method::Process);
            self.all.insert(Assumption::IsMatched { gpu, is_matched });
            if !is_matched {
                self.all.insert(Assumption::HasSeveralRanks(attribution.workers.len() > 1));
            }
        }
    }

    /// The rest is assumed only where it has mattered, which shows as `levels` and `metrics` are worked out.
    pub fn note_effects(&mut self, levels: &Levels, metrics: &Metrics, attribution: &Attribution) {
        for gpu in levels.where_presence_mattered() {
            self.all.insert(Assumption::IsPresent { gpu, is_present: attribution.gpus[&gpu].is_present });
        }
        for (&gpu, figures) in metrics.gpus.iter().filter(|(_, figures)| figures.tracer.has_reliance_mattered) {
            self.all.insert(Assumption::Reliance { gpu, reliance: figures.tracer.reliance });
        }
    }

    /// Nothing more will be learnt of the PIDs that are not `is_followed`.
    pub fn forget(&mut self, is_followed: impl Fn(u32) -> bool) {
        self.all.retain(|assumption| assumption.concerns_only(&is_followed));
        self.alive_until.retain(|&pid, _| is_followed(pid));
    }
}
