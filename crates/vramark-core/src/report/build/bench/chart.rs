//! The chart across benchmarks: throughput beside memory.

use super::latency::error_in_words;
use super::row::{Rates, Row};
use crate::report::bars::{Bar, BarRow, Bars, Scale};
use crate::report::build::budget;
use crate::report::model::Tone;

/// Rows with the same batch and parameters stand together, so that like is next to like.
pub fn across(rows: &[Row], fastest: Option<usize>) -> Bars {
    let group_of = |position: usize| rows.iter().position(|row| row.bench.is_like(rows[position].bench));
    let mut order: Vec<usize> = (0..rows.len()).collect();
    order.sort_by_cached_key(|&position| group_of(position));

    let rates = Rates::of(rows);
    let mut bars = Bars { title: "Throughput and memory", scales: scales(rows, &rates), rows: Vec::new() };
    for group in order.chunk_by(|&one, &next| rows[one].bench.is_like(rows[next].bench)) {
        for (series, &position) in group.iter().enumerate() {
            let row = &rows[position];
            let tone = if fastest == Some(position) { Some(Tone::Good) } else { Tone::of_row(row.verdict()) };
            bars.rows.push(BarRow { label: row.label(), series, tone, bars: bars_of(row, &rates) });
        }
    }
    bars.without_empty_scales()
}

fn scales(rows: &[Row], rates: &Rates) -> Vec<Scale> {
    let budget = budget::shared(rows.iter().map(|row| row.summary));
    vec![Scale::new(rates.heading()), Scale { budget, ..Scale::new("GPU peak") }, Scale::new("host peak")]
}

fn bars_of(row: &Row, rates: &Rates) -> Vec<Bar> {
    vec![
        Bar { value: row.bench.sound_rate(), figure: error_in_words(row.bench).or(rates.figure(row)) },
        Bar { figure: row.gpu_peak(), ..Bar::of_bytes(row.summary.peak_bytes) },
        Bar::of_bytes(row.summary.host_peak_bytes),
    ]
}
