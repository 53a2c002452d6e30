//! What a recording holds: what was asked and what was observed, never what was concluded.

use serde::{Deserialize, Serialize};

use super::inside::{Bench, Caller, Found, Framework, Place, Refusal, RefusedBy, TorchDevice, Traced};
use crate::{Bytes, Nanos};

/// A card that holds no more than this has no CUDA context on it: real cards exceed the sum of their
/// processes by up to 73 MiB, and the smallest context seen takes 107 MiB.
pub const BARE_CARD: Bytes = Bytes::mib(96);

/// No context, with all its kernels, has been seen to take this much.
pub const LARGEST_CONTEXT: Bytes = Bytes::mib(768);

/// From here on an allocation may fail or, under Windows, go to system memory.
pub fn nearly_full(used: Bytes, free: Bytes) -> bool {
    free < (used + free).times(0.1)
}

/// The first line.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Header {
    /// The format's version.
    pub vramark: u64,
    pub kind: Kind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<Vec<String>>,
    #[serde(default)]
    pub host: Option<String>,
    #[serde(default)]
    pub started_unix_seconds: Option<f64>,
    #[serde(default)]
    pub interval_ns: Nanos,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub budget_bytes: Option<Bytes>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub traced: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit_bytes: Option<Bytes>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place: Option<Place>,
}

impl Header {
    pub fn new(kind: Kind, interval: Nanos) -> Self {
        Self {
            vramark: super::VERSION,
            kind,
            name: None,
            command: None,
            host: None,
            started_unix_seconds: None,
            interval_ns: interval,
            budget_bytes: None,
            traced: false,
            limit_bytes: None,
            place: None,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// A command that vramark started, so nothing from before the start is its own.
    #[default]
    Run,
    /// A stretch in the life of a Python process.
    Block,
    /// A running process tree, watched from outside.
    Attach,
    /// Whole cards, with no program in mind.
    Device,
}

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
        free: Bytes,
    },
    List(List),
    Sensors {
        t: Nanos,
        gpu: usize,
        values: Sensors,
    },
    Fault(Fault),
    /// A member of the tree, once it has been listed on a GPU.
    Process {
        pid: u32,
        name: String,
    },
    /// A member's place in a job, by its environment.
    Rank {
        pid: u32,
        place: Place,
    },
    /// The tree's resident memory now, and the most that it is known to have been since the last record.
    Host {
        t: Nanos,
        bytes: Bytes,
        peak: Bytes,
    },
    /// A heartbeat, with the sampling since the last one.
    Beat {
        t: Nanos,
        samples: u64,
        longest_gap_ns: Nanos,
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
        found: Option<Box<Found>>,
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
    /// The times of the next few timed calls.
    Times {
        ns: Vec<Nanos>,
    },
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
    /// A member of the tree has a framework's libraries loaded.
    Loaded {
        framework: Framework,
    },
    TracerFailed {
        detail: String,
    },
    Stop(Stop),
    /// Nothing more was to come. Records between the stop and this one show what left with the program.
    End {
        t: Nanos,
    },
    #[serde(other)]
    Unknown,
}

impl Record {
    pub fn time(&self) -> Option<Nanos> {
        match self {
            Self::Card { t, .. }
            | Self::List(List { t, .. })
            | Self::Sensors { t, .. }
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

    pub fn gpu(&self) -> Option<usize> {
        match self {
            Self::Gpu(Identity { gpu, .. })
            | Self::Card { gpu, .. }
            | Self::List(List { gpu, .. })
            | Self::Sensors { gpu, .. } => Some(*gpu),
            Self::Fault(fault) => fault.gpu,
            Self::Traced(traced) => Some(traced.gpu),
            Self::Refused { gpu, .. } | Self::GaveUp { gpu, .. } => Some(*gpu),
            _ => None,
        }
    }
}

/// A GPU or a MIG instance. A later record for the same `gpu` replaces an earlier one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    pub gpu: usize,
    pub index: u32,
    pub uuid: Option<String>,
    pub name: Option<String>,
    pub total: Option<Bytes>,
    /// Unknown on old drivers, which count it as used.
    pub reserved: Option<Bytes>,
    /// The instance's index on its GPU, under MIG.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mig: Option<u32>,
    /// It is reached through WSL2, so Windows manages its memory.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub wsl: bool,
}

impl Identity {
    /// The most that the card can hold with nobody on it. Old drivers add up to 640 MiB that they reserve.
    pub fn most_when_bare(&self) -> Bytes {
        BARE_CARD + if self.reserved.is_none() { Bytes::mib(640) } else { Bytes::ZERO }
    }
}

/// A UUID as drivers print it, without the `GPU-` or `MIG-` before it.
pub fn uuid_text(bytes: [u8; 16]) -> String {
    let hex = format!("{:032x}", u128::from_be_bytes(bytes));
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}

/// The processes on a GPU, with the card's used memory just before and just after they were listed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct List {
    pub t: Nanos,
    pub gpu: usize,
    pub before: Option<Bytes>,
    pub after: Option<Bytes>,
    pub entries: Vec<Entry>,
    /// Present where the driver had no sizes, and Windows's performance counters were asked for them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub counters: Option<Counted>,
}

/// What the performance counters said, beside the entries' sizes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Counted {
    /// The whole adapter's memory: on the card, and in system memory.
    pub dedicated: Option<Bytes>,
    pub shared: Option<Bytes>,
    /// The PIDs for which they gave more than the card's size.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub impossible: Vec<u32>,
    /// Why they gave nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
}

impl List {
    /// The reading that this list explains: there is one only if the card stood still meanwhile.
    pub fn card(&self) -> Option<Bytes> {
        self.before.filter(|_| self.before == self.after)
    }

    /// Whether the performance counters gave the sizes. They cover every kind of process.
    pub fn is_counted(&self) -> bool {
        self.counters.as_ref().is_some_and(|counters| counters.failure.is_none())
    }

    pub fn total(&self) -> Bytes {
        self.entries.iter().filter_map(|entry| entry.bytes).sum()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub pid: u32,
    pub bytes: Option<Bytes>,
    /// System memory that it holds through the GPU, on Windows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shared: Option<Bytes>,
    pub owner: Owner,
}

/// What the operating system knew of a PID when the driver first listed it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Owner {
    /// A member of the measured tree.
    Tree,
    /// Another local process.
    Other,
    /// An older local process with no GPU library loaded: the number may be another namespace's.
    Doubtful,
    /// No such process, but the number was given out since the start: perhaps a short-lived member.
    Gone,
    /// No such process.
    #[serde(other)]
    Foreign,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sensors {
    pub percent: Option<u32>,
    pub milliwatts: Option<u32>,
    pub millijoules: Option<u64>,
    pub celsius: Option<u32>,
    /// Why the clocks are held down, as NVML's bits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slowdown: Option<u64>,
}

/// A failed read. Without `gpu` it concerns the driver as a whole.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fault {
    pub t: Nanos,
    pub gpu: Option<usize>,
    pub source: Source,
    pub cause: Cause,
    pub detail: String,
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
    Hung,
    #[serde(other)]
    Failed,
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
