//! What the tracer counts and refuses.

use serde::{Deserialize, Serialize};

use crate::{Bytes, Nanos};

/// The tracer's counters for one GPU, whenever they change. A total is what was allocated with the overhead.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Traced {
    pub t: Nanos,
    pub gpu: usize,
    pub total: Bytes,
    /// The highest total since the last record.
    pub recent: Bytes,
    /// The peak so far of what was allocated.
    pub peak: Bytes,
    pub total_peak: Bytes,
    pub managed_peak: Bytes,
    /// The highest that the total can have been, had overhead that was found late been there all along.
    pub total_at_most: Bytes,
    /// The most that calls under way at once can have made the total, if that is more than its peak.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overlap_peak: Option<Bytes>,
    /// What the driver's latest list showed for processes that the tracer did not see.
    pub escaped: Bytes,
    /// The peaks of the processes that have ended, added up. The driver may be slow to take that much back.
    pub departed: Option<Bytes>,
    /// The largest allocations at the peak, if they have changed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub largest: Vec<Allocation>,
    /// The PID and the peak of each process whose peak has changed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub processes: Vec<(u32, Bytes)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Allocation {
    pub bytes: Bytes,
    pub kind: String,
    pub pid: u32,
}

impl Allocation {
    /// Whether it is of the ordinary kind, which `cuMemAlloc` makes.
    pub fn is_plain(&self) -> bool {
        self.kind == "plain"
    }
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
