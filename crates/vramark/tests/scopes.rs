//! What holds with or without a GPU. `tests/manual/test_rust.py` has the figures, on the simulator.

use std::error::Error as _;
use std::panic::{AssertUnwindSafe, RefUnwindSafe, UnwindSafe, catch_unwind};
use std::thread;

use vramark::{BenchOptions, Benchmark, Error, ErrorKind, Gpu, MeasureOptions, Measurement, Scope};

#[test]
fn every_type_can_go_to_another_thread() {
    fn is_send_and_sync<T: Send + Sync + 'static>() {}
    fn outlasts_a_panic<T: UnwindSafe + RefUnwindSafe>() {}
    outlasts_a_panic::<(Measurement, Benchmark)>();
    is_send_and_sync::<(Scope, Measurement, Benchmark, MeasureOptions, BenchOptions, Gpu, Error)>();
}

#[test]
fn phases_come_from_any_thread_and_survive_a_panic() {
    let scope = vramark::start("all");
    thread::scope(|threads| {
        for _ in 0..3 {
            threads.spawn(|| scope.phase("request", |_| ()));
        }
    });
    assert!(catch_unwind(AssertUnwindSafe(|| scope.phase("bad", |_| panic!("on purpose")))).is_err());
    let so_far = scope.so_far();
    assert!(!so_far.complete && so_far.to_string().contains("still running after"));
    let measurement = scope.stop();
    let calls: Vec<_> = measurement.phases.iter().map(|phase| (phase.name.as_str(), phase.calls)).collect();
    assert_eq!(calls, [("request", 3), ("bad", 1)]);
    assert!(measurement.complete && measurement.exception.is_none());
}

#[test]
fn a_phase_may_outlive_its_scope() {
    let scope = vramark::start("outer");
    let phase = scope.start_phase("inner");
    assert_eq!(scope.stop().phases.len(), 1);
    phase.phase("late", |_| ());
    assert_eq!(phase.stop().phases[0].name, "late");
}

#[test]
fn a_failure_is_named_by_its_type() {
    let (_, parsing) = vramark::try_measure("parse", |_| "eight".parse::<u32>());
    assert_eq!(parsing.exception.as_deref(), Some("ParseIntError"));
    let boxed: Box<dyn std::error::Error> = "no".into();
    assert_eq!(vramark::start("any").fail(&boxed).exception.as_deref(), Some("Error"));
    assert_eq!(vramark::start("any").fail("no").exception.as_deref(), Some("Error"));
}

#[test]
fn checking_a_budget_that_was_never_given_is_an_error() {
    assert_eq!(vramark::start("free").stop().check_budget().unwrap_err().kind(), ErrorKind::Usage);
}

#[test]
fn wrong_settings_are_refused_before_any_call() {
    let new = BenchOptions::new;
    for options in [new().runs(0), new().runs(u32::MAX), new().batch(0), new().unit(" ")] {
        assert_eq!(options.bench("never", || unreachable!()).unwrap_err().kind(), ErrorKind::Usage);
    }
}

#[test]
fn the_first_failure_ends_a_benchmark() {
    let mut calls = 0;
    let call = || {
        calls += 1;
        if calls == 4 { Err("out of ink") } else { Ok(()) }
    };
    let error = BenchOptions::new().warmup(0).runs(10).try_bench("print", call).unwrap_err();
    assert_eq!((calls, error.source().unwrap().to_string()), (4, "out of ink".into()));
    assert_eq!(format!("{error:?}"), "CallFailed: a call of print failed: out of ink");
}

#[test]
fn a_benchmark_has_the_figures_of_its_json() {
    let benchmark =
        BenchOptions::new().warmup(1).runs(7).batch(4).unit("rows").bench("yield", thread::yield_now).unwrap();
    let json: serde_json::Value = serde_json::from_str(&benchmark.to_json()).unwrap();
    assert!((json["latency_seconds"]["median"].as_f64().unwrap() - benchmark.latency_seconds.median).abs() < 1e-12);
    assert_eq!(benchmark.items_per_second, Some(4.0 * benchmark.per_second.unwrap()));
    assert_eq!((benchmark.warmup, benchmark.runs), (1, 7));
    assert!(benchmark.to_string().contains("rows/s") && benchmark.to_html().contains("yield"));
}

#[test]
fn a_recording_that_cannot_be_written_names_its_path() {
    let error = vramark::start("idle").stop().save("no/such/folder.jsonl").unwrap_err();
    assert!(error.kind() == ErrorKind::Write && error.to_string().contains("folder.jsonl"));
}
