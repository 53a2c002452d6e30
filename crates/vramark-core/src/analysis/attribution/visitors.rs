//! Could a neighbour have come and gone between two lists that both show the program alone?
//!
//! A new neighbour needs a context, which takes time to make and to end. While the card holds just what one of the two
//! lists explains, nobody else is on it. So a visitor needs the card to be away from both for that long.

use super::queue::Ticket;
use crate::{Bytes, Nanos};

const SHORTEST_VISIT: Nanos = Nanos::millis(100);

/// A reading that waits for the next list.
pub struct Reading {
    pub ticket: Ticket,
    /// The card changed at some time between these two.
    pub since: Nanos,
    pub t: Nanos,
    pub used: Bytes,
}

/// For each reading, whether a visitor could be in it. A visitor has left by `end`, if that is known.
pub fn could_be_in(readings: &[Reading], is_explained: impl Fn(Bytes) -> bool, end: Option<Nanos>) -> Vec<bool> {
    let mut answers = Vec::new();
    for excursion in readings.split_inclusive(|reading| is_explained(reading.used)) {
        let [first, last] = [0, excursion.len() - 1].map(|at| &excursion[at]);
        let back_by = if is_explained(last.used) { Some(last.t) } else { end };
        let is_long = back_by.is_none_or(|back_by| back_by - first.since >= SHORTEST_VISIT);
        answers.extend(excursion.iter().map(|reading| is_long && !is_explained(reading.used)));
    }
    answers
}
