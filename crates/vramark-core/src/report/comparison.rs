//! A comparison as a document.

use serde_json::Value;

use super::document::{Document, Table, Tone};
use crate::analysis::Analysis;
use crate::verdict::compare::{Amount, Change, Comparison, Figure};
use crate::words::plural;
use crate::{Bytes, Nanos, Verdict};

/// The most regressions, and the most doubts, that are spelt out.
const MAX_TOLD: usize = 5;

fn amount(amount: Amount) -> String {
    match amount {
        Amount::Bytes(bytes) => bytes.to_string(),
        Amount::Seconds(seconds) => Nanos::from_seconds(seconds).to_string(),
    }
}

fn figure(change: &Change) -> &'static str {
    match change.figure {
        Figure::Peak => "GPU peak",
        Figure::AllGpusPeak => "peak of all GPUs together",
        Figure::TorchAllocated => "PyTorch allocated",
        Figure::HostPeak => "host peak",
        Figure::MedianLatency => "median latency",
        Figure::Time => "time",
    }
}

fn difference(change: &Change) -> Option<String> {
    let (old, new) = (change.before?, change.after?);
    let gap = (new.number() - old.number()).abs();
    let size =
        amount(if matches!(old, Amount::Bytes(_)) { Amount::Bytes(Bytes(gap as u64)) } else { Amount::Seconds(gap) });
    let share = change.percent.map(|percent| format!(" ({percent:+.1}%)")).unwrap_or_default();
    Some(if gap == 0.0 {
        "none".into()
    } else {
        format!("{}{size}{share}", if new.number() > old.number() { '+' } else { '-' })
    })
}

fn sentence(change: &Change) -> Option<String> {
    let phase = change.phase.as_ref().map(|phase| format!(" in the phase \"{phase}\"")).unwrap_or_default();
    let result = change.result.as_ref().map(|result| format!(" of {result}")).unwrap_or_default();
    let (name, old, new, by) = (figure(change), amount(change.before?), amount(change.after?), difference(change)?);
    Some(match &*by {
        "none" => format!("The {name}{result}{phase} stayed at {new}."),
        _ => format!("The {name}{result}{phase} went from {old} to {new}: {by}."),
    })
}

pub fn document<'a>(comparison: &Comparison, names: [&str; 2], sides: [&'a [Analysis]; 2]) -> Document<'a> {
    let Comparison { verdict, limits, changes, warnings, .. } = comparison;
    let allowed =
        [limits.growth.map(|by| format!("{by} more GPU memory")), limits.slowdown.map(|by| format!("{by} more time"))];
    let allowed = allowed.into_iter().flatten().collect::<Vec<_>>().join(" and ");
    let failed: Vec<_> = changes.iter().filter(|change| change.verdict == Some(Verdict::Fail)).collect();
    let mut answer = match verdict {
        Some(Verdict::Fail) => {
            let head = format!(
                "Regression: {} past the allowance of {allowed}.",
                plural(failed.len(), "figure is", "figures are")
            );
            let told = failed.iter().take(MAX_TOLD).filter_map(|change| Some((Tone::Plain, sentence(change)?)));
            [(Tone::Bad, head)].into_iter().chain(told).collect()
        }
        Some(Verdict::Pass) => vec![(Tone::Good, format!("No regression: all is within the allowance of {allowed}."))],
        _ => Vec::new(),
    };
    let is_headline =
        |change: &&Change| change.result.is_none() && change.phase.is_none() && !figure(change).starts_with(['h', 'P']);
    answer.extend(
        changes
            .iter()
            .filter(|_| failed.is_empty())
            .filter(is_headline)
            .filter_map(|change| Some((Tone::Plain, sentence(change)?))),
    );
    let (doubts, notes): (Vec<_>, Vec<_>) =
        warnings.iter().partition(|warning| crate::verdict::compare::is_doubt(warning));
    answer.extend(doubts.iter().take(MAX_TOLD).map(|doubt| (Tone::Caution, doubt.message())));

    let row = |change: &Change| {
        let verdict = change.verdict.map(|verdict| match verdict {
            Verdict::Pass => "ok",
            Verdict::Fail => "REGRESSION",
            Verdict::Inconclusive => "not judged",
        });
        let [before, after] = [change.before, change.after].map(|side| {
            Some(side.map_or(
                if change.phase.is_some() && change.verdict.is_none() { "-" } else { "unknown" }.into(),
                amount,
            ))
        });
        let (result, phase, figure) = (change.result.clone(), change.phase.clone(), Some(figure(change).into()));
        vec![result, phase, figure, before, after, difference(change), verdict.map(String::from)]
    };
    let headings = ["result", "phase", "figure", "before", "after", "change", "verdict"];
    let runs = sides.into_iter().zip(["before", "after"]).flat_map(|(side, when)| {
        side.iter().map(move |run| {
            (if side.len() > 1 { format!("{when}: {}", run.summary.label()) } else { when.into() }, run)
        })
    });
    let record =
        |change| if let Ok(Value::Object(record)) = serde_json::to_value(change) { Some(record) } else { None };
    let drawn = sides.map(|side| side.iter().any(|run| !run.timelines.is_empty()));
    let undrawn =
        (drawn[0] != drawn[1]).then(|| "A saved result has no timeline, so a page draws only the recording.".into());
    Document {
        title: format!("{} → {}", names[0], names[1]),
        answer,
        tables: Table::new("Changes", &headings, 3, changes.iter().map(row).collect()).into_iter().collect(),
        remarks: notes.iter().map(|note| note.message()).chain(undrawn).map(|note| (Tone::Plain, note)).collect(),
        runs: runs.collect(),
        overlaid: true,
        records: changes.iter().filter_map(record).collect(),
    }
}
