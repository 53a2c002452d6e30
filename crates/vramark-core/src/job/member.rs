//! One rank of a job, or one recording that has none.

use std::cmp::Reverse;

use serde::Serialize;

use crate::summary::{Budget, Gpu, Phase, Summary, peaks_by_gpu};
use crate::verdict::Evidence;
use crate::words::{spell_names, spell_ranks};
use crate::{Bounds, Bytes, Verdict};

#[derive(Serialize)]
pub struct Member<'a> {
    pub rank: Option<u32>,
    /// Its place among the results.
    pub result: usize,
    pub host: Option<&'a str>,
    pub peak_bytes: Option<Bytes>,
    /// Of the GPU on which it held most.
    pub gpu_index: Option<u32>,
    pub min_free_bytes: Option<Bytes>,
    #[serde(skip)]
    pub label: String,
    #[serde(skip)]
    pub summary: &'a Summary,
    /// The GPUs that it was on, with its peak on each, the largest first.
    #[serde(skip)]
    pub gpus: Vec<(&'a Gpu, Bytes)>,
    #[serde(skip)]
    pub phases: Vec<Phase>,
}

impl<'a> Member<'a> {
    /// One for each of a summary's workers, or else one for the whole of it. `name` is its file's.
    pub(super) fn all_of(result: usize, name: &str, summary: &'a Summary) -> Vec<Self> {
        if summary.worker_ranks.is_empty() {
            return vec![Self::new(result, name, summary, None)];
        }
        summary.worker_ranks.iter().map(|&rank| Self::new(result, name, summary, Some(rank))).collect()
    }

    fn new(result: usize, name: &str, summary: &'a Summary, worker: Option<u32>) -> Self {
        let rank = worker.or(summary.rank);
        let is_own = |phase: &&Phase| worker.is_none() || phase.rank == worker;
        let phases: Vec<Phase> = summary.phases.iter().filter(is_own).cloned().collect();
        let mut gpus = peaks_by_gpu(&summary.gpus, worker);
        let peak_bytes = match gpus.first() {
            Some(&(_, peak)) => Some(peak),
            None => phases.iter().filter_map(|phase| phase.peak_bytes).max(),
        };
        gpus.retain(|&(_, peak)| peak > Bytes::ZERO);
        let own_gpu = gpus.first().map(|&(gpu, _)| gpu);
        Self {
            rank,
            result,
            host: summary.host.as_deref(),
            peak_bytes,
            gpu_index: own_gpu.map(|gpu| gpu.index),
            min_free_bytes: own_gpu.and_then(|gpu| gpu.least_room(summary.limit_bytes)),
            label: rank.map_or(name.into(), |rank| format!("rank {rank}")),
            summary,
            gpus,
            phases,
        }
    }

    /// Sorts the one that came nearest to running out first.
    pub fn nearness(&self) -> impl Ord + use<> {
        let room = self.min_free_bytes.unwrap_or(Bytes(u64::MAX));
        (Reverse(self.ran_out()), room, Reverse(self.peak_bytes), self.rank)
    }

    fn ran_out(&self) -> bool {
        let found = self.gpus.first().and_then(|(gpu, _)| gpu.out_of_memory.as_ref());
        found.is_some_and(|found| found.rank.is_none() || found.rank == self.rank)
    }

    /// Its recording's verdict, unless that failed only for another of its ranks.
    pub fn verdict(&self) -> Option<Verdict> {
        let Budget { bytes, verdict } = self.summary.budget?;
        let budget = Bounds::exactly(bytes);
        let is_over_alone = self.peak_bytes.is_some_and(|peak| Bounds::exactly(peak).judge(budget) == Verdict::Fail);
        if verdict != Verdict::Fail || is_over_alone {
            return Some(verdict);
        }
        let is_within =
            self.gpus.iter().all(|(gpu, _)| gpu.peak().is_some_and(|peak| peak.judge(budget) == Verdict::Pass));
        let has_evidence = !self.gpus.is_empty() && Evidence::of(self.summary).doubt().is_none();
        Some(if is_within && has_evidence { Verdict::Pass } else { Verdict::Inconclusive })
    }
}

/// Members in a few words.
pub fn spell(members: &[&Member]) -> String {
    let ranks: Option<Vec<u32>> = members.iter().map(|member| member.rank).collect();
    match ranks {
        Some(ranks) => spell_ranks(ranks),
        None => spell_names(&members.iter().map(|member| member.label.clone()).collect::<Vec<_>>()),
    }
}
