//! What is known of one moment on one GPU.

use serde::{Deserialize, Serialize};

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
    /// How much of the card is not known to be the program's.
    pub fn rest_of_card(&self) -> Option<Bytes> {
        Some(self.card? - self.held.at_least)
    }
}
