//! A warning from a saved result. JSON keeps only its code and its words, so the code must tell what kind it is.

use serde::Deserialize;

use crate::doubt::BlindSpot;
use crate::recording::Hole;

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct SavedWarning {
    pub code: String,
    #[serde(default)]
    pub message: String,
}

impl SavedWarning {
    /// A code does not say whether the lost reading was one of memory, so this errs on the side of doubt.
    pub fn blind_spot(&self) -> Option<BlindSpot> {
        Some(match self.code.as_str() {
            "spilled" => BlindSpot::Spilled,
            "may_have_spilled" => BlindSpot::MayHaveSpilled,
            "gpu_lost" | "driver_hung" | "driver_slow" | "driver_error" | "no_permission" | "unsupported" => {
                BlindSpot::GpuFailed { gpu: "a GPU".into() }
            }
            "no_driver" | "driver_not_loaded" | "driver_mismatch" | "no_gpus" => BlindSpot::DriverFailed,
            "missing_ranks" | "unreadable_file" => BlindSpot::RanksMissing,
            "limit_not_enforced" => BlindSpot::LimitNotEnforced,
            "left_running" => BlindSpot::LeftRunning,
            "sampling_gap" => BlindSpot::SamplingGap(None),
            "thinned_in_error" => BlindSpot::ThinnedInError,
            "skipped_rows" => BlindSpot::Hole(Hole::Unreadable),
            "unknown_values" => BlindSpot::Hole(Hole::NoFigure),
            "last_row_unsure" => BlindSpot::Hole(Hole::Unsure),
            _ => return None,
        })
    }

    pub(super) fn tells_of_a_blind_spot(&self) -> bool {
        let is_unfinished =
            matches!(self.code.as_str(), "incomplete" | "damaged_recording" | "cut_short" | "sizes_unknown");
        is_unfinished || self.blind_spot().is_some()
    }
}
