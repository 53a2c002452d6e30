//! PyTorch's own counters.

use serde::{Deserialize, Serialize};

use crate::Bytes;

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

/// The peaks of PyTorch's counters. An upper bound is unknown if the program reset the counter.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Torch {
    pub allocated_peak_bytes: Bytes,
    pub allocated_peak_at_most_bytes: Option<Bytes>,
    pub reserved_peak_bytes: Bytes,
    pub reserved_peak_at_most_bytes: Option<Bytes>,
}
