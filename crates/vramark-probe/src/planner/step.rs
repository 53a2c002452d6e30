//! What the planner and its caller say to each other.

use vramark_core::Nanos;
use vramark_core::recording::{Entry, Sensors, Source, WddmCounters};

use crate::gpu::{ListKind, Listed, Memory};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Call {
    Card,
    List(ListKind),
    Sensors,
    Energy,
}

impl Call {
    pub(super) const COMPUTE_LIST: Self = Self::List(ListKind::Compute);

    pub fn source(self) -> Source {
        match self {
            Self::Card => Source::Card,
            Self::List(_) => Source::List,
            Self::Sensors | Self::Energy => Source::Sensors,
        }
    }
}

pub enum Answer {
    Card(Memory),
    List(Vec<Entry>, Option<WddmCounters>),
    Sensors(Sensors),
    /// In millijoules, if the GPU has a counter.
    Energy(Option<u64>),
}

#[derive(Debug, PartialEq)]
pub enum Step {
    /// Make this call on the GPU of this number.
    Call(usize, Call),
    /// Another sampler has listed these on this GPU. Say whose they are, with `Planner::take_shared_list`.
    Identify(usize, Vec<Listed>),
    /// Every GPU has been read once more.
    Sampled,
    /// The readings for a sync point have been taken.
    Synced,
    /// There is nothing to do until then.
    Sleep(Nanos),
}

/// A moment at which somebody waits for fresh readings. Every card is read. The later kinds spend more on lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SyncPoint {
    CardsOnly,
    /// One of many, as the ends of a block are.
    Paced,
    /// One of few, as the ends of a whole run are.
    Eager,
    /// A card that has changed is listed, whatever that costs.
    LastChance,
}
