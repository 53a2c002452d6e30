//! What a benchmark adds to a summary.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Bytes;
use crate::recording::{BenchError, ModelInput, Parameters};
use crate::words::spell_value;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Benchmark {
    pub device: Option<String>,
    #[serde(default)]
    pub batch: u64,
    #[serde(default)]
    pub parameters: Parameters,
    /// It was saved before results had any, so it may have had some.
    #[serde(skip)]
    pub lacks_parameters: bool,
    pub unit: Option<String>,
    #[serde(default)]
    pub clock: String,
    pub pause_seconds: Option<f64>,
    pub shell_seconds: Option<f64>,
    #[serde(default)]
    pub warmup: u64,
    pub runs: usize,
    pub load_seconds: Option<f64>,
    pub first_seconds: Option<f64>,
    pub latency_seconds: Option<Latency>,
    pub streamed_items: Option<u64>,
    pub first_item_seconds: Option<Latency>,
    pub next_item_seconds: Option<Latency>,
    pub per_second: Option<f64>,
    pub items_per_second: Option<f64>,
    pub speedup: Option<f64>,
    pub speedup_uncertainty: Option<f64>,
    pub relative_speed: Option<f64>,
    pub relative_speed_uncertainty: Option<f64>,
    pub first_peak_bytes: Option<Bytes>,
    pub steady_peak_bytes: Option<Bytes>,
    pub growth_per_call_bytes: Option<i64>,
    #[serde(default)]
    pub versions: BTreeMap<String, String>,
    #[serde(default)]
    pub inputs: Vec<ModelInput>,
    #[serde(default)]
    pub notes: Vec<String>,
    pub error: Option<BenchError>,
    #[serde(default)]
    pub times: Vec<f64>,
}

impl Benchmark {
    pub fn is_on_cpu(&self) -> bool {
        self.device.as_deref() == Some("cpu")
    }

    pub fn is_command(&self) -> bool {
        self.shell_seconds.is_some()
    }

    /// The times of a row that failed are not to be compared.
    pub fn sound_latency(&self) -> Option<Latency> {
        if self.error.is_some() { None } else { self.latency_seconds }
    }

    /// In items a second.
    pub fn sound_rate(&self) -> Option<f64> {
        self.sound_latency().and(self.items_per_second)
    }

    /// The calls' standard deviation, as a share of their mean.
    pub fn relative_spread(&self) -> Option<f64> {
        let latency = self.latency_seconds?;
        Some(latency.stddev? / latency.mean)
    }

    /// Like `tokens/s`.
    pub fn rate_unit(&self) -> String {
        format!("{}/s", self.unit.as_deref().unwrap_or("items"))
    }

    /// Whether an item of one is an item of the other, so that their rates can be compared.
    pub fn counts_like(&self, other: &Self) -> bool {
        self.unit == other.unit && self.streamed_items.is_some() == other.streamed_items.is_some()
    }

    /// Whether the two were asked to do the same work, by whatever model or command and on whatever device.
    pub fn is_like(&self, other: &Self) -> bool {
        self.batch == other.batch && self.parameters == other.parameters
    }

    /// A batch of one says nothing of a command, or of a call in Python.
    pub fn stated_batch(&self) -> Option<u64> {
        (self.device.is_some() || self.batch != 1).then_some(self.batch)
    }

    /// What tells it from other rows of its model or command, like `cuda`, `batch 8` and `threads=2`.
    pub fn settings(&self) -> Vec<String> {
        let mut settings = Vec::new();
        if let Some(device) = &self.device {
            settings.extend([device.clone(), format!("batch {}", self.batch)]);
        }
        settings.extend(self.parameters.iter().map(|(name, value)| format!("{name}={}", spell_value(value))));
        settings
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Latency {
    pub mean: f64,
    pub stddev: Option<f64>,
    pub min: f64,
    pub median: f64,
    pub p90: f64,
    pub p99: f64,
    pub max: f64,
}

impl Latency {
    /// A percentile is shown only if `count` times are enough for one to lie beyond it.
    pub fn p90_of(&self, count: u64) -> Option<f64> {
        (count >= 10).then_some(self.p90)
    }

    pub fn p99_of(&self, count: u64) -> Option<f64> {
        (count >= 100).then_some(self.p99)
    }
}
