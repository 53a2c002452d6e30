//! The summary: the one shape that every measurement takes, and the JSON that users get. Keys are only ever added.

mod benchmark;
mod estimate;
mod gpu;
mod inputs;
mod lines;
mod phase;

use serde::{Deserialize, Serialize};

pub use self::benchmark::{Benchmark, Latency};
pub use self::estimate::{Ending, Estimate, Estimated, ParameterSearch, ReadingLine, Room, TriedValue};
pub use self::gpu::{Gpu, Method, Process, RankPeak, Refused, peaks_by_gpu};
pub use self::inputs::{are_alike, describe_inputs, inputs_from_note};
pub use self::lines::{HeldStack, LeakingLine, Line};
pub use self::phase::{Phase, flatten};
use crate::doubt::{BlindSpot, Failure};
use crate::finding::Leak;
use crate::recording::{BenchError, Kind, Torch};
use crate::warning::Warning;
use crate::words::{shell_words, spell_ranks};
use crate::{Bytes, Verdict};

pub const SCHEMA: u32 = 1;

/// A card that grew by less than this shows no sign of the program.
pub const SIGN_OF_USE: Bytes = Bytes::mib(32);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    pub schema: u32,
    pub kind: Kind,
    pub name: Option<String>,
    pub command: Option<Vec<String>>,
    /// Where it was read from, in a report of several files. JSON has these together, under `files`.
    #[serde(skip)]
    pub file: Option<String>,
    pub host: Option<String>,
    pub rank: Option<u32>,
    pub world_size: Option<u32>,
    pub worker_ranks: Vec<u32>,
    pub started_unix_seconds: Option<f64>,
    pub driver_version: Option<String>,
    pub complete: bool,
    pub exit_code: Option<i32>,
    pub exception: Option<String>,
    /// Unknown if the source has no clock.
    pub seconds: Option<f64>,
    pub seen_on_gpu: bool,
    pub peak_bytes: Option<Bytes>,
    pub peak_at_most_bytes: Option<Bytes>,
    pub growth_bytes: Option<Bytes>,
    pub all_gpus_peak_bytes: Option<Bytes>,
    pub host_peak_bytes: Option<Bytes>,
    pub host_leak: Option<Leak>,
    pub torch: Option<Torch>,
    pub gpus: Vec<Gpu>,
    pub phases: Vec<Phase>,
    pub sampling: Sampling,
    pub budget: Option<Budget>,
    pub limit_bytes: Option<Bytes>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimate: Option<Estimate>,
    pub warnings: Vec<Warning>,
    /// What was not watched, the gravest first. Users learn of these through the warnings.
    #[serde(skip)]
    pub blind_spots: Vec<BlindSpot>,
    /// Some calls of phases may be missing. Users learn of this through the warnings too.
    #[serde(skip)]
    pub lacks_phases: bool,
    #[serde(flatten)]
    pub benchmark: Option<Benchmark>,
}

impl Summary {
    /// What was measured, in the user's words.
    pub fn subject(&self) -> String {
        match (&self.name, &self.command) {
            (Some(name), _) => name.clone(),
            (None, Some(command)) => shell_words(command),
            (None, None) => String::new(),
        }
    }

    /// The subject, with what tells this result from others of the same subject.
    pub fn label(&self) -> String {
        self.label_with(self.subject())
    }

    /// The same with other words for the subject.
    pub fn label_with(&self, subject: String) -> String {
        let ranks: Vec<u32> = self.worker_ranks.iter().copied().chain(self.rank).collect();
        let mut settings = self.benchmark.as_ref().map(Benchmark::settings).unwrap_or_default();
        if !ranks.is_empty() {
            settings.push(spell_ranks(ranks));
        }
        if settings.is_empty() { subject } else { format!("{subject} ({})", settings.join(", ")) }
    }

    /// A label of this result, with its file if it has one.
    pub fn with_file(&self, label: String) -> String {
        match &self.file {
            Some(file) => format!("{label} in {file}"),
            None => label,
        }
    }

    /// The phases that are no worker's. Those come first.
    pub fn own_phases(&self) -> &[Phase] {
        &self.phases[..self.phases.partition_point(|phase| phase.rank.is_none())]
    }

    /// Whether it was measured with `--lines`, and that gave a figure.
    pub fn has_lines(&self) -> bool {
        self.gpus.iter().any(|gpu| gpu.live_peak_bytes.is_some())
    }

    pub fn bench_error(&self) -> Option<&BenchError> {
        self.benchmark.as_ref()?.error.as_ref()
    }

    pub fn failure(&self) -> Option<Failure> {
        Failure::of(self.bench_error(), self.exception.as_deref(), self.exit_code)
    }

    /// The one with the highest peak. Of equal GPUs, the first.
    pub fn fullest_gpu(&self) -> Option<&Gpu> {
        self.gpus.iter().rev().max_by_key(|gpu| gpu.peak_bytes)
    }

    /// The findings of a leak, on a GPU or on the host.
    pub fn leaks(&self) -> impl Iterator<Item = &Warning> {
        self.warnings.iter().filter(|warning| warning.is_leak())
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sampling {
    pub samples: u64,
    pub interval_seconds: Option<f64>,
    pub longest_gap_seconds: Option<f64>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Budget {
    pub bytes: Bytes,
    pub verdict: Verdict,
}

/// Several summaries as one result.
#[derive(Serialize)]
pub struct Results<'a> {
    schema: u32,
    peak_bytes: Option<Bytes>,
    pub results: Vec<&'a Summary>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    files: Vec<&'a str>,
    /// What concerns them together.
    pub warnings: Vec<Warning>,
}

impl<'a> Results<'a> {
    pub fn new(results: Vec<&'a Summary>, warnings: Vec<Warning>) -> Self {
        Self {
            schema: SCHEMA,
            peak_bytes: results.iter().filter_map(|summary| summary.peak_bytes).max(),
            files: results.iter().filter_map(|summary| summary.file.as_deref()).collect(),
            results,
            warnings,
        }
    }
}
