use vramark_core::Bytes;
use vramark_core::finding::Sign;
use vramark_core::recording::{Exit, Kind, Record, Refusal, RefusedBy};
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

fn limited() -> Script {
    Script::run().with(|header| header.limit_bytes = mib(2000))
}

fn refused(script: Script, pid: u32, size: u64, held: u64) -> Script {
    let refusal = Refusal { bytes: Bytes::mib(size), held_bytes: Bytes::mib(held), pid, by: RefusedBy::Limit };
    script.record(|t| Record::Refused { t, gpu: 0, refusal, taken_back: false })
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
    let summary = refused(limited().traced(1300, 1300).holds(&[ours(1300)]), US, 1000, 1300).fails();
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
fn one_pass_through_a_model_that_runs_out_is_no_leak() {
    let after_steps_of = |milliseconds: u64| {
        let model = Script::holding(7000).with(|header| header.limit_bytes = mib(10_000)).wait(2000);
        let full = (1..=15).fold(model, |script, step| script.wait(milliseconds).holds(&[ours(7000 + 200 * step)]));
        next_step(&refused(full, US, 200, 10_000).fails())
    };
    assert_eq!(after_steps_of(3), Some(NextStep::RaiseLimit));
    assert_eq!(after_steps_of(40), Some(NextStep::FindLeak));
}

#[test]
fn a_leak_that_took_the_missing_room_is_said_first() {
    let summary = leaking(17_500).fails();
    assert_eq!(next_step(&summary), Some(NextStep::FindLeak));
    let message = summary.warnings[0].message();
    assert!(message.starts_with("Memory had been piling up.") && message.contains("--lines"), "{message}");

    let under_limit =
        |size| refused(leaking(2000).with(|header| header.limit_bytes = mib(8100)), US, size, 8000).fails();
    assert_eq!(next_step(&under_limit(200)), Some(NextStep::FindLeak));
    assert_eq!(next_step(&under_limit(20_000)), Some(NextStep::RaiseLimit));
}

#[test]
fn a_first_batch_on_top_of_a_model_is_no_pile() {
    let loaded = (1..=30).fold(limited(), |script, layer| script.traced(300 + 50 * layer, 300 + 50 * layer).wait(99));
    let summary = refused(loaded, US, 900, 1800).fails();
    assert_eq!(next_step(&summary), Some(NextStep::RaiseLimit));
}

#[test]
fn it_is_dated_at_the_refusal_and_not_at_an_earlier_high_or_the_exit() {
    let early_high =
        limited().enter(1, None, "load").traced(1900, 1900).wait(1000).leave(1).traced(1900, 800).wait(2000);
    let script = refused(early_high.enter(2, None, "step").wait(500), US, 1500, 800);
    let at = script.seconds();
    let summary = script.leave(2).wait(4000).traced(800, 0).fails();
    let (found, listed) = (summary.gpus[0].out_of_memory.as_ref().unwrap(), &summary.gpus[0].refusals[0]);
    assert_eq!((found.at_seconds, found.phase.as_deref(), Some(found.held_bytes)), (at, Some("step"), mib(800)));
    assert_eq!((listed.at_seconds, listed.phase.as_deref()), (Some(at), Some("step")));
    assert!(summary.warnings[0].message().contains("its limit of 1.95 GiB"));
}

#[test]
fn an_error_is_dated_where_it_was_raised_with_what_was_held_then() {
    let script = raises(Script::holding(20_000).wait(1000).holds(&[ours(2000)]).enter(1, None, "step").wait(900), 1);
    let at = script.seconds();
    let found = script.wait(3000).holds(&[]).fails().gpus.remove(0).out_of_memory.unwrap();
    assert_eq!((found.at_seconds, Some(found.held_bytes)), (at, mib(2000)));
}

#[test]
fn a_full_card_is_dated_at_its_last_high() {
    let script = Script::holding(23_900).wait(1000).holds(&[ours(5000)]).wait(3000).card(23_020);
    let at = script.seconds();
    let summary = script.list(&[ours(23_000)]).wait(2000).list(&[ours(23_000)]).holds(&[]).fails();
    let found = summary.gpus[0].out_of_memory.as_ref().unwrap();
    assert!((found.at_seconds - at).abs() < 0.002 && Some(found.held_bytes) == mib(23_000), "{found:?}");
    let worked_on = Script::holding(23_900).wait(1000).holds(&[ours(5000)]).wait(3000).holds(&[ours(6000)]);
    assert_eq!(next_step(&worked_on.fails()), None);
}

#[test]
fn a_refusal_that_was_survived_explains_no_later_failure() {
    let script = refused(limited().traced(1300, 1300), US, 1000, 1300).wait(500);
    assert_eq!(next_step(&script.clone().fails()), Some(NextStep::RaiseLimit));
    let survivals = [
        script.clone().record(|_| Record::Granted { gpu: 0, pid: US }),
        script.clone().traced(1500, 1500),
        script.clone().enter(1, None, "smaller").leave(1),
        script.clone().wait(16_000),
    ];
    for (number, survived) in survivals.into_iter().enumerate() {
        assert_eq!(next_step(&survived.fails()), None, "{number}");
    }
    let another_was_granted = script.record(|_| Record::Granted { gpu: 0, pid: US + 1 });
    assert_eq!(next_step(&another_was_granted.fails()), Some(NextStep::RaiseLimit));
}

#[test]
fn a_rank_that_died_of_a_refusal_is_the_cause_however_long_the_launcher_waits() {
    let script = refused(limited().rank(US, 1).traced(1300, 1300), US, 1000, 1300).wait(500);
    let died = script.record(|t| Record::Exit(Exit { pid: US, alive_at: t, dead_at: t }));
    assert_eq!(died.wait(600_000).fails().gpus.remove(0).out_of_memory.unwrap().rank, Some(1));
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

#[test]
fn a_failure_that_came_seconds_after_a_refusal_is_not_called_certain() {
    let said = |wait| refused(limited().traced(1300, 1300), US, 1000, 1300).wait(wait).fails().warnings[0].message();
    assert!(said(500).starts_with("The program ran out") && said(5000).starts_with("The program probably ran out"));
}
