//! Leaks, case by case. `tests/leak_shapes` has the rates.

use vramark_core::finding::Leak;
use vramark_core::recording::{
    BlockPeaks, BlockPeaksOnGpu, Caller, Counter, Hole, Kept, KeptAtEdges, Kind, Record, Sensors, TorchDevice,
};
use vramark_core::summary::Summary;
use vramark_core::{Bytes, Nanos};

use crate::script::*;

/// Requests of 100 ms that each use 500 MiB, and keep `each` more.
fn serving(script: Script, from: u64, each: u64, requests: u64) -> Script {
    (1..=requests).fold(script, |script, request| {
        let kept = from + each * request;
        script.holds(&[ours(kept + 500)]).wait(46).holds(&[ours(kept)]).wait(50)
    })
}

/// A model of 30 layers, in 3 s.
fn loading(script: Script, from: u64) -> Script {
    (1..=30).fold(script, |script, layer| script.holds(&[ours(from + 30 * layer)]).wait(98))
}

fn leak(summary: Summary) -> Option<Leak> {
    summary.gpus[0].leak.clone()
}

#[track_caller]
fn assert_near(figure: f64, truth: f64) {
    assert!((figure / truth - 1.0).abs() < 0.03, "{figure} is not {truth}");
}

#[test]
fn a_leak_has_its_rate_and_its_time_left() {
    let summary = serving(Script::holding(2000), 2000, 10, 600).succeeds();
    assert_eq!(codes(&summary.warnings), ["leak"]);
    let leak = leak(summary).unwrap();
    assert_near(leak.bytes_per_second, Bytes::mib(100).0 as f64);
    assert_near(leak.full_in_seconds.unwrap(), (CARD - DRIVER - 8500) as f64 / 100.0);
}

#[test]
fn idle_time_around_a_leak_changes_none_of_its_figures() {
    for idle in [1000, 60_000, 300_000] {
        let leak = leak(serving(Script::holding(2000).wait(20_000), 2000, 2, 600).wait(idle).succeeds()).unwrap();
        assert_near(leak.from_seconds.unwrap(), 20.0);
        assert_near(leak.over_seconds, 60.0);
        assert_near(leak.growth_bytes.0 as f64, Bytes::mib(1200).0 as f64);
    }
}

#[test]
fn what_is_given_back_is_no_leak_unless_it_leaves_with_the_process() {
    let leaked = serving(Script::holding(2000), 2000, 2, 600);
    assert_eq!(leak(leaked.clone().holds(&[ours(2000)]).wait(10_000).succeeds()), None);
    assert!(leak(leaked.clone().holds(&[ours(300)]).wait(500).holds(&[]).succeeds()).is_some());
    assert!(leak(leaked.holds(&[]).wait(10_000).holds(&[ours(2000)]).wait(10_000).succeeds()).is_some());
}

#[test]
fn a_job_that_leaked_and_ended_shows_on_a_card_with_a_desktop() {
    let desktop = || Script::new(Kind::Device).card(1000).start().wait(10_000);
    let climb = |from: u64| (0..600).fold(desktop(), |script, step| script.card(from + 2 * step).wait(99));
    let ends = |script: Script| leak(script.card(1000).wait(30_000).stop().end().summary());
    assert!(ends(climb(3000)).is_some());
    assert_eq!(ends(climb(1000)), None, "no context came, and none left");
}

#[test]
fn loading_is_no_leak_once_anything_shows_that_it_is_over() {
    let loaded = loading(Script::holding(300), 300);
    assert_eq!(leak(serving(loaded.clone(), 1200, 0, 5).succeeds()), None);
    assert_eq!(leak(loaded.wait(3000).succeeds()), None);
    let in_phase = |name| loading(Script::holding(300).enter(1, None, name), 300).leave(1).succeeds();
    assert_eq!(leak(in_phase("load_weights")), None);
    assert!(leak(in_phase("workload")).is_some());
}

fn torch(script: Script, allocated: u64, reserved: u64) -> Script {
    let counter = |mib| Counter { now: Bytes::mib(mib), peak: Bytes::mib(mib) };
    let uuid = Some("GPU-0".into());
    let device =
        TorchDevice { uuid, allocated: counter(allocated), reserved: counter(reserved), ..TorchDevice::default() };
    script.holds(&[ours(300 + reserved)]).record(|_| Record::Torch { devices: vec![device] })
}

/// `counters` gives the allocated and the reserved memory at each step's start.
fn training(steps: u64, counters: impl Fn(u64) -> (u64, u64)) -> Script {
    (0..steps).fold(Script::new(Kind::Block).holds(&[]).start(), |script, step| {
        let (allocated, reserved) = counters(step);
        torch(script, allocated, reserved).enter(step, None, "step").wait(100).leave(step)
    })
}

#[test]
fn pytorchs_counter_shows_a_leak_inside_its_cache_and_that_a_growing_cache_is_none() {
    let ends = |script: Script| leak(script.stop().end().summary());
    for steps in [6, 40, 5000] {
        let phase = ends(training(steps, |step| (1000 + step, 8000))).unwrap().phase.unwrap();
        assert_eq!((phase.name.as_str(), Some(phase.bytes_per_call), phase.in_tensors), ("step", mib(1), true));
    }
    assert_eq!(ends(training(40, |step| (1000, 2000 + 50 * step))), None);
    assert_eq!(ends(training(100, |step| (1000 + 20 * step.min(10), 8000))), None, "a warm-up");
    assert_eq!(ends(training(100, |step| (1000 + 20 * (step % 30), 8000))), None, "a cache for each sequence");
    assert_eq!(ends(torch(training(40, |step| (1000 + step, 8000)), 1000, 8000)), None, "given back");
}

/// Twenty quick calls in a worker, which begins with 1,000 MiB and keeps 3 more each time. No sample is taken meanwhile.
fn worker_steps(mut script: Script, cache: Option<Bytes>) -> Script {
    for id in 0..20 {
        let kept = |step| Kept { bytes: Bytes::mib(1000 + 3 * step), cache };
        let kept = Some(KeptAtEdges { start: kept(id), end: kept(id + 1) });
        let on_gpu = BlockPeaksOnGpu { uuid: Some("GPU-0".into()), kept, ..BlockPeaksOnGpu::default() };
        let found = Some(Box::new(BlockPeaks { gpus: vec![on_gpu], torch: None }));
        let caller = Some(Caller { pid: US, place: None });
        script = script.record(|t| Record::Enter { t, id, parent: None, name: "step".into(), caller });
        script = script.record(|t| Record::Leave { t, id, out_of_memory: false, found });
    }
    script
}

#[test]
fn a_worker_tells_what_it_kept_at_each_start() {
    let script = worker_steps(Script::holding(8000).rank(US, 1), mib(5000));
    let phase = leak(script.succeeds()).unwrap().phase.unwrap();
    assert_eq!((phase.rank, phase.calls, Some(phase.bytes_per_call)), (Some(1), 20, mib(3)));
}

#[test]
fn samples_that_lag_behind_the_calls_show_nothing_given_back() {
    let stepped = || worker_steps(Script::holding(1000).wait(200), None);
    let is_leak = |script: Script| leak(script.wait(2000).succeeds()).is_some();
    assert!(is_leak(stepped().wait(10).holds(&[ours(1060)])));
    assert!(is_leak(stepped().holds(&[ours(1010)]).wait(10).holds(&[ours(1060)])), "a list from amid the calls");
    assert!(!is_leak(stepped()), "it was given back unseen");
    assert!(!is_leak(stepped().wait(1000).holds(&[ours(1060)])), "and other memory came later");
    let seen_to_fall = stepped().holds(&[ours(1060)]).wait(10).holds(&[ours(1000)]);
    assert!(!is_leak(seen_to_fall.wait(10).holds(&[ours(1060)])));
}

/// The warnings of ten seconds, in which `sizes` gives the resident memory and its mapped part every 100 ms.
fn on_host(sizes: impl Fn(u64) -> (u64, Option<u64>)) -> Vec<&'static str> {
    let script = (0..100).fold(Script::holding(1000), |script, tick| {
        let (bytes, mapped) = sizes(tick);
        let host = |t: Nanos| Record::Host {
            t,
            bytes: Bytes::mib(bytes),
            peak: Bytes::ZERO,
            at_most: None,
            mapped: mapped.map(Bytes::mib),
        };
        script.record(host).wait(99)
    });
    codes(&script.succeeds().warnings)
}

#[test]
fn host_memory_leaks_unless_files_or_a_frameworks_start_explain_it() {
    assert_eq!(on_host(|tick| (20 + 4 * tick, Some(8))), ["host_leak"]);
    assert_eq!(on_host(|tick| (2000 + 4 * tick, Some(300))), ["host_leak"]);
    assert_eq!(on_host(|tick| (2000 + 4 * tick, None)), ["host_leak"]);
    let none: [&str; 0] = [];
    assert_eq!(on_host(|tick| (20 + 4 * tick, Some(8 + tick / 10))), none, "imports");
    assert_eq!(on_host(|tick| (200 + 4 * tick, None)), none, "imports, where files are not told");
    assert_eq!(on_host(|tick| (230 + tick, Some(100))), none, "a framework's modules, on a slow machine");
    assert_eq!(on_host(|tick| (300 + 30 * tick, Some(100))), none, "a model");
}

/// A whole card for eight hours, read once a minute. `readings` gives its memory and its utilisation, or a hole.
fn night(readings: impl Fn(u64) -> Option<(u64, u32)>) -> Option<Leak> {
    let minute = |script: Script, minute| match readings(minute) {
        Some((used, percent)) => {
            let values = Sensors { percent: Some(percent), ..Sensors::default() };
            script.card(used).record(|t| Record::Sensors { t, gpu: 0, values }).wait(59_998)
        }
        None => script.record(|t| Record::Hole { t, gpu: Some(0), hole: Hole::NoFigure }).wait(59_999),
    };
    leak((0..480).fold(Script::new(Kind::Device).start(), minute).stop().end().summary())
}

#[test]
fn a_leak_may_slow_down_with_its_traffic_and_a_warm_up_does_so_without() {
    let used = |minute: u64| 2000 + 30 * minute.min(240) + 12 * minute.saturating_sub(240).min(200);
    let percent = |minute| match minute {
        ..240 => 80,
        240..440 => 32,
        _ => 0,
    };
    assert_near(
        night(|minute| Some((used(minute), percent(minute)))).unwrap().growth_bytes.0 as f64,
        Bytes::mib(9600).0 as f64,
    );
    assert_eq!(night(|minute| Some((2000 + (1000.0 * (1.0 + minute as f64).ln()) as u64, 80))), None);
}

#[test]
fn a_hole_does_not_halve_the_rate() {
    let leak = night(|minute| (!(120..360).contains(&minute)).then_some((2000 + 30 * minute, 80))).unwrap();
    assert_near(leak.bytes_per_second, Bytes::mib(30).0 as f64 / 60.0);
    assert_near(leak.over_seconds, 8.0 * 3600.0);
}

#[test]
fn a_restart_beside_a_desktop_gives_nothing_back_but_a_sawtooth_does() {
    let falling_to =
        |low| night(|minute| Some((if minute % 240 == 239 { low } else { 4000 + 50 * (minute % 240) }, 80)));
    assert!(falling_to(600).is_some());
    assert_eq!(falling_to(4000), None);
}

#[test]
fn a_slow_load_is_told_by_the_work_that_follows_it() {
    assert_eq!(night(|minute| Some((500 + 500 * minute.min(25), if minute < 25 { 0 } else { 90 }))), None);
}

/// So many calls, which each keep `each` more.
fn calls(script: Script, name: &str, from: u64, each: u64, count: u64) -> Script {
    (1..=count)
        .fold(script, |script, call| script.enter(1, None, name).holds(&[ours(from + each * call)]).wait(97).leave(1))
}

#[test]
fn a_loop_that_loads_is_no_leak_and_a_name_does_not_excuse_one_that_leaks() {
    let shards = calls(Script::holding(300), "read_shard", 300, 1500, 8);
    assert_eq!(leak(calls(shards, "step", 12_300, 0, 5).succeeds()), None);
    assert!(leak(calls(Script::holding(2000), "load_and_predict", 2000, 16, 60).succeeds()).is_some());
}
