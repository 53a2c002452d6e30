//! The rule for the card's readings between two process lists: how much of each was the program's?

use super::list_totals::ListTotals;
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
    /// The card's extremes in this stretch so far, and its deepest fall from a high.
    lowest: Bytes,
    highest: Bytes,
    deepest_fall: Bytes,
}

impl<'a> UnlistedStretch<'a> {
    pub fn new(
        before: &'a ListTotals,
        after: Option<&'a ListTotals>,
        least_unlisted: Bytes,
        theirs_in_a_dip: Bytes,
    ) -> Self {
        let last = after.unwrap_or(before);
        Self {
            before,
            after,
            unlisted: Bounds { at_least: least_unlisted, at_most: before.unlisted.max(last.unlisted) },
            theirs: Bounds {
                at_least: before.theirs_in_both(last),
                at_most: (before.theirs() + before.maybe).max(last.theirs() + last.maybe),
            },
            theirs_in_a_dip,
            lowest: before.used(),
            highest: before.used(),
            deepest_fall: Bytes::ZERO,
        }
    }

    /// Takes the readings in their order. `may_be_alone` is false where there are signs of others beyond the two lists.
    pub fn bounds(&mut self, used: Bytes, may_be_alone: bool) -> Bounds {
        self.lowest = self.lowest.min(used);
        self.highest = self.highest.max(used);
        self.deepest_fall = self.deepest_fall.max(self.highest - used);
        let is_alone = may_be_alone && self.before.is_alone && self.after.is_none_or(|after| after.is_alone);
        let at_least = if is_alone { used - self.unlisted.at_most } else { self.kept_throughout(used) };
        Bounds { at_least, at_most: self.all_not_ruled_out(used).max(at_least) }
    }

    /// Beside others, no growth is certainly the program's. It has only what both lists show, if that fits the card.
    fn kept_throughout(&self, used: Bytes) -> Bytes {
        let at_the_end = match self.after {
            Some(after) => after.ours,
            // Every fall of the card may have been the program's.
            None => self.before.ours - self.deepest_fall,
        };
        let room = used - self.theirs.at_most - self.unlisted.at_most;
        self.before.ours.min(at_the_end).min(room)
    }

    /// The largest of three accounts of the reading.
    fn all_not_ruled_out(&self, used: Bytes) -> Bytes {
        let last_listed = self.before.ours + self.before.maybe;
        let if_neighbours_shrank = used - self.theirs.at_least - self.unlisted.at_least;
        let if_all_growth_is_ours = last_listed + used - self.before.used();
        let if_neighbours_dipped =
            (last_listed + used - self.lowest).min(used - self.theirs_in_a_dip - self.unlisted.at_least);
        if_neighbours_shrank.max(if_all_growth_is_ours).max(if_neighbours_dipped).min(used)
    }
}
