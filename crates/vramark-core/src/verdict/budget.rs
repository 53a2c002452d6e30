//! Whether the program kept to a budget on every GPU.

use super::evidence::Evidence;
use crate::doubt::Doubt;
use crate::summary::{Budget, Method, Summary};
use crate::warning::{BudgetDoubt, Warning};
use crate::{Bounds, Bytes, Verdict};

#[derive(Debug, PartialEq)]
pub enum Outcome {
    Kept,
    Exceeded,
    Unknown(BudgetDoubt),
}

impl Outcome {
    pub fn verdict(&self) -> Verdict {
        match self {
            Self::Kept => Verdict::Pass,
            Self::Exceeded => Verdict::Fail,
            Self::Unknown(_) => Verdict::Inconclusive,
        }
    }
}

/// Replaces a finished summary's budget, or takes it away.
pub fn set(summary: &mut Summary, budget: Option<Bytes>) {
    summary.warnings.retain(|warning| !warning.is_doubt_about_the_budget());
    summary.budget = None;
    let Some(bytes) = budget else { return };
    let outcome = judge(&Evidence::of(summary), bytes);
    summary.budget = Some(Budget { bytes, verdict: outcome.verdict() });
    if let Outcome::Unknown(doubt) = outcome {
        summary.warnings.push(Warning::BudgetInconclusive(doubt));
    }
}

pub fn judge(evidence: &Evidence, budget: Bytes) -> Outcome {
    let mut undecided = None;
    for gpu in evidence.gpus {
        let Some(peak) = gpu.peak() else { continue };
        match peak.judge(Bounds::exactly(budget)) {
            // What was seen is over the budget, whatever else was missed.
            Verdict::Fail => return Outcome::Exceeded,
            Verdict::Inconclusive if undecided.is_none() => undecided = Some((gpu, peak.at_most)),
            Verdict::Inconclusive | Verdict::Pass => {}
        }
    }
    if evidence.gpus.iter().any(|gpu| gpu.method == Some(Method::Estimated)) {
        return Outcome::Unknown(BudgetDoubt::Estimate);
    }
    // What could be the program's says more than that it was not seen.
    if let Some(doubt) = evidence.doubt().filter(|doubt| *doubt != Doubt::NotSeenOnGpu || undecided.is_none()) {
        return Outcome::Unknown(BudgetDoubt::Result(doubt));
    }
    let Some((gpu, at_most)) = undecided else { return Outcome::Kept };
    Outcome::Unknown(if gpu.goes_by_the_card() {
        BudgetDoubt::WholeCard { gpu: gpu.label(), at_most }
    } else {
        BudgetDoubt::WithinBounds { gpu: gpu.label(), at_most }
    })
}
