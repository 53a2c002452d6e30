//! Could a neighbour have come and gone between two lists that both show the program alone?
//!
//! While the card holds just what one of the lists explains, nobody else is on it. In between, a visitor needs a rise
//! for its context, a later fall for its end, and the time that those take.

use serde::{Deserialize, Serialize};

use super::queue::Ticket;
use crate::recording::{BARE_CARD, USUAL_LAG};
use crate::{Bytes, Nanos};

const SHORTEST_VISIT: Nanos = Nanos::millis(100);

/// The card has come to hold `used`, at some time between `since` and `t`.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Change {
    pub since: Nanos,
    pub t: Nanos,
    pub used: Bytes,
}

impl Change {
    /// Any number of processes may have moved in it.
    fn is_blurred(&self) -> bool {
        self.t - self.since > USUAL_LAG
    }
}

/// A reading that waits for the next list.
#[derive(Clone, Serialize, Deserialize)]
pub struct Reading {
    pub ticket: Ticket,
    pub change: Change,
    /// How many edges of phases came before it.
    pub phase: u64,
}

/// For each change, whether a visitor could be in it. The card held `first` before them, and nobody else is in the last.
pub fn could_be_in(first: Bytes, changes: &[Change], is_explained: impl Fn(Bytes) -> bool) -> Vec<bool> {
    let mut answers = Vec::new();
    let mut level = first;
    for excursion in changes.split_inclusive(|change| is_explained(change.used)) {
        let stay = longest_stay(level, excursion);
        answers.extend((0..excursion.len()).map(|position| stay.contains(&position)));
        level = excursion[excursion.len() - 1].used;
    }
    answers
}

/// The changes from the first that could be a visitor's arrival to the last that could be its departure.
fn longest_stay(start: Bytes, excursion: &[Change]) -> std::ops::Range<usize> {
    let mut arrival = None;
    let mut departure = 0;
    let mut level = start;
    let mut has_fallen = false;
    for (position, change) in excursion.iter().enumerate() {
        // A first fall that goes below the start is the program's own.
        let is_own_fall = !has_fallen && change.used < start;
        let could_depart = change.is_blurred() || (level - change.used > BARE_CARD && !is_own_fall);
        if could_depart && change.t - excursion[0].since >= SHORTEST_VISIT {
            departure = position;
        }
        if change.is_blurred() || change.used - level > BARE_CARD {
            arrival.get_or_insert(position);
        }
        has_fallen |= change.is_blurred() || change.used < level;
        level = change.used;
    }
    arrival.unwrap_or(departure)..departure
}
