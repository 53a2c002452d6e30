//! Which of the listed PIDs were the program's.
//!
//! Where the driver lists a member of the tree by its own PID, the rest are neighbours. In a container it may list
//! the host's PIDs instead, and the program's are inferred from when they came and left.

use std::collections::{HashMap, HashSet};

use super::listed_pids::ListedPid;
use super::scan::Scan;
use crate::Nanos;
use crate::recording::{Entry, Kind, Owner};

/// A program drops its context shortly before it exits, so a PID that left this early still left with it.
const TEARDOWN: Nanos = Nanos::millis(250);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ownership {
    Ours,
    Maybe,
    Theirs,
}

#[derive(Default)]
pub struct Owners {
    /// The driver's PIDs are the tree's own, so nothing was inferred.
    pub are_matched: bool,
    /// For each GPU that the program was listed on, the number of its processes there.
    pub own_processes: HashMap<usize, usize>,
    /// The GPUs with a PID of which nothing could be inferred.
    pub undecided_gpus: HashSet<usize>,
    by_pid: HashMap<u32, Ownership>,
}

impl Owners {
    pub fn new(scan: &Scan, kind: Kind) -> Self {
        // Whole cards have no program to infer.
        let are_matched = kind == Kind::Device || has_matched_member(scan);
        let mut owners = Self { are_matched, ..Self::default() };
        for (&pid, listed) in &scan.pids.all {
            let ownership = if are_matched { Some(by_match(listed)) } else { by_timing(scan, kind, listed) };
            owners.by_pid.insert(pid, ownership.unwrap_or(Ownership::Maybe));
            for &gpu in &listed.gpus {
                match ownership {
                    Some(Ownership::Ours) => *owners.own_processes.entry(gpu).or_default() += 1,
                    Some(Ownership::Maybe | Ownership::Theirs) => {}
                    None => {
                        owners.undecided_gpus.insert(gpu);
                    }
                }
            }
        }
        owners
    }

    pub fn of(&self, entry: &Entry) -> Ownership {
        match (entry.owner, self.by_pid.get(&entry.pid)) {
            (Owner::Other, _) => Ownership::Theirs,
            (_, Some(&ownership)) => ownership,
            (Owner::Tree, None) => Ownership::Ours,
            (_, None) => Ownership::Maybe,
        }
    }

    pub fn found_the_program(&self) -> bool {
        !self.own_processes.is_empty()
    }
}

fn has_matched_member(scan: &Scan) -> bool {
    let stranger_came_and_left =
        scan.pids.any(|listed| listed.owner == Owner::Foreign && !listed.came_early && !listed.is_still_listed());
    // If a stranger behaved as the program would, a PID that stays listed after a member's death is a process of the
    // host with the same number.
    let is_coincidence = |pid, listed| stranger_came_and_left && scan.ended && outlives_its_process(scan, pid, listed);
    scan.pids.all.iter().any(|(&pid, listed)| listed.is_member() && !is_coincidence(pid, listed))
}

fn outlives_its_process(scan: &Scan, pid: u32, listed: &ListedPid) -> bool {
    listed.is_still_listed() && scan.survivors().is_some_and(|survivors| !survivors.contains(&pid))
}

fn was_always_watched(scan: &Scan, listed: &ListedPid) -> bool {
    listed.gpus.iter().all(|gpu| scan.gpus[gpu].always_answered())
}

fn by_match(listed: &ListedPid) -> Ownership {
    match listed.owner {
        Owner::Tree => Ownership::Ours,
        Owner::Gone if !listed.came_early => Ownership::Maybe,
        _ => Ownership::Theirs,
    }
}

/// `None` if there is nothing to infer from.
fn by_timing(scan: &Scan, kind: Kind, listed: &ListedPid) -> Option<Ownership> {
    if listed.is_member() || (kind == Kind::Run && listed.came_early) {
        return Some(Ownership::Theirs);
    }
    if let Some(left) = listed.left {
        let left_with_the_program = scan.survivors().is_some() && left + TEARDOWN >= scan.stop_time();
        if left_with_the_program {
            return Some(Ownership::Ours);
        }
        if !listed.came_early {
            return Some(if listed.owner == Owner::Doubtful { Ownership::Maybe } else { Ownership::Ours });
        }
    } else if scan.ended && scan.survivors() == Some(&[]) && was_always_watched(scan, listed) {
        // It has outlived the whole tree.
        return Some(Ownership::Theirs);
    }
    let is_the_only_one = scan.pids.all.len() == 1 && listed.owner == Owner::Foreign;
    (kind != Kind::Run && is_the_only_one).then_some(Ownership::Ours)
}

/// Whether ownership depends on PIDs that may yet leave, now that the program has ended.
pub fn awaits_departures(scan: &Scan, kind: Kind) -> bool {
    // A member that lives on, or has been seen to leave, shows that the PIDs match.
    let proves_a_match =
        |(&pid, listed): (&u32, &ListedPid)| listed.is_member() && !outlives_its_process(scan, pid, listed);
    if scan.pids.all.iter().any(proves_a_match) {
        return false;
    }
    let is_candidate = |listed: &ListedPid| !listed.is_member() && (!listed.came_early || kind == Kind::Attach);
    let can_be_seen_to_leave =
        |listed: &ListedPid| listed.is_still_listed() && listed.gpus.iter().any(|gpu| scan.gpus[gpu].always_answered());
    scan.pids.any(is_candidate)
        && scan.pids.any(|listed| (is_candidate(listed) || listed.is_member()) && can_be_seen_to_leave(listed))
}
