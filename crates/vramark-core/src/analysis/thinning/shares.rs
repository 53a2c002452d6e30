//! How an attribution shares out the processes of one list. Two that share them out alike give the same bounds.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::analysis::attribution::{Owners, Ownership};
use crate::recording::Owner;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Listed {
    pub pid: u32,
    pub owner: Owner,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Shares {
    pub ours: BTreeSet<u32>,
    theirs: BTreeSet<u32>,
    /// The rest, and the most of them that are the program's.
    unsure: BTreeSet<u32>,
    most_of_unsure: usize,
    /// Some of the rest, and the fewest of these that are the program's. It is empty if that is none.
    pub contested: BTreeSet<u32>,
    fewest_of_contested: usize,
}

impl Shares {
    pub fn new(list: &[Listed], owners: &Owners) -> Self {
        let mut shares = Self::default();
        for &Listed { pid, owner } in list {
            let ownership = owners.of_pid(pid, owner);
            if ownership == Ownership::Contested {
                shares.contested.insert(pid);
            }
            match ownership {
                Ownership::Ours => shares.ours.insert(pid),
                Ownership::Theirs => shares.theirs.insert(pid),
                Ownership::Maybe | Ownership::Contested => shares.unsure.insert(pid),
            };
        }
        shares.most_of_unsure = shares.unsure.len().min(owners.counts.members.unwrap_or(usize::MAX));
        shares.fewest_of_contested = shares.contested.len().saturating_sub(owners.counts.neighbours);
        if shares.fewest_of_contested == 0 {
            shares.contested.clear();
        }
        shares
    }

    /// Whether all that it claims is so according to `other`.
    pub fn follows_from(&self, other: &Self) -> bool {
        let ours_among = |pids: &BTreeSet<u32>| pids.intersection(&other.ours).count();
        let contested_elsewhere = other.contested.difference(&self.contested).count();
        let fewest = ours_among(&self.contested) + other.fewest_of_contested.saturating_sub(contested_elsewhere);
        let most = ours_among(&self.unsure) + other.most_of_unsure.min(self.unsure.intersection(&other.unsure).count());
        self.ours.is_subset(&other.ours)
            && self.theirs.is_subset(&other.theirs)
            && self.fewest_of_contested <= fewest
            && self.most_of_unsure >= most
    }
}
