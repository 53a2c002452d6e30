//! What a benchmark's harness knows beside its times.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Nanos;

/// The name of the phase in which the harness makes the first call.
pub const FIRST_CALL_PHASE: &str = "first call";
/// The names of the phases in which it makes all later calls.
pub const STEADY_PHASES: [&str; 2] = ["warm-up", "timed calls"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Bench {
    pub device: Option<String>,
    pub batch: u64,
    pub clock: String,
    pub warmup: u64,
    pub load_ns: Option<Nanos>,
    pub first_ns: Option<Nanos>,
    pub interrupted: bool,
    pub versions: BTreeMap<String, String>,
    pub notes: Vec<String>,
    pub error: Option<BenchError>,
}

/// Why a benchmark has no result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BenchError {
    pub code: BenchErrorCode,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BenchErrorCode {
    BadModel,
    BadInput,
    CpuFallback,
    OutOfMemory,
    Crashed,
    /// One that a later version recorded.
    #[serde(untagged)]
    Other(String),
}

/// As it is written in JSON.
impl std::fmt::Display for BenchErrorCode {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Other(code) => f.write_str(code),
            known => known.serialize(f),
        }
    }
}

/// A benchmark's phases do not nest, and no block has this number.
pub const BENCH_PHASE_ID: u64 = 0;
