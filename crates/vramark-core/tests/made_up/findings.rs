use vramark_core::Bytes;
use vramark_core::finding::Sign;
use vramark_core::recording::{Kind, Record, Refusal, RefusedBy};
use vramark_core::summary::Summary;
use vramark_core::warning::{Finding, NextStep, Warning};

use crate::script::*;

fn next_step(summary: &Summary) -> Option<NextStep> {
    match summary.warnings.first()? {
        Warning::Finding(Finding::OutOfMemory { next_step, .. }) => Some(next_step.clone()),
        _ => None,
    }
}

fn raises(script: Script, id: u64) -> Script {
    script.record(|t| Record::Leave { t, id, out_of_memory: true, found: None })
}

/// Grows by 10 MiB every 100 ms, for a minute.
fn leaking(from: u64) -> Script {
    (1..=600).fold(Script::holding(from), |script, step| script.wait(98).holds(&[ours(from + 10 * step)]))
}

#[test]
fn it_takes_a_failure_and_a_card_that_was_full_shortly_before() {
    let was_full = Script::holding(23_000).holds(&[ours(300)]);
    assert_eq!(next_step(&was_full.clone().fails()), Some(NextStep::Shrink));
    assert_eq!(next_step(&was_full.clone().succeeds()), None);
    assert_eq!(next_step(&was_full.clone().exit(143).end().summary()), None);
    assert_eq!(next_step(&was_full.wait(16_000).fails()), None);
    assert_eq!(next_step(&Script::holding(1000).fails()), None);
}

#[test]
fn a_neighbour_that_grew_is_named() {
    let summary = Script::new(Kind::Run).holds(&[theirs(1000)]).start().holds(&[ours(8000), theirs(15_000)]).fails();
    let found = summary.gpus[0].out_of_memory.as_ref().unwrap();
    assert_eq!((found.sign, Some(found.held_bytes), found.free_bytes), (Sign::FullCard, mib(8000), mib(980)));
    assert_eq!((found.others_growth_bytes, found.grower_pid), (mib(14_000), Some(NEIGHBOUR)));
    assert_eq!(next_step(&summary), Some(NextStep::AvoidNeighbours));
}

#[test]
fn a_refusal_by_the_limit_is_evidence_on_an_empty_card() {
    let refusal = Refusal { bytes: Bytes::mib(1000), held_bytes: Bytes::mib(1300), pid: US, by: RefusedBy::Limit };
    let limited = Script::run().with(|header| header.limit_bytes = mib(2000)).traced(1300, 1300);
    let summary =
        limited.holds(&[ours(1300)]).record(|t| Record::Refused { t, gpu: 0, refusal, taken_back: false }).fails();
    let found = summary.gpus[0].out_of_memory.as_ref().unwrap();
    assert_eq!((found.sign, found.refused_bytes, found.free_bytes), (Sign::Limit, mib(1000), mib(700)));
    assert_eq!(next_step(&summary), Some(NextStep::RaiseLimit));
}

#[test]
fn the_innermost_phase_that_raised_is_named_unless_the_program_got_over_it() {
    let inner_raised = raises(Script::holding(4000).enter(1, None, "step").enter(2, Some(1), "backward"), 2);
    let found = raises(inner_raised.clone(), 1).fails().gpus.remove(0).out_of_memory.unwrap();
    assert_eq!((found.sign, found.phase.as_deref()), (Sign::Exception, Some("step/backward")));
    assert_eq!(next_step(&inner_raised.clone().leave(1).fails()), None);
    assert_eq!(next_step(&raises(inner_raised, 1).enter(3, None, "smaller").leave(3).fails()), None);
}

#[test]
fn among_several_gpus_with_room_the_fullest_is_a_guess() {
    let both = Script::holding(1000).on_gpu(1).holds(&[ours(8000)]).enter(1, None, "step");
    let summary = raises(both, 1).fails();
    assert!(summary.gpus[0].out_of_memory.is_none() && summary.gpus[1].out_of_memory.as_ref().unwrap().gpu_guessed);
}

#[test]
fn a_dead_process_is_not_its_own_neighbour() {
    let lingers = raises(Script::run().traced(2300, 2300).holds(&[ours(2300)]).enter(1, None, "step"), 1);
    let summary = lingers.traced(2300, 0).list(&[ours(2300)]).fails();
    assert_eq!(summary.gpus[0].out_of_memory.as_ref().unwrap().others_bytes, mib(DRIVER));
}

#[test]
fn a_leak_has_its_rate_and_its_time_left() {
    let summary = leaking(2000).succeeds();
    let leak = summary.gpus[0].leak.clone().unwrap();
    let seconds_left = (CARD - DRIVER - 8000) as f64 / 100.0;
    assert!((leak.bytes_per_second / Bytes::mib(100).0 as f64 - 1.0).abs() < 0.01, "{leak:?}");
    assert!((leak.full_in_seconds.unwrap() / seconds_left - 1.0).abs() < 0.01, "{leak:?}");
    assert_eq!(codes(&summary.warnings), ["leak"]);
}

#[test]
fn a_leak_that_filled_the_card_is_what_to_mend() {
    assert_eq!(next_step(&leaking(17_500).fails()), Some(NextStep::FindLeak));
}

#[test]
fn a_command_that_works_elsewhere_is_told_where_vramark_belongs() {
    let command = ["sudo", "A=1", "/usr/bin/docker", "run"].map(String::from).to_vec();
    let summary = Script::run().with(|header| header.command = Some(command)).succeeds();
    assert!(summary.warnings[0].explain().remedy.unwrap().contains("docker run --gpus all IMAGE vramark run"));
}

#[test]
fn growth_that_no_list_follows_does_not_leave_a_failed_program_with_nothing() {
    let script = Script::run().holds(&[ours(9000), theirs(13_000)]).card(23_900).holds(&[theirs(13_000)]);
    let found = script.fails().gpus.remove(0).out_of_memory.unwrap();
    assert_eq!(Some(found.held_bytes), mib(9000));
}
