//! What an estimate's summary has beyond a measurement's.

use serde::{Deserialize, Serialize};

use super::Summary;
use crate::Bytes;
use crate::recording::{Cut, Obstacle};
use crate::words::{known, range};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Estimate {
    /// Without one, memory was not limited.
    pub card: Option<String>,
    /// Without a card, it is about the smallest one that has room, or else the largest. `None` without a figure.
    pub verdict: Option<Room>,
    /// How much more a real card may need. This and the next two are unknown unless the program got all that it asked for.
    pub margin_bytes: Option<Bytes>,
    /// It has room for the margin too.
    pub smallest_card: Option<String>,
    /// A smaller one that has room for its tensors, though not for PyTorch's cache.
    pub card_to_try: Option<String>,
    /// The lines that read values back from the GPU, in the order in which they first did.
    pub reading_lines: Vec<ReadingLine>,
    /// Users learn of these two through the warnings.
    #[serde(skip)]
    pub obstacle: Option<Obstacle>,
    #[serde(skip)]
    pub ending: Ending,
    /// Under this limit, another run may show that it fits.
    #[serde(skip)]
    pub limit_to_try: Option<Bytes>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Ending {
    #[default]
    Finished,
    /// It failed for want of GPU memory.
    RanOut,
    /// For a reason of its own.
    Failed {
        exit_code: i32,
    },
    Cut(Cut),
}

impl Ending {
    /// Whether the program came to its end or to the card's, or vramark had seen enough.
    pub fn was_orderly(&self) -> bool {
        matches!(
            self,
            Self::Finished | Self::RanOut | Self::Cut(Cut::StoodStill | Cut::Timeout { .. } | Cut::Generating)
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Room {
    Fits,
    TooCloseToCall,
    DoesNotFit,
}

impl Room {
    pub fn words(self) -> &'static str {
        match self {
            Self::Fits => "fits",
            Self::TooCloseToCall => "too close to call",
            Self::DoesNotFit => "does not fit",
        }
    }
}

/// As a [`Line`](super::Line) gives its place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReadingLine {
    pub file: Option<String>,
    pub line: Option<u32>,
    pub function: Option<String>,
    /// What it read was the size of a result, so that came out empty.
    #[serde(default)]
    pub sets_size: bool,
}

/// A search for the largest value of a parameter that fits.
#[derive(Default, Serialize, Deserialize)]
pub struct ParameterSearch {
    pub parameter: String,
    pub value: Option<u64>,
    /// The smallest that was tried and is not sure to fit.
    pub too_large_value: Option<u64>,
    pub trials: Vec<TriedValue>,
    /// Whether it came to its end.
    #[serde(rename = "search_complete")]
    pub is_complete: bool,
}

#[derive(Serialize, Deserialize)]
pub struct TriedValue {
    pub value: u64,
    pub verdict: Option<Room>,
    pub peak_bytes: Option<Bytes>,
    /// Whether the program ran to its own end.
    pub complete: bool,
}

impl TriedValue {
    /// A run that was refused memory shows only what it held until then.
    pub fn estimate_in_words(&self) -> String {
        match (self.peak_bytes, self.verdict) {
            (Some(held), Some(Room::DoesNotFit)) => range(held, None),
            (peak, _) => known(peak),
        }
    }
}

/// An estimate's JSON.
#[derive(Serialize)]
pub struct Estimated<'a> {
    #[serde(flatten)]
    pub summary: &'a Summary,
    #[serde(flatten)]
    pub search: Option<&'a ParameterSearch>,
}
