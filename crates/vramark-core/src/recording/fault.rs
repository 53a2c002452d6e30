//! Readings that are missing, and why.

use serde::{Deserialize, Serialize};

use crate::Nanos;

/// A failed read. Without `gpu` it concerns the driver as a whole.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fault {
    pub t: Nanos,
    pub gpu: Option<usize>,
    pub source: Source,
    pub cause: Cause,
    pub detail: String,
}

impl Fault {
    /// Whether the measurement began without the driver or the GPU, which may have come later.
    pub fn is_late_start(&self) -> bool {
        self.source == Source::Open && matches!(self.cause, Cause::Slow | Cause::Hung)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Open,
    Card,
    List,
    Sensors,
    #[serde(other)]
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    NoLibrary,
    DriverNotLoaded,
    VersionMismatch,
    NoGpus,
    NoPermission,
    Unsupported,
    Lost,
    /// It had not started when the measurement did.
    Slow,
    /// It had not answered when the measurement ended.
    Hung,
    #[serde(other)]
    Failed,
}

/// What is in the place of a reading that the recording's source has lost. From the worst to the mildest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hole {
    /// The source ends in the middle of a reading.
    CutShort,
    /// The reading was kept, but may have lost digits.
    Unsure,
    Unreadable,
    /// There is a reading, without a figure for the memory.
    NoFigure,
    /// There is no reading for this long, which is far longer than usual.
    Pause(Nanos),
}
