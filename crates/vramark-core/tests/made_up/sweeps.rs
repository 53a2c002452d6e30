//! Several benchmarks together, and calls that stream.

use serde_json::{Value, json};
use vramark_core::analysis::{Analysis, set_speedups};
use vramark_core::recording::{Bench, Record, Times};
use vramark_core::report::{build, render};
use vramark_core::sweep::Sweep;
use vramark_core::verdict::compare::{Limits, compare, partners};
use vramark_core::{Nanos, Verdict};

use crate::script::*;

fn millis(times: &[u64]) -> Vec<Nanos> {
    times.iter().map(|&time| Nanos::millis(time)).collect()
}

/// `facts` are keys of its `bench` record.
fn row_of(script: Script, name: &str, facts: Value, times: Times) -> Analysis {
    let mut bench: Bench = serde_json::from_value(facts).unwrap();
    bench.batch = bench.batch.max(1);
    let named = script.with(|header| header.name = Some(name.into()));
    named.record(|_| Record::Times(times)).record(|_| Record::Bench(Box::new(bench))).exit(0).end().analysis()
}

fn row(name: &str, facts: Value, times: &[u64]) -> Analysis {
    row_of(Script::holding(1000), name, facts, Times { ns: millis(times), ..Times::default() })
}

fn sweep(rows: &[Analysis]) -> Sweep<'_> {
    Sweep::new(rows.iter().map(|row| &row.summary).collect(), Vec::new())
}

fn text(rows: &[Analysis]) -> String {
    let text = render::plain_text(&build::benchmarks(&sweep(rows), rows));
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn relative_speeds(rows: &mut [Analysis]) -> Vec<Option<f64>> {
    set_speedups(rows.iter_mut().map(|row| &mut row.summary));
    rows.iter().map(|row| row.summary.benchmark.as_ref().unwrap().relative_speed).collect()
}

fn at(batch: u64, length: u64) -> Value {
    json!({"device": "cuda", "batch": batch, "parameters": {"length": length}})
}

#[test]
fn a_relative_speed_is_over_the_first_row_with_the_same_batch_and_parameters() {
    let mut rows = [
        row("a", at(1, 16), &[1000]),
        row("a", at(1, 64), &[4000]),
        row("a", at(8, 16), &[2000]),
        row("b", at(8, 16), &[4000]),
        row("b", at(1, 64), &[1000]),
    ];
    assert_eq!(relative_speeds(&mut rows), [1.0, 1.0, 1.0, 0.5, 4.0].map(Some));
    assert_eq!(rows[3].summary.benchmark.as_ref().unwrap().speedup, Some(2.0));
    assert!(text(&rows).contains("The fastest: a (cuda, batch 8, length=16), with 4.00 items/s"));
}

#[test]
fn there_is_none_over_a_row_that_failed_or_counts_other_things() {
    let failed = json!({"error": {"code": "out_of_memory", "message": "No room."}});
    assert_eq!(relative_speeds(&mut [row("a", failed, &[1]), row("b", json!({}), &[1])]), [None, None]);
    for other in [json!({"streamed_items": 50}), json!({"unit": "tokens"})] {
        let mut rows = [row("a", json!({}), &[1]), row("b", other, &[1])];
        assert_eq!((relative_speeds(&mut rows), sweep(&rows).fastest), (vec![Some(1.0), None], None));
    }
}

#[test]
fn a_slower_row_is_not_the_fastest_beside_one_that_took_no_time() {
    assert_eq!(sweep(&[row("a", json!({}), &[0, 0]), row("b", json!({}), &[1, 1])]).fastest, None);
}

#[test]
fn the_fastest_row_is_one_that_was_shown_to_keep_the_budget() {
    let judged = |script: Script, time| {
        row_of(script.budget(4000), "m", json!({}), Times { ns: millis(&[time]), ..Times::default() })
    };
    let unseen_cpu_row = || {
        let times = Times { ns: millis(&[90]), ..Times::default() };
        row_of(Script::run(), "m", json!({"device": "cpu"}), times)
    };
    let (over, in_doubt) = (|| judged(Script::holding(5000), 1), || judged(Script::run(), 2));
    let rows = [over(), in_doubt(), judged(Script::holding(3000), 30), unseen_cpu_row()];
    assert_eq!(sweep(&rows).fastest, Some(2));
    assert_eq!(sweep(&[over(), unseen_cpu_row()]).fastest, Some(1));
    // A row that was saved without a budget is held to that of the others.
    let unjudged = |peak| row_of(Script::holding(peak), "m", json!({}), Times { ns: millis(&[5]), ..Times::default() });
    assert_eq!(sweep(&[judged(Script::holding(3000), 30), unjudged(5000), unjudged(3500)]).fastest, Some(2));
    assert!(text(&[over(), in_doubt()]).contains("No row was shown to be within the budget."));
}

#[test]
fn a_lead_within_the_noise_is_called_so() {
    let second = |a: &[u64], b: &[u64]| sweep(&[row("a", json!({}), a), row("b", json!({}), b)]).close_second;
    assert_eq!(second(&[70, 100, 130], &[80, 110, 140]), Some(1));
    assert_eq!(second(&[99, 100, 101], &[109, 110, 111]), None);
    assert_eq!((second(&[100], &[110]), second(&[100], &[200])), (Some(1), None));
    assert_eq!(second(&[101; 50], &[100; 50]), Some(0));
}

#[test]
fn a_stream_counts_its_items_for_each_of_the_batch() {
    let times = Times { ns: millis(&[500, 500]), first_item_ns: millis(&[300, 100]), next_item_ns: millis(&[50; 8]) };
    let streamed = row_of(Script::holding(1), "m", json!({"batch": 4, "streamed_items": 10, "unit": "tokens"}), times);
    let bench = streamed.summary.benchmark.as_ref().unwrap();
    assert_eq!((bench.per_second, bench.items_per_second), (Some(2.0), Some(40.0)));
    assert_eq!((bench.first_item_seconds.unwrap().mean, bench.next_item_seconds.unwrap().median), (0.2, 0.05));
    assert!(render::plain_text(&build::run(&streamed)).contains("40.0      tokens/s"));
}

#[test]
fn no_form_prints_a_percentile_of_too_few_calls() {
    for (calls, has_p90, has_p99) in [(9, false, false), (99, true, false), (100, true, true)] {
        let rows = [row("m", json!({}), &vec![5; calls])];
        let (alone, table) = (build::run(&rows[0]), build::benchmarks(&sweep(&rows), &rows));
        assert_eq!(render::plain_text(&alone).contains("p90"), has_p90);
        for report in [alone, table] {
            let page = render::html_page(&report);
            assert_eq!(page.rsplit("</style>").next().unwrap().contains("p99"), has_p99);
            assert_eq!(render::plain_text(&report).contains("p99"), has_p99);
            assert_eq!(render::markdown(&report).contains("p99"), has_p99);
        }
    }
}

fn fed(shape: [u64; 2], checksum: Option<u32>) -> Value {
    let input = json!({"name": "ids", "type": "int64", "shape": shape, "values": "as given", "checksum": checksum});
    json!({"batch": shape[0], "inputs": [input], "notes": ["Of all."]})
}

#[test]
fn the_inputs_of_all_rows_are_one_note() {
    let said = text(&[row("m", fed([1, 16], None), &[1]), row("m", fed([8, 16], None), &[1])]);
    assert!(said.contains("note: Inputs: ids int64[(1,8)x16] as given. note: Of all. The fastest"), "{said}");
}

#[test]
fn other_inputs_are_a_warning_and_change_no_verdict() {
    let before = row("m", fed([1, 16], Some(7)), &[10]);
    let limits = Limits { slowdown: "10%".parse().ok(), ..Limits::default() };
    let mut paused = fed([1, 16], Some(7));
    paused["pause_ns"] = json!(1000);
    for (facts, differs) in
        [(fed([1, 16], Some(7)), false), (fed([1, 32], None), true), (fed([1, 16], Some(8)), true), (paused, true)]
    {
        let rows = [row("m", fed([1, 16], Some(7)), &[10]), row("m", facts, &[10])];
        let compared = compare(&[&before.summary], &[&rows[1].summary], limits);
        let expected = if differs { vec!["inputs_differ"] } else { vec![] };
        assert_eq!((compared.verdict, codes(&compared.warnings)), (Some(Verdict::Pass), expected.clone()));
        assert_eq!(codes(&sweep(&rows).rows.warnings), expected);
    }
}

#[test]
fn rows_are_paired_by_the_parameters_that_were_swept() {
    let rows = |lengths: [u64; 2], threads: u64| {
        lengths.map(|length| row("m", json!({"parameters": {"length": length, "threads": threads}}), &[1]).summary)
    };
    let (before, after) = (rows([16, 64], 1), rows([64, 16], 2));
    assert_eq!(partners(&before.each_ref(), &after.each_ref()), [Some(1), Some(0)]);
    assert_eq!(
        codes(&compare(&before.each_ref(), &after.each_ref(), Limits::default()).warnings),
        ["inputs_differ"; 2]
    );
}

#[test]
fn a_parameter_that_only_one_was_given_differs_unless_the_other_was_saved_without_any() {
    let mut plain = row("m", json!({}), &[1]).summary;
    let given = row("m", json!({"parameters": {"threads": 1}}), &[1]).summary;
    assert_eq!(codes(&compare(&[&plain], &[&given], Limits::default()).warnings), ["inputs_differ"]);
    plain.benchmark.as_mut().unwrap().lacks_parameters = true;
    assert!(compare(&[&plain], &[&given], Limits::default()).warnings.is_empty());
}
