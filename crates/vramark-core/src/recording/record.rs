//! The lines after a recording's header.

use serde::{Deserialize, Serialize};

use super::bench::{Bench, Times};
use super::blocks::{BlockPeaks, Caller, JobRank};
use super::estimate::{Notice, ReadBack};
use super::fault::{Fault, Hole};
use super::gpu::{Identity, ProcessList, Sensors};
use super::lines::{Frame, Holders, LinesGap, Stack};
use super::members::{Context, Exit, Newcomer, Survivor};
use super::torch::TorchDevice;
use super::tracer::{Refusal, RefusedBy, Traced};
use crate::{Bytes, Nanos};

/// The most GPUs and MIG instances in one recording.
pub const MAX_GPUS: usize = 1024;

/// A card's change is recorded within this time, unless a [`Record::Unread`] says otherwise.
pub const USUAL_LAG: Nanos = Nanos::millis(10);

/// A driver call that takes this long is set aside, and is a gap in the sampling. That is a little before a sync point's
/// waiter gives up, which leaves time to read the other GPUs.
pub const LATE_CALL: Nanos = Nanos::millis(800);

/// `t` is on a monotonic clock with an arbitrary origin. `gpu` is the `gpu` of a [`Record::Gpu`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Record {
    Driver {
        version: String,
    },
    Gpu(Identity),
    /// The card's memory, whenever it differs from the reading before.
    Card {
        t: Nanos,
        gpu: usize,
        used: Bytes,
        free: Option<Bytes>,
    },
    /// The change that the card's next record shows may have come at any time after `since`, which is more than
    /// [`USUAL_LAG`] before it. In a baseline, 0 says that the last list no longer tells who else holds what.
    Unread {
        gpu: usize,
        since: Nanos,
        /// In a baseline: the last list is out of date, and the other processes are only known to hold this much.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        others_at_least: Option<Bytes>,
    },
    List(ProcessList),
    /// It comes before the first list that has its PID, and again when more is known.
    Newcomer(Newcomer),
    Exit(Exit),
    Context(Context),
    Survivor(Survivor),
    Sensors {
        t: Nanos,
        gpu: usize,
        values: Sensors,
    },
    /// The driver's energy counter.
    Energy {
        t: Nanos,
        gpu: usize,
        millijoules: u64,
    },
    Fault(Fault),
    /// A card reading is late. It is no fault: the heartbeats give the gap, and the next reading ends it.
    Stalled {
        t: Nanos,
        gpu: usize,
    },
    /// A reading that was lost. With `gpu`, that GPU's memory is unknown until its next reading.
    Hole {
        t: Nanos,
        gpu: Option<usize>,
        hole: Hole,
    },
    /// A member of the tree, once it has been listed on a GPU.
    Process {
        pid: u32,
        name: String,
    },
    /// A member's place in a job, by its environment.
    Rank {
        pid: u32,
        place: JobRank,
    },
    /// The tree's resident memory now, and the most that it is known to have been since the last record.
    Host {
        t: Nanos,
        bytes: Bytes,
        peak: Bytes,
        /// Where the system does not say which pages processes share, `bytes` is only the largest's. This is their sum.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        at_most: Option<Bytes>,
        /// The most that any one process has of files, such as libraries. Not every sample reads it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        mapped: Option<Bytes>,
    },
    /// A heartbeat, with the sampling since the last one.
    Beat {
        t: Nanos,
        samples: u64,
        longest_gap_ns: Nanos,
    },
    /// The sampling as a whole, from a source that has no heartbeat.
    Sampling {
        samples: u64,
        interval_ns: Option<Nanos>,
        longest_gap_ns: Option<Nanos>,
    },
    /// Records before this one are the baseline.
    Start {
        t: Nanos,
    },
    Enter {
        t: Nanos,
        id: u64,
        parent: Option<u64>,
        name: String,
        /// The process that told of it, if that is not the one that records.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        caller: Option<Caller>,
    },
    Leave {
        t: Nanos,
        id: u64,
        /// An error for want of GPU memory ended it.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        out_of_memory: bool,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        found: Option<Box<BlockPeaks>>,
    },
    /// Some of the blocks in the tree's processes, if there were any, did not become phases.
    PhasesLost {
        detail: String,
    },
    /// PyTorch's counters, at the edge of a block.
    Torch {
        devices: Vec<TorchDevice>,
    },
    /// A pause between a benchmark's timed calls, after so many of them.
    Lap {
        t: Nanos,
        calls: u64,
    },
    Times(Times),
    /// A later one replaces an earlier one.
    Bench(Box<Bench>),
    Traced(Box<Traced>),
    Refused {
        t: Nanos,
        gpu: usize,
        refusal: Refusal,
        /// It was on the card for a moment first, as a context must be to show its size.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        taken_back: bool,
    },
    /// A process wanted more than the whole card that it was shown, and so did not ask for it.
    GaveUp {
        t: Nanos,
        gpu: usize,
        pid: u32,
        held_bytes: Bytes,
        by: RefusedBy,
    },
    /// A process was granted memory after its last refusal there.
    Granted {
        gpu: usize,
        pid: u32,
    },
    Frame {
        id: u32,
        #[serde(flatten)]
        frame: Box<Frame>,
    },
    Stack {
        id: u32,
        #[serde(flatten)]
        stack: Stack,
    },
    Holders(Box<Holders>),
    LinesGap(LinesGap),
    ReadBack(ReadBack),
    Notice {
        notice: Notice,
    },
    /// A member of the tree has a framework's libraries loaded.
    Loaded {
        framework: Framework,
    },
    TracerFailed {
        detail: String,
    },
    Stop(Stop),
    /// No more readings were to come. Records between the stop and this one show what left with the program.
    End {
        t: Nanos,
    },
    /// A line that stands for all the records before it, as its text. Only the analysis can read that.
    #[serde(skip)]
    Checkpoint(String),
    #[serde(other)]
    Unknown,
}

impl Record {
    pub fn time(&self) -> Option<Nanos> {
        match self {
            Self::Card { t, .. }
            | Self::List(ProcessList { t, .. })
            | Self::Sensors { t, .. }
            | Self::Energy { t, .. }
            | Self::Fault(Fault { t, .. })
            | Self::Host { t, .. }
            | Self::Beat { t, .. }
            | Self::Start { t }
            | Self::Enter { t, .. }
            | Self::Leave { t, .. }
            | Self::Stop(Stop { t, .. })
            | Self::End { t } => Some(*t),
            _ => None,
        }
    }

    /// Roughly its size in memory, in small records.
    pub fn weight(&self) -> u64 {
        let extra = match self {
            Self::List(list) => list.entries.len() / 4,
            Self::Enter { name, .. } => name.len() / 128,
            Self::Leave { found: Some(found), .. } => found.gpus.len(),
            Self::Torch { devices } => devices.len(),
            Self::Traced(traced) => 1 + traced.largest.len() / 2 + traced.processes.len() / 8,
            Self::Stack { stack, .. } => stack.frames.len() / 32,
            Self::Holders(holders) => holders.holdings().count() / 4,
            Self::Newcomer(newcomer) => (newcomer.in_use.len() + newcomer.possible.len()) / 32,
            _ => 0,
        };
        1 + extra as u64
    }

    pub fn gpu(&self) -> Option<usize> {
        match self {
            Self::Gpu(Identity { gpu, .. })
            | Self::Card { gpu, .. }
            | Self::Unread { gpu, .. }
            | Self::List(ProcessList { gpu, .. })
            | Self::Sensors { gpu, .. }
            | Self::Energy { gpu, .. }
            | Self::Stalled { gpu, .. } => Some(*gpu),
            Self::Fault(Fault { gpu, .. }) | Self::Hole { gpu, .. } => *gpu,
            Self::Traced(traced) => Some(traced.gpu),
            Self::Refused { gpu, .. } | Self::GaveUp { gpu, .. } | Self::Granted { gpu, .. } => Some(*gpu),
            _ => None,
        }
    }
}

/// The frameworks that take a fixed share of a card.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Framework {
    Jax,
    TensorFlow,
    Vllm,
    /// One that a later version recorded.
    #[serde(other)]
    Other,
}

/// The end of what is measured.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stop {
    pub t: Nanos,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    /// The type of the exception that ended a block.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exception: Option<String>,
    /// That exception was for want of GPU memory.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub out_of_memory: bool,
    /// The members that outlived the tree's root. Absent while the root itself lives on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub survivors: Option<Vec<u32>>,
}
