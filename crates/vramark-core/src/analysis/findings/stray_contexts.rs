//! Finds the small holdings that ranks leave on a GPU that is not their own: on the first, or on another rank's.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::Bytes;
use crate::summary::{Gpu, peaks_by_gpu};
use crate::warning::JobWarning;

/// A context with a few tensors in it takes no more than this.
const LARGEST_STRAY: Bytes = Bytes::mib(1024);

pub struct RankOnGpus<'a> {
    pub rank: u32,
    pub host: Option<&'a str>,
    /// The GPUs that it used, with its peak on each. Its own comes first.
    pub peaks: Vec<(&'a Gpu, Bytes)>,
}

/// Tells GPUs apart across recordings.
#[derive(PartialEq, Eq, Hash)]
enum GpuKey<'a> {
    Uuid { host: Option<&'a str>, uuid: &'a str },
    Index { host: Option<&'a str>, index: u32 },
}

impl<'a> RankOnGpus<'a> {
    /// One of the workers that `gpus` cover together.
    pub fn of_worker(rank: u32, gpus: &'a [Gpu]) -> Self {
        let mut peaks = peaks_by_gpu(gpus, Some(rank));
        peaks.retain(|&(_, peak)| peak > Bytes::ZERO);
        Self { rank, host: None, peaks }
    }

    /// Whether it has more than a stray context there, or is not known to be on any GPU.
    pub fn may_work_on(&self, gpu: &Gpu) -> bool {
        let is_work = |(position, &(used, peak)): (usize, &(&Gpu, Bytes))| {
            std::ptr::eq(used, gpu) && (position == 0 || peak > LARGEST_STRAY)
        };
        self.peaks.is_empty() || self.peaks.iter().enumerate().any(is_work)
    }

    fn key(&self, gpu: &'a Gpu) -> GpuKey<'a> {
        match &gpu.uuid {
            Some(uuid) => GpuKey::Uuid { host: self.host, uuid },
            None => GpuKey::Index { host: self.host, index: gpu.index },
        }
    }
}

pub fn find(ranks: &[RankOnGpus]) -> Option<JobWarning> {
    if ranks.len() < 2 {
        return None;
    }
    let homes: HashSet<GpuKey> = ranks.iter().filter_map(|rank| Some(rank.key(rank.peaks.first()?.0))).collect();
    let mut culprits = BTreeSet::new();
    let mut labels = BTreeSet::new();
    let mut taken: HashMap<GpuKey, Bytes> = HashMap::new();
    for rank in ranks {
        for &(gpu, peak) in rank.peaks.iter().skip(1) {
            if peak <= LARGEST_STRAY && (gpu.index == 0 || homes.contains(&rank.key(gpu))) {
                culprits.insert(rank.rank);
                labels.insert(gpu.label());
                let on_gpu = taken.entry(rank.key(gpu)).or_default();
                *on_gpu = *on_gpu + peak;
            }
        }
    }
    let most = taken.into_values().max()?;
    Some(JobWarning::StrayContexts { ranks: Vec::from_iter(culprits), gpus: Vec::from_iter(labels), most })
}
