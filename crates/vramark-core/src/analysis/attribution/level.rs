//! What is known of one moment on one GPU.

use serde::{Deserialize, Serialize};

use crate::recording::BARE_CARD;
use crate::{Bounds, Bytes, Nanos};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Level {
    pub t: Nanos,
    /// What the program held.
    pub held: Bounds,
    /// What the whole card held.
    pub card: Option<Bytes>,
}

impl Level {
    /// The upper bound, if it has room for a context and is over a hundredth above the lower one.
    pub fn wider_bound(&self) -> Option<Bytes> {
        let Bounds { at_least, at_most } = self.held;
        (at_most > BARE_CARD.max(at_least.times(1.01))).then_some(at_most)
    }

    /// How much of the card is not known to be the program's.
    pub fn rest_of_card(&self) -> Option<Bytes> {
        Some(self.card? - self.held.at_least)
    }
}
