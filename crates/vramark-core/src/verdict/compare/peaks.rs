//! The bounds of the peaks that are compared.

use crate::summary::{Gpu, Summary};
use crate::{Bounds, Bytes};

pub fn on_any_gpu(summary: &Summary) -> Option<Bounds> {
    let of_gpus = summary.gpus.iter().filter_map(|gpu| gpu.peak_at_most_bytes).max();
    Bounds::of_peak(summary.peak_bytes, summary.peak_at_most_bytes.max(of_gpus))
}

pub fn on_all_gpus(summary: &Summary) -> Option<Bounds> {
    let seen = summary.all_gpus_peak_bytes?;
    Some(Bounds { at_least: seen, at_most: seen + summary.gpus.iter().map(unattributed).sum() })
}

pub fn of_rank(summary: &Summary, rank: u32) -> Option<Bounds> {
    Bounds::highest(summary.gpus.iter().filter_map(|gpu| {
        let seen = gpu.peak_of_rank(rank)?;
        Some(Bounds { at_least: seen, at_most: seen + unattributed(gpu) })
    }))
}

/// What could be the program's on a GPU, beyond its peak. It could be any rank's, and at any moment.
fn unattributed(gpu: &Gpu) -> Bytes {
    gpu.peak().map_or(Bytes::ZERO, |peak| peak.at_most - peak.at_least)
}
