use vramark_core::Nanos;
use vramark_core::analysis::set_speedups;
use vramark_core::recording::{Bench, Kind, Record, Sensors, Times};

use crate::script::*;

fn timed(script: Script, device: &str, times: &[u64]) -> Script {
    let bench = Bench { device: Some(device.into()), batch: 4, ..Bench::default() };
    let ns = times.iter().map(|&time| Nanos::millis(time)).collect();
    script.record(|_| Record::Times(Times { ns, ..Times::default() })).record(|_| Record::Bench(Box::new(bench)))
}

pub fn row(device: &str, times: &[u64]) -> Script {
    timed(Script::holding(1000), device, times)
}

fn warnings_for(times: &[u64]) -> Vec<&'static str> {
    codes(&row("cuda", times).succeeds().warnings)
}

fn assert_near(found: f64, expected: f64) {
    assert!((found - expected).abs() < 1e-9 * expected, "{found} is not {expected}");
}

#[test]
fn the_statistics_of_five_calls() {
    let benchmark = row("cuda", &[4000, 1000, 10_000, 2000, 3000]).succeeds().benchmark.unwrap();
    let latency = benchmark.latency_seconds.unwrap();
    assert_eq!((latency.min, latency.median, latency.mean, latency.max), (1.0, 3.0, 4.0, 10.0));
    assert_near(latency.stddev.unwrap(), 12.5_f64.sqrt());
    assert_near(latency.p90, 7.6);
    assert_near(latency.p99, 9.76);
    assert_eq!((benchmark.per_second, benchmark.items_per_second), (Some(0.25), Some(1.0)));
}

#[test]
fn one_call_has_no_spread_and_none_has_no_rate() {
    assert_eq!(row("cuda", &[5]).succeeds().benchmark.unwrap().latency_seconds.unwrap().stddev, None);
    assert_eq!(row("cuda", &[]).succeeds().benchmark.unwrap().per_second, None);
    assert_eq!(row("cuda", &[0, 0]).succeeds().benchmark.unwrap().per_second, None);
}

#[test]
fn a_slow_call_is_an_outlier_only_if_it_moves_the_mean() {
    assert_eq!(warnings_for(&[vec![1; 29], vec![500]].concat()), ["outliers"]);
    assert!(warnings_for(&[vec![10; 999], vec![100]].concat()).is_empty());
}

#[test]
fn a_shift_is_drift_only_beyond_the_noise() {
    assert_eq!(warnings_for(&[[20; 15], [30; 15]].concat()), ["drift"]);
    assert!(warnings_for(&[[10, 20, 30].repeat(5), [14, 24, 34].repeat(5)].concat()).is_empty());
    assert!(warnings_for(&[[100; 15], [105; 15]].concat()).is_empty());
}

#[test]
fn a_speed_up_is_over_the_first_row_with_a_result() {
    let mut rows = [&[][..], &[9, 10, 11], &[1, 2, 3]].map(|times| row("cuda", times).succeeds());
    set_speedups(&mut rows);
    let [none, base, fast] = rows.map(|row| row.benchmark.unwrap());
    assert_eq!((none.speedup, base.speedup, base.speedup_uncertainty), (None, Some(1.0), Some(0.0)));
    assert_near(fast.speedup.unwrap(), 5.0);
    assert_near(fast.speedup_uncertainty.unwrap(), 5.0 * 0.26_f64.sqrt());
}

#[test]
fn growth_in_every_lap_is_a_leak_and_one_step_is_not() {
    let growing = |sizes: [u64; 5]| {
        let lap = |script: Script, (calls, size)| script.holds(&[ours(size)]).record(|t| Record::Lap { t, calls });
        let summary = (0..).step_by(10).zip(sizes).fold(row("cuda", &[1]), lap).succeeds();
        (summary.benchmark.unwrap().growth_per_call_bytes, codes(&summary.warnings))
    };
    assert_eq!(growing([1000, 1080, 1160, 1240, 1320]), (Some(8 << 20), vec!["leak"]));
    assert_eq!(growing([1000, 1000, 1320, 1320, 1320]), (Some(8 << 20), vec![]));
}

#[test]
fn throttling_and_a_busy_neighbour_concern_only_a_gpu_that_was_used() {
    let values = Sensors { percent: Some(90), slowdown: Some(0x21), ..Sensors::default() };
    let sensors = |t| Record::Sensors { t, gpu: 0, values };
    let started = Script::new(Kind::Block).holds(&[theirs(500)]).record(sensors).start().record(sensors);
    let warnings = |script| codes(&timed(script, "cuda", &[1]).stop().end().summary().warnings);
    assert_eq!(warnings(started.clone().holds(&[ours(300), theirs(500)])), ["throttled", "busy_neighbour"]);
    assert!(warnings(started).is_empty());
}
