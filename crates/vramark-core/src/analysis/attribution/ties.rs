//! A *tie* is evidence that a member is a certain listed PID: the PID left when the member ended, or was listed while
//! the member had a context.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::pairing::Pairing;
use super::suspects::{Candidate, Fit, Member, Suspect};
use crate::Nanos;
use crate::recording::{Context, Owner};

/// A listed PID, and a member that it could be.
type Pair = (u32, Member);

pub struct Ties {
    pub pairs: BTreeSet<Pair>,
    /// PIDs that have no tie to a member, but as good a claim to it as those that do.
    pub rivals: BTreeSet<Pair>,
    /// The members that are certainly one of the PIDs tied to them.
    accounted_for: BTreeSet<Member>,
    /// The members that are tied to PIDs that left late, as a neighbour may by chance.
    pub tied_late: BTreeSet<Member>,
}

impl Ties {
    pub fn new(candidates: &[Candidate], context: Option<&Context>, presumes_use: bool) -> Self {
        let Departures { mut pairs, late } = Departures::new(candidates);
        if let Some(context) = context {
            pairs.extend(context.among.iter().map(|&pid| (pid, Member::Known(context.pid))));
        }
        let accounted_for = accounted_for(candidates, &pairs);
        let could_fit = select(candidates, |_, suspect| suspect.is_in_use && suspect.fit != Fit::Outlasted);
        if pairs.is_empty() && presumes_use && !could_fit.is_empty() {
            let with_sign = select(candidates, |_, suspect| suspect.is_in_use);
            pairs.extend(with_sign.into_iter().map(|(pid, _)| (pid, Member::Any)));
        }
        Self { rivals: rivals(candidates, &pairs), pairs, accounted_for, tied_late: late }
    }

    /// Whether a PID is certainly not this suspect.
    pub fn rule_out(&self, pid: u32, suspect: &Suspect) -> bool {
        let pair = (pid, suspect.member);
        let is_another =
            self.accounted_for.contains(&suspect.member) && !self.pairs.contains(&pair) && !self.rivals.contains(&pair);
        match suspect.fit {
            // Time alone clears only a member that never gave a sign of using a GPU.
            Fit::Outlasted => is_another || !suspect.is_in_use,
            _ => is_another && !self.tied_late.contains(&suspect.member),
        }
    }
}

/// The PIDs that left with the members that use a GPU.
struct Departures {
    pairs: BTreeSet<Pair>,
    late: BTreeSet<Member>,
}

impl Departures {
    fn new(candidates: &[Candidate]) -> Self {
        // A number that a local process on a GPU has too is most likely that process.
        let that_left = |fit| {
            select(candidates, |it, suspect| suspect.fit == fit && suspect.is_in_use && it.listed.owner != Owner::Other)
        };
        let prompt = that_left(Fit::LeftWith);
        let just_before = that_left(Fit::LeftJustBefore);
        let mut late = that_left(Fit::LeftLate);

        // Where the driver was prompt as a member ended, a late departure is no tie to that member.
        let prompt_pids: BTreeSet<u32> = prompt.iter().map(|&(pid, _)| pid).collect();
        let saw_promptness =
            members(prompt.iter().chain(just_before.iter().filter(|(pid, _)| prompt_pids.contains(pid))));
        late.retain(|(_, member)| !saw_promptness.contains(member));

        let mut pairs = &prompt | &late;
        let have_a_tie = members(&pairs);
        pairs.extend(just_before.into_iter().filter(|(_, member)| !have_a_tie.contains(member)));
        Self { pairs, late: members(&late) }
    }
}

fn members<'a>(pairs: impl IntoIterator<Item = &'a Pair>) -> BTreeSet<Member> {
    pairs.into_iter().map(|&(_, member)| member).collect()
}

fn select(candidates: &[Candidate], test: impl Fn(&Candidate, &Suspect) -> bool) -> BTreeSet<Pair> {
    let mut pairs = BTreeSet::new();
    for candidate in candidates {
        let passing = candidate.suspects.iter().filter(|suspect| test(candidate, suspect));
        pairs.extend(passing.map(|suspect| (candidate.pid, suspect.member)));
    }
    pairs
}

/// Here the members choose among the PIDs. Any other member that a PID may have left with competes for it.
fn accounted_for(candidates: &[Candidate], ties: &BTreeSet<Pair>) -> BTreeSet<Member> {
    let tied_pids: BTreeSet<u32> = ties.iter().map(|&(pid, _)| pid).collect();
    let competing = select(candidates, |candidate, suspect| {
        let may_have_left_with = matches!(suspect.fit, Fit::LeftJustBefore | Fit::LeftWith | Fit::LeftLate);
        may_have_left_with && tied_pids.contains(&candidate.pid)
    });
    let choices = ties.union(&competing).map(|&(pid, member)| (member, pid));
    &members(ties) - &Pairing::new(choices).dispensable
}

/// They may yet leave with the member or have just done so, or they came first and it may have dropped its context.
fn rivals(candidates: &[Candidate], ties: &BTreeSet<Pair>) -> BTreeSet<Pair> {
    let came_by: HashMap<u32, Nanos> = candidates.iter().map(|it| (it.pid, it.listed.came.by)).collect();
    let mut last_arrivals: BTreeMap<Member, Nanos> = BTreeMap::new();
    for (pid, member) in ties {
        let last = last_arrivals.entry(*member).or_default();
        *last = came_by.get(pid).copied().unwrap_or_default().max(*last);
    }
    select(candidates, |candidate, suspect| match (last_arrivals.get(&suspect.member), suspect.fit) {
        (None, _) | (_, Fit::Open | Fit::Outlasted) => false,
        (Some(_), Fit::Lingers | Fit::LeftWith | Fit::LeftLate) => true,
        (Some(&last_arrival), Fit::LeftBefore | Fit::LeftJustBefore) => candidate.listed.came.after < last_arrival,
    })
}
