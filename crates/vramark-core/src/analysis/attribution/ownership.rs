//! Which of the listed PIDs were the program's.
//!
//! Where the driver lists members of the tree by their own PIDs, the rest are neighbours. In a container it may list
//! the host's PIDs instead. Then an equal number means nothing, and the program's are inferred.

use std::collections::{HashMap, HashSet};

use super::gpu_scan::GpuScan;
use super::inference::{Counts, Inference, Ownership, infer};
use super::listed_pids::ListedPid;
use super::numbering::{are_matched, has_foreign_pids};
use super::scan::Scan;
use super::suspects::{Candidate, Fit, Member};
use crate::Nanos;
use crate::recording::{Context, Entry, Header, Kind, Newcomer, Owner, SANDBOX_PID};

/// With more candidates than this, none is inferred to be the program's or a neighbour's.
const MAX_CANDIDATES: usize = 5000;

#[derive(Clone, Default)]
pub struct Owners {
    /// The driver's PIDs are the tree's own.
    pub are_matched: bool,
    /// For each GPU, the number of listed processes that are certainly the program's.
    pub own_processes: HashMap<usize, usize>,
    /// For each GPU, the number that are contested or may be the program's.
    pub unsure_processes: HashMap<usize, usize>,
    has_contested: bool,
    /// The GPUs on which the program's memory is listed together with that of the rest of its sandbox.
    pub sandbox_gpus: HashSet<usize>,
    pub counts: Counts,
    by_pid: HashMap<u32, Ownership>,
    alive_at: HashMap<u32, Nanos>,
}

impl Owners {
    pub fn new(scan: &Scan, header: &Header) -> Self {
        let kind = header.kind;
        let now = scan.end_time();
        let are_matched = are_matched(scan, kind, now);
        let candidates = candidates(scan, kind, are_matched, now);
        let Inference { by_pid, counts, alive_at } = if candidates.len() <= MAX_CANDIDATES {
            infer(&candidates, context(scan, are_matched).as_ref(), !are_matched && presumes_use(scan, header))
        } else {
            let by_pid = candidates.iter().map(|candidate| (candidate.pid, Ownership::Maybe)).collect();
            Inference { by_pid, ..Inference::default() }
        };
        let mut owners = Self { are_matched, counts, by_pid, alive_at, ..Self::default() };
        for (&number, gpu) in scan.gpus.iter().filter(|(_, gpu)| gpu.forgotten_members > 0) {
            owners.own_processes.insert(number, gpu.forgotten_members as usize);
        }
        for (&pid, listed) in &scan.pids.all {
            if are_matched && listed.is_member() {
                let exit = scan.exits.get(&pid);
                let grew_when_dead = exit.is_some_and(|exit| listed.grew_after > exit.dead_at);
                owners.by_pid.insert(pid, if grew_when_dead { Ownership::Maybe } else { Ownership::Ours });
                owners.alive_at.extend(exit.map(|exit| (pid, exit.alive_at)));
            } else if !are_matched && is_sandbox(pid, listed) {
                owners.by_pid.insert(pid, of_sandbox(listed));
                owners.sandbox_gpus.extend(&listed.gpus);
            }
            owners.count(pid, listed);
        }
        owners
    }

    fn count(&mut self, pid: u32, listed: &ListedPid) {
        let ownership = *self.by_pid.entry(pid).or_insert(Ownership::Theirs);
        self.has_contested |= ownership == Ownership::Contested;
        for &gpu in &listed.gpus {
            match ownership {
                Ownership::Ours => *self.own_processes.entry(gpu).or_default() += 1,
                Ownership::Contested | Ownership::Maybe => *self.unsure_processes.entry(gpu).or_default() += 1,
                Ownership::Theirs => {}
            }
        }
    }

    pub fn of(&self, entry: &Entry) -> Ownership {
        self.of_pid(entry.pid, entry.owner)
    }

    pub fn of_pid(&self, pid: u32, listed_as: Owner) -> Ownership {
        match (listed_as, self.by_pid.get(&pid)) {
            // Its number was given out again, to a member.
            (Owner::Other, Some(Ownership::Ours)) => Ownership::Theirs,
            (_, Some(&ownership)) => ownership,
            (Owner::Tree, None) if self.are_matched => Ownership::Ours,
            (Owner::Other, None) => Ownership::Theirs,
            (_, None) => Ownership::Maybe,
        }
    }

    /// How long a PID's process is known to have lived. `None` if it lived to the end.
    pub fn alive_at(&self, pid: u32) -> Option<Nanos> {
        self.alive_at.get(&pid).copied()
    }

    /// Takes back every claim that one of `pids` is the program's, and what was known of their number.
    pub fn doubt(&mut self, pids: &[u32]) {
        self.by_pid.extend(pids.iter().map(|&pid| (pid, Ownership::Maybe)));
        self.counts = Counts::default();
    }

    pub fn found_the_program(&self) -> bool {
        !self.own_processes.is_empty() || self.has_contested
    }
}

/// The PIDs that a block's own process is among, unless it is listed by its own.
fn context(scan: &Scan, are_matched: bool) -> Option<Context> {
    let mut context = scan.context.clone().filter(|context| !context.among.contains(&context.pid))?;
    if are_matched {
        context.among.retain(|pid| scan.pids.all.get(pid).is_none_or(|listed| listed.owner == Owner::Gone));
    }
    Some(context)
}

/// The PIDs whose owners must be inferred.
fn candidates(scan: &Scan, kind: Kind, are_matched: bool, now: Nanos) -> Vec<Candidate<'_>> {
    let has_foreign_pids = has_foreign_pids(scan);
    let is_matched = |member| match member {
        Member::Known(pid) => are_matched && scan.pids.all.get(&pid).is_some_and(ListedPid::is_member),
        Member::Behind(_) | Member::Any => false,
    };
    let mut candidates = Vec::new();
    for (&pid, listed) in &scan.pids.all {
        let is_candidate = match listed.owner {
            // Some drivers list the thread that started CUDA, which may have ended.
            Owner::Gone => kind != Kind::Device,
            Owner::Other => !are_matched && has_foreign_pids,
            Owner::Tree | Owner::Doubtful | Owner::Foreign => !are_matched && !is_sandbox(pid, listed),
        };
        if is_candidate {
            let mut candidate = Candidate::new(scan, kind, pid, listed, now);
            candidate.suspects.retain(|suspect| !is_matched(suspect.member));
            candidates.push(candidate);
        }
    }
    candidates
}

/// A tree that uses a GPU must be in some list, if every GPU gave its lists. `watch` goes by the GPUs that it is given.
fn presumes_use(scan: &Scan, header: &Header) -> bool {
    let has_all_lists = !header.some_gpus_only && scan.gpus.values().all(GpuScan::always_answered);
    has_all_lists || header.kind == Kind::Attach
}

fn is_sandbox(pid: u32, listed: &ListedPid) -> bool {
    pid == SANDBOX_PID && listed.owner == Owner::Doubtful
}

/// A sandbox's memory counts as the program's only if the sandbox had none until a member could take some.
fn of_sandbox(listed: &ListedPid) -> Ownership {
    let has_suspects = listed.newcomer.as_ref().is_none_or(Newcomer::has_suspects);
    if has_suspects && !listed.came_early { Ownership::Ours } else { Ownership::Maybe }
}

/// Whether ownership depends on PIDs that may yet leave, now that the program has ended.
pub fn awaits_departures(scan: &Scan, kind: Kind, now: Nanos) -> bool {
    let can_be_seen_to_leave = |pid| scan.pids.gpus_with(pid).any(|gpu| scan.gpus[&gpu].always_answered());
    let lingers = |candidate: &Candidate| candidate.suspects.iter().any(|suspect| suspect.fit == Fit::Lingers);
    let candidates = candidates(scan, kind, are_matched(scan, kind, now), now);
    candidates.iter().any(|candidate| lingers(candidate) && can_be_seen_to_leave(candidate.pid))
}
