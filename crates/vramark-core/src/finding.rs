//! What can be found out about a GPU beyond its figures, as the JSON has it.

use serde::{Deserialize, Serialize};

use crate::summary::Line;
use crate::{Bytes, Nanos};

/// What shows that a program ran out of memory.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sign {
    Limit,
    Refusal,
    Exception,
    #[serde(other)]
    FullCard,
}

/// How things stood when the program ran out of memory. Growth counts from the start.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OutOfMemory {
    pub sign: Sign,
    /// The error did not say which GPU it was, and this is the fullest of several.
    pub gpu_guessed: bool,
    pub rank: Option<u32>,
    pub at_seconds: f64,
    pub phase: Option<String>,
    pub held_bytes: Bytes,
    /// With all that could have been the program's.
    pub held_at_most_bytes: Option<Bytes>,
    /// The limit if that refused it, and otherwise what programs can use of the card.
    pub capacity_bytes: Option<Bytes>,
    pub others_bytes: Option<Bytes>,
    pub free_bytes: Option<Bytes>,
    pub refused_bytes: Option<Bytes>,
    pub growth_bytes: Bytes,
    pub others_growth_bytes: Option<Bytes>,
    /// The neighbour that accounts for most of that growth.
    pub grower_pid: Option<u32>,
    /// Who held the memory at the refusal, under `--lines`.
    #[serde(default)]
    pub lines: Vec<Line>,
}

/// A steady rise of the memory in use, which was never given back.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Leak {
    pub growth_bytes: Bytes,
    pub bytes_per_second: f64,
    /// Only a result that the first release saved lacks it.
    pub from_seconds: Option<f64>,
    pub over_seconds: f64,
    pub full_in_seconds: Option<f64>,
    pub phase: Option<LeakingPhase>,
}

impl Leak {
    /// The moment at which a `share` of its time had passed, counted from the measurement's start.
    pub fn moment(&self, share: f64) -> Nanos {
        Nanos::from_seconds(self.from_seconds.unwrap_or_default() + share * self.over_seconds)
    }
}

/// A phase that started higher each time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LeakingPhase {
    pub name: String,
    pub rank: Option<u32>,
    pub calls: u64,
    pub bytes_per_call: Bytes,
    /// The figures are those of PyTorch's tensors, inside its cache.
    pub in_tensors: bool,
}
