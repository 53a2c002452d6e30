//! The table with a row for each benchmark.

use super::latency::{error_in_words, time};
use super::row::{Rates, Row};
use crate::report::build::budget;
use crate::report::table::{Look, Table, or_dash};
use crate::summary::{Benchmark, Latency};
use crate::words::spell_value;

pub fn of(rows: &[Row]) -> Table {
    let has_batches = rows.iter().any(|row| row.bench.stated_batch().is_some());
    let mut table = Table::of_judged("Latency", rows, usize::MAX, Row::verdict)
        .words("", |row| Some(&row.name))
        .words("file", |row| row.summary.file.as_ref())
        .words("device", |row| row.bench.device.as_ref())
        .figures("batch", |row| has_batches.then_some(row.bench.batch));
    for name in parameter_names(rows) {
        table = table.figures(name, |row| row.bench.parameters.get(name).map(spell_value));
    }
    let median = |latency: Option<Latency>| Some(time(latency?.median));
    table = table
        .figures("pause", |row| row.bench.pause_seconds.map(time))
        .figures("load", |row| row.bench.load_seconds.map(time))
        .figures("first", |row| row.bench.first_seconds.map(time))
        .figures("mean", |row| Some(or_dash(error_in_words(row.bench).or(mean(row.bench)))))
        .figures("median", |row| median(row.bench.sound_latency()))
        .figures("p99", |row| row.bench.sound_latency()?.p99_of(row.bench.runs as u64).map(time))
        .figures("1st item", |row| median(row.bench.sound_latency().and(row.bench.first_item_seconds)))
        .figures("next item", |row| median(row.bench.sound_latency().and(row.bench.next_item_seconds)));
    let rates = Rates::of(rows);
    table = table.figures(rates.heading(), |row| rates.figure(row));
    if shows_relative_speed(rows) {
        table = table.figures("relative", |row| ratio(row.bench.relative_speed, row.bench.relative_speed_uncertainty));
    } else if rows.len() > 1 {
        table = table.figures("speed-up", |row| ratio(row.bench.speedup, row.bench.speedup_uncertainty));
    }
    table = table.figures("GPU peak", Row::gpu_peak).figures("host peak", |row| row.summary.host_peak_bytes);
    if rows.len() > 1 {
        table = table.figures("budget", |row| row.budget_verdict().map(budget::word));
    }
    table.finish(Look::Main)
}

/// Otherwise it is the same as the speed-up over the first row, or 1 for every row.
pub fn shows_relative_speed(rows: &[Row]) -> bool {
    let count_alike = |row: &Row| rows.iter().filter(|other| other.bench.is_like(row.bench)).count();
    rows.iter().any(|row| (2..rows.len()).contains(&count_alike(row)))
}

fn parameter_names<'a>(rows: &[Row<'a>]) -> Vec<&'a str> {
    let mut names = Vec::new();
    for name in rows.iter().flat_map(|row| row.bench.parameters.keys()) {
        if !names.contains(&name.as_str()) {
            names.push(name);
        }
    }
    names
}

fn mean(bench: &Benchmark) -> Option<String> {
    let Latency { mean, stddev, .. } = bench.sound_latency()?;
    Some(match stddev {
        Some(stddev) => format!("{} ± {:.0}%", time(mean), 100.0 * stddev / mean.max(1e-12)),
        None => time(mean).to_string(),
    })
}

fn ratio(value: Option<f64>, uncertainty: Option<f64>) -> Option<String> {
    let value = value?;
    // Two decimals would show a row that is a thousand times slower as 0.00.
    let decimals = if value < 0.095 { 4 } else { 2 };
    Some(match uncertainty {
        Some(spread) if spread > 0.0 => format!("{value:.decimals$} ± {spread:.decimals$}"),
        _ => format!("{value:.decimals$}"),
    })
}
