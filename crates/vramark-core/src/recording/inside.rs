//! What is observed from inside the program: by its blocks, by the tracer, by PyTorch, and by a benchmark's harness.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Bytes, Nanos};

/// A process's place in a job.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub rank: u32,
    pub world_size: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Caller {
    pub pid: u32,
    pub place: Option<Place>,
}

/// What a block in another process found for itself. Only that process can read the cards exactly at its edges.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Found {
    pub gpus: Vec<FoundOnGpu>,
    pub torch: Option<Torch>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FoundOnGpu {
    pub uuid: Option<String>,
    /// The peak and its upper bound, if the block could tell its own memory from the rest.
    pub own: Option<(Bytes, Bytes)>,
    pub card: Option<Bytes>,
}

/// The tracer's counters for one GPU, whenever they change. A total is what was allocated with the overhead.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Traced {
    pub t: Nanos,
    pub gpu: usize,
    /// The total now, and its highest since the last record.
    pub total: Bytes,
    pub recent: Bytes,
    /// Peaks so far: of what was allocated, of the total, and of managed memory.
    pub peak: Bytes,
    pub total_peak: Bytes,
    pub managed_peak: Bytes,
    /// The highest that the total can have been, had overhead that was found late been there all along.
    pub total_at_most: Bytes,
    /// What the driver's latest list showed for processes that the tracer did not see.
    pub escaped: Bytes,
    /// The peaks of the processes that have ended, added up. The driver may be slow to take that much back.
    pub departed: Option<Bytes>,
    /// These two are given only when they change: the largest allocations at the peak, and processes' own peaks.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub largest: Vec<Allocation>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub processes: Vec<(u32, Bytes)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Allocation {
    pub bytes: Bytes,
    pub kind: String,
    pub pid: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Refusal {
    pub bytes: Bytes,
    /// The tree's total at that moment.
    pub held_bytes: Bytes,
    pub pid: u32,
    pub by: RefusedBy,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RefusedBy {
    Limit,
    Driver,
}

/// The frameworks that take a fixed share of a card.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Framework {
    Jax,
    TensorFlow,
    Vllm,
    /// One that a later version recorded.
    #[serde(other)]
    Other,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TorchDevice {
    pub ordinal: u8,
    pub uuid: Option<String>,
    pub allocated: Counter,
    pub reserved: Counter,
    /// Not every allocator counts this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub taken: Option<Taken>,
}

/// All that PyTorch has ever taken from the driver, whether or not it has given it back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Taken {
    pub bytes: Bytes,
    pub requests: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counter {
    pub now: Bytes,
    pub peak: Bytes,
}

/// What a benchmark's harness knows beside its times.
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
    pub error: Option<Warning>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Warning {
    pub code: String,
    pub message: String,
}

/// PyTorch's own counters. Each peak is exact where its bound is the same.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Torch {
    pub allocated_peak_bytes: Bytes,
    pub allocated_peak_at_most_bytes: Option<Bytes>,
    pub reserved_peak_bytes: Bytes,
    pub reserved_peak_at_most_bytes: Option<Bytes>,
}
