//! The rule for the card's readings between two process lists: how much of each was the program's?

use super::list_totals::ListTotals;
use crate::recording::BARE_CARD;
use crate::{Bounds, Bytes};

pub struct UnlistedStretch<'a> {
    before: &'a ListTotals,
    /// `None` if no list came in time.
    after: Option<&'a ListTotals>,
    /// What the card held beyond its listed processes.
    unlisted: Bounds,
    /// What the neighbours held, going by the two lists.
    theirs: Bounds,
    /// The least that they may have dipped to between the lists.
    theirs_in_a_dip: Bytes,
    /// The card's latest reading in this stretch, its highest so far, its deepest fall from a high, and all its rises.
    latest: Bytes,
    highest: Bytes,
    deepest_fall: Bytes,
    risen: Bytes,
}

impl<'a> UnlistedStretch<'a> {
    /// `lowest` is the least of the stretch's readings.
    pub fn new(
        before: &'a ListTotals,
        after: Option<&'a ListTotals>,
        least_unlisted: Bytes,
        theirs_in_a_dip: Bytes,
        lowest: Bytes,
    ) -> Self {
        let last = after.unwrap_or(before);
        let not_known_ours = |list: &ListTotals| list.listed - list.program.at_least;
        let theirs =
            Bounds { at_least: before.theirs_in_both(last), at_most: not_known_ours(before).max(not_known_ours(last)) };
        let did_dip = lowest < theirs.at_least + least_unlisted;
        Self {
            before,
            after,
            unlisted: Bounds { at_least: least_unlisted, at_most: before.unlisted.max(last.unlisted) },
            theirs,
            theirs_in_a_dip: if did_dip { Bytes::ZERO } else { theirs_in_a_dip },
            latest: before.used(),
            highest: before.used(),
            deepest_fall: Bytes::ZERO,
            risen: Bytes::ZERO,
        }
    }

    pub fn is_alone_at_both_lists(&self) -> bool {
        self.before.is_alone && self.after.is_none_or(|after| after.is_alone)
    }

    /// Whether a reading is what one of the two lists shows, or has no room for a context.
    pub fn explains(&self, used: Bytes) -> bool {
        used == self.before.used() || Some(used) == self.after.map(ListTotals::used) || used <= BARE_CARD
    }

    /// What the program held in a reading if it was alone.
    pub fn if_alone(&self, used: Bytes) -> Bytes {
        used - self.unlisted.at_most
    }

    /// The bounds beside others. It takes the readings in their order.
    pub fn bounds(&mut self, used: Bytes) -> Bounds {
        self.risen = self.risen + (used - self.latest);
        self.latest = used;
        self.highest = self.highest.max(used);
        self.deepest_fall = self.deepest_fall.max(self.highest - used);
        let at_least = self.kept_throughout(used);
        Bounds { at_least, at_most: self.all_not_ruled_out(used).max(at_least) }
    }

    /// Beside others, no growth is certainly the program's. It has only what both lists show, if that fits the card.
    fn kept_throughout(&self, used: Bytes) -> Bytes {
        let at_the_end = match self.after {
            Some(after) => after.program.at_least,
            // Every fall of the card may have been the program's.
            None => self.before.program.at_least - self.deepest_fall,
        };
        let room = used - self.theirs.at_most - self.unlisted.at_most;
        self.before.program.at_least.min(at_the_end).min(room)
    }

    /// The largest of three accounts of the reading.
    fn all_not_ruled_out(&self, used: Bytes) -> Bytes {
        let last_listed = self.before.program.at_most;
        let if_neighbours_shrank = used - self.theirs.at_least - self.unlisted.at_least;
        let if_all_growth_is_ours = last_listed + used - self.before.used();
        let if_neighbours_dipped = (last_listed + self.risen).min(used - self.theirs_in_a_dip - self.unlisted.at_least);
        if_neighbours_shrank.max(if_all_growth_is_ours).max(if_neighbours_dipped).min(used)
    }
}
