//! Whether a measurement shows all that the program held.

use crate::Bytes;
use crate::doubt::{BlindSpot, Doubt, Failure};
use crate::summary::{Gpu, Summary};

/// The parts of a result that a verdict rests on.
pub struct Evidence<'a> {
    pub failure: Option<Failure>,
    /// The highest on any GPU.
    pub peak: Option<Bytes>,
    pub blind_spots: &'a [BlindSpot],
    pub seen_on_gpu: bool,
    pub gpus: &'a [Gpu],
}

impl<'a> Evidence<'a> {
    pub fn of(summary: &'a Summary) -> Self {
        Self {
            failure: summary.failure(),
            peak: summary.peak_bytes,
            blind_spots: &summary.blind_spots,
            seen_on_gpu: summary.seen_on_gpu,
            gpus: &summary.gpus,
        }
    }

    /// The gravest reason why the program may need more than its upper bounds.
    pub fn doubt(&self) -> Option<Doubt> {
        if let Some(failure) = &self.failure {
            return Some(Doubt::Failed(failure.clone()));
        }
        if self.peak.is_none() {
            return Some(Doubt::NoFigure);
        }
        if let Some(blind_spot) = self.blind_spots.first() {
            return Some(Doubt::NotWatched(blind_spot.clone()));
        }
        if !self.seen_on_gpu {
            return Some(Doubt::NotSeenOnGpu);
        }
        let unread = self.gpus.iter().find(|gpu| gpu.peak_bytes.is_none())?;
        Some(Doubt::GpuUnread { gpu: unread.label() })
    }

    /// The reason why the program may not have run to its end. This alone makes its time doubtful.
    pub fn doubt_of_ending(&self) -> Option<Doubt> {
        if let Some(failure) = &self.failure {
            return Some(Doubt::Failed(failure.clone()));
        }
        let cut = self.blind_spots.iter().find(|blind_spot| blind_spot.cuts_short())?;
        Some(Doubt::NotWatched(cut.clone()))
    }
}
