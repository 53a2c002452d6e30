//! A process list, added up by owner.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::inference::Ownership;
use super::ownership::Owners;
use crate::recording::ProcessList;
use crate::{Bounds, Bytes, Nanos};

/// The maps are by PID.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ListTotals {
    pub t: Nanos,
    /// What the list gives to the program.
    pub program: Bounds,
    pub listed: Bytes,
    pub neighbours: BTreeMap<u32, Bytes>,
    /// The processes that may be the program's or not, and the most of them that can be.
    unsure: BTreeMap<u32, Bytes>,
    most_members: Option<usize>,
    /// The program's own processes.
    own: BTreeSet<u32>,
    /// What the card holds beyond its listed processes.
    pub unlisted: Bounds,
    /// The reading that the list explains.
    pub card: Option<Bytes>,
    /// The card moved during the list, which fits neither reading. So it may leave out a hidden neighbour.
    pub fits_no_reading: bool,
    /// It explains the whole card, and names nobody else.
    pub is_alone: bool,
}

/// The program's sizes in a list, if the largest contested PIDs are the neighbours. It counts only the processes that
/// are known to have lived until `t`.
fn least_sizes(list: &ProcessList, owners: &Owners, t: Nanos) -> Vec<Bytes> {
    let sizes = |ownership| -> Vec<Bytes> {
        let living = list.entries.iter().filter(|entry| owners.alive_at(entry.pid).is_none_or(|at| at >= t));
        living.filter(|entry| owners.of(entry) == ownership).map(|entry| entry.bytes.unwrap_or_default()).collect()
    };
    let mut contested = sizes(Ownership::Contested);
    contested.sort();
    contested.truncate(contested.len().saturating_sub(owners.counts.neighbours));
    [sizes(Ownership::Ours), contested].concat()
}

impl ListTotals {
    /// `start` is the measurement's.
    pub fn new(list: &ProcessList, owners: &Owners, unlisted: Bounds, start: Nanos) -> Self {
        let most_members = owners.counts.members;
        let mut totals =
            Self { t: list.t, listed: list.total(), card: list.card(), unlisted, most_members, ..Self::default() };
        let fits =
            |reading: Bytes| (totals.listed + unlisted.at_least..=totals.listed + unlisted.at_most).contains(&reading);
        totals.fits_no_reading = list.has_card_moved() && !list.before.into_iter().chain(list.after).any(fits);
        for entry in &list.entries {
            let bytes = entry.bytes.unwrap_or_default();
            let ownership = owners.of(entry);
            if ownership == Ownership::Ours {
                totals.own.insert(entry.pid);
            } else if ownership == Ownership::Theirs {
                totals.neighbours.insert(entry.pid, bytes);
            } else {
                totals.unsure.insert(entry.pid, bytes);
            }
        }
        // A dead process's memory can linger. It did hold that, but perhaps not while the others held theirs.
        let together: Bytes = least_sizes(list, owners, list.t.max(start)).into_iter().sum();
        let largest = least_sizes(list, owners, start).into_iter().max().unwrap_or_default();
        totals.program = Bounds { at_least: together.max(largest), at_most: totals.listed - totals.theirs() };
        totals
    }

    /// A bare card is as good as an empty list.
    pub fn of_bare_card(t: Nanos, used: Bytes) -> Self {
        Self { t, card: Some(used), unlisted: Bounds::exactly(used), is_alone: true, ..Self::default() }
    }

    /// What the program held. Unlisted memory above the least that there has been could be its own too.
    pub fn bounds(&self, least_unlisted: Option<Bytes>) -> Bounds {
        let unlisted_growth = match self.card {
            Some(_) => self.unlisted.at_most - least_unlisted.unwrap_or_default(),
            None => Bytes::ZERO,
        };
        Bounds { at_most: self.program.at_most + unlisted_growth, ..self.program }
    }

    /// The least that the neighbours held.
    pub fn theirs(&self) -> Bytes {
        self.theirs_in_both(self)
    }

    /// What the whole card held.
    pub fn used(&self) -> Bytes {
        self.card.unwrap_or(self.listed + self.unlisted.at_least)
    }

    /// Since the list, other processes may have come, or shrunk to `floor` together.
    pub fn shrink_the_others(&mut self, mut floor: Bytes) {
        self.is_alone = false;
        for size in self.neighbours.values_mut().chain(self.unsure.values_mut()) {
            *size = floor.min(*size);
            floor = floor - *size;
        }
    }

    pub fn processes(&self) -> usize {
        self.own.len() + self.unsure.len() + self.neighbours.len()
    }

    pub fn names_only_the_program(&self) -> bool {
        self.neighbours.is_empty() && self.unsure.is_empty()
    }

    pub fn has_unsure_processes(&self) -> bool {
        !self.unsure.is_empty()
    }

    pub fn has_newcomer_since(&self, earlier: &Self) -> bool {
        self.neighbours.keys().any(|pid| !earlier.neighbours.contains_key(pid))
    }

    /// The least that the neighbours in both lists held, each at the smaller of its two sizes.
    pub fn theirs_in_both(&self, other: &Self) -> Bytes {
        let mut unsure = smaller_sizes(&self.unsure, &other.unsure);
        unsure.sort();
        // Those beyond the number of members are neighbours, and at worst the smallest.
        unsure.truncate(self.most_members.map_or(0, |members| unsure.len().saturating_sub(members)));
        smaller_sizes(&self.neighbours, &other.neighbours).into_iter().chain(unsure).sum()
    }

    /// After this time, the card between two lists may hold a dead member's memory beside a living one's.
    pub fn may_linger_after(&self, other: &Self, owners: &Owners, start: Nanos) -> Option<Nanos> {
        let both = &self.own | &other.own;
        let first_end = both.iter().filter_map(|&pid| owners.alive_at(pid)).min()?;
        (both.len() > 1 || first_end < start).then_some(first_end)
    }
}

fn smaller_sizes(one: &BTreeMap<u32, Bytes>, other: &BTreeMap<u32, Bytes>) -> Vec<Bytes> {
    one.iter().filter_map(|(pid, &bytes)| Some(bytes.min(*other.get(pid)?))).collect()
}
