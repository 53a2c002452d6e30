//! What blocks in the measured processes say of themselves.

use serde::{Deserialize, Serialize};

use super::torch::Torch;
use crate::{Bounds, Bytes};

/// A process's place in a job.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobRank {
    pub rank: u32,
    pub world_size: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Caller {
    pub pid: u32,
    pub place: Option<JobRank>,
}

/// What a block in another process found for itself. Only that process can read the cards exactly at its edges.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct BlockPeaks {
    pub gpus: Vec<BlockPeaksOnGpu>,
    pub torch: Option<Torch>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct BlockPeaksOnGpu {
    pub uuid: Option<String>,
    /// Its process's peak, if the block could tell that process's memory from the rest.
    pub own: Option<Bounds>,
    /// The whole card's peak.
    pub card: Option<Bytes>,
}
