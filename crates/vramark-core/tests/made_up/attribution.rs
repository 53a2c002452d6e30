use vramark_core::recording::{Cause, Counter, Entry, Kind, Owner, Record, Source, TorchDevice, WddmCounters};
use vramark_core::summary::Method;
use vramark_core::{Bytes, Nanos};

use crate::script::*;

fn beside_a_neighbour() -> Script {
    Script::new(Kind::Run).holds(&[theirs(2000)]).start().holds(&[ours(1000), theirs(2000)])
}

fn foreign(pid: u32, size: u64) -> Entry {
    entry(pid, Owner::Foreign, size)
}

#[test]
fn alone_on_a_card_a_spike_between_two_lists_is_the_programs() {
    let summary = Script::holding(1000).card(4020).holds(&[ours(1500)]).succeeds();
    assert_eq!((bounds(&summary.gpus[0]), summary.gpus[0].method), ((4000, 4000), Some(Method::Process)));
    assert_eq!((summary.gpus[0].peak_at_seconds, codes(&summary.warnings)), (Some(0.003), vec![]));
}

/// The worked example in docs/accuracy.md.
#[test]
fn beside_a_neighbour_it_only_raises_the_upper_bound() {
    let summary = beside_a_neighbour().card(6020).holds(&[ours(1500), theirs(2000)]).succeeds();
    assert_eq!((bounds(&summary.gpus[0]), summary.gpus[0].others_peak_bytes), ((1500, 4000), mib(2000)));
    assert_eq!(codes(&summary.warnings), ["unexplained_growth"]);
    let shrunk = beside_a_neighbour().card(6020).holds(&[ours(1500), theirs(500)]).succeeds();
    assert_eq!(bounds(&shrunk.gpus[0]), (1500, 5500));
}

#[test]
fn what_a_list_gives_to_a_neighbour_stays_out_of_both_bounds() {
    let summary = beside_a_neighbour().holds(&[ours(1000), theirs(9000)]).succeeds();
    assert_eq!((bounds(&summary.gpus[0]), summary.gpus[0].device_peak_bytes), ((1000, 1000), mib(10_020)));
}

#[test]
fn a_neighbour_that_shrank_may_have_hidden_growth() {
    let summary = beside_a_neighbour().card(3520).holds(&[ours(1000), theirs(500)]).succeeds();
    assert_eq!(bounds(&summary.gpus[0]), (1000, 3000));
}

#[test]
fn after_a_visitor_the_program_is_not_taken_to_be_alone_for_a_while() {
    let visited = Script::holding(1000).holds(&[ours(1000), theirs(500)]).holds(&[ours(1000)]);
    let spike = |script: Script| bounds(&script.card(4020).holds(&[ours(1000)]).succeeds().gpus[0]);
    assert_eq!((spike(visited.clone()), spike(visited.wait(11_000))), ((1000, 4000), (4000, 4000)));
}

#[test]
fn growth_that_lasts_as_long_as_a_visit_sets_no_peak_unless_a_list_shows_it() {
    let spike = |script: Script, length| script.card(4020).wait(length).card(1020).list(&[ours(1000)]);
    let peak = |script: Script| bounds(&script.succeeds().gpus[0]);
    assert_eq!([80, 100].map(|length| peak(spike(Script::holding(1000), length))), [(4000, 4000), (1000, 4000)]);
    let unread = Script::holding(1000).wait(200).record(|t| Record::Unread {
        gpu: 0,
        since: t - Nanos::millis(200),
        others_at_least: None,
    });
    assert_eq!(peak(spike(unread, 1)), (1000, 4000));
}

#[test]
fn a_staircase_has_no_room_for_a_visitor_unless_it_rises_and_falls_as_one_would() {
    let climb = |step: u64, then| {
        let top = (1..=40).fold(Script::holding(1000), |script, count| script.wait(4).card(1020 + count * step));
        bounds(&top.card(then).list(&[ours(then - 20)]).succeeds().gpus[0]).0
    };
    assert_eq!([climb(40, 1020), climb(200, 320), climb(200, 1020)], [2600, 9000, 1000]);
}

#[test]
fn a_visitor_is_kept_out_of_a_phase_that_is_below_the_peak() {
    let loaded = Script::new(Kind::Block).holds(&[ours(9000)]).start().holds(&[ours(1000)]);
    let visited = loaded.enter(1, None, "infer").card(8020).wait(150).card(1020).leave(1);
    let summary = visited.list(&[ours(1000)]).stop().end().summary();
    assert_eq!((summary.phases[0].peak_bytes, summary.phases[0].peak_at_most_bytes), (mib(1000), mib(8000)));
}

#[test]
fn a_reading_that_was_set_aside_is_a_gap_even_under_a_second() {
    let beat = |t| Record::Beat { t, samples: 1, longest_gap_ns: Nanos::millis(900) };
    let stalled = Script::holding(1000).record(|t| Record::Stalled { t, gpu: 0 }).card(1020);
    assert_eq!(codes(&stalled.record(beat).succeeds().warnings), ["sampling_gap"]);
    assert!(Script::holding(1000).record(beat).succeeds().warnings.is_empty());
}

#[test]
fn a_dip_that_only_a_neighbour_can_have_made_leaves_every_rise_to_the_program() {
    let dipped = beside_a_neighbour().card(1520).card(2520).card(2020).card(3020);
    assert_eq!(bounds(&dipped.list(&[ours(1000), theirs(2000)]).succeeds().gpus[0]), (1000, 2000));
}

#[test]
fn a_block_does_not_start_from_an_old_list_that_the_card_has_left() {
    let start = |idle| {
        let earlier = Script::new(Kind::Block).holds(&[ours(3000), theirs(2000)]).wait(idle);
        earlier.card(6020).start().stop().end().summary().peak_bytes
    };
    assert_eq!((start(100), start(5000)), (mib(3000), mib(0)));
}

#[test]
fn memory_in_no_list_is_only_in_the_upper_bound() {
    let summary = Script::holding(1000).card(3020).list(&[ours(1000)]).list(&[ours(1000)]).succeeds();
    assert_eq!((bounds(&summary.gpus[0]), codes(&summary.warnings)), ((1000, 3000), vec!["unlisted_memory"]));
}

#[test]
fn the_drivers_share_is_not_the_programs_when_the_card_moved_during_the_first_list() {
    let moved = Script::new(Kind::Block).card(4428).list(&[ours(4396)]).amend_list(|list| list.before = mib(332));
    let summary = moved.start().card(1356).stop().end().summary();
    assert_eq!(summary.gpus[0].end_bytes, mib(1324));
}

#[test]
fn once_lists_fail_growth_is_no_longer_the_programs() {
    let summary = Script::holding(1000).fault(Source::List, Cause::Failed).wait(60_000).card(4020).succeeds();
    assert_eq!((bounds(&summary.gpus[0]), codes(&summary.warnings)[0]), ((1000, 4000), "driver_error"));
}

#[test]
fn memory_that_is_listed_only_after_the_exit_counts_but_a_later_reading_does_not() {
    let summary = Script::holding(1000).exit(0).holds(&[ours(3000)]).card(9000).end().summary();
    assert_eq!((bounds(&summary.gpus[0]), summary.gpus[0].end_bytes), ((3000, 3000), mib(0)));
}

#[test]
fn in_an_older_recording_of_a_container_the_pid_that_came_and_left_with_the_program_is_inferred() {
    let started = Script::new(Kind::Run).holds(&[foreign(70, 2000)]).start();
    let busy = started.holds(&[foreign(70, 2000), foreign(71, 1000), foreign(72, 500)]);
    let summary = busy.exit(0).holds(&[foreign(70, 2000), foreign(72, 500)]).end().summary();
    let gpu = &summary.gpus[0];
    assert_eq!((gpu.method, gpu.peak_bytes, gpu.others_peak_bytes), (Some(Method::Inferred), mib(1000), mib(2500)));
    assert_eq!(gpu.processes.iter().map(|process| process.pid).collect::<Vec<_>>(), [71]);
}

#[test]
fn there_a_host_pid_with_a_members_number_is_a_coincidence() {
    let busy = Script::run().holds(&[ours(5000), foreign(71, 1000)]);
    let summary = busy.exit(0).holds(&[ours(5000)]).end().summary();
    assert_eq!((summary.gpus[0].method, summary.peak_bytes), (Some(Method::Inferred), mib(1000)));
}

#[test]
fn there_a_block_owns_the_only_pid_or_one_of_two() {
    let block = |entries: &[Entry], grown| {
        let summary = Script::new(Kind::Block).holds(entries).start().card(grown).stop().end().summary();
        (summary.gpus[0].method.unwrap(), bounds(&summary.gpus[0]))
    };
    assert_eq!(block(&[foreign(70, 1000)], 3020), (Method::Inferred, (3000, 3000)));
    assert_eq!(block(&[foreign(70, 600), foreign(71, 400)], 3020), (Method::DeviceDelta, (400, 3000)));
}

#[test]
fn lists_that_are_empty_or_have_no_sizes_leave_the_cards_growth() {
    for entries in [vec![], vec![Entry { bytes: None, ..ours(0) }]] {
        let summary = Script::new(Kind::Run).card(700).list(&[]).start().card(2700).list(&entries).succeeds();
        assert_eq!((summary.gpus[0].method, bounds(&summary.gpus[0])), (Some(Method::DeviceDelta), (2000, 2700)));
        assert_eq!(codes(&summary.warnings), ["device_delta"]);
    }
}

#[test]
fn a_gpu_that_gave_nothing_is_unknown_and_not_zero() {
    let summary = Script::new(Kind::Run).start().succeeds();
    assert_eq!((summary.peak_bytes, summary.gpus[0].method), (None, None));
    assert_eq!(codes(&summary.warnings), ["no_gpu_figure"]);
}

#[test]
fn the_peak_of_all_gpus_is_of_one_moment_though_one_gpus_reading_waits() {
    let both = Script::new(Kind::Run).holds(&[]).on_gpu(1).holds(&[]).start();
    let first = both.on_gpu(0).holds(&[ours(5000)]).card(1020);
    let summary = first.on_gpu(1).holds(&[ours(4500)]).on_gpu(0).card(1020).list(&[ours(1000)]).succeeds();
    assert_eq!((summary.peak_bytes, summary.all_gpus_peak_bytes), (mib(5000), mib(5500)));
}

#[test]
fn readings_do_not_wait_for_a_list_without_end() {
    let mut script = beside_a_neighbour();
    for step in 0..70_000 {
        script = script.card(if step == 100 { 9020 } else { 3020 + step % 2 });
    }
    // Had the spike waited for this list, the neighbour's fall would count against it too.
    let summary = script.holds(&[ours(1000), theirs(500)]).succeeds();
    assert_eq!(bounds(&summary.gpus[0]), (1000, 7000));
}

#[test]
fn pytorchs_counter_shows_a_peak_that_no_reading_saw() {
    let torch = |peak| {
        let counter = Counter { now: Bytes::ZERO, peak: Bytes::mib(peak) };
        let device =
            TorchDevice { uuid: Some("0".into()), allocated: counter, reserved: counter, ..Default::default() };
        move |_: Nanos| Record::Torch { devices: vec![device] }
    };
    let block = Script::new(Kind::Block).holds(&[ours(300)]).record(torch(0)).start().record(torch(2000));
    let summary = block.stop().end().summary();
    assert_eq!((bounds(&summary.gpus[0]), summary.gpus[0].peak_at_seconds), ((2000, 2300), None));
    assert_eq!(codes(&summary.warnings), ["brief_peak"]);
}

#[test]
fn on_windows_shared_memory_is_a_spill_only_while_the_card_is_full() {
    let spilled = |dedicated| {
        let counted = |script: Script, dedicated, shared| {
            let listed = script.holds(&[Entry { shared: mib(shared), ..ours(dedicated) }]);
            listed.amend_list(|list| list.counters = Some(WddmCounters::default()))
        };
        counted(counted(Script::run(), 1000, 50), dedicated, 2050).succeeds().gpus[0].spilled_bytes
    };
    assert_eq!((spilled(23_500), spilled(9000)), (mib(2000), mib(0)));
}
