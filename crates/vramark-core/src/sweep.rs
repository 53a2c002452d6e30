//! What several benchmarks show together: which is the fastest, and whether they can be set side by side.

use serde::Serialize;

use crate::Verdict;
use crate::summary::{Benchmark, Results, Summary};
use crate::verdict::compare::{Pair, inputs_differ};
use crate::verdict::{Evidence, budget};
use crate::warning::Warning;

/// Two rates are told apart if they differ by this many standard errors, and by this share. Calls in one process vary
/// less than processes do, so the first alone would claim too much.
const STANDARD_ERRORS: f64 = 2.0;
const LEAST_LEAD: f64 = 0.02;
/// A single call has no spread to go by.
const NOISE_OF_ONE_CALL: f64 = 0.25;

#[derive(Serialize)]
pub struct Sweep<'a> {
    #[serde(flatten)]
    pub rows: Results<'a>,
    /// The position of the row with the most items a second, among those within the budget.
    pub fastest: Option<usize>,
    /// The position of the next, if the measurements do not tell it from the fastest.
    #[serde(skip)]
    pub close_second: Option<usize>,
    /// There is no fastest, since the rows count different things.
    #[serde(skip)]
    pub mixes_items: bool,
}

impl<'a> Sweep<'a> {
    /// Every row is a benchmark. `warnings` concern them together.
    pub fn new(rows: Vec<&'a Summary>, mut warnings: Vec<Warning>) -> Self {
        warnings.extend(first_with_other_inputs(&rows));
        let mut ranking = ranking(&rows);
        let mixes_items = !ranking.iter().all(|each| each.bench.counts_like(ranking[0].bench));
        if mixes_items || rows.iter().any(|row| is_too_fast_to_time(row)) {
            ranking.clear();
        }
        let close_second = match ranking[..] {
            [first, second, ..] if !is_clearly_faster(first, second) => Some(second.position),
            _ => None,
        };
        Self {
            fastest: ranking.first().map(|first| first.position),
            close_second,
            mixes_items,
            rows: Results::new(rows, warnings),
        }
    }
}

#[derive(Clone, Copy)]
struct Candidate<'a> {
    position: usize,
    bench: &'a Benchmark,
    rate: f64,
}

/// The rows that can be chosen, the fastest first.
fn ranking<'a>(rows: &[&'a Summary]) -> Vec<Candidate<'a>> {
    let mut candidates = Vec::new();
    for (position, row) in rows.iter().enumerate() {
        if let Some(bench) = &row.benchmark
            && let Some(rate) = bench.sound_rate()
            && !row.warnings.iter().any(|warning| warning.code() == "unread_iterator")
            && is_within_budget(row, rows)
        {
            candidates.push(Candidate { position, bench, rate });
        }
    }
    candidates.sort_by(|one, other| other.rate.total_cmp(&one.rate));
    candidates
}

/// A command that took no longer than its shell has no rate, and yet no other row is faster.
fn is_too_fast_to_time(row: &Summary) -> bool {
    row.benchmark.as_ref().is_some_and(|bench| bench.sound_latency().is_some() && bench.items_per_second.is_none())
}

/// A row that has no budget is held to the smallest that the others have, unless it stayed on the CPU as it was asked to.
pub fn is_within_budget(row: &Summary, all: &[&Summary]) -> bool {
    if let Some(own) = row.budget {
        return own.verdict == Verdict::Pass;
    }
    let Some(smallest) = all.iter().filter_map(|other| Some(other.budget?.bytes)).min() else { return true };
    let stayed_on_cpu = !row.seen_on_gpu && row.benchmark.as_ref().is_some_and(Benchmark::is_on_cpu);
    stayed_on_cpu || budget::judge(&Evidence::of(row), smallest).verdict() == Verdict::Pass
}

fn is_clearly_faster(first: Candidate, second: Candidate) -> bool {
    let relative_error = |bench: &Benchmark| Some(bench.relative_spread()? / (bench.runs as f64).sqrt());
    let errors = relative_error(first.bench).zip(relative_error(second.bench));
    let noise = errors.map_or(NOISE_OF_ONE_CALL, |(one, other)| STANDARD_ERRORS * one.hypot(other));
    first.rate / second.rate - 1.0 > noise.max(LEAST_LEAD)
}

/// For the first row whose `relative_speed` is over one that had other inputs.
fn first_with_other_inputs(rows: &[&Summary]) -> Option<Warning> {
    let name = |row: &Summary| row.with_file(row.label());
    let benchmarks = || rows.iter().filter_map(|&row| Some((row, row.benchmark.as_ref()?)));
    benchmarks().find_map(|(row, bench)| {
        let (base, _) = benchmarks().find(|(_, other)| other.is_like(bench))?;
        inputs_differ(Pair { before: base, after: row }, Some(format!("{} and {}", name(base), name(row))))
    })
}
