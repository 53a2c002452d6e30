//! What the driver itself holds of a card, beyond its processes.
//!
//! One list can show too little of it: a small buffer that comes and goes between the list's two readings is in the list
//! and not in them. So the share counts as having fallen only when a process has left.

use serde::{Deserialize, Serialize};

use super::list_totals::ListTotals;
use crate::Bytes;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct DriversShare {
    /// The most that the first list, or two lists in a row, have shown since a process last left.
    pub at_most: Bytes,
}

impl DriversShare {
    /// Unlisted memory above `most_unlisted` is somebody else's.
    pub fn observe(&mut self, earlier: Option<&ListTotals>, list: &ListTotals, most_unlisted: Bytes) {
        if earlier.is_some_and(|earlier| list.processes() < earlier.processes()) {
            self.at_most = Bytes::ZERO;
        }
        let is_confirmed = earlier.is_none_or(|earlier| earlier.unlisted == list.unlisted);
        if list.card.is_some() && is_confirmed && list.unlisted.at_most <= most_unlisted {
            self.at_most = self.at_most.max(list.unlisted.at_most);
        }
    }
}
