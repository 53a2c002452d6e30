//! What blocks in the measured processes say of themselves.

use serde::{Deserialize, Serialize};

use super::gpu::Identity;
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

impl BlockPeaks {
    pub fn on(&self, gpu: &Identity) -> Option<&BlockPeaksOnGpu> {
        self.gpus.iter().find(|found| found.uuid.is_some() && found.uuid == gpu.uuid)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct BlockPeaksOnGpu {
    pub uuid: Option<String>,
    /// Its process's peak, if the block could tell that process's memory from the rest.
    pub own: Option<Bounds>,
    /// The whole card's peak.
    pub card: Option<Bytes>,
    /// Absent where its process kept nothing there, or an unknown amount.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kept: Option<KeptAtEdges>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeptAtEdges {
    pub start: Kept,
    pub end: Kept,
}

/// What a process has in use at one moment. Where it has PyTorch's counters, that is its tensors.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Kept {
    pub bytes: Bytes,
    /// What PyTorch has reserved beyond its tensors. Without it, `bytes` is all that the process holds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache: Option<Bytes>,
}
