//! The verdict on one result's budget, in words.

use crate::summary::Summary;
use crate::warning::Warning;
use crate::{Bytes, Verdict};

pub fn sentence(summary: &Summary) -> Option<(Verdict, String)> {
    let budget = summary.budget?;
    let sentence = match budget.verdict {
        Verdict::Pass => {
            let spare = budget.bytes - summary.peak_at_most_bytes?;
            format!("Within the budget of {}, with {spare} to spare.", budget.bytes)
        }
        Verdict::Fail => {
            let peak = summary.peak_bytes?;
            format!("Over the budget of {} by {}: the peak was {peak}.", budget.bytes, peak - budget.bytes)
        }
        Verdict::Inconclusive => summary.warnings.iter().find(|warning| warning.is_doubt_about_the_budget())?.message(),
    };
    Some((budget.verdict, sentence))
}

/// The warnings that [`sentence`] does not tell.
pub fn other_warnings(summary: &Summary) -> impl Iterator<Item = &Warning> {
    summary.warnings.iter().filter(|warning| !warning.is_doubt_about_the_budget())
}

/// The size of several results' budgets, unless they differ.
pub fn shared<'a>(results: impl Iterator<Item = &'a Summary>) -> Option<Bytes> {
    let mut budgets = results.filter_map(|summary| Some(summary.budget?.bytes));
    let first = budgets.next()?;
    budgets.all(|other| other == first).then_some(first)
}

/// For a table's cell.
pub fn word(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Pass => "within",
        Verdict::Fail => "OVER",
        Verdict::Inconclusive => "not judged",
    }
}
