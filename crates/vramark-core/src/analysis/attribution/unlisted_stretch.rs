//! The rule for the card's readings between two process lists: how much of each was the program's?

use super::list_totals::ListTotals;
use super::visitors::Change;
use crate::recording::BARE_CARD;
use crate::{Bounds, Bytes};

/// What is known of the rest of the card, beyond the two lists.
pub struct Rest {
    /// The least that the card has held beyond its listed processes, and the part that is no hidden neighbour's.
    pub least_unlisted: Bytes,
    pub drivers_share: Bytes,
    /// Earlier lists may have shown more of that part than these two.
    pub drivers_share_at_most: Bytes,
    /// `None` before the first list, when nothing is known of anybody.
    pub theirs_in_a_dip: Option<Bytes>,
}

pub struct UnlistedStretch<'a> {
    before: &'a ListTotals,
    /// `None` if no list came in time.
    after: Option<&'a ListTotals>,
    /// What the card held beyond its listed processes.
    unlisted: Bounds,
    /// What the neighbours held, going by the two lists.
    theirs: Bounds,
    /// The least that all but the program may have dipped to between the lists.
    rest_in_a_dip: Bytes,
    /// The card's latest reading in this stretch, its highest so far, and its deepest fall from a high.
    latest: Bytes,
    highest: Bytes,
    deepest_fall: Bytes,
    /// All its rises so far, from nothing if no list came before.
    risen: Bytes,
}

impl<'a> UnlistedStretch<'a> {
    pub fn new(before: &'a ListTotals, after: Option<&'a ListTotals>, readings: &[Change], rest: Rest) -> Self {
        let last = after.unwrap_or(before);
        let not_known_ours = |list: &ListTotals| list.listed - list.program.at_least;
        let theirs =
            Bounds { at_least: before.theirs_in_both(last), at_most: not_known_ours(before).max(not_known_ours(last)) };
        let shows_a_dip = readings.iter().any(|reading| reading.used < theirs.at_least + rest.least_unlisted);
        let may_be_anywhere = shows_a_dip || before.has_unsure_processes();
        let has_hidden_neighbours = rest.least_unlisted > rest.drivers_share;
        let rest_in_a_dip = match rest.theirs_in_a_dip {
            Some(theirs) if !may_be_anywhere => rest.drivers_share + theirs,
            // Beside hidden neighbours, the driver's share is only known not to be more than that.
            _ if has_hidden_neighbours => Bytes::ZERO,
            _ => rest.drivers_share,
        };
        let most_unlisted = before.unlisted.max(last.unlisted).at_most.max(rest.drivers_share_at_most);
        Self {
            before,
            after,
            unlisted: Bounds { at_least: rest.least_unlisted, at_most: most_unlisted },
            theirs,
            rest_in_a_dip,
            latest: before.used(),
            highest: before.used(),
            deepest_fall: Bytes::ZERO,
            risen: if rest.theirs_in_a_dip.is_some() { Bytes::ZERO } else { before.used() },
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
        // The program grew only where the card rose.
        let if_neighbours_dipped = (last_listed + self.risen).min(used - self.rest_in_a_dip);
        if_neighbours_shrank.max(if_all_growth_is_ours).max(if_neighbours_dipped).min(used)
    }
}
