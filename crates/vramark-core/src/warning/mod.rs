//! Everything that vramark warns of. Code looks at the variants; the words are only for people.
//!
//! A field named `gpu` is a GPU's label.

mod bench;
mod driver;
mod estimate;
mod explanation;
mod finding;
mod fit;
mod gpu;
mod job;
mod leak;
mod lines;
mod log;
mod run;
mod saved;
mod verdict;

use serde::de::{Deserialize, Deserializer};
use serde::ser::{Serialize, SerializeStruct, Serializer};

pub use self::bench::BenchWarning;
pub use self::driver::DriverWarning;
pub use self::estimate::EstimateWarning;
pub use self::explanation::Explanation;
pub use self::finding::{Circumstances, Finding, NextStep};
pub use self::fit::FitWarning;
pub use self::gpu::{GpuWarning, IMPOSSIBLE_COUNT, Preallocator};
pub use self::job::JobWarning;
pub use self::leak::rate as leak_rate;
pub use self::lines::LinesWarning;
pub use self::log::{GpusTaken, LogWarning, Skipped, WhyMissing, WhyUntimed};
pub use self::run::{Launcher, Loophole, RunWarning};
pub use self::saved::SavedWarning;
pub use self::verdict::{BudgetDoubt, ComparisonDoubt, Side};
use crate::recording::Source;

#[derive(Clone, Debug, PartialEq)]
pub enum Warning {
    /// Something wrong with the program, which belongs with the answer.
    Finding(Finding),
    Driver(DriverWarning),
    Run(RunWarning),
    Gpu {
        gpu: String,
        warning: GpuWarning,
    },
    Lines(LinesWarning),
    Log(LogWarning),
    Bench(BenchWarning),
    Job(JobWarning),
    Fit(FitWarning),
    Estimate(EstimateWarning),
    BudgetInconclusive(BudgetDoubt),
    /// `result` says which of several results it concerns.
    ComparisonInconclusive {
        result: Option<String>,
        doubt: ComparisonDoubt,
    },
    /// A result that a comparison has only after the change.
    NewResult {
        result: String,
    },
    Saved(SavedWarning),
}

impl Warning {
    pub fn explain(&self) -> Explanation {
        match self {
            Self::Finding(finding) => finding.explain(),
            Self::Driver(warning) => warning.explain(),
            Self::Run(warning) => warning.explain(),
            Self::Gpu { gpu, warning } => warning.explain(gpu),
            Self::Lines(warning) => warning.explain(),
            Self::Log(warning) => warning.explain(),
            Self::Bench(warning) => warning.explain(),
            Self::Job(warning) => warning.explain(),
            Self::Fit(warning) => warning.explain(),
            Self::Estimate(warning) => warning.explain(),
            Self::BudgetInconclusive(doubt) => doubt.explain(),
            Self::ComparisonInconclusive { result, doubt } => doubt.explain(result.as_deref()),
            Self::NewResult { result } => {
                Explanation::new("new_result", format!("{result} is new, and has nothing to be compared with."))
            }
            // Its own code is not one that this program has, so `code` gives that.
            Self::Saved(saved) => Explanation::new("", &saved.message),
        }
    }

    /// Whether it says that a time, a GPU or a rank is missing from the figures.
    pub fn tells_of_a_blind_spot(&self) -> bool {
        use {JobWarning as Job, LogWarning as Log, RunWarning as Run};
        match self {
            Self::Driver(DriverWarning::GpuFailed { source, .. }) => *source != Source::Sensors,
            Self::Driver(DriverWarning::Unusable { .. }) => true,
            Self::Run(warning) => matches!(
                warning,
                Run::CutShort
                    | Run::Damaged { .. }
                    | Run::ThinnedInError
                    | Run::SamplingGap(_)
                    | Run::LeftRunning { .. }
                    | Run::LimitNotEnforced(_)
            ),
            Self::Gpu { warning, .. } => matches!(warning, GpuWarning::Spilled(_) | GpuWarning::MayHaveSpilled),
            Self::Log(Log::Skipped(skipped)) => skipped.may_hide_peak,
            Self::Log(warning) => {
                matches!(
                    warning,
                    Log::CutShort | Log::LastNumberUnsure | Log::MissingFigures { .. } | Log::Pause { .. }
                )
            }
            Self::Job(warning) => matches!(warning, Job::MissingRanks(_) | Job::UnreadableFile { .. }),
            Self::Estimate(warning) => warning.tells_of_a_blind_spot(),
            Self::Saved(warning) => warning.tells_of_a_blind_spot(),
            _ => false,
        }
    }

    /// These three go by the code, which a saved warning has too.
    pub fn is_leak(&self) -> bool {
        matches!(self.code(), "leak" | "host_leak")
    }

    pub fn is_finding(&self) -> bool {
        self.is_leak() || self.code() == "out_of_memory"
    }

    pub fn is_doubt_about_the_budget(&self) -> bool {
        self.code() == "budget_inconclusive"
    }

    pub fn code(&self) -> &str {
        match self {
            Self::Saved(saved) => &saved.code,
            _ => self.explain().code,
        }
    }

    pub fn message(&self) -> String {
        self.explain().message()
    }
}

impl Serialize for Warning {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_struct("Warning", 2)?;
        object.serialize_field("code", self.code())?;
        object.serialize_field("message", &self.message())?;
        object.end()
    }
}

impl<'de> Deserialize<'de> for Warning {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        SavedWarning::deserialize(deserializer).map(Self::Saved)
    }
}
