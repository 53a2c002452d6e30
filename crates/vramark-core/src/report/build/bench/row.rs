//! One benchmark among several.

use crate::Verdict;
use crate::recording::BARE_CARD;
use crate::report::layout::clip_apart;
use crate::summary::{Benchmark, Gpu, Summary};
use crate::units::three_digits;

const MAX_NAME_WIDTH: usize = 48;

pub struct Row<'a> {
    /// Short, and unlike those of other subjects.
    pub name: String,
    pub summary: &'a Summary,
    pub bench: &'a Benchmark,
}

impl<'a> Row<'a> {
    pub fn all(summaries: &[&'a Summary]) -> Vec<Self> {
        let names = clip_apart(&Vec::from_iter(summaries.iter().map(|summary| summary.subject())), MAX_NAME_WIDTH);
        let row =
            |(&summary, name): (&&'a Summary, _)| Some(Self { name, summary, bench: summary.benchmark.as_ref()? });
        summaries.iter().zip(names).filter_map(row).collect()
    }

    pub fn label(&self) -> String {
        self.summary.with_file(self.summary.label_with(self.name.clone()))
    }

    pub fn budget_verdict(&self) -> Option<Verdict> {
        Some(self.summary.budget?.verdict)
    }

    pub fn verdict(&self) -> Option<Verdict> {
        if self.bench.error.is_some() { Some(Verdict::Fail) } else { self.budget_verdict() }
    }

    /// Like `812 tokens/s`.
    pub fn rate(&self) -> Option<String> {
        Some(format!("{} {}", three_digits(self.bench.sound_rate()?), self.bench.rate_unit()))
    }

    /// A `+` marks a figure that is only the growth of a card in use.
    pub fn gpu_peak(&self) -> Option<String> {
        let is_growth = |gpu: &Gpu| gpu.goes_by_the_card() && gpu.peak_at_most_bytes > Some(BARE_CARD);
        let sign = if self.summary.gpus.iter().any(is_growth) { "+" } else { "" };
        Some(format!("{sign}{}", self.summary.peak_bytes?))
    }
}

/// The rows' rates, with their unit in the heading if they share one, and otherwise in each figure.
pub struct Rates {
    shared_unit: Option<String>,
}

impl Rates {
    pub fn of(rows: &[Row]) -> Self {
        let first = rows.first().filter(|first| rows.iter().all(|row| row.bench.unit == first.bench.unit));
        Self { shared_unit: first.map(|first| first.bench.rate_unit()) }
    }

    pub fn heading(&self) -> &str {
        self.shared_unit.as_deref().unwrap_or("rate")
    }

    pub fn figure(&self, row: &Row) -> Option<String> {
        if self.shared_unit.is_some() { row.bench.sound_rate().map(three_digits) } else { row.rate() }
    }
}
