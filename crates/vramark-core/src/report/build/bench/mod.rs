//! Benchmarks: several as a chart and a table, and the latency of one in full.

mod chart;
mod latency;
mod row;
mod statements;
mod table;

pub use self::latency::latency;
use self::row::Row;
use super::lines;
use crate::analysis::Analysis;
use crate::report::model::{ChartSet, Data, Gist, Headline, Report, Section};
use crate::summary::Summary;
use crate::sweep::Sweep;
use crate::words::{known, plural, printable};

/// `analyses` are those whose summaries make the sweep, in the same order.
pub fn benchmarks<'a>(sweep: &Sweep<'a>, analyses: &'a [Analysis]) -> Report<'a> {
    let summaries = &sweep.rows.results;
    let rows = Row::all(summaries);
    let headline = Headline {
        subject: plural(rows.len(), "benchmark", "benchmarks"),
        outcome: None,
        gist: if let [only] = &rows[..] { gist(only) } else { None },
        is_minor: true,
    };
    let charts = rows.iter().zip(analyses).map(|(row, analysis)| ChartSet::of_one(row.label(), analysis));
    let named: Vec<_> = summaries.iter().map(|&summary| (Some(summary.label()), summary)).collect();
    let mut sections = vec![
        Section::Bars(chart::across(&rows, sweep.fastest)),
        Section::Table(table::of(&rows)),
        Section::Charts(charts.collect()),
    ];
    sections.extend(lines::sections(&named));
    sections.push(Section::Statements(statements::remarks(&rows, &sweep.rows.warnings)));
    sections.push(Section::Statements(statements::answer(&rows, sweep)));
    Report::new(headline, sections, Data::Summaries(summaries.clone()))
}

fn gist(row: &Row) -> Option<Gist> {
    Some(Gist {
        main: format!("{}, at {} a call", row.label(), latency::time(row.bench.sound_latency()?.mean)),
        details: vec![format!("its peak GPU memory: {}", known(row.summary.peak_bytes))],
    })
}

/// One line that tells of a row as it ends.
pub fn finished_row(summary: &Summary) -> String {
    let rows = Row::all(&[summary]);
    let Some(row) = rows.first() else { return summary.label() };
    let median = row.bench.sound_latency().map(|latency| format!("median {}", latency::time(latency.median)));
    let peak = row.gpu_peak().filter(|_| summary.seen_on_gpu).map(|peak| format!("GPU peak {peak}"));
    let outcome = latency::error_in_words(row.bench).or(median).unwrap_or("nothing timed".into());
    let figures: Vec<String> = [outcome].into_iter().chain(row.rate()).chain(peak).collect();
    printable(&format!("{}: {}", row.label(), figures.join(", ")))
}
