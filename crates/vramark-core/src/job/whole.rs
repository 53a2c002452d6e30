//! What the ranks of a job show together.

use serde::Serialize;

use super::member::Member;
use crate::analysis::findings::stray_contexts::{self, RankOnGpus};
use crate::summary::{Budget, Summary};
use crate::warning::{JobWarning, Warning};
use crate::{Bytes, Verdict};

/// A larger number is no job's size.
const MAX_RANKS: u32 = 1 << 20;

#[derive(Serialize)]
pub struct Job<'a> {
    pub world_size: Option<u32>,
    /// The one that came nearest to running out is first.
    pub ranks: Vec<Member<'a>>,
    pub missing_ranks: Vec<u32>,
    /// The largest peak less the smallest.
    pub imbalance_bytes: Option<Bytes>,
    pub budget: Option<Budget>,
    /// The results that have workers in them.
    #[serde(skip)]
    pub launchers: Vec<&'a Summary>,
    #[serde(skip)]
    pub warnings: Vec<Warning>,
}

impl<'a> Job<'a> {
    /// Each summary comes with its file's name. `unreadable` has a warning for each file that gave none.
    pub fn new(results: &[(&str, &'a Summary)], unreadable: &[Warning]) -> Self {
        let mut members = Vec::new();
        for (result, &(name, summary)) in results.iter().enumerate() {
            members.extend(Member::all_of(result, name, summary));
        }
        members.sort_by_key(Member::nearness);
        let mut present: Vec<u32> = members.iter().filter_map(|member| member.rank).collect();
        present.sort_unstable();
        let world_size = results.iter().filter_map(|(_, summary)| summary.world_size).max();
        // One recording alone does not claim to be the whole job.
        let missing_ranks = if results.len() > 1 { missing(&present, world_size) } else { Vec::new() };

        let mut warnings = Vec::new();
        if !missing_ranks.is_empty() {
            warnings.push(JobWarning::MissingRanks(missing_ranks.clone()));
        }
        let duplicates: Vec<u32> = present.windows(2).filter(|pair| pair[0] == pair[1]).map(|pair| pair[0]).collect();
        if !duplicates.is_empty() {
            warnings.push(JobWarning::DuplicateRanks(duplicates));
        }
        warnings.extend(stray_contexts(&members));
        Self {
            world_size,
            imbalance_bytes: imbalance(&members),
            budget: budget(results, missing_ranks.is_empty() && unreadable.is_empty()),
            ranks: members,
            missing_ranks,
            launchers: results
                .iter()
                .map(|&(_, summary)| summary)
                .filter(|summary| !summary.worker_ranks.is_empty())
                .collect(),
            warnings: warnings.into_iter().map(Warning::Job).chain(unreadable.iter().cloned()).collect(),
        }
    }

    /// Results without ranks are no job, but runs to be seen side by side, such as one for each commit.
    pub fn is_history(&self) -> bool {
        self.ranks.iter().all(|member| member.rank.is_none())
    }

    /// As they are shown: a history in the order given, and a job's fullest rank first.
    pub fn members(&self) -> Vec<&Member<'a>> {
        let mut members: Vec<&Member> = self.ranks.iter().collect();
        if self.is_history() {
            members.sort_by_key(|member| member.result);
        }
        members
    }
}

/// `present` is sorted.
fn missing(present: &[u32], world_size: Option<u32>) -> Vec<u32> {
    match world_size.or(present.last().copied()) {
        Some(size) if size <= MAX_RANKS => (0..size).filter(|rank| present.binary_search(rank).is_err()).collect(),
        _ => Vec::new(),
    }
}

fn imbalance(members: &[Member]) -> Option<Bytes> {
    let mut peaks: Vec<Bytes> = members.iter().filter_map(|member| member.peak_bytes).collect();
    peaks.sort_unstable();
    let [least, .., most] = peaks[..] else { return None };
    Some(most - least)
}

/// No budget passes without every rank. Where recordings have different budgets, the size is one that the verdict
/// holds for.
fn budget(results: &[(&str, &Summary)], has_every_rank: bool) -> Option<Budget> {
    let budgets: Vec<Budget> = results.iter().filter_map(|(_, summary)| summary.budget).collect();
    let verdict = Verdict::of_all(budgets.iter().map(|budget| budget.verdict))?;
    let sizes = budgets.iter().filter(|budget| budget.verdict == verdict).map(|budget| budget.bytes);
    Some(match verdict {
        Verdict::Pass if !has_every_rank => Budget { bytes: sizes.max()?, verdict: Verdict::Inconclusive },
        Verdict::Pass => Budget { bytes: sizes.max()?, verdict },
        Verdict::Fail | Verdict::Inconclusive => Budget { bytes: sizes.min()?, verdict },
    })
}

fn stray_contexts(members: &[Member]) -> Option<JobWarning> {
    let ranks: Vec<RankOnGpus> = members
        .iter()
        .filter_map(|member| Some(RankOnGpus { rank: member.rank?, host: member.host, peaks: member.gpus.clone() }))
        .collect();
    stray_contexts::find(&ranks)
}
