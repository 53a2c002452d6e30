//! The account of what was not watched. A budget and a comparison go by this, and by nothing in the warnings.

use super::scan::Scan;
use super::wddm::Spill;
use crate::doubt::BlindSpot;
use crate::input::Replayed;
use crate::summary::Gpu;
use crate::warning::Loophole;

/// The gravest comes first. Each GPU comes with its number in the recording.
pub fn of<'a>(
    source: &Replayed,
    scan: &Scan,
    gpus: impl Iterator<Item = (usize, &'a Gpu)>,
    loophole: Option<&Loophole>,
) -> Vec<BlindSpot> {
    let mut spills = Vec::new();
    let mut failed_gpus = Vec::new();
    for (number, gpu) in gpus {
        let seen = &scan.gpus[&number];
        match seen.wddm.spill(gpu, &seen.identity) {
            Some(Spill::Seen(_)) => spills.insert(0, BlindSpot::Spilled),
            Some(Spill::Possible) => spills.push(BlindSpot::MayHaveSpilled),
            None => {}
        }
        if seen.interruption(gpu.method).is_some() {
            failed_gpus.push(BlindSpot::GpuFailed { gpu: gpu.label() });
        }
    }
    let mut blind_spots = spills;
    if !scan.reached_its_end() || source.damaged_lines > 0 {
        blind_spots.push(BlindSpot::NotWhole);
    }
    if let Some(hole) = scan.worst_hole {
        blind_spots.push(BlindSpot::Hole(hole));
    }
    blind_spots.append(&mut failed_gpus);
    if !scan.driver_faults.is_empty() {
        blind_spots.push(BlindSpot::DriverFailed);
    }
    if loophole.is_some() {
        blind_spots.push(BlindSpot::LimitNotEnforced);
    }
    if scan.left_running() > 0 {
        blind_spots.push(BlindSpot::LeftRunning);
    }
    if let Some(gap) = scan.unexplained_gap(source.header.interval_ns) {
        blind_spots.push(BlindSpot::SamplingGap(Some(gap)));
    }
    if scan.bench.as_ref().is_some_and(|bench| bench.interrupted) {
        blind_spots.push(BlindSpot::Interrupted);
    }
    blind_spots
}
