//! Why a peak may not be the whole story. A result with any such doubt passes no budget and no comparison.

use std::fmt;

use crate::Nanos;
use crate::recording::{BenchError, Hole};

#[derive(Clone, Debug, PartialEq)]
pub enum Doubt {
    Failed(Failure),
    /// No GPU gave a figure for the program.
    NoFigure,
    NotWatched(BlindSpot),
    NotSeenOnGpu,
    /// Other GPUs gave figures, and this one did not.
    GpuUnread {
        gpu: String,
    },
}

/// How a program failed. It might otherwise have gone on to take more.
#[derive(Clone, Debug, PartialEq)]
pub enum Failure {
    ExitCode(i32),
    /// An exception's type, or the code of a benchmark's error.
    Error(String),
}

/// A time or a place in which the program may have held more than was seen.
#[derive(Clone, Debug, PartialEq)]
pub enum BlindSpot {
    Spilled,
    MayHaveSpilled,
    /// The recording is cut short or damaged.
    NotWhole,
    Hole(Hole),
    GpuFailed {
        gpu: String,
    },
    DriverFailed,
    LimitNotEnforced,
    LeftRunning,
    /// With its length, where that is known.
    SamplingGap(Option<Nanos>),
    /// Old records were dropped after being judged by an attribution that did not come true.
    ThinnedInError,
    /// A benchmark was stopped before its last call.
    Interrupted,
    /// The result is one of a saved job, which lacks others.
    RanksMissing,
}

impl Failure {
    /// By the most telling sign that there is.
    pub fn of(bench_error: Option<&BenchError>, exception: Option<&str>, exit_code: Option<i32>) -> Option<Self> {
        match (bench_error, exception, exit_code) {
            (Some(error), _, _) => Some(Self::Error(error.code.to_string())),
            (_, Some(exception), _) => Some(Self::Error(exception.into())),
            (_, _, Some(0) | None) => None,
            (_, _, Some(code)) => Some(Self::ExitCode(code)),
        }
    }
}

impl BlindSpot {
    /// Whether the measurement ended before the program did, so that its time is unknown too.
    pub fn cuts_short(&self) -> bool {
        matches!(self, Self::NotWhole | Self::Hole(Hole::CutShort) | Self::Interrupted)
    }
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Failed(_) => write!(f, "the program failed, and might have gone on to take more"),
            Self::NoFigure => write!(f, "no GPU gave a figure for the program"),
            Self::NotWatched(blind_spot) => write!(f, "{blind_spot}"),
            Self::NotSeenOnGpu => write!(f, "the program was not seen on a GPU"),
            Self::GpuUnread { gpu } => write!(f, "{gpu} could not be read"),
        }
    }
}

impl fmt::Display for BlindSpot {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Spilled => write!(f, "the program spilled into system memory, so it may need more than its peak"),
            Self::MayHaveSpilled => {
                write!(f, "the program may have spilled into system memory, so it may need more than its peak")
            }
            Self::NotWhole => write!(f, "the recording is not whole"),
            Self::Hole(Hole::CutShort) => write!(f, "the log was cut short"),
            Self::Hole(Hole::Unsure) => write!(f, "the log's last number may be cut"),
            Self::Hole(Hole::Unreadable) => write!(f, "a skipped row may hide a peak"),
            Self::Hole(Hole::NoFigure) => write!(f, "some rows do not give the memory"),
            Self::Hole(Hole::Pause(length)) => write!(f, "nothing was logged for {length}"),
            Self::GpuFailed { gpu } => write!(f, "{gpu} was not watched from start to end"),
            Self::DriverFailed => write!(f, "the driver did not answer from the start"),
            Self::LimitNotEnforced => write!(f, "the limit was not enforced"),
            Self::LeftRunning => write!(f, "some of the program's processes were still running"),
            Self::SamplingGap(Some(length)) => write!(f, "nothing was sampled for {length}"),
            Self::SamplingGap(None) => write!(f, "nothing was sampled for a while"),
            Self::ThinnedInError => write!(f, "its older part may have been given to the wrong processes"),
            Self::Interrupted => write!(f, "it was interrupted"),
            Self::RanksMissing => write!(f, "some of the job's recordings are missing"),
        }
    }
}
