//! What a benchmark's harness knows beside its times.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::Nanos;

/// The name of the phase in which the harness makes the first call.
pub const FIRST_CALL_PHASE: &str = "first call";
/// The names of the phases in which it makes all later calls.
pub const WARM_UP_PHASE: &str = "warm-up";
pub const TIMED_PHASE: &str = "timed calls";

/// The values that a sweep has set for one row, by their names.
pub type Parameters = Map<String, Value>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Bench {
    pub device: Option<String>,
    pub batch: u64,
    pub parameters: Parameters,
    /// What the user calls an item.
    pub unit: Option<String>,
    pub clock: String,
    pub pause_ns: Option<Nanos>,
    /// What a command's shell takes to start. It has been taken off the times.
    pub shell_ns: Option<Nanos>,
    /// How many items the timed calls gave together, if they stream.
    pub streamed_items: Option<u64>,
    /// The call returned an iterator that was not read, so its work may not have been done.
    pub unread_iterator: bool,
    pub warmup: u64,
    pub load_ns: Option<Nanos>,
    pub first_ns: Option<Nanos>,
    pub interrupted: bool,
    pub versions: BTreeMap<String, String>,
    pub notes: Vec<String>,
    pub error: Option<BenchError>,
    pub inputs: Vec<ModelInput>,
    /// The guesses about those inputs that probably decide the time.
    pub decisive_guesses: Vec<Guess>,
    /// How many nodes of each kind ran on the CPU although CUDA was asked for, apart from those that work on shapes.
    pub cpu_nodes: BTreeMap<String, u64>,
}

/// The times of some timed calls and, if they stream, of their items.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Times {
    pub ns: Vec<Nanos>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub first_item_ns: Vec<Nanos>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub next_item_ns: Vec<Nanos>,
}

/// What an ONNX model was fed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelInput {
    pub name: String,
    #[serde(rename = "type")]
    pub element_type: String,
    pub shape: Vec<u64>,
    /// In words, like "random" or "as given".
    pub values: String,
    /// Of the values that the user gave.
    pub checksum: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Guess {
    pub what: String,
    /// The option that would replace it.
    pub flag: String,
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
