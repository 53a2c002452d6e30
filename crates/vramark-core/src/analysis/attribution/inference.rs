//! Which PIDs of another namespace were the program's, as in a container.
//!
//! A member is one PID. So a PID is the program's if no pairing of the ties can do without it, and a neighbour's if every
//! member that it could be is known to be another.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use super::pairing::Pairing;
use super::suspects::{Candidate, Fit, Member, Suspect};
use super::ties::Ties;
use crate::Nanos;
use crate::recording::Context;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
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

/// `presumes_use` takes a tree with a sign of use to be one of the candidates, where there is no better evidence.
pub fn infer(candidates: &[Candidate], context: Option<&Context>, presumes_use: bool) -> Inference {
    let ties = Ties::new(candidates, context, presumes_use);
    let contested = Pairing::new(ties.pairs.union(&ties.rivals).copied()).dispensable;
    let tied: BTreeSet<u32> = ties.pairs.iter().map(|&(pid, _)| pid).collect();

    let mut inference = Inference::default();
    let mut members: BTreeSet<Member> = context.map(|context| Member::Known(context.pid)).into_iter().collect();
    for Candidate { pid, suspects, .. } in candidates {
        let remaining: Vec<&Suspect> = suspects.iter().filter(|suspect| !ties.rule_out(*pid, suspect)).collect();
        let ownership = if contested.contains(pid) {
            Ownership::Contested
        } else if tied.contains(pid) {
            Ownership::Ours
        } else if remaining.is_empty() {
            Ownership::Theirs
        } else {
            Ownership::Maybe
        };
        inference.by_pid.insert(*pid, ownership);
        inference.alive_at.extend(earliest_end(&remaining).map(|t| (*pid, t)));
        members.extend(remaining.iter().map(|suspect| suspect.member));
    }
    let certain = inference.by_pid.values().filter(|&&ownership| ownership == Ownership::Ours).count();
    // A member with only a late tie may be another PID after all.
    let settled = certain.saturating_sub(ties.tied_late.len());
    let contested_members = Pairing::new(ties.pairs).pairs.saturating_sub(certain);
    inference.counts = Counts {
        neighbours: contested.len().saturating_sub(contested_members),
        members: Some(members.len().saturating_sub(settled)),
    };
    inference
}

/// How long a PID's process is known to have lived, whichever of these it is.
fn earliest_end(suspects: &[&Suspect]) -> Option<Nanos> {
    let fitting = suspects.iter().filter(|suspect| suspect.is_in_use && suspect.fit != Fit::Outlasted);
    fitting.filter_map(|suspect| suspect.alive_at).min()
}
