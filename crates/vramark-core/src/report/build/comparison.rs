//! The report of a comparison.

use std::cmp::Reverse;

use super::lines::file_and_line;
use crate::analysis::Analysis;
use crate::report::model::{ChartSet, ChartedRun, Data, Headline, Report, Role, Section, Statement, Tone};
use crate::report::table::{Look, MAX_ROWS, Table};
use crate::summary::Summary;
use crate::verdict::compare::{Amount, Change, Comparison, Figure, Limits, LineChange, NewPhase, is_doubt, partners};
use crate::warning::{BenchWarning, Side, Warning};
use crate::words::plural;
use crate::{Bytes, Nanos, Verdict};

/// The most regressions, and the most doubts, that are spelt out.
const MAX_TOLD: usize = 5;
const MAX_LINES: usize = 20;

/// One side of a comparison.
pub struct ComparedFile {
    pub name: String,
    pub analyses: Vec<Analysis>,
}

impl ComparedFile {
    pub fn summaries(&self) -> Vec<&Summary> {
        self.analyses.iter().map(|analysis| &analysis.summary).collect()
    }

    fn has_lines(&self) -> bool {
        self.analyses.iter().any(|analysis| analysis.summary.has_lines())
    }

    fn is_estimate(&self) -> bool {
        self.analyses.iter().any(|analysis| analysis.summary.estimate.is_some())
    }

    fn has_timelines(&self) -> bool {
        self.analyses.iter().any(|analysis| !analysis.timelines.is_empty())
    }
}

pub fn comparison<'a>(comparison: &'a Comparison, before: &'a ComparedFile, after: &'a ComparedFile) -> Report<'a> {
    let (doubts, notes): (Vec<_>, Vec<_>) = comparison.warnings.iter().partition(|warning| is_doubt(warning));
    let mut answer = answer(comparison);
    answer.extend(comparison.new_phases.iter().take(MAX_TOLD).map(new_phase));
    let doubts = doubts.iter().take(MAX_TOLD).map(|doubt| Statement::answer(Tone::Caution, doubt.message()));
    let place = if comparison.verdict == Some(Verdict::Inconclusive) { 0 } else { answer.len() };
    answer.splice(place..place, doubts);
    let (of_inputs, notes): (Vec<&Warning>, Vec<_>) =
        notes.into_iter().partition(|warning| matches!(warning, Warning::Bench(BenchWarning::InputsDiffer { .. })));
    answer.extend(of_inputs.iter().take(MAX_TOLD).map(|warning| Statement::answer(Tone::Caution, warning.message())));
    let mut notes: Vec<_> = notes.iter().map(|note| Statement::new(Role::Note, note.message())).collect();
    if before.has_timelines() != after.has_timelines() && !before.is_estimate() && !after.is_estimate() {
        notes.push(Statement::new(Role::Note, "A saved result has no timeline, so a page draws only the recording."));
    }
    if before.has_lines() != after.has_lines() {
        notes
            .push(Statement::new(Role::Note, "Only one of the two has lines. To compare them, run both with --lines."));
    }
    for file in [before, after].into_iter().filter(|file| file.is_estimate()) {
        notes.push(Statement::new(Role::Note, format!("{} is an estimate, from a simulated card.", file.name)));
    }
    let sections = vec![
        Section::Statements(answer),
        Section::Charts(charts(before, after)),
        Section::Table(table(&comparison.changes)),
        Section::Table(lines_table(&comparison.lines)),
        Section::Statements(notes),
    ];
    let headline = Headline { subject: format!("{} → {}", before.name, after.name), ..Headline::default() };
    Report::new(headline, sections, Data::Changes(&comparison.changes))
}

/// The verdict, and then the regressions or else the main figures.
fn answer(Comparison { verdict, limits, changes, .. }: &Comparison) -> Vec<Statement> {
    let mut answer = Vec::new();
    let allowance = allowance(limits);
    let has_gpu_peak = changes.iter().any(|change| change.figure == Figure::Peak && !is_nothing(change));
    let mut told: Vec<&Change> = changes.iter().filter(|change| is_main(change, has_gpu_peak)).collect();
    match verdict {
        Some(Verdict::Fail) => {
            told = changes.iter().filter(|change| change.verdict == Some(Verdict::Fail)).collect();
            let figures = plural(told.len(), "figure is", "figures are");
            let text = format!("Regression: {figures} past the allowance of {allowance}.");
            answer.push(Statement::answer(Tone::Bad, text));
        }
        Some(Verdict::Pass) => {
            let text = format!("No regression: all is within the allowance of {allowance}.");
            answer.push(Statement::answer(Tone::Good, text));
        }
        Some(Verdict::Inconclusive) | None => {}
    }
    let sentences = told.into_iter().take(MAX_TOLD).filter_map(sentence);
    answer.extend(sentences.map(|sentence| Statement::answer(Tone::Plain, sentence)));
    answer
}

fn new_phase(NewPhase { result, phase, peak_bytes }: &NewPhase) -> Statement {
    let whose = result.as_ref().map(|result| format!(" of {result}")).unwrap_or_default();
    Statement::answer(Tone::Plain, format!("The higher peak{whose}, {peak_bytes}, came in the new phase \"{phase}\"."))
}

fn allowance(limits: &Limits) -> String {
    let growth = limits.growth.map(|growth| format!("{growth} more GPU memory"));
    let host_growth = limits.host_growth.map(|growth| format!("{growth} more host memory"));
    let slowdown = limits.slowdown.map(|slowdown| format!("{slowdown} more time"));
    growth.into_iter().chain(host_growth).chain(slowdown).collect::<Vec<_>>().join(" and ")
}

fn is_nothing(change: &Change) -> bool {
    [change.before, change.after].iter().flatten().all(|amount| amount.number() == 0.0)
}

/// Host memory is a main figure where it is judged, or where the GPU has none.
fn is_main(change: &Change, has_gpu_peak: bool) -> bool {
    let is_of_the_whole = change.result.is_none() && change.phase.is_none();
    is_of_the_whole
        && match change.figure {
            Figure::TorchAllocated => false,
            Figure::HostPeak => change.verdict.is_some() || !has_gpu_peak,
            Figure::Peak | Figure::AllGpusPeak => has_gpu_peak,
            Figure::MedianLatency | Figure::Time => true,
        }
}

fn sentence(change: &Change) -> Option<String> {
    let mut subject = format!("The {}", name(change.figure));
    if let Some(result) = &change.result {
        subject += &format!(" of {result}");
    }
    if let Some(phase) = &change.phase {
        subject += &format!(" in the phase \"{phase}\"");
    }
    let (before, after) = (change.before?, change.after?);
    Some(if before == after {
        format!("{subject} stayed at {}.", amount(after))
    } else {
        format!("{subject} went from {} to {}: {}.", amount(before), amount(after), difference(change)?)
    })
}

fn table(changes: &[Change]) -> Table {
    let failed = changes.iter().filter(|change| change.verdict == Some(Verdict::Fail)).count();
    Table::of_judged("Changes", changes, MAX_ROWS.max(failed), |change| change.verdict)
        .words("result", |change| change.result.as_ref())
        .words("phase", |change| change.phase.as_ref())
        .words("figure", |change| Some(name(change.figure)))
        .figures("before", |change| Some(cell(change, change.before)))
        .figures("after", |change| Some(cell(change, change.after)))
        .figures("change", difference)
        .figures("verdict", |change| change.verdict.map(verdict_word))
        .finish(Look::Main)
}

/// The largest changes, whichever way they went.
fn lines_table(changes: &[LineChange]) -> Table {
    let mut largest: Vec<&LineChange> = changes.iter().collect();
    largest.sort_by_key(|change| Reverse(change.growth_bytes.unsigned_abs()));
    let shown = largest.len().min(MAX_LINES);
    largest[..shown].sort_by_key(|change| Reverse(change.growth_bytes));
    let files: Vec<&str> = largest[..shown].iter().filter_map(|change| change.file.as_deref()).collect();
    let growth = |bytes: i64| format!("{}{}", if bytes > 0 { '+' } else { '-' }, Bytes(bytes.unsigned_abs()));
    Table::of("Lines that changed", &largest, MAX_LINES)
        .words("result", |change| change.result.as_ref())
        .words("line", |change| Some(file_and_line(change.file.as_deref(), change.line.or(change.line_before), &files)))
        .words("function", |change| change.function.as_ref())
        .figures("before", |change| Some(change.before_bytes))
        .figures("after", |change| Some(change.after_bytes))
        .figures("change", |change| Some(growth(change.growth_bytes)))
        .figures("was line", |change| change.line_before.filter(|&before| change.line != Some(before)))
        .finish(Look::Main)
}

fn cell(change: &Change, side: Option<Amount>) -> String {
    match side {
        Some(figure) => amount(figure),
        // Only the other side has this phase.
        None if change.phase.is_some() && change.verdict.is_none() => "-".into(),
        None => "unknown".into(),
    }
}

fn name(figure: Figure) -> &'static str {
    match figure {
        Figure::Peak => "GPU peak",
        Figure::AllGpusPeak => "peak of all GPUs together",
        Figure::TorchAllocated => "PyTorch allocated",
        Figure::HostPeak => "host peak",
        Figure::MedianLatency => "median latency",
        Figure::Time => "time",
    }
}

fn verdict_word(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Pass => "ok",
        Verdict::Fail => "REGRESSION",
        Verdict::Inconclusive => "not judged",
    }
}

fn amount(amount: Amount) -> String {
    match amount {
        Amount::Bytes(bytes) => bytes.to_string(),
        Amount::Seconds(seconds) => Nanos::from_seconds(seconds).to_string(),
    }
}

pub fn difference(change: &Change) -> Option<String> {
    let (before, after) = (change.before?, change.after?);
    if before == after {
        return Some("none".into());
    }
    let rise = after.number() - before.number();
    let sign = if rise > 0.0 { '+' } else { '-' };
    let size = amount(match before {
        Amount::Bytes(_) => Amount::Bytes(Bytes(rise.abs() as u64)),
        Amount::Seconds(_) => Amount::Seconds(rise.abs()),
    });
    Some(match change.percent {
        Some(percent) => format!("{sign}{size} ({percent:+.1}%)"),
        None => format!("{sign}{size}"),
    })
}

/// Each result with its partner, paired as the comparison pairs them, and then the results that are new.
fn charts<'a>(before: &'a ComparedFile, after: &'a ComparedFile) -> Vec<ChartSet<'a>> {
    let has_several = before.analyses.len() > 1 || after.analyses.len() > 1;
    let set_of = |side, analysis: &'a Analysis| ChartSet {
        title: if has_several { analysis.summary.label() } else { String::new() },
        runs: vec![ChartedRun { side: Some(side), analysis }],
    };
    let mut sets: Vec<ChartSet> = before.analyses.iter().map(|analysis| set_of(Side::Before, analysis)).collect();
    let partners = partners(&before.summaries(), &after.summaries());
    for (position, analysis) in after.analyses.iter().enumerate() {
        match partners.iter().position(|&partner| partner == Some(position)) {
            Some(earlier) => sets[earlier].runs.push(ChartedRun { side: Some(Side::After), analysis }),
            None => sets.push(set_of(Side::After, analysis)),
        }
    }
    sets
}
