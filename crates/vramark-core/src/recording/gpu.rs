//! What the driver says of a GPU: its identity, its processes and its sensors.

use serde::{Deserialize, Serialize};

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

/// A GPU or a MIG instance. A later record for the same `gpu` replaces an earlier one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    pub gpu: usize,
    pub index: u32,
    pub uuid: Option<String>,
    pub name: Option<String>,
    pub total: Option<Bytes>,
    /// Unknown where only the driver's older memory call answers. That counts it as used, unless `omits_reserved`.
    pub reserved: Option<Bytes>,
    /// The driver leaves what it reserves out of both the total and the used memory.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub omits_reserved: bool,
    /// The instance's index on its GPU, under MIG.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mig: Option<u32>,
    /// The other compute instances of its GPU instance, which have the same memory.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub siblings: Vec<ComputeInstance>,
    /// It is reached through WSL2, so Windows manages its memory.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub wsl: bool,
    /// Its machine, where one recording covers several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
}

/// A MIG device: to CUDA a GPU of its own, though it may share its memory with others.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ComputeInstance {
    pub mig: Option<u32>,
    pub uuid: Option<String>,
    pub name: Option<String>,
}

impl Identity {
    /// The most that the card can hold with nobody on it. A reservation that counts as used adds up to 640 MiB.
    pub fn most_when_bare(&self) -> Bytes {
        let counts_reserved_as_used = self.reserved.is_none() && !self.omits_reserved;
        if counts_reserved_as_used { BARE_CARD + Bytes::mib(640) } else { BARE_CARD }
    }

    /// Its own, and then its siblings'.
    pub fn uuids(&self) -> impl Iterator<Item = &str> {
        let of_siblings = self.siblings.iter().filter_map(|sibling| sibling.uuid.as_deref());
        self.uuid.as_deref().into_iter().chain(of_siblings)
    }

    pub fn has_uuid(&self, uuid: &str) -> bool {
        self.uuids().any(|own| is_same_uuid(own, uuid))
    }
}

/// Whether a driver of this version leaves what it reserves out of its figures.
pub fn omits_reserved(driver_version: &str) -> bool {
    let major = driver_version.split('.').next().and_then(|major| major.parse::<u32>().ok());
    major.is_some_and(|major| major < 510)
}

/// Whether NVML's UUID names the same GPU as CUDA's, which lacks the `GPU-` or `MIG-` before it.
pub fn is_same_uuid(of_nvml: &str, of_cuda: &str) -> bool {
    of_nvml.to_lowercase().ends_with(&of_cuda.to_lowercase())
}

/// A UUID as drivers print it, without the `GPU-` or `MIG-` before it.
pub fn uuid_text(bytes: [u8; 16]) -> String {
    let hex = format!("{:032x}", u128::from_be_bytes(bytes));
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}

/// The bytes of a UUID, with or without the `GPU-` or `MIG-` before it.
pub fn uuid_bytes(text: &str) -> Option<[u8; 16]> {
    let hex = text.trim_start_matches("GPU-").trim_start_matches("MIG-").replace('-', "");
    u128::from_str_radix(&hex, 16).ok().map(u128::to_be_bytes)
}

/// The processes on a GPU, with the card's used memory just before and just after they were listed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProcessList {
    pub t: Nanos,
    pub gpu: usize,
    pub before: Option<Bytes>,
    pub after: Option<Bytes>,
    pub entries: Vec<Entry>,
    /// Present where the driver had no sizes, and Windows's performance counters were asked for them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub counters: Option<WddmCounters>,
}

/// What the performance counters said, beside the entries' sizes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct WddmCounters {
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

impl ProcessList {
    /// The reading that this list explains: there is one only if the card stood still meanwhile.
    pub fn card(&self) -> Option<Bytes> {
        if self.has_card_moved() { None } else { self.before }
    }

    pub fn has_card_moved(&self) -> bool {
        self.before != self.after || self.caught_a_spike()
    }

    /// Whether the card rose and fell between two equal readings, which have no room for the listed processes. Windows's
    /// counters can add up to more than the card at any time.
    pub fn caught_a_spike(&self) -> bool {
        self.before == self.after && self.counters.is_none() && self.before.is_some_and(|card| self.total() > card)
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Owner {
    /// A member of the measured tree.
    Tree,
    /// Another local process, which may be using a GPU.
    Other,
    /// A local process with no GPU library loaded: the number may be another namespace's.
    Doubtful,
    /// No such process, but the number was given out in the tree's time: perhaps to a member or a thread that has ended.
    Gone,
    /// No such process.
    #[serde(other)]
    Foreign,
}

impl Owner {
    /// Whether the PID is that of a local process which could be on a GPU.
    pub fn is_matched(self) -> bool {
        matches!(self, Self::Tree | Self::Other)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sensors {
    pub percent: Option<u32>,
    pub milliwatts: Option<u32>,
    /// Only in older recordings. Newer ones have records of their own for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub millijoules: Option<u64>,
    pub celsius: Option<u32>,
    /// Why the clocks are held down, as NVML's bits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slowdown: Option<u64>,
}
