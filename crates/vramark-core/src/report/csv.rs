//! CSV that a spreadsheet reads as text.

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::document::Document;
use super::layout::printable;
use crate::job::Member;
use crate::summary::{Phase, Summary, flatten};

/// Users' text as one cell: never a formula, and never more than one column or line.
pub fn cell(text: &str) -> String {
    let text = printable(text);
    let text = if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text };
    if text.contains([',', '"', ';']) { format!("\"{}\"", text.replace('"', "\"\"")) } else { text }
}

fn flat(value: &impl Serialize, prefix: &str, keys: &[&str]) -> Vec<(String, Value)> {
    let value = serde_json::to_value(value).unwrap_or_default();
    keys.iter().map(|key| (format!("{prefix}{key}"), value[key].clone())).collect()
}

const PEAKS: [&str; 2] = ["peak_bytes", "peak_at_most_bytes"];

fn row(summary: &Summary, own: Vec<(String, Value)>) -> Map<String, Value> {
    let codes: Vec<&str> = summary.warnings.iter().map(|warning| warning.code()).collect();

    let mut row = Map::from_iter([("name".into(), json!(summary.subject()))]);
    row.extend(own);
    row.entry("rank").or_insert(json!(summary.rank));
    row.entry("seconds").or_insert(json!(summary.seconds));
    let rest = [
        ("host", json!(summary.host)),
        ("exit_code", json!(summary.exit_code)),
        ("host_peak_bytes", json!(summary.host_peak_bytes)),
        ("budget_verdict", json!(summary.budget.map(|budget| budget.verdict))),
        ("warnings", json!(codes.join(" "))),
    ];
    row.extend(rest.map(|(key, value)| (key.into(), value)));
    row
}

fn phase_rows(summary: &Summary, phases: &[Phase]) -> Vec<Map<String, Value>> {
    let each = flatten(phases).into_iter().map(|(path, phase)| {
        let figures = Phase { phases: Vec::new(), name: String::new(), rank: phase.rank.or(summary.rank), ..*phase };
        let own = flat(&figures, "", &["rank", "calls", "seconds", PEAKS[0], PEAKS[1]]);
        row(summary, [vec![("phase".into(), json!(path.join("/")))], own].concat())
    });
    each.collect()
}

/// One row for a job's member, and one for each of its phases.
pub fn records_of_member(member: &Member) -> Vec<Map<String, Value>> {
    let own = flat(member, "", &["rank", "gpu_index", PEAKS[0], "min_free_bytes"]);
    let file = member.rank.is_none().then(|| ("file".into(), json!(member.label)));
    let mut first = row(member.summary, own.into_iter().chain(file).collect());
    first["budget_verdict"] = json!(member.verdict());
    [vec![first], phase_rows(member.summary, &member.phases)].concat()
}

/// One row for a benchmark. For anything else, one for each GPU and then one for each phase.
pub fn records(summary: &Summary) -> Vec<Map<String, Value>> {
    let row = |own| row(summary, own);
    let peaks =
        vec![(PEAKS[0].into(), json!(summary.peak_bytes)), (PEAKS[1].into(), json!(summary.peak_at_most_bytes))];
    if let Some(bench) = &summary.benchmark {
        let figures = ["device", "batch", "runs", "load_seconds", "first_seconds", "per_second", "items_per_second"];
        let statistics = ["mean", "stddev", "min", "median", "p90", "p99", "max"];
        let latency = flat(&bench.latency_seconds, "", &statistics).into_iter();
        let latency = latency.map(|(key, value)| (format!("latency_{key}_seconds"), value)).collect();
        let error = vec![("error".into(), json!(bench.error.as_ref().map(|error| &error.code)))];
        return vec![row([flat(bench, "", &figures), latency, flat(bench, "", &["speedup"]), peaks, error].concat())];
    }
    let figures =
        ["method", PEAKS[0], PEAKS[1], "others_peak_bytes", "device_peak_bytes", "min_free_bytes", "total_bytes"];
    let of_gpu =
        |gpu| row([flat(gpu, "gpu_", &["index", "mig_index", "uuid", "name"]), flat(gpu, "", &figures)].concat());
    let mut rows: Vec<_> = summary.gpus.iter().map(of_gpu).collect();
    rows.extend(rows.is_empty().then(|| row(peaks)));
    [rows, phase_rows(summary, &summary.phases)].concat()
}

/// Sizes are bytes and times seconds. What is unknown is an empty cell.
pub fn render(document: &Document) -> String {
    let mut columns: Vec<&str> = Vec::new();
    for key in document.records.iter().flat_map(Map::keys) {
        if !columns.contains(&&**key) {
            columns.push(key);
        }
    }
    let line = |record: &Map<String, Value>| {
        let cells = columns.iter().map(|&key| match record.get(key) {
            None | Some(Value::Null) => String::new(),
            Some(Value::String(text)) => cell(text),
            Some(plain) => plain.to_string(),
        });
        cells.collect::<Vec<_>>().join(",") + "\n"
    };
    columns.join(",") + "\n" + &document.records.iter().map(line).collect::<String>()
}
