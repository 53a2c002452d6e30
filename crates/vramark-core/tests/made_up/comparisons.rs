use vramark_core::Verdict;
use vramark_core::doubt::BlindSpot;
use vramark_core::input::saved;
use vramark_core::recording::{Kind, Owner, Record};
use vramark_core::summary::{Results, Summary};
use vramark_core::verdict::compare::{Limits, Pair, compare, gpu_partners};
use vramark_core::warning::{JobWarning, Warning};

use crate::benchmarks::row;
use crate::script::*;
use crate::verdicts::with_blind_spots;

fn growth() -> Limits {
    Limits { growth: "10%".parse().ok(), ..Limits::default() }
}

fn slowdown() -> Limits {
    Limits { slowdown: "10%".parse().ok(), ..Limits::default() }
}

fn verdict(before: &Summary, after: &Summary, limits: Limits) -> Verdict {
    compare(&[before], &[after], limits).verdict.unwrap()
}

fn exactly(peak: u64) -> Summary {
    Script::holding(peak).succeeds()
}

fn between(peak: u64, at_most: u64) -> Summary {
    let listed = [ours(peak), theirs(2000)];
    let started = Script::new(Kind::Run).holds(&[theirs(2000)]).start();
    started.holds(&listed).card(DRIVER + 2000 + at_most).holds(&listed).succeeds()
}

#[test]
fn growth_fails_and_passes_only_where_the_bounds_settle_it() {
    let cases = [
        (exactly(1000), exactly(1100), Verdict::Pass),
        (exactly(1000), exactly(1101), Verdict::Fail),
        (exactly(1000), between(900, 1100), Verdict::Pass),
        (exactly(1000), between(900, 1200), Verdict::Inconclusive),
        (between(1000, 2000), exactly(1500), Verdict::Inconclusive),
        (between(1000, 2000), exactly(2201), Verdict::Fail),
        // The truth may have doubled.
        (between(4000, 8000), between(4000, 8000), Verdict::Inconclusive),
    ];
    for (number, (before, after, expected)) in cases.iter().enumerate() {
        assert_eq!(verdict(before, after, growth()), *expected, "case {number}");
    }
}

#[test]
fn what_stops_a_budget_stops_a_comparison() {
    for (script, blind_spot) in with_blind_spots() {
        let doubtful = script.summary();
        assert_eq!(verdict(&exactly(1000), &doubtful, growth()), Verdict::Inconclusive, "{blind_spot}");
        assert_eq!(verdict(&doubtful, &exactly(1000), growth()), Verdict::Inconclusive, "{blind_spot}");
    }
}

#[test]
fn a_result_that_was_saved_as_json_keeps_its_doubts() {
    let reread = |summary: Summary| {
        let json = serde_json::to_vec(&summary).unwrap();
        saved::read(json.as_slice(), json.len() as u64).unwrap().summaries.remove(0)
    };
    assert_eq!(verdict(&exactly(1000), &reread(exactly(1000)), growth()), Verdict::Pass);
    // The warnings about holes are their source's.
    for (script, blind_spot) in with_blind_spots().into_iter().filter(|(_, spot)| !matches!(spot, BlindSpot::Hole(_))) {
        assert_eq!(verdict(&exactly(1000), &reread(script.summary()), growth()), Verdict::Inconclusive, "{blind_spot}");
    }
}

#[test]
fn a_phase_or_a_rank_can_regress_below_the_peak() {
    let phase = |size| Script::holding(9000).holds(&[ours(size)]).enter(1, None, "infer").leave(1).succeeds();
    assert_eq!(verdict(&phase(2000), &phase(3000), growth()), Verdict::Fail);
    let ranks = |size| {
        let listed = [ours(size), entry(2, Owner::Tree, 9000 - size)];
        Script::run().rank(1, 0).rank(2, 1).holds(&listed).succeeds()
    };
    assert_eq!(verdict(&ranks(2000), &ranks(3000), growth()), Verdict::Fail);
}

#[test]
fn phases_that_may_be_missing_pass_nothing_and_fail_only_on_what_was_seen() {
    let phase = |size| Script::holding(9000).holds(&[ours(size)]).enter(1, None, "infer").wait(500).leave(1);
    let whole = |size| phase(size).succeeds();
    let lacking = |size| phase(size).record(|_| Record::PhasesLost { detail: "made up".into() }).succeeds();
    assert_eq!(codes(&lacking(2000).warnings), ["phases_lost"]);
    assert_eq!(verdict(&whole(2000), &lacking(2000), growth()), Verdict::Inconclusive);
    assert_eq!(verdict(&whole(2000), &lacking(2000), slowdown()), Verdict::Inconclusive);
    assert_eq!(verdict(&whole(2000), &lacking(3000), growth()), Verdict::Fail);
    assert_eq!(verdict(&lacking(2000), &whole(3000), growth()), Verdict::Inconclusive);
}

#[test]
fn time_is_judged_where_the_program_ran_to_its_end() {
    let taking = |milliseconds| Script::holding(1000).wait(milliseconds);
    let before = taking(10_000).succeeds();
    assert_eq!(verdict(&before, &taking(11_000).succeeds(), slowdown()), Verdict::Pass);
    assert_eq!(verdict(&before, &taking(11_100).succeeds(), slowdown()), Verdict::Fail);
    assert_eq!(verdict(&before, &taking(10).fails(), slowdown()), Verdict::Inconclusive);
}

#[test]
fn a_new_row_does_not_make_a_pass_of_judging_nothing() {
    let on_cpu = row("cpu", &[5]).succeeds();
    let on_gpu = row("cuda", &[1]).succeeds();
    let comparison = compare(&[&on_cpu], &[&on_cpu, &on_gpu], growth());
    assert_eq!(comparison.verdict, Some(Verdict::Inconclusive));
    assert_eq!(codes(&comparison.warnings), ["new_result", "comparison_inconclusive"]);
}

#[test]
fn rows_are_paired_by_their_settings_and_a_missing_one_is_a_doubt() {
    let on_cpu = row("cpu", &[5]).succeeds();
    let on_gpu = row("cuda", &[1]).succeeds();
    let both = [&on_cpu, &on_gpu];
    assert_eq!(compare(&both, &[&on_gpu, &on_cpu], slowdown()).verdict, Some(Verdict::Pass));
    assert_eq!(compare(&both, &[&on_gpu], slowdown()).verdict, Some(Verdict::Inconclusive));
}

#[test]
fn the_cards_growth_passes_only_if_the_whole_card_would() {
    let grown = |from, to| Script::new(Kind::Run).card(from).start().card(to).succeeds();
    assert_eq!(verdict(&grown(20, 1020), &grown(20, 1020), growth()), Verdict::Pass);
    assert_eq!(verdict(&grown(20, 1020), &grown(20, 2020), growth()), Verdict::Fail);
    // A neighbour may have freed 8,000 MiB for the program to take.
    assert_eq!(verdict(&grown(20, 1020), &grown(8020, 9020), growth()), Verdict::Inconclusive);
}

#[test]
fn a_larger_peak_on_one_gpu_does_not_hide_doubt_on_another() {
    let with_spike = |card, has_ranks| {
        let listed = [entry(2, Owner::Tree, 1000), theirs(2000)];
        let started = Script::new(Kind::Run).holds(&[]).on_gpu(1).holds(&[theirs(2000)]).start();
        let launched = if has_ranks { started.rank(1, 0).rank(2, 1) } else { started };
        launched.on_gpu(0).holds(&[ours(20_000)]).on_gpu(1).holds(&listed).card(card).holds(&listed).succeeds()
    };
    assert_eq!(verdict(&with_spike(3020, true), &with_spike(3020, true), growth()), Verdict::Pass);
    assert_eq!(verdict(&with_spike(3020, true), &with_spike(3520, true), growth()), Verdict::Inconclusive);
    assert_eq!(verdict(&with_spike(3020, false), &with_spike(11_020, false), growth()), Verdict::Inconclusive);
}

#[test]
fn a_saved_job_that_lacks_a_rank_passes_nothing() {
    let whole = exactly(1000);
    let json = serde_json::to_vec(&Results::new(vec![&whole], vec![Warning::Job(JobWarning::MissingRanks(vec![1]))]));
    let part = saved::read(json.unwrap().as_slice(), 0).unwrap().summaries.remove(0);
    assert_eq!(verdict(&whole, &part, growth()), Verdict::Inconclusive);
}

#[test]
fn a_new_phase_is_named_only_if_the_higher_peak_came_in_it() {
    let run = |phases: &[(&str, u64)]| {
        let call = |script: Script, (id, &(name, size)): (u64, &(&str, u64))| {
            script.enter(id, None, name).holds(&[ours(size)]).leave(id)
        };
        (0..).zip(phases).fold(Script::run(), call).succeeds()
    };
    let named = |after: &Summary| {
        let comparison = compare(&[&run(&[("step", 2000)])], &[after], growth());
        Vec::from_iter(comparison.new_phases.into_iter().map(|new| new.phase))
    };
    assert_eq!(named(&run(&[("validate", 5000), ("step", 5000)])), ["validate"]);
    assert!(named(&run(&[("step", 5000), ("validate", 5000)])).is_empty());
    assert!(named(&run(&[("step", 1000), ("validate", 2000)])).is_empty());

    let mut saved_earlier = run(&[("step", 2000), ("validate", 5000)]);
    saved_earlier.gpus[0].peak_phase = None;
    assert_eq!(named(&saved_earlier), ["validate"]);
}

#[test]
fn gpus_pair_up_by_identity_and_on_another_machine_as_they_were_used() {
    let before = Script::run().on_gpu(1).holds(&[ours(2000)]).succeeds();
    let mut after = Script::holding(500).on_gpu(1).holds(&[ours(2000)]).succeeds();
    let pairs = |after: &Summary| {
        let partners = gpu_partners(Pair { before: &before, after }).into_iter();
        Vec::from_iter(partners.map(|pair| (pair.before, pair.after)))
    };
    assert_eq!(pairs(&after), [(Some(0), Some(0)), (Some(1), Some(1))]);
    after.gpus.truncate(1);
    after.gpus[0].uuid = Some("GPU-elsewhere".into());
    assert_eq!(pairs(&after), [(Some(0), None), (Some(1), Some(0))]);
}
