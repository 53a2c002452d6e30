//! A phase that only the later run has, and in which its higher peak came.

use serde::Serialize;

use super::pairing::Pair;
use crate::Bytes;
use crate::summary::{Summary, flatten};

/// A peak that grew by less than this share needs no culprit.
const LEAST_GROWTH: f64 = 0.01;

#[derive(Debug, Serialize)]
pub struct NewPhase {
    /// Which of several results it concerns.
    pub result: Option<String>,
    pub phase: String,
    pub peak_bytes: Bytes,
}

impl NewPhase {
    pub(super) fn with_the_peak(Pair { before, after }: Pair<&Summary>, result: Option<&str>) -> Option<Self> {
        let peak_bytes = after.peak_bytes?;
        let earlier_peak = before.peak_bytes?;
        if peak_bytes <= earlier_peak + earlier_peak.times(LEAST_GROWTH) || before.lacks_phases {
            return None;
        }
        let phase = phase_of_peak(after)?;
        let is_new = flatten(&before.phases).iter().all(|(path, _)| path.join("/") != phase);
        is_new.then(|| Self { result: result.map(String::from), phase, peak_bytes })
    }
}

/// An older saved result does not name it. But only one phase, and those around it, may have reached the peak.
fn phase_of_peak(summary: &Summary) -> Option<String> {
    let fullest = summary.fullest_gpu()?;
    if fullest.peak_phase.is_some() {
        return fullest.peak_phase.clone();
    }
    let mut reached = flatten(&summary.phases);
    reached.retain(|(_, phase)| phase.peak_bytes >= summary.peak_bytes);
    let (innermost, _) = reached.last()?;
    reached.iter().all(|(path, _)| innermost.starts_with(path)).then(|| innermost.join("/"))
}
