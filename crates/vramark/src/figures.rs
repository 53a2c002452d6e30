//! The parts of a measurement.

use std::fmt;

use vramark_core::warning::Warning;
use vramark_core::{Bytes, summary};

/// What the process held on one GPU.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct GpuSummary {
    /// nvidia-smi's number for it. CUDA may number it differently.
    pub index: u32,
    /// Its number on that GPU, if it is a MIG instance.
    pub mig_index: Option<u32>,
    /// Its lasting identifier.
    pub uuid: Option<String>,
    /// The product's name.
    pub name: Option<String>,
    /// The card's size.
    pub total_bytes: Option<u64>,
    /// How the figures were obtained.
    pub method: Option<Method>,
    /// The most that the process is known to have held, CUDA's context included.
    pub peak_bytes: Option<u64>,
    /// The same, with all that could have been its own. Alone on a card, the two are usually equal.
    pub peak_at_most_bytes: Option<u64>,
    /// When it reached the peak, from the start.
    pub peak_at_seconds: Option<f64>,
    /// What it held at the start.
    pub start_bytes: Option<u64>,
    /// What it held at the end.
    pub end_bytes: Option<u64>,
    /// The peak, less what it held at the start.
    pub growth_bytes: Option<u64>,
    /// The most that other programs held.
    pub others_peak_bytes: Option<u64>,
    /// The most that was in use on the whole card.
    pub device_peak_bytes: Option<u64>,
    /// The least that was free on the card.
    pub min_free_bytes: Option<u64>,
}

/// How a GPU's figures were obtained.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Method {
    /// Every allocation was counted, under `vramark run --trace`.
    Traced,
    /// The driver listed the process with its size.
    Process,
    /// The driver lists other PIDs, as in a container, and evidence tied one to the process.
    Inferred,
    /// The driver gives no size for each process, so this is the card's growth.
    DeviceDelta,
}

/// All the calls of one phase.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Phase {
    /// The name that it was given.
    pub name: String,
    /// How often it ran.
    pub calls: u64,
    /// The time of all its calls together.
    pub seconds: f64,
    /// The most that the process is known to have held on any one GPU during a call.
    pub peak_bytes: Option<u64>,
    /// The same, with all that could have been its own.
    pub peak_at_most_bytes: Option<u64>,
    /// The phases inside it.
    pub phases: Vec<Phase>,
}

/// A budget, and whether it was kept.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Budget {
    /// The most that the process was to hold on any one GPU.
    pub bytes: u64,
    /// Whether it did.
    pub verdict: Verdict,
}

/// Whether a budget was kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Verdict {
    /// The work was not reported to have failed, was seen on a GPU, and even `peak_at_most_bytes` is within the budget.
    Pass,
    /// `peak_bytes` is above the budget.
    Fail,
    /// Neither could be shown. A warning says why.
    Inconclusive,
}

/// Something to know before trusting the figures, or a finding such as a leak.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Notice {
    /// Its kind, like `leak`. A code keeps its meaning.
    pub code: String,
    /// The cause and the remedy, in words.
    pub message: String,
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

// These are no `From`s, which would make the inner crates' types a part of this one's interface.

pub(crate) fn count(bytes: Option<Bytes>) -> Option<u64> {
    bytes.map(|bytes| bytes.0)
}

impl GpuSummary {
    pub(crate) fn of(gpu: &summary::Gpu) -> Self {
        Self {
            index: gpu.index,
            mig_index: gpu.mig_index,
            uuid: gpu.uuid.clone(),
            name: gpu.name.clone(),
            total_bytes: count(gpu.total_bytes),
            method: gpu.method.and_then(Method::of),
            peak_bytes: count(gpu.peak_bytes),
            peak_at_most_bytes: count(gpu.peak_at_most_bytes),
            peak_at_seconds: gpu.peak_at_seconds,
            start_bytes: count(gpu.start_bytes),
            end_bytes: count(gpu.end_bytes),
            growth_bytes: count(gpu.growth_bytes),
            others_peak_bytes: count(gpu.others_peak_bytes),
            device_peak_bytes: count(gpu.device_peak_bytes),
            min_free_bytes: count(gpu.min_free_bytes),
        }
    }
}

impl Method {
    fn of(method: summary::Method) -> Option<Self> {
        match method {
            summary::Method::Traced => Some(Self::Traced),
            summary::Method::Process => Some(Self::Process),
            summary::Method::Inferred => Some(Self::Inferred),
            summary::Method::DeviceDelta => Some(Self::DeviceDelta),
            // A scope never has these.
            summary::Method::Device | summary::Method::Estimated | summary::Method::Other => None,
        }
    }
}

impl Phase {
    pub(crate) fn of(phase: &summary::Phase) -> Self {
        Self {
            name: phase.name.clone(),
            calls: phase.calls,
            seconds: phase.seconds.unwrap_or(f64::NAN),
            peak_bytes: count(phase.peak_bytes),
            peak_at_most_bytes: count(phase.peak_at_most_bytes),
            phases: phase.phases.iter().map(Self::of).collect(),
        }
    }
}

impl Budget {
    pub(crate) fn of(budget: summary::Budget) -> Self {
        let verdict = match budget.verdict {
            vramark_core::Verdict::Pass => Verdict::Pass,
            vramark_core::Verdict::Fail => Verdict::Fail,
            vramark_core::Verdict::Inconclusive => Verdict::Inconclusive,
        };
        Self { bytes: budget.bytes.0, verdict }
    }
}

impl Notice {
    pub(crate) fn of(warning: &Warning) -> Self {
        Self { code: warning.code().into(), message: warning.message() }
    }
}
