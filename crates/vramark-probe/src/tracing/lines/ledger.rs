//! One GPU's tallies and piles, by one way of counting.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use vramark_core::recording::{Holders, Pile};

use super::piles::{MAX_PILES, Piles};
use super::stacks::StackId;
use super::tally::Tally;

/// More than can be on a GPU at once.
const MAX_RANKS: usize = 256;

/// A traced process.
#[derive(Clone, Copy)]
pub struct Owner {
    pub slot: usize,
    pub rank: Option<u32>,
}

#[derive(Clone, Copy)]
pub struct Allocation {
    pub gpu: u8,
    pub stack: StackId,
    pub bytes: u64,
    pub is_inside_model: bool,
}

#[derive(Default)]
pub struct Ledger {
    tree: Tally,
    ranks: BTreeMap<u32, Tally>,
    /// By slot.
    piles: BTreeMap<usize, Piles>,
    piles_of_dead: Vec<Pile>,
}

impl Ledger {
    pub fn add(&mut self, owner: Owner, Allocation { stack, bytes, is_inside_model, .. }: Allocation) {
        if let Some(rank) = owner.rank
            && self.ranks.len() < MAX_RANKS
        {
            self.ranks.entry(rank).or_default();
        }
        for tally in self.tallies(owner) {
            tally.add(stack, bytes);
        }
        self.piles.entry(owner.slot).or_default().add(stack, bytes, is_inside_model);
    }

    pub fn remove(&mut self, owner: Owner, Allocation { stack, bytes, .. }: Allocation) {
        for tally in self.tallies(owner) {
            tally.remove(stack, bytes);
        }
        if let Some(piles) = self.piles.get_mut(&owner.slot) {
            piles.remove(stack, bytes);
        }
    }

    fn tallies(&mut self, owner: Owner) -> impl Iterator<Item = &mut Tally> {
        [&mut self.tree].into_iter().chain(owner.rank.and_then(|rank| self.ranks.get_mut(&rank)))
    }

    pub fn note_refusal(&mut self) {
        self.tree.note_refusal();
    }

    /// A dead process's pile stays known, since it may be what ended it. Of several at one stack, the largest does.
    pub fn note_death(&mut self, owner: Owner) {
        let Some(piles) = self.piles.remove(&owner.slot) else { return };
        for pile in piles.growing().into_iter().rev() {
            let is_outdone =
                |it: &Pile| it.holding.stack == pile.holding.stack && it.holding.bytes > pile.holding.bytes;
            if !self.piles_of_dead.iter().any(is_outdone) {
                self.piles_of_dead.retain(|earlier| earlier.holding.stack != pile.holding.stack);
                self.piles_of_dead.insert(0, pile);
            }
        }
        if self.piles_of_dead.len() > MAX_PILES {
            self.piles_of_dead.sort_by_key(|pile| Reverse(pile.holding.bytes));
            self.piles_of_dead.truncate(MAX_PILES);
        }
    }

    /// The tree's and each rank's, with all else as in `common`.
    pub fn holders(&self, common: &Holders) -> Vec<Holders> {
        let mut piles: Vec<Pile> = self.piles.values().flat_map(Piles::growing).collect();
        piles.extend(&self.piles_of_dead);
        let tree =
            Holders { at_peak: self.tree.at_peak(), at_refusal: self.tree.at_refusal(), piles, ..common.clone() };
        let of_rank =
            |(&rank, tally): (&u32, &Tally)| Holders { rank: Some(rank), at_peak: tally.at_peak(), ..common.clone() };
        [tree].into_iter().chain(self.ranks.iter().map(of_rank)).collect()
    }
}
