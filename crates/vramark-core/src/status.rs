//! The GPUs and their processes at one moment: what bare `vramark` and Python's `gpus()` give.

use serde::Serialize;

use crate::Bytes;
use crate::warning::Warning;
use crate::words::gpu_label;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Status {
    pub schema: u32,
    pub driver_version: Option<String>,
    pub cuda_version: Option<String>,
    pub gpus: Vec<GpuStatus>,
    pub warnings: Vec<Warning>,
}

/// A GPU or a MIG instance.
#[derive(Clone, Debug, Default, Serialize)]
pub struct GpuStatus {
    pub index: u32,
    pub mig_index: Option<u32>,
    /// The N of `cuda:N`, where that was asked for.
    pub cuda_index: Option<usize>,
    pub uuid: Option<String>,
    /// The physical GPU's UUID, which differs from `uuid` under MIG.
    pub board_uuid: Option<String>,
    /// Those of the other MIG compute instances that have this memory.
    #[serde(skip)]
    pub sibling_uuids: Vec<String>,
    pub name: Option<String>,
    pub total_bytes: Option<Bytes>,
    pub reserved_bytes: Option<Bytes>,
    pub used_bytes: Option<Bytes>,
    pub free_bytes: Option<Bytes>,
    /// The whole adapter's memory as Windows counts it: on the card, and in system memory.
    pub dedicated_bytes: Option<Bytes>,
    pub shared_bytes: Option<Bytes>,
    pub utilization_percent: Option<u32>,
    pub temperature_celsius: Option<u32>,
    pub power_watts: Option<f64>,
    pub compute_mode: Option<String>,
    /// `None` if they could not be listed.
    pub processes: Option<Vec<ProcessStatus>>,
    /// Why the GPU could not be read.
    pub error: Option<String>,
}

impl GpuStatus {
    /// Its own, and then its siblings'.
    pub fn uuids(&self) -> impl Iterator<Item = &String> {
        self.uuid.iter().chain(&self.sibling_uuids)
    }

    pub fn label(&self) -> String {
        gpu_label(self.index, self.mig_index, None)
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct ProcessStatus {
    pub pid: u32,
    pub name: Option<String>,
    pub used_bytes: Option<Bytes>,
    pub shared_bytes: Option<Bytes>,
}
