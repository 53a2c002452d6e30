//! Runs without ranks, side by side in the order given.

use super::job::ending;
use super::{budget, comparison};
use crate::job::{Job, Member};
use crate::report::bars::{Bar, BarRow, Bars, Scale};
use crate::report::model::{Statement, Tone};
use crate::report::table::{Look, MAX_ROWS, Table};
use crate::summary::Summary;
use crate::verdict::compare::{Figure, Limits, compare};
use crate::words::known;
use crate::{Nanos, Verdict};

/// How the main figure went from the first run to the last, and which run had the most.
pub fn answer(job: &Job) -> Vec<Statement> {
    let runs = job.members();
    let [first, .., last] = runs[..] else { return Vec::new() };
    let is_on_gpu = runs.iter().any(|run| run.summary.seen_on_gpu);
    let (figure, name) = if is_on_gpu { (Figure::Peak, "GPU peak") } else { (Figure::HostPeak, "host peak") };
    let peak = |run: &Member| if is_on_gpu { run.summary.peak_bytes } else { run.summary.host_peak_bytes };
    let mut text =
        format!("The {name} was {} in {} and {} in {}", known(peak(first)), first.label, known(peak(last)), last.label);
    match change(first.summary, last.summary, figure) {
        Some(_) if peak(first) == peak(last) => text += ".",
        Some(change) => text += &format!(": {change}."),
        None => text += ". `vramark compare` says why these cannot be compared.",
    }
    let mut answer = vec![Statement::answer(Tone::Plain, text)];
    if let Some(highest) = runs.iter().rev().max_by_key(|run| peak(run))
        && peak(highest) > peak(first).max(peak(last))
    {
        let text = format!("It was highest in {}, at {}.", highest.label, known(peak(highest)));
        answer.push(Statement::answer(Tone::Plain, text));
    }
    answer
}

/// In words. There is none where a comparison would be inconclusive.
fn change(before: &Summary, after: &Summary, figure: Figure) -> Option<String> {
    let compared = compare(&[before], &[after], Limits::default());
    if compared.verdict.is_some() {
        return None;
    }
    comparison::difference(compared.changes.iter().find(|change| change.figure == figure)?)
}

fn verdict(run: &Member) -> Option<Verdict> {
    if run.summary.failure().is_some() { Some(Verdict::Fail) } else { run.verdict() }
}

/// A run, with the one before it.
struct Step<'a> {
    run: &'a Member<'a>,
    earlier: Option<&'a Member<'a>>,
}

pub fn table(job: &Job) -> Table {
    let runs = job.members();
    let earlier = [None].into_iter().chain(runs.iter().copied().map(Some));
    let steps: Vec<Step> = runs.iter().zip(earlier).map(|(&run, earlier)| Step { run, earlier }).collect();
    let mut table = Table::of_judged("Runs, in the order given", &steps, MAX_ROWS, |step| verdict(step.run))
        .words("", |step| Some(&step.run.label));
    if runs.iter().any(|run| run.summary.subject() != runs[0].summary.subject()) {
        table = table.words("program", |step| Some(step.run.summary.subject()));
    }
    if runs.iter().any(|run| run.host != runs[0].host) {
        table = table.words("host", |step| step.run.host);
    }
    table = table.figures("GPU peak", |step| Some(known(step.run.summary.peak_bytes)));
    if runs.iter().any(|run| run.summary.seen_on_gpu) {
        table = table.figures("change", |step| change(step.earlier?.summary, step.run.summary, Figure::Peak));
    }
    table
        .figures("least free", |step| step.run.min_free_bytes)
        .figures("host peak", |step| step.run.summary.host_peak_bytes)
        .figures("time", |step| step.run.summary.seconds.map(Nanos::from_seconds))
        .figures("end", |step| Some(ending(step.run.summary)))
        .figures("budget", |step| step.run.verdict().map(budget::word))
        .finish(Look::Main)
}

pub fn chart(job: &Job) -> Bars {
    let runs = job.members();
    let budget = budget::shared(runs.iter().map(|run| run.summary));
    let row = |run: &&Member| {
        let Summary { peak_bytes, host_peak_bytes, seconds, .. } = *run.summary;
        let time = Bar { value: seconds, figure: seconds.map(|seconds| Nanos::from_seconds(seconds).to_string()) };
        BarRow {
            label: run.label.clone(),
            series: 0,
            tone: Tone::of_row(verdict(run)),
            bars: vec![Bar::of_bytes(peak_bytes), Bar::of_bytes(host_peak_bytes), time],
        }
    };
    let scales = vec![Scale { budget, ..Scale::new("GPU peak") }, Scale::new("host peak"), Scale::new("time")];
    Bars { title: "Memory and time", scales, rows: runs.iter().map(row).collect() }.without_empty_scales()
}
