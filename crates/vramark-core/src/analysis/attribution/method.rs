//! The one place where a GPU's method is decided.

use super::ownership::Owners;
use super::scan::Scan;
use super::tracer::TracerAndDriver;
use crate::recording::{Kind, Owner};
use crate::summary::Method;

/// The best method that the driver's answers allow. `None` if they give no figure.
pub(super) fn of_driver(scan: &Scan, owners: &Owners, kind: Kind, gpu: usize) -> Option<Method> {
    let seen = &scan.gpus[&gpu];
    if kind == Kind::Device {
        return (seen.has_readings || seen.has_sizes).then_some(Method::Device);
    }
    if lists_tell(scan, owners, kind, gpu) && (seen.has_readings || seen.has_lists) {
        let has_foreign_pids = owners.found_the_program() || scan.pids.any(|listed| listed.owner == Owner::Foreign);
        return Some(if has_foreign_pids && !owners.are_matched { Method::Inferred } else { Method::Process });
    }
    // `watch` has shown the sum of the lists in the place of a card that cannot be read.
    (seen.has_readings || (kind == Kind::Attach && seen.has_sizes)).then_some(Method::DeviceDelta)
}

/// The method that the report names: the tracer's, unless the driver's lists showed far more than it saw.
pub fn reported(of_driver: Option<Method>, tracer: Option<&TracerAndDriver>) -> Option<Method> {
    let Some(tracer) = tracer else { return of_driver };
    // Growth of the whole card may be a neighbour's, so it never overrules the tracer.
    let is_overruled = tracer.fell_short() && of_driver.is_some_and(|method| method != Method::DeviceDelta);
    if tracer.totals.saw_memory() && !is_overruled { Some(Method::Traced) } else { of_driver }
}

/// Whether the process lists show what the program held on a GPU, even if that was nothing.
fn lists_tell(scan: &Scan, owners: &Owners, kind: Kind, gpu: usize) -> bool {
    let seen = &scan.gpus[&gpu];
    let has_undecided_pid = owners.undecided_gpus.contains(&gpu);
    if seen.wddm.loss().is_some() {
        return false;
    }
    if owners.own_processes.contains_key(&gpu) {
        return seen.has_sizes && (kind == Kind::Run || !has_undecided_pid);
    }
    // The program is in none of this GPU's lists. That shows it absent only if the lists can be trusted.
    if has_undecided_pid || seen.lists_failed() || (seen.lacks_sizes && !seen.has_sizes) {
        return false;
    }
    if owners.found_the_program() {
        return scan.gpus.values().any(|other| other.has_sizes);
    }
    seen.has_sizes && !seen.outgrew_lists && !has_lingering_stranger(scan, gpu)
}

/// An unmatched PID came after the start and stayed: it may be the program's, slow to leave.
fn has_lingering_stranger(scan: &Scan, gpu: usize) -> bool {
    scan.pids.any(|listed| {
        let is_unmatched = matches!(listed.owner, Owner::Foreign | Owner::Gone);
        is_unmatched && !listed.came_early && listed.is_still_listed() && listed.gpus.contains(&gpu)
    })
}
