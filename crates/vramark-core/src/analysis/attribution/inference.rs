//! Which PIDs of another namespace were the program's, as in a container.
//!
//! A member is one PID. A *tie* is evidence that it is a certain one: the PID left when the member ended, or was
//! listed while the member had a context. A PID is the program's if no pairing of the ties can do without it, and a
//! neighbour's if every member that it could be is known to be another.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::pairing::Pairing;
use super::suspects::{Candidate, Fit, Member, Suspect};
use crate::Nanos;
use crate::recording::{Context, Owner};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ownership {
    Ours,
    /// One of several PIDs, of which some are the program's, and nothing says which.
    Contested,
    Maybe,
    Theirs,
}

/// What is known of the PIDs that are contested or may be the program's, taken together.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    /// At most so many of the contested ones are neighbours.
    pub neighbours: usize,
    /// At most so many of them all are members. `None` if there is no telling.
    pub members: Option<usize>,
}

#[derive(Default)]
pub struct Inference {
    pub by_pid: HashMap<u32, Ownership>,
    pub counts: Counts,
    /// By PID, how long its process is known to have lived, if it may have ended.
    pub alive_at: HashMap<u32, Nanos>,
}

/// A listed PID, and a member that it could be.
type Pair = (u32, Member);

/// `presumes_use` takes a tree with a GPU library to be on a GPU, where there is no better evidence.
pub fn infer(candidates: &[Candidate], context: Option<&Context>, presumes_use: bool) -> Inference {
    let mut ties = departures(candidates, |suspect| suspect.is_in_use);
    if let Some(context) = context {
        ties.extend(context.among.iter().map(|&pid| (pid, Member::Known(context.pid))));
    }
    let accounted_for = accounted_for(candidates, &ties);
    if ties.is_empty() && presumes_use {
        let with_library = pairs(candidates, |_, suspect| suspect.is_in_use);
        ties.extend(with_library.into_iter().map(|(pid, _)| (pid, Member::Any)));
    }
    let rivals = rivals(candidates, &ties);
    let contested = Pairing::new(ties.iter().chain(&rivals).copied()).dispensable;
    let tied: BTreeSet<u32> = ties.iter().map(|&(pid, _)| pid).collect();

    let mut inference = Inference::default();
    let mut members = BTreeSet::new();
    let mut certain = 0;
    for candidate in candidates {
        let Candidate { pid, suspects, .. } = candidate;
        let is_ruled_out = |suspect: &&Suspect| {
            let is_another = accounted_for.contains(&suspect.member)
                && !ties.contains(&(*pid, suspect.member))
                && !rivals.contains(&(*pid, suspect.member));
            // Time alone clears only a member that never gave a sign of using a GPU.
            is_another || (suspect.fit == Fit::Outlasted && !suspect.is_in_use)
        };
        let remaining: Vec<&Suspect> = suspects.iter().filter(|suspect| !is_ruled_out(suspect)).collect();
        let ownership = if contested.contains(pid) {
            Ownership::Contested
        } else if tied.contains(pid) {
            certain += 1;
            Ownership::Ours
        } else if remaining.is_empty() {
            Ownership::Theirs
        } else {
            Ownership::Maybe
        };
        inference.by_pid.insert(*pid, ownership);
        members.extend(remaining.iter().map(|suspect| suspect.member));
        let fitting = remaining.iter().filter(|suspect| suspect.is_in_use && suspect.fit != Fit::Outlasted);
        if let Some(alive_at) = fitting.filter_map(|suspect| suspect.alive_at).min() {
            inference.alive_at.insert(*pid, alive_at);
        }
    }
    members.extend(context.map(|context| Member::Known(context.pid)));
    let contested_members = Pairing::new(ties).pairs.saturating_sub(certain);
    inference.counts = Counts {
        neighbours: contested.len().saturating_sub(contested_members),
        members: Some(members.len().saturating_sub(certain)),
    };
    inference
}

fn pairs(candidates: &[Candidate], test: impl Fn(&Candidate, &Suspect) -> bool) -> BTreeSet<Pair> {
    let mut pairs = BTreeSet::new();
    for candidate in candidates {
        let passing = candidate.suspects.iter().filter(|suspect| test(candidate, suspect));
        pairs.extend(passing.map(|suspect| (candidate.pid, suspect.member)));
    }
    pairs
}

/// The PIDs that left with one of the members that pass `test` or, if none did, just before it.
fn departures(candidates: &[Candidate], test: impl Fn(&Suspect) -> bool) -> BTreeSet<Pair> {
    // A number that a local process on a GPU has too is most likely that process.
    let with =
        |fit| pairs(candidates, |it, suspect| suspect.fit == fit && test(suspect) && it.listed.owner != Owner::Other);
    let mut departures = with(Fit::LeftWith);
    let members: BTreeSet<Member> = departures.iter().map(|&(_, member)| member).collect();
    departures.extend(with(Fit::LeftJustBefore).into_iter().filter(|(_, member)| !members.contains(member)));
    departures
}

/// The members that are certainly one of the PIDs tied to them. Those without a sign of use compete for these too.
fn accounted_for(candidates: &[Candidate], ties: &BTreeSet<Pair>) -> BTreeSet<Member> {
    let competing = departures(candidates, |_| true);
    let pairing = Pairing::new(ties.union(&competing).map(|&(pid, member)| (member, pid)));
    ties.iter().map(|&(_, member)| member).filter(|member| !pairing.dispensable.contains(member)).collect()
}

/// PIDs that have no tie to a member, but as good a claim to it as those that do: they may yet leave with it, or they
/// came first, and it may have dropped its context early.
fn rivals(candidates: &[Candidate], ties: &BTreeSet<Pair>) -> BTreeSet<Pair> {
    let came_by: HashMap<u32, Nanos> = candidates.iter().map(|it| (it.pid, it.listed.came.by)).collect();
    let mut last_arrivals: BTreeMap<Member, Nanos> = BTreeMap::new();
    for (pid, member) in ties {
        let last = last_arrivals.entry(*member).or_default();
        *last = came_by.get(pid).copied().unwrap_or_default().max(*last);
    }
    pairs(candidates, |candidate, suspect| match (last_arrivals.get(&suspect.member), suspect.fit) {
        (None, _) | (_, Fit::Open | Fit::Outlasted) => false,
        (Some(_), Fit::Lingers | Fit::LeftWith) => true,
        (Some(&last_arrival), Fit::LeftBefore | Fit::LeftJustBefore) => candidate.listed.came.after < last_arrival,
    })
}
