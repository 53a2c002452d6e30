//! Benchmarks as text: one in full, or several as a table.

use super::document::{Tone, benchmark_table};
use super::layout::{clip, printable};
use super::terminal;
use super::text::{budget_sentence, known};
use crate::recording::BARE_CARD;
use crate::summary::{Benchmark, Gpu, Method, Summary};
use crate::units::three_digits;
use crate::warning::Warning;
use crate::{Bytes, Nanos, Verdict};

fn time(seconds: Option<f64>) -> String {
    seconds.map_or("-".into(), |seconds| Nanos::from_seconds(seconds).to_string())
}

fn mean_and_spread(bench: &Benchmark) -> String {
    let Some(latency) = bench.latency_seconds else { return "-".into() };
    let spread = latency.stddev.map(|stddev| format!(" ± {:.0}%", 100.0 * stddev / latency.mean.max(1e-12)));
    time(Some(latency.mean)) + &spread.unwrap_or_default()
}

/// The rows that a benchmark adds to its report: a label, a figure, and the rest.
pub fn lines(bench: &Benchmark) -> Vec<(&'static str, String, String)> {
    let mut lines = Vec::new();
    if let Some(latency) = bench.latency_seconds {
        let [mean, median, p90, p99, min, max] =
            [latency.mean, latency.median, latency.p90, latency.p99, latency.min, latency.max].map(|t| time(Some(t)));
        lines.push((
            "mean",
            mean,
            format!("± {}, of {} calls after {} to warm up", time(latency.stddev), bench.runs, bench.warmup),
        ));
        lines.push(("median", median, format!("p90 {p90}, p99 {p99}; from {min} to {max}")));
    }
    if let (Some(calls), Some(items)) = (bench.per_second, bench.items_per_second) {
        let rest = if bench.batch == 1 { String::new() } else { format!(", {} items", three_digits(items)) };
        lines.push(("rate", three_digits(calls), format!("calls{rest} a second")));
    }
    lines.push(("first", time(bench.first_seconds), String::new()));
    if bench.steady_peak_bytes > Some(Bytes::ZERO) {
        let growth = bench
            .growth_per_call_bytes
            .filter(|&growth| growth > 0)
            .map(|growth| format!("; {} more with each", Bytes(growth as u64)));
        let rest =
            format!("once warm; {} in the first call{}", known(bench.first_peak_bytes), growth.unwrap_or_default());
        lines.push(("memory", known(bench.steady_peak_bytes), rest));
    }
    lines
}

fn is_growth(gpu: &Gpu) -> bool {
    gpu.method == Some(Method::DeviceDelta) && gpu.peak_at_most_bytes > Some(BARE_CARD)
}

/// A heading and a row for each benchmark, without the columns that none of them has.
pub fn cells(summaries: &[&Summary]) -> Vec<Vec<String>> {
    const HEADINGS: [&str; 12] = [
        "",
        "device",
        "batch",
        "load",
        "first",
        "mean",
        "median",
        "p99",
        "items/s",
        "speed-up",
        "GPU peak",
        "host peak",
    ];
    let mut rows = vec![HEADINGS.map(|heading| Some(heading.to_owned()))];
    for (summary, bench) in summaries.iter().filter_map(|summary| Some((summary, summary.benchmark.as_ref()?))) {
        let latency = bench.latency_seconds.filter(|_| bench.error.is_none());
        let speedup = bench.speedup.map(|speedup| match bench.speedup_uncertainty {
            Some(spread) if spread > 0.0 => format!("{speedup:.2} ± {spread:.2}"),
            _ => format!("{speedup:.2}"),
        });
        rows.push([
            Some(clip(&summary.subject(), 40)),
            bench.device.as_deref().map(printable),
            (bench.device.is_some() || bench.batch != 1).then(|| bench.batch.to_string()),
            bench.load_seconds.map(|load| time(Some(load))),
            bench.first_seconds.map(|first| time(Some(first))),
            Some(
                bench.error.as_ref().map_or_else(
                    || mean_and_spread(bench),
                    |error| printable(&error.code.to_string().replace('_', " ")),
                ),
            ),
            latency.map(|latency| time(Some(latency.median))),
            latency.map(|latency| time(Some(latency.p99))),
            latency.and(bench.items_per_second).map(three_digits),
            speedup.filter(|_| summaries.len() > 1),
            summary
                .peak_bytes
                .map(|peak| format!("{}{peak}", if summary.gpus.iter().any(is_growth) { "+" } else { "" })),
            summary.host_peak_bytes.map(|peak| peak.to_string()),
        ]);
    }
    let used: Vec<usize> =
        (0..HEADINGS.len()).filter(|&column| rows[1..].iter().any(|row| row[column].is_some())).collect();
    rows.iter().map(|row| used.iter().map(|&column| row[column].clone().unwrap_or("-".into())).collect()).collect()
}

/// Each remark once, with the rows that it concerns unless those are all.
pub fn remarks(summaries: &[&Summary], shared: &[Warning]) -> Vec<(Tone, String)> {
    let mut found: Vec<((Tone, String), Vec<&Summary>)> = Vec::new();
    for (summary, bench) in summaries.iter().filter_map(|&summary| Some((summary, summary.benchmark.as_ref()?))) {
        let versions = bench.versions.iter().map(|(name, version)| format!("{name} {version}"));
        let versions = versions
            .chain(summary.driver_version.iter().map(|driver| format!("driver {driver}")))
            .collect::<Vec<_>>()
            .join(", ");
        let notes = bench
            .notes
            .iter()
            .cloned()
            .chain(Some(versions).filter(|_| !bench.versions.is_empty()))
            .map(|note| (Tone::Plain, note));
        let warnings = summary
            .warnings
            .iter()
            .filter(|warning| !["budget_inconclusive", "not_seen_on_gpu"].contains(&warning.code()));
        let warnings =
            warnings.filter(|warning| bench.device.as_deref() != Some("cpu") || warning.code() != "no_driver");
        let budget = budget_sentence(summary)
            .map(|(verdict, sentence)| (if verdict == Verdict::Pass { Tone::Good } else { Tone::Bad }, sentence));
        let errors = bench.error.iter().map(|error| (Tone::Bad, error.message.clone())).chain(budget);
        for remark in notes.chain(warnings.map(|warning| (Tone::Caution, warning.message()))).chain(errors) {
            match found.iter_mut().find(|(known, _)| *known == remark) {
                Some((_, rows)) => rows.push(summary),
                None => found.push((remark, vec![summary])),
            }
        }
    }
    let worded = found.into_iter().map(|((kind, text), rows)| {
        let of_model = summaries.iter().filter(|other| other.name == rows[0].name).count();
        (
            kind,
            match rows.len() {
                count if count == summaries.len() => text,
                count if count == of_model && rows.iter().all(|row| row.name == rows[0].name) => {
                    format!("{}: {text}", Summary::subject(rows[0]))
                }
                _ => format!("{}: {text}", rows.iter().map(|row| Summary::label(row)).collect::<Vec<_>>().join(", ")),
            },
        )
    });
    let mut remarks: Vec<_> = shared.iter().map(|note| (Tone::Plain, note.message())).chain(worded).collect();
    remarks.sort_by_key(|&(tone, _)| tone);
    remarks
}

pub fn render(summaries: &[&Summary], shared: &[Warning], color: bool) -> String {
    let mut lines = terminal::columns(&benchmark_table(summaries), color);
    lines.push(String::new());
    lines.extend(remarks(summaries, shared).iter().map(|remark| terminal::remark(remark, color)));
    lines.join("\n").trim_end().to_owned() + "\n"
}
