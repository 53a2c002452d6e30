//! The chart across benchmarks: throughput beside memory.

use super::latency::error_in_words;
use super::row::{Row, vary};
use crate::Verdict;
use crate::report::bars::{Bar, BarRow, Bars, Scale};
use crate::report::model::Tone;
use crate::units::three_digits;

/// Rows with the same batch and parameters stand together, so that like is next to like.
pub fn across(rows: &[Row], fastest: Option<usize>) -> Bars {
    let group_of = |position: usize| rows.iter().position(|row| row.bench.is_like(rows[position].bench));
    let mut order: Vec<usize> = (0..rows.len()).collect();
    order.sort_by_cached_key(|&position| group_of(position));

    let mut bars = Bars { title: "Throughput and memory", scales: scales(rows), rows: Vec::new() };
    for group in order.chunk_by(|&one, &next| rows[one].bench.is_like(rows[next].bench)) {
        for (series, &position) in group.iter().enumerate() {
            let row = &rows[position];
            let doubt = row.verdict().filter(|&verdict| verdict != Verdict::Pass).map(Tone::from);
            let tone = if fastest == Some(position) { Some(Tone::Good) } else { doubt };
            bars.rows.push(BarRow { label: row.label(), series, tone, bars: bars_of(row, rows) });
        }
    }
    bars.without_empty_scales()
}

fn scales(rows: &[Row]) -> Vec<Scale> {
    let throughput = match rows.first() {
        Some(first) if !vary(rows, |row| &row.bench.unit) => first.bench.rate_unit(),
        _ => "rate".into(),
    };
    let budget = Scale::shared_budget(rows.iter().map(|row| row.summary));
    vec![Scale::new(throughput), Scale { budget, ..Scale::new("GPU peak") }, Scale::new("host peak")]
}

fn bars_of(row: &Row, all: &[Row]) -> Vec<Bar> {
    let rate = row.bench.sound_rate();
    let figure = if vary(all, |row| &row.bench.unit) { row.rate() } else { rate.map(three_digits) };
    vec![
        Bar { value: rate, figure: error_in_words(row.bench).or(figure) },
        Bar { figure: row.gpu_peak(), ..Bar::of_bytes(row.summary.peak_bytes) },
        Bar::of_bytes(row.summary.host_peak_bytes),
    ]
}
