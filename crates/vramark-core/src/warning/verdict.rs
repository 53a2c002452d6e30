//! Why a budget or a comparison could not be judged.

use super::explanation::Explanation;
use crate::doubt::{BlindSpot, Doubt, Failure};
use crate::{Bounds, Bytes};

#[derive(Clone, Debug, PartialEq)]
pub enum BudgetDoubt {
    Result(Doubt),
    Estimate,
    /// The budget lies between the peak and its upper bound.
    WithinBounds {
        gpu: String,
        at_most: Bytes,
    },
    /// The whole card held more than the budget, and only its growth is known to be less.
    WholeCard {
        gpu: String,
        at_most: Bytes,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    Before,
    After,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ComparisonDoubt {
    Result(Side, Doubt),
    NoTime(Side),
    NoHostPeak(Side),
    NothingAfter,
    NothingOnGpu,
    OnlyOneEstimate(Side),
    DifferentCards,
    FilledCard(Side),
    OnlyOneBenchmark,
    DifferentBenchmarks,
    DifferentMethods { before: String, after: String },
    DifferentGpus { before: String, after: String },
    DifferentClocks,
    PhasesMissing(Side),
    PhaseNotReported { phase: String },
    UnknownPeak { phase: Option<String> },
    WithinBounds { phase: Option<String>, before: Bounds, after: Bounds },
}

impl BudgetDoubt {
    pub(super) fn explain(&self) -> Explanation {
        let why = match self {
            Self::Result(doubt) => doubt.to_string(),
            Self::Estimate => "an estimate errs low, so only a measurement can pass one".into(),
            Self::WithinBounds { gpu, at_most } => format!("the program may have held up to {at_most} on {gpu}"),
            Self::WholeCard { gpu, at_most } => {
                format!("{gpu} held up to {at_most}, and the driver did not show how much was the program's")
            }
        };
        Explanation::new("budget_inconclusive", format!("The budget could not be judged: {why}."))
    }
}

impl Side {
    pub fn word(self) -> &'static str {
        match self {
            Self::Before => "before",
            Self::After => "after",
        }
    }
}

impl ComparisonDoubt {
    pub(super) fn explain(&self, result: Option<&str>) -> Explanation {
        let subject = result.unwrap_or("The comparison");
        let cause = format!("{subject} could not be judged: {}.", self.why());
        Explanation { remedy: self.remedy().map(String::from), ..Explanation::new("comparison_inconclusive", cause) }
    }

    fn why(&self) -> String {
        let place = |phase: &Option<String>| match phase {
            Some(phase) => format!("in the phase \"{phase}\", "),
            None => String::new(),
        };
        match self {
            Self::Result(side, doubt) => format!("the run {} {}", side.word(), flaw_of_a_run(doubt)),
            Self::NoTime(side) => format!("the run {} does not show how long the program took", side.word()),
            Self::NoHostPeak(side) => format!("the run {} has no figure for host memory", side.word()),
            Self::NothingAfter => "there is no such result after the change".into(),
            Self::NothingOnGpu => "nothing ran on a GPU, so there is no growth to judge".into(),
            Self::OnlyOneEstimate(side) => {
                format!("the run {} is an estimate, and the other a measurement", side.word())
            }
            Self::FilledCard(side) => format!("the run {} filled its card, which capped its peak", side.word()),
            Self::DifferentCards => "the estimates are for different cards".into(),
            Self::OnlyOneBenchmark => "only one of them is a benchmark".into(),
            Self::DifferentBenchmarks => "the benchmarks differ in device or batch".into(),
            Self::DifferentMethods { before, after } => {
                format!("the peaks come from different methods ({before}; {after})")
            }
            Self::DifferentGpus { before, after } => format!("the times come from different GPUs ({before}; {after})"),
            Self::DifferentClocks => "the times come from different clocks".into(),
            Self::PhasesMissing(side) => format!("the run {} may lack some of its phases", side.word()),
            Self::PhaseNotReported { phase } => {
                format!("the run after has neither the phase \"{phase}\" nor any other in its place")
            }
            Self::UnknownPeak { phase } => format!("{}a peak is unknown", place(phase)),
            Self::WithinBounds { phase, before, after } => format!(
                "{}the peak lay between {} and {} before, and between {} and {} after",
                place(phase),
                before.at_least,
                before.at_most,
                after.at_least,
                after.at_most
            ),
        }
    }

    fn remedy(&self) -> Option<&'static str> {
        Some(match self {
            Self::Result(_, Doubt::Failed(_)) => "Fix that first.",
            Self::Result(_, Doubt::NoFigure | Doubt::GpuUnread { .. }) => "`vramark doctor` says why.",
            Self::Result(_, Doubt::NotSeenOnGpu) => "Check that it uses one.",
            Self::Result(_, Doubt::NotWatched(BlindSpot::Spilled | BlindSpot::MayHaveSpilled)) => {
                "Use a card with more room."
            }
            Self::Result(_, Doubt::NotWatched(_)) => "Measure it again, to its end.",
            Self::NoTime(_) => "Use `vramark run`.",
            Self::PhasesMissing(_) => "Its warnings say why.",
            Self::PhaseNotReported { .. } => {
                "Check that VRAMARK_CHANNEL reaches the program; if the phases were removed, measure a new baseline."
            }
            Self::NothingAfter => "Measure the same things in the same way.",
            Self::OnlyOneBenchmark | Self::DifferentBenchmarks | Self::DifferentMethods { .. } => "Measure them alike.",
            Self::OnlyOneEstimate(_) => "Estimate both, or measure both.",
            Self::DifferentCards => "Use one --card.",
            Self::FilledCard(_) => "Estimate both without --card.",
            Self::DifferentGpus { .. } => "Use one machine.",
            Self::DifferentClocks => "Use one --clock.",
            Self::WithinBounds { .. } => "Measure on a quiet card, or with --trace.",
            Self::NothingOnGpu | Self::NoHostPeak(_) | Self::UnknownPeak { .. } => return None,
        })
    }
}

/// Words that follow "the run before" or "the run after".
fn flaw_of_a_run(doubt: &Doubt) -> String {
    match doubt {
        Doubt::Failed(Failure::ExitCode(code)) => format!("failed with exit code {code}"),
        Doubt::Failed(Failure::Error(error)) => format!("failed ({error})"),
        Doubt::NoFigure => "has no figure for GPU memory".into(),
        Doubt::GpuUnread { gpu } => format!("has no figure for {gpu}"),
        Doubt::NotSeenOnGpu => "was not seen on a GPU".into(),
        Doubt::NotWatched(BlindSpot::Spilled) => "spilled into system memory".into(),
        Doubt::NotWatched(BlindSpot::MayHaveSpilled) => "may have spilled into system memory".into(),
        Doubt::NotWatched(BlindSpot::GpuFailed { gpu }) => {
            format!("was not watched throughout ({gpu} failed to answer)")
        }
        Doubt::NotWatched(blind_spot) if blind_spot.cuts_short() => "was cut short".into(),
        Doubt::NotWatched(blind_spot) => format!("was not watched throughout ({blind_spot})"),
    }
}
