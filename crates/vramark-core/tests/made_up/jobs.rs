use vramark_core::Verdict;
use vramark_core::job::Job;
use vramark_core::recording::{Cause, JobRank, Owner, Source};
use vramark_core::summary::Summary;
use vramark_core::warning::{JobWarning, Warning};

use crate::script::*;

/// One of three ranks, each with a recording of its own and a budget of 8,000 MiB.
fn rank(rank: u32, peak: u64) -> Summary {
    let place = Some(JobRank { rank, world_size: Some(3) });
    Script::holding(peak).with(|header| header.place = place).budget(8000).succeeds()
}

fn job<'a>(summaries: &'a [Summary], unreadable: &[String]) -> Job<'a> {
    let warning = |error: &String| Warning::Job(JobWarning::UnreadableFile { error: error.clone() });
    let unreadable: Vec<Warning> = unreadable.iter().map(warning).collect();
    Job::new(&summaries.iter().map(|summary| ("file", summary)).collect::<Vec<_>>(), &unreadable)
}

/// Rank 0 on GPU 0, and rank 1 on GPU 1.
fn launcher(rank_1_on_gpu_0: &[u64]) -> Script {
    let strays = rank_1_on_gpu_0.iter().map(|&size| entry(2, Owner::Tree, size));
    let on_gpu_0: Vec<_> = strays.chain([ours(5000)]).collect();
    Script::run().rank(1, 0).rank(2, 1).holds(&on_gpu_0).on_gpu(1).holds(&[entry(2, Owner::Tree, 9000)])
}

#[test]
fn the_fullest_rank_comes_first() {
    let ranks = [rank(0, 3000), rank(1, 7000), rank(2, 5000)];
    let job = job(&ranks, &[]);
    assert_eq!(job.ranks.iter().map(|member| member.rank.unwrap()).collect::<Vec<_>>(), [1, 2, 0]);
    assert_eq!((job.imbalance_bytes, job.budget.unwrap().verdict), (mib(4000), Verdict::Pass));
    assert!(job.warnings.is_empty());
}

#[test]
fn no_budget_passes_without_every_rank_but_one_rank_fails_it() {
    let verdict = |ranks: &[Summary], unreadable: &[String]| job(ranks, unreadable).budget.unwrap().verdict;
    assert_eq!(verdict(&[rank(0, 3000), rank(2, 3000)], &[]), Verdict::Inconclusive);
    assert_eq!(verdict(&[rank(0, 3000), rank(1, 3000), rank(2, 3000)], &["cut".into()]), Verdict::Inconclusive);
    assert_eq!(verdict(&[rank(0, 3000), rank(2, 9000)], &[]), Verdict::Fail);
}

#[test]
fn missing_and_repeated_ranks_are_named() {
    let ranks = [rank(0, 3000), rank(0, 3000)];
    let expected = [JobWarning::MissingRanks(vec![1, 2]), JobWarning::DuplicateRanks(vec![0])];
    assert_eq!(job(&ranks, &[]).warnings, expected.map(Warning::Job));
}

#[test]
fn a_small_holding_on_another_ranks_gpu_is_a_stray_context() {
    let most = mib(400).unwrap();
    let stray = Warning::Job(JobWarning::StrayContexts { ranks: vec![1], gpus: vec!["GPU 0".into()], most });
    let summary = [launcher(&[400]).succeeds()];
    assert_eq!((&summary[0].warnings, &job(&summary, &[]).warnings), (&vec![stray.clone()], &vec![stray]));
    assert!(launcher(&[4000]).succeeds().warnings.is_empty());
}

#[test]
fn a_worker_passes_beside_one_that_fails_only_if_all_was_watched() {
    let verdicts = |script: Script| {
        let summary = [script.budget(8000).succeeds()];
        job(&summary, &[]).ranks.iter().map(|member| member.verdict().unwrap()).collect::<Vec<_>>()
    };
    assert_eq!(verdicts(launcher(&[])), [Verdict::Fail, Verdict::Pass]);
    let lost = launcher(&[]).on_gpu(0).fault(Source::Card, Cause::Lost);
    assert_eq!(verdicts(lost), [Verdict::Fail, Verdict::Inconclusive]);
}

#[test]
fn of_different_budgets_the_job_names_one_that_its_verdict_holds_for() {
    let budget = |second_peak| {
        let ranks =
            [Script::holding(1000).budget(2000).succeeds(), Script::holding(second_peak).budget(9000).succeeds()];
        job(&ranks, &[]).budget.map(|budget| (Some(budget.bytes), budget.verdict))
    };
    assert_eq!(budget(8000), Some((mib(9000), Verdict::Pass)));
    assert_eq!(budget(9500), Some((mib(9000), Verdict::Fail)));
}
