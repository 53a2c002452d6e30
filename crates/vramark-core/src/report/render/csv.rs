//! A report's data as CSV. Sizes are bytes and times seconds, and what is unknown is an empty cell.

use serde_json::{Map, Value, json};

use crate::job::Member;
use crate::report::model::{Data, Report};
use crate::summary::{Benchmark, Gpu, Method, Phase, Summary, flatten};
use crate::words::printable;

/// A row's cells by their columns' names.
type Record = Map<String, Value>;

pub fn csv(report: &Report) -> String {
    let records: Vec<Record> = match &report.data {
        Data::None => Vec::new(),
        Data::Summaries(summaries) => summaries.iter().flat_map(|summary| of_summary(summary)).collect(),
        Data::Job(job) => {
            let of_launchers = job.launchers.iter().flat_map(|launcher| of_phases(launcher, launcher.own_phases()));
            job.members().into_iter().flat_map(of_member).chain(of_launchers).collect()
        }
        Data::Changes(changes) => changes.iter().map(|change| record(json!(change))).collect(),
    };
    let mut columns: Vec<String> = Vec::new();
    for name in records.iter().flat_map(Map::keys) {
        if !columns.contains(name) {
            columns.push(name.clone());
        }
    }
    let mut rows = vec![columns.clone()];
    rows.extend(records.iter().map(|record| columns.iter().map(|name| cell(record.get(name))).collect()));
    write(&rows)
}

/// Users' text as one cell, for whoever lays out a line in another way.
pub fn csv_cell(text: &str) -> String {
    if text.is_empty() {
        return String::new();
    }
    write(&[vec![without_formula(text)]]).trim_end_matches('\n').into()
}

fn write(rows: &[Vec<String>]) -> String {
    // Some spreadsheets split at semicolons. The writer quotes the cells that have its comment character in them.
    let mut writer = csv::WriterBuilder::new().comment(Some(b';')).from_writer(Vec::new());
    for row in rows.iter().filter(|row| !row.is_empty()) {
        writer.write_record(row).expect("rows of one length go to memory");
    }
    let bytes = writer.into_inner().expect("rows go to memory");
    String::from_utf8_lossy(&bytes).into_owned()
}

fn cell(value: Option<&Value>) -> String {
    match value {
        None | Some(Value::Null) => String::new(),
        Some(Value::String(text)) => without_formula(text),
        Some(number) => number.to_string(),
    }
}

/// Text that a spreadsheet takes for text, on one line.
fn without_formula(text: &str) -> String {
    let text = printable(text);
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text }
}

fn record(object: Value) -> Record {
    match object {
        Value::Object(record) => record,
        _ => Record::new(),
    }
}

/// The cells of one row, between those that every row of a summary has. Where both have a column, its own stands.
fn row(summary: &Summary, own: Value) -> Record {
    let mut row = record(json!({ "name": summary.subject() }));
    row.extend(record(own));
    let codes: Vec<&str> = summary.warnings.iter().map(|warning| warning.code()).collect();
    let shared = json!({
        "rank": summary.rank,
        "seconds": summary.seconds,
        "host": summary.host,
        "exit_code": summary.exit_code,
        "host_peak_bytes": summary.host_peak_bytes,
        "budget_verdict": summary.budget.map(|budget| budget.verdict),
        "warnings": codes.join(" "),
    });
    for (name, value) in record(shared) {
        row.entry(name).or_insert(value);
    }
    if let Some(file) = &summary.file
        && summary.rank.is_none()
        && summary.worker_ranks.is_empty()
    {
        row.entry("file").or_insert(json!(file));
    }
    if let Some(estimate) = &summary.estimate {
        let own = json!({
            "kind": summary.kind,
            "card": estimate.card,
            "verdict": estimate.verdict,
            "margin_bytes": estimate.margin_bytes,
        });
        row.extend(record(own));
    }
    row
}

/// One row for a benchmark. For anything else, one for each GPU and then one for each phase.
fn of_summary(summary: &Summary) -> Vec<Record> {
    if let Some(bench) = &summary.benchmark {
        let mut row = row(summary, of_benchmark(summary, bench));
        row.extend(of_sweep(bench));
        return vec![row];
    }
    let mut rows: Vec<Record> = summary.gpus.iter().map(|gpu| row(summary, of_gpu(gpu))).collect();
    if rows.is_empty() {
        let peak = json!({ "peak_bytes": summary.peak_bytes, "peak_at_most_bytes": summary.peak_at_most_bytes });
        rows.push(row(summary, peak));
    }
    rows.extend(of_phases(summary, &summary.phases));
    rows
}

/// One row for a job's member, and one for each of its phases.
fn of_member(member: &Member) -> Vec<Record> {
    let mut own = json!({
        "rank": member.rank,
        "gpu_index": member.gpu_index,
        "peak_bytes": member.peak_bytes,
        "min_free_bytes": member.min_free_bytes,
    });
    if member.rank.is_none() {
        own["file"] = json!(member.label);
    }
    let mut rows = vec![row(member.summary, own)];
    rows[0]["budget_verdict"] = json!(member.verdict());
    rows.extend(of_phases(member.summary, &member.phases));
    rows
}

fn of_phases(summary: &Summary, phases: &[Phase]) -> Vec<Record> {
    let cells = flatten(phases).into_iter().map(|(path, phase)| {
        json!({
            "phase": path.join("/"),
            "rank": phase.rank.or(summary.rank),
            "calls": phase.calls,
            "seconds": phase.seconds,
            "peak_bytes": phase.peak_bytes,
            "peak_at_most_bytes": phase.peak_at_most_bytes,
        })
    });
    cells.map(|own| row(summary, own)).collect()
}

fn of_gpu(gpu: &Gpu) -> Value {
    let mut own = json!({
        "gpu_index": gpu.index,
        "gpu_mig_index": gpu.mig_index,
        "gpu_uuid": gpu.uuid,
        "gpu_name": gpu.name,
        "method": gpu.method,
        "peak_bytes": gpu.peak_bytes,
        "peak_at_most_bytes": gpu.peak_at_most_bytes,
        "others_peak_bytes": gpu.others_peak_bytes,
        "device_peak_bytes": gpu.device_peak_bytes,
        "min_free_bytes": gpu.min_free_bytes,
        "total_bytes": gpu.total_bytes,
    });
    if gpu.method == Some(Method::Estimated) {
        own["traced_peak_bytes"] = json!(gpu.traced_peak_bytes);
        own["overhead_bytes"] = json!(gpu.overhead_bytes);
    }
    if let Some(host) = &gpu.host {
        own["host"] = json!(host);
    }
    own
}

fn of_benchmark(summary: &Summary, bench: &Benchmark) -> Value {
    let latency = bench.latency_seconds;
    json!({
        "device": bench.device,
        "batch": bench.batch,
        "runs": bench.runs,
        "load_seconds": bench.load_seconds,
        "first_seconds": bench.first_seconds,
        "per_second": bench.per_second,
        "items_per_second": bench.items_per_second,
        "latency_mean_seconds": latency.map(|latency| latency.mean),
        "latency_stddev_seconds": latency.and_then(|latency| latency.stddev),
        "latency_min_seconds": latency.map(|latency| latency.min),
        "latency_median_seconds": latency.map(|latency| latency.median),
        "latency_p90_seconds": latency.map(|latency| latency.p90),
        "latency_p99_seconds": latency.map(|latency| latency.p99),
        "latency_max_seconds": latency.map(|latency| latency.max),
        "speedup": bench.speedup,
        "peak_bytes": summary.peak_bytes,
        "peak_at_most_bytes": summary.peak_at_most_bytes,
        "error": bench.error.as_ref().map(|error| &error.code),
    })
}

/// A benchmark's last columns, which depend on what was asked.
fn of_sweep(bench: &Benchmark) -> Record {
    let mut own = record(json!({ "relative_speed": bench.relative_speed }));
    for (name, value) in &bench.parameters {
        own.insert(format!("parameter_{}", printable(name)), value.clone());
    }
    if let Some(unit) = &bench.unit {
        own.insert("unit".into(), json!(unit));
    }
    if let Some(pause) = bench.pause_seconds {
        own.insert("pause_seconds".into(), json!(pause));
    }
    for (item, latency) in [("first_item", bench.first_item_seconds), ("next_item", bench.next_item_seconds)] {
        for (statistic, seconds) in record(json!(latency)) {
            own.insert(format!("{item}_{statistic}_seconds"), seconds);
        }
    }
    own
}
