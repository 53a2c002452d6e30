//! One figure, before and after.

use serde::Serialize;

use crate::{Bytes, Verdict};

#[derive(Debug, Serialize)]
pub struct Change {
    /// Which of several results it concerns.
    pub result: Option<String>,
    pub phase: Option<String>,
    pub figure: Figure,
    pub before: Option<Amount>,
    pub after: Option<Amount>,
    pub percent: Option<f64>,
    /// `None` where no limit applies.
    pub verdict: Option<Verdict>,
}

/// JSON names a figure by its key in the summary.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Figure {
    #[serde(rename = "peak_bytes")]
    Peak,
    #[serde(rename = "all_gpus_peak_bytes")]
    AllGpusPeak,
    #[serde(rename = "torch.allocated_peak_bytes")]
    TorchAllocated,
    #[serde(rename = "host_peak_bytes")]
    HostPeak,
    #[serde(rename = "latency_seconds.median")]
    MedianLatency,
    #[serde(rename = "seconds")]
    Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Amount {
    Bytes(Bytes),
    Seconds(f64),
}

impl Amount {
    pub fn number(self) -> f64 {
        match self {
            Self::Bytes(bytes) => bytes.0 as f64,
            Self::Seconds(seconds) => seconds,
        }
    }

    /// How many percent more `after` is. Nothing is a percentage of zero.
    pub(super) fn percent_to(self, after: Self) -> Option<f64> {
        let percent = 100.0 * (after.number() - self.number()) / self.number();
        percent.is_finite().then_some(percent)
    }
}
