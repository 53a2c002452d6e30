//! A process list, added up by owner.

use std::collections::BTreeMap;

use super::ownership::{Owners, Ownership};
use crate::Bytes;
use crate::recording::ProcessList;

#[derive(Clone, Default)]
pub struct ListTotals {
    pub ours: Bytes,
    pub maybe: Bytes,
    /// By PID.
    pub neighbours: BTreeMap<u32, Bytes>,
    /// What the card holds beyond its listed processes.
    pub unlisted: Bytes,
    /// The reading that the list explains.
    pub card: Option<Bytes>,
    /// It explains the whole card, and names nobody else.
    pub is_alone: bool,
}

impl ListTotals {
    pub fn new(list: &ProcessList, owners: &Owners, unlisted: Bytes) -> Self {
        let mut totals = Self { card: list.card(), unlisted, ..Self::default() };
        for entry in &list.entries {
            let bytes = entry.bytes.unwrap_or_default();
            match owners.of(entry) {
                Ownership::Ours => totals.ours = totals.ours + bytes,
                Ownership::Maybe => totals.maybe = totals.maybe + bytes,
                Ownership::Theirs => {
                    totals.neighbours.insert(entry.pid, bytes);
                }
            }
        }
        totals
    }

    /// A bare card is as good as an empty list.
    pub fn of_bare_card(used: Bytes) -> Self {
        Self { card: Some(used), unlisted: used, is_alone: true, ..Self::default() }
    }

    pub fn theirs(&self) -> Bytes {
        self.neighbours.values().copied().sum()
    }

    /// What the whole card held.
    pub fn used(&self) -> Bytes {
        self.card.unwrap_or(self.ours + self.maybe + self.theirs() + self.unlisted)
    }

    pub fn has_newcomer_since(&self, earlier: &Self) -> bool {
        self.neighbours.keys().any(|pid| !earlier.neighbours.contains_key(pid))
    }

    /// What the neighbours in both lists held, each at the smaller of its two sizes.
    pub fn theirs_in_both(&self, other: &Self) -> Bytes {
        self.neighbours.iter().filter_map(|(pid, &bytes)| Some(bytes.min(*other.neighbours.get(pid)?))).sum()
    }
}
