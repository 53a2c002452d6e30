//! Whether the driver numbers processes as the tree does. In a container it may use the host's numbers instead, and one
//! of those may be a member's by chance.

use std::collections::HashMap;

use super::listed_pids::ListedPid;
use super::scan::Scan;
use super::suspects::{Candidate, Fit, Member, fit_by_number};
use crate::Nanos;
use crate::recording::{Kind, Owner};

/// Whether a member's number in a list is that member. `now` is as far as the lists have been followed.
pub fn are_matched(scan: &Scan, kind: Kind, now: Nanos) -> bool {
    // Whole cards have no program to infer.
    if kind == Kind::Device {
        return true;
    }
    if let Some(context) = &scan.context {
        return context.among.contains(&context.pid) || !has_foreign_pids(scan);
    }
    let doubted = doubted_members(scan, kind, now);
    let has_forgotten_members = scan.gpus.values().any(|gpu| gpu.forgotten_members > 0);
    (scan.pids.any(ListedPid::is_member) || has_forgotten_members)
        && doubted.into_iter().all(|(member, since)| is_listed(scan, member, since, now))
}

pub fn has_foreign_pids(scan: &Scan) -> bool {
    scan.pids.any(is_foreign)
}

/// No local process that could be on a GPU has its number.
fn is_foreign(listed: &ListedPid) -> bool {
    matches!(listed.owner, Owner::Foreign | Owner::Doubtful)
}

/// The members that use a GPU and could be a foreign PID, each with when the first such PID came.
fn doubted_members(scan: &Scan, kind: Kind, now: Nanos) -> HashMap<Member, Nanos> {
    let mut doubted = HashMap::new();
    for (&pid, listed) in scan.pids.all.iter().filter(|(_, listed)| is_foreign(listed)) {
        for suspect in Candidate::new(scan, kind, pid, listed, now).suspects.iter().filter(|it| it.is_in_use) {
            let first = doubted.entry(suspect.member).or_insert(listed.came.by);
            *first = listed.came.by.min(*first);
        }
    }
    doubted
}

/// Whether a member's own number came by the time of `rival`, and did not leave apart from the member.
fn is_listed(scan: &Scan, member: Member, rival: Nanos, now: Nanos) -> bool {
    let Member::Known(pid) = member else {
        // An older recording names no members, so any that has not outlived its process will do.
        let mut members = scan.pids.all.iter().filter(|(_, listed)| listed.is_member());
        return members.any(|(&pid, listed)| fit_by_number(scan, pid, listed, now) != Fit::Lingers);
    };
    let Some(listed) = scan.pids.all.get(&pid).filter(|listed| listed.is_member()) else { return false };
    let fit = fit_by_number(scan, pid, listed, now);
    listed.came.after < rival && matches!(fit, Fit::Open | Fit::LeftJustBefore | Fit::LeftWith | Fit::LeftLate)
}
