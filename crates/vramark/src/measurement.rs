//! The result of a measurement.

use std::fmt;
use std::io::{self, Write};
use std::panic::RefUnwindSafe;
use std::path::Path;
use std::sync::Arc;

use vramark_core::analysis::Analysis;
use vramark_core::report::{build, render};
use vramark_core::summary::Summary;
use vramark_probe::session::Block;
use vramark_probe::{os, output};

use crate::figures::count;
use crate::{Budget, Error, ErrorKind, GpuSummary, Notice, Phase, Verdict};

/// What a measurement found. It prints as vramark's report.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use]
pub struct Measurement {
    /// The name that it was given.
    pub name: String,
    /// False while it still runs.
    pub complete: bool,
    /// The type of the error that ended the work, like `DriverError`.
    pub exception: Option<String>,
    /// How long it ran. It may be NaN in a child that was forked meanwhile, where no figure is known.
    pub seconds: f64,
    /// Whether the process was seen to hold memory on a GPU.
    pub seen_on_gpu: bool,
    /// The most that the process is known to have held on any one GPU, with CUDA's context and all that it held
    /// already. Choose a card by this figure.
    pub peak_bytes: Option<u64>,
    /// The same, with all that could have been its own. Alone on a card, the two are usually equal.
    pub peak_at_most_bytes: Option<u64>,
    /// The peak, less what it held at the start.
    pub growth_bytes: Option<u64>,
    /// The most that it held on all GPUs together.
    pub all_gpus_peak_bytes: Option<u64>,
    /// The peak of ordinary memory.
    pub host_peak_bytes: Option<u64>,
    /// The figures for each GPU.
    pub gpus: Vec<GpuSummary>,
    /// Its phases, in the order in which they first began.
    pub phases: Vec<Phase>,
    /// The budget with its verdict, if there was one.
    pub budget: Option<Budget>,
    /// Why figures are missing or in doubt, and findings such as a leak.
    pub warnings: Vec<Notice>,
    source: Arc<Source>,
}

/// What the reports and the recording are made from.
struct Source {
    analysis: Analysis,
    block: Arc<Block>,
}

// The block is only read, and a panic elsewhere leaves its recording whole.
impl RefUnwindSafe for Source {}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("..")
    }
}

impl Measurement {
    pub(crate) fn of(block: Arc<Block>) -> Self {
        // It fails only in a forked child, where every figure is then unknown.
        let analysis = block.analyse().unwrap_or_default();
        let summary = &analysis.summary;
        Self {
            name: summary.subject(),
            complete: summary.complete,
            exception: summary.exception.clone(),
            seconds: summary.seconds.unwrap_or(f64::NAN),
            seen_on_gpu: summary.seen_on_gpu,
            peak_bytes: count(summary.peak_bytes),
            peak_at_most_bytes: count(summary.peak_at_most_bytes),
            growth_bytes: count(summary.growth_bytes),
            all_gpus_peak_bytes: count(summary.all_gpus_peak_bytes),
            host_peak_bytes: count(summary.host_peak_bytes),
            gpus: summary.gpus.iter().map(GpuSummary::of).collect(),
            phases: summary.phases.iter().map(Phase::of).collect(),
            budget: summary.budget.map(Budget::of),
            warnings: summary.warnings.iter().map(Notice::of).collect(),
            source: Arc::new(Source { analysis, block }),
        }
    }

    pub(crate) fn summary(&self) -> &Summary {
        &self.source.analysis.summary
    }

    /// `Ok` only if the budget was kept.
    ///
    /// # Errors
    /// [`ErrorKind::BudgetExceeded`], [`ErrorKind::BudgetInconclusive`], or [`ErrorKind::Usage`] if there was no budget.
    pub fn check_budget(&self) -> Result<(), Error> {
        let (Some(budget), Some((_, sentence))) = (&self.budget, build::budget_sentence(self.summary())) else {
            return Err(Error::new(
                ErrorKind::Usage,
                format!("{} had no budget; give it one with `budget`", self.name),
            ));
        };
        let kind = match budget.verdict {
            Verdict::Pass => return Ok(()),
            Verdict::Fail => ErrorKind::BudgetExceeded,
            Verdict::Inconclusive => ErrorKind::BudgetInconclusive,
        };
        Err(Error::new(kind, format!("{}: {sentence}", self.name)))
    }

    /// Every figure, as `vramark run --json` writes them. `vramark compare` and `vramark report` read it.
    ///
    /// ```
    /// let measurement = vramark::start("idle").stop();
    /// assert!(measurement.to_json().contains(r#""name": "idle""#));
    /// ```
    pub fn to_json(&self) -> String {
        render::json(self.summary())
    }

    /// The report as one page with charts, which works offline.
    pub fn to_html(&self) -> String {
        render::html_page(&build::run(&self.source.analysis))
    }

    /// Writes the recording, for `vramark report`. After [`so_far`](crate::Scope::so_far), that has later samples too.
    ///
    /// # Errors
    /// [`ErrorKind::Write`].
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let path = path.as_ref();
        let write = || {
            let recording = self.source.block.to_bytes().map_err(io::Error::other)?;
            output::create(path)?.write_all(&recording)
        };
        os::without_file_size_signal(write).map_err(|error| {
            Error::new(ErrorKind::Write, format!("cannot write {}: {error}; choose another path", path.display()))
        })
    }
}

impl fmt::Display for Measurement {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(render::plain_text(&build::run(&self.source.analysis)).trim_end())
    }
}
