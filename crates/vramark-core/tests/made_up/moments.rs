//! The phase of a peak, whose phases belong to a GPU, and the stretches that nobody read.

use vramark_core::Nanos;
use vramark_core::analysis::{Analysis, Track};
use vramark_core::recording::{Caller, Owner, Record};

use crate::script::*;

fn peak_phase(script: Script) -> Option<String> {
    script.succeeds().gpus.remove(0).peak_phase
}

#[test]
fn a_peak_has_the_phase_in_which_it_first_came() {
    let script = Script::holding(1000).enter(1, None, "epoch").enter(2, Some(1), "step").holds(&[ours(5000)]);
    assert_eq!(peak_phase(script.leave(2).leave(1).enter(3, None, "save").leave(3)).as_deref(), Some("epoch/step"));
    assert_eq!(peak_phase(Script::holding(1000).enter(1, None, "load").leave(1).holds(&[ours(5000)])), None);
}

#[test]
fn a_peak_that_only_the_reading_after_a_call_shows_is_that_calls() {
    let script = Script::holding(1000).enter(1, None, "load");
    let end = script.t + Nanos::micros(500);
    let script =
        script.holds(&[ours(5000)]).record(|_| Record::Leave { t: end, id: 1, out_of_memory: false, found: None });
    assert_eq!(peak_phase(script.enter(2, None, "infer").leave(2)).as_deref(), Some("load"));
}

#[test]
fn the_phase_of_a_peak_is_found_among_very_many_calls() {
    let script = (0..20_000).fold(Script::holding(1000), |script, id| {
        let script = script.enter(id, None, ["forward", "backward"][id as usize % 2]);
        if id == 777 { script.holds(&[ours(5000)]).holds(&[ours(1000)]) } else { script }.leave(id)
    });
    assert_eq!(peak_phase(script).as_deref(), Some("backward"));
}

#[test]
fn each_gpu_has_the_phases_of_its_own_rank_whatever_stray_context_it_holds() {
    let enter = |script: Script, pid: u32, name: &str| {
        let caller = Some(Caller { pid, place: None });
        script.record(|t| Record::Enter { t, id: pid.into(), parent: None, name: name.into(), caller })
    };
    let script = enter(enter(Script::run().rank(1, 0).rank(2, 1), 1, "evaluate"), 2, "train");
    let script =
        script.holds(&[ours(4000), entry(2, Owner::Tree, 300)]).on_gpu(1).holds(&[entry(2, Owner::Tree, 6000)]);
    let Analysis { summary, timelines, .. } = script.leave(1).leave(2).exit(0).end().analysis();
    for (gpu, rank, phase) in [(0, 0, "evaluate"), (1, 1, "train")] {
        assert_eq!(timelines[gpu].tracks, [Track::Rank(rank)].into());
        assert_eq!(summary.gpus[gpu].peak_phase.as_deref(), Some(phase));
    }
}

#[test]
fn a_stretch_without_records_is_a_gap_only_if_the_card_went_unread() {
    let known_in_the_middle = |longest_gap_ns, interval| {
        let script = Script::holding(1000).with(|header| header.interval_ns = interval).wait(10_000);
        let script = script.record(|t| Record::Beat { t, samples: 1, longest_gap_ns }).wait(1000);
        script.exit(0).end().analysis().timelines[0].held.ranges(11)[5].is_some()
    };
    assert!(known_in_the_middle(Nanos::millis(2), Nanos::millis(1)));
    assert!(known_in_the_middle(Nanos::secs(10), Nanos::secs(10)));
    assert!(!known_in_the_middle(Nanos::secs(10), Nanos::millis(1)));
}
