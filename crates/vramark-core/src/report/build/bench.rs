//! Benchmarks: several as a table, and the latency of one in full.

use super::{budget, lines};
use crate::analysis::Analysis;
use crate::recording::{BARE_CARD, Cause};
use crate::report::layout::clip_apart;
use crate::report::model::{ChartSet, Data, Fact, Gist, Group, Headline, Report, Role, Section, Statement};
use crate::report::table::{Look, Table, or_dash};
use crate::summary::{Benchmark, Gpu, Latency, Summary};
use crate::units::three_digits;
use crate::warning::{DriverWarning, RunWarning, Warning};
use crate::words::{known, plural};
use crate::{Bytes, Nanos, Verdict};

const MAX_NAME_WIDTH: usize = 48;

struct Row<'a> {
    /// Short, and unlike those of other subjects.
    name: String,
    summary: &'a Summary,
    bench: &'a Benchmark,
}

/// `shared` has the warnings that concern the rows together.
pub fn benchmarks<'a>(analyses: &'a [Analysis], shared: &[Warning]) -> Report<'a> {
    let summaries: Vec<&Summary> = analyses.iter().map(|analysis| &analysis.summary).collect();
    let names = clip_apart(&Vec::from_iter(summaries.iter().map(|summary| summary.subject())), MAX_NAME_WIDTH);
    let row = |(&summary, name): (&&'a Summary, &String)| {
        Some(Row { name: name.clone(), summary, bench: summary.benchmark.as_ref()? })
    };
    let rows: Vec<Row> = summaries.iter().zip(&names).filter_map(row).collect();
    let headline = Headline {
        subject: plural(analyses.len(), "benchmark", "benchmarks"),
        outcome: None,
        gist: fastest(&rows),
        is_minor: true,
    };
    let charts = analyses
        .iter()
        .zip(names)
        .map(|(analysis, name)| ChartSet::of_one(analysis.summary.label_with(name), analysis));
    let named: Vec<_> = summaries.iter().map(|&summary| (Some(summary.label()), summary)).collect();
    let mut sections = vec![Section::Table(table(&rows)), Section::Charts(charts.collect())];
    sections.extend(lines::sections(&named));
    sections.push(Section::Statements(statements(&rows, shared)));
    Report::new(headline, sections, Data::Summaries(summaries))
}

/// What a benchmark adds to the report of its run.
pub fn latency(bench: &Benchmark) -> Group {
    let mut facts = Vec::new();
    if let Some(latency) = bench.latency_seconds {
        let stddev = or_dash(latency.stddev.map(time));
        let calls = format!("± {stddev}, of {} calls after {} to warm up", bench.runs, bench.warmup);
        facts.push(Fact::new("mean", time(latency.mean)).note(calls));
        let [p90, p99, min, max] = [latency.p90, latency.p99, latency.min, latency.max].map(time);
        let spread = format!("p90 {p90}, p99 {p99}; from {min} to {max}");
        facts.push(Fact::new("median", time(latency.median)).note(spread));
    }
    if let (Some(calls), Some(items)) = (bench.per_second, bench.items_per_second) {
        let unit = match bench.batch {
            1 => "calls a second".into(),
            _ => format!("calls, {} items a second", three_digits(items)),
        };
        facts.push(Fact::new("rate", three_digits(calls)).note(unit));
    }
    facts.push(Fact::new("first", or_dash(bench.first_seconds.map(time))));
    if let Some(load) = bench.load_seconds {
        facts.push(Fact::new("load", time(load)).minor());
    }
    if let Some(device) = &bench.device {
        facts.push(Fact::new("device", device).note(format!("batch {}", bench.batch)).minor());
    }
    if let Some(error) = error_in_words(bench) {
        facts.push(Fact::new("failed", error));
    }
    if let Some(steady) = bench.steady_peak_bytes.filter(|&steady| steady > Bytes::ZERO) {
        let mut note = format!("once warm; {} in the first call", known(bench.first_peak_bytes));
        if let Some(growth @ 1..) = bench.growth_per_call_bytes {
            note += &format!("; {} more with each", Bytes(growth as u64));
        }
        facts.push(Fact::new("memory", steady).note(note));
    }
    Group { title: Some("Latency".into()), facts, ..Group::default() }
}

fn time(seconds: f64) -> Nanos {
    Nanos::from_seconds(seconds)
}

fn error_in_words(bench: &Benchmark) -> Option<String> {
    bench.error.as_ref().map(|error| error.code.to_string().replace('_', " "))
}

impl Row<'_> {
    /// The times of a row that failed are not to be compared.
    fn latency(&self) -> Option<Latency> {
        if self.bench.error.is_some() { None } else { self.bench.latency_seconds }
    }

    fn items_per_second(&self) -> Option<f64> {
        self.latency().and(self.bench.items_per_second)
    }

    fn label(&self) -> String {
        self.summary.label_with(self.name.clone())
    }

    fn verdict(&self) -> Option<Verdict> {
        if self.bench.error.is_some() { Some(Verdict::Fail) } else { Some(self.summary.budget?.verdict) }
    }

    fn batch(&self) -> Option<u64> {
        (self.bench.device.is_some() || self.bench.batch != 1).then_some(self.bench.batch)
    }

    fn mean(&self) -> Option<String> {
        let Latency { mean, stddev, .. } = self.latency()?;
        Some(match stddev {
            Some(stddev) => format!("{} ± {:.0}%", time(mean), 100.0 * stddev / mean.max(1e-12)),
            None => time(mean).to_string(),
        })
    }

    fn speedup(&self) -> Option<String> {
        let speedup = self.bench.speedup?;
        Some(match self.bench.speedup_uncertainty {
            Some(spread) if spread > 0.0 => format!("{speedup:.2} ± {spread:.2}"),
            _ => format!("{speedup:.2}"),
        })
    }

    /// A `+` marks a figure that is only the growth of a card in use.
    fn gpu_peak(&self) -> Option<String> {
        let is_growth = |gpu: &Gpu| gpu.goes_by_the_card() && gpu.peak_at_most_bytes > Some(BARE_CARD);
        let sign = if self.summary.gpus.iter().any(is_growth) { "+" } else { "" };
        Some(format!("{sign}{}", self.summary.peak_bytes?))
    }

    fn statements(&self) -> Vec<Statement> {
        let Self { summary, bench, .. } = self;
        let notes = bench.notes.iter().cloned().chain(self.versions());
        let mut statements: Vec<_> = notes.map(|note| Statement::new(Role::Note, note)).collect();
        let warnings = budget::other_warnings(summary).filter(|warning| !self.goes_without_saying(warning));
        statements.extend(warnings.map(|warning| {
            let role = if warning.tells_of_a_blind_spot() { Role::BlindSpot } else { Role::Warning };
            Statement::new(role, warning.message())
        }));
        if let Some(error) = &bench.error {
            statements.push(Statement::new(Role::Error, &error.message));
        } else if let Some(refusal) =
            summary.gpus.iter().flat_map(|gpu| &gpu.refusals).map(|one| one.refusal).max_by_key(|one| one.bytes)
        {
            let text = format!("It was refused memory, up to {} at once, and went on without it.", refusal.bytes);
            statements.push(Statement::new(Role::Note, text));
        }
        if let Some((verdict, sentence)) = budget::sentence(summary) {
            statements.push(Statement::new(Role::Budget(verdict), sentence));
        }
        statements
    }

    fn versions(&self) -> Option<String> {
        if self.bench.versions.is_empty() {
            return None;
        }
        let libraries = self.bench.versions.iter().map(|(name, version)| format!("{name} {version}"));
        let driver = self.summary.driver_version.iter().map(|version| format!("driver {version}"));
        Some(libraries.chain(driver).collect::<Vec<_>>().join(", "))
    }

    fn goes_without_saying(&self, warning: &Warning) -> bool {
        match warning {
            Warning::Run(RunWarning::NotSeenOnGpu) => true,
            Warning::Driver(DriverWarning::Unusable { cause: Cause::NoLibrary, .. }) => self.bench.is_on_cpu(),
            _ => false,
        }
    }
}

fn fastest(rows: &[Row]) -> Option<Gist> {
    let rates = rows.iter().filter_map(|row| Some((row, row.items_per_second()?)));
    let (row, _) = rates.max_by(|(_, a), (_, b)| a.total_cmp(b))?;
    let lead = if rows.len() > 1 { "The most items a second: " } else { "" };
    Some(Gist {
        main: format!("{lead}{}, at {} a call", row.label(), time(row.latency()?.mean)),
        details: vec![format!("its peak GPU memory: {}", known(row.summary.peak_bytes))],
    })
}

fn table(rows: &[Row]) -> Table {
    Table::of_judged("Latency", rows, usize::MAX, Row::verdict)
        .words("", |row| Some(&row.name))
        .words("device", |row| row.bench.device.as_ref())
        .figures("batch", Row::batch)
        .figures("load", |row| row.bench.load_seconds.map(time))
        .figures("first", |row| row.bench.first_seconds.map(time))
        .figures("mean", |row| Some(or_dash(error_in_words(row.bench).or(row.mean()))))
        .figures("median", |row| Some(time(row.latency()?.median)))
        .figures("p99", |row| Some(time(row.latency()?.p99)))
        .figures("items/s", |row| row.items_per_second().map(three_digits))
        .figures("speed-up", |row| if rows.len() > 1 { row.speedup() } else { None })
        .figures("GPU peak", Row::gpu_peak)
        .figures("host peak", |row| row.summary.host_peak_bytes)
        .finish(Look::Main)
}

/// Each statement once, with the rows that it concerns.
fn statements(rows: &[Row], shared: &[Warning]) -> Vec<Statement> {
    let mut distinct: Vec<(Statement, Vec<&Row>)> = Vec::new();
    for row in rows {
        for statement in row.statements() {
            match distinct.iter_mut().find(|(earlier, _)| *earlier == statement) {
                Some((_, concerned)) => concerned.push(row),
                None => distinct.push((statement, vec![row])),
            }
        }
    }
    let mut statements: Vec<_> = shared.iter().map(|warning| Statement::new(Role::Note, warning.message())).collect();
    for (mut statement, concerned) in distinct {
        if concerned.len() != rows.len() {
            statement.text = format!("{}: {}", name_rows(&concerned, rows), statement.text);
        }
        statements.push(statement);
    }
    statements.sort_by_key(|statement| statement.role.tone());
    statements
}

/// All the rows of one model go by its name.
fn name_rows(some: &[&Row], all: &[Row]) -> String {
    let model = &some[0].summary.name;
    let of_model = all.iter().filter(|row| row.summary.name == *model).count();
    if some.len() == of_model && some.iter().all(|row| row.summary.name == *model) {
        some[0].name.clone()
    } else {
        some.iter().map(|row| row.label()).collect::<Vec<_>>().join(", ")
    }
}
