//! What is known of an amount of memory, and the one rule by which it is judged.

use serde::{Deserialize, Serialize};

use crate::units::Bytes;

/// A recording stores it as a pair.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "[Bytes; 2]", into = "[Bytes; 2]")]
pub struct Bounds {
    /// What the evidence ties to the program.
    pub at_least: Bytes,
    /// That, with everything seen that could be the program's.
    pub at_most: Bytes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Pass,
    Fail,
    Inconclusive,
}

impl Bounds {
    pub fn exactly(bytes: Bytes) -> Self {
        Self { at_least: bytes, at_most: bytes }
    }

    /// From a summary's two keys. A saved result that somebody has trimmed may lack the second.
    pub fn of_peak(peak: Option<Bytes>, at_most: Option<Bytes>) -> Option<Self> {
        Some(Self { at_least: peak?, at_most: at_most.max(peak)? })
    }

    pub fn is_exact(self) -> bool {
        self.at_least == self.at_most
    }

    /// The bounds of whichever amount is the larger.
    pub fn max(self, other: Self) -> Self {
        Self { at_least: self.at_least.max(other.at_least), at_most: self.at_most.max(other.at_most) }
    }

    /// The bounds of the largest of some amounts. `None` if there are none.
    pub fn highest(all: impl IntoIterator<Item = Self>) -> Option<Self> {
        all.into_iter().reduce(Self::max)
    }

    /// Fails only if the amount is certainly more than what is allowed, and passes only if it certainly is not.
    pub fn judge(self, allowed: Self) -> Verdict {
        if self.at_least > allowed.at_most {
            Verdict::Fail
        } else if self.at_most <= allowed.at_least {
            Verdict::Pass
        } else {
            Verdict::Inconclusive
        }
    }
}

impl Verdict {
    /// The verdict on several things together. `None` if there are none.
    pub fn of_all(verdicts: impl IntoIterator<Item = Self>) -> Option<Self> {
        verdicts.into_iter().max_by_key(|verdict| match verdict {
            Self::Pass => 0,
            Self::Inconclusive => 1,
            Self::Fail => 2,
        })
    }
}

impl From<[Bytes; 2]> for Bounds {
    fn from([at_least, at_most]: [Bytes; 2]) -> Self {
        Self { at_least, at_most }
    }
}

impl From<Bounds> for [Bytes; 2] {
    fn from(bounds: Bounds) -> Self {
        [bounds.at_least, bounds.at_most]
    }
}
