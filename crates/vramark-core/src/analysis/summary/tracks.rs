//! Whose phases belong to which GPU.

use std::collections::BTreeSet;

use crate::analysis::findings::stray_contexts::RankOnGpus;
use crate::analysis::metrics::{Spans, Track};
use crate::summary::Gpu;

/// For each of the GPUs, whose phases ran on it. `numbers` are theirs in the recording.
pub fn by_gpu(spans: &Spans, numbers: &[usize], gpus: &[Gpu]) -> Vec<BTreeSet<Track>> {
    let mut tracks = vec![BTreeSet::new(); gpus.len()];
    for track in spans.tracks() {
        let worker = track.rank().map(|rank| RankOnGpus::of_worker(rank, gpus));
        for (position, gpu) in gpus.iter().enumerate() {
            let is_here = match track {
                Track::Program => true,
                Track::OnGpu(number) => number == numbers[position],
                Track::Rank(_) => worker.as_ref().is_some_and(|worker| worker.may_work_on(gpu)),
            };
            if is_here {
                tracks[position].insert(track);
            }
        }
    }
    tracks
}
