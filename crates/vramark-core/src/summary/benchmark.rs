//! What a benchmark adds to a summary.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Bytes;
use crate::recording::BenchError;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Benchmark {
    pub device: Option<String>,
    #[serde(default)]
    pub batch: u64,
    #[serde(default)]
    pub clock: String,
    #[serde(default)]
    pub warmup: u64,
    pub runs: usize,
    pub load_seconds: Option<f64>,
    pub first_seconds: Option<f64>,
    pub latency_seconds: Option<Latency>,
    pub per_second: Option<f64>,
    pub items_per_second: Option<f64>,
    pub speedup: Option<f64>,
    pub speedup_uncertainty: Option<f64>,
    pub first_peak_bytes: Option<Bytes>,
    pub steady_peak_bytes: Option<Bytes>,
    pub growth_per_call_bytes: Option<i64>,
    #[serde(default)]
    pub versions: BTreeMap<String, String>,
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
