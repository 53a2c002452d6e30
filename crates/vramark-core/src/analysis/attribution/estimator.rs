//! Turns one GPU's card readings and process lists into levels.
//!
//! A list gives a level at once. A reading between two lists is judged by both, so it waits for the second.

use serde::{Deserialize, Serialize};

use super::drivers_share::DriversShare;
use super::level::Level;
use super::list_totals::ListTotals;
use super::ownership::Owners;
use super::queue::Ticket;
use super::recent_moves::{RecentMoves, WARINESS};
use super::stage::Stage;
use super::unlisted_stretch::{Rest, UnlistedStretch};
use super::visitors::{self, Change, Reading};
use crate::recording::{BARE_CARD, ProcessList, USUAL_LAG};
use crate::{Bounds, Bytes, Nanos};

/// A block that has no time for a list at its start takes the neighbours to be as they were at a list this young.
const RECENT_LIST: Nanos = Nanos::secs(1);

/// When the measurement started and, if it is a block, when it stopped.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Edges {
    pub start: Nanos,
    pub block_stop: Option<Nanos>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct BoundsEstimator {
    /// The program was listed on this GPU at some time.
    pub is_present: bool,
    /// Some reading's level has depended on that, since the caller last cleared this.
    pub has_presence_mattered: bool,
    /// The most unlisted memory that can be the driver's own.
    pub most_unlisted: Bytes,
    pub edges: Edges,
    latest_reading: Option<Bytes>,
    /// The next reading may show a change from as early as this.
    unread_since: Option<Nanos>,
    latest_list: Option<ListTotals>,
    /// Unlisted memory above this is growth that could be the program's.
    least_unlisted: Option<Bytes>,
    #[serde(default)]
    drivers_share: DriversShare,
    /// Until then, the program is not taken to be alone.
    wary_until: Nanos,
    recent_moves: RecentMoves,
    pending: Vec<Reading>,
    /// The levels that have been worked out, for the caller to take.
    pub resolved: Vec<(Ticket, Level)>,
    /// The most by which the card outgrew its lists, for two lists in a row.
    pub unlisted_growth: Bytes,
    /// What the driver took for the program and listed under no process, when the program held most.
    pub unlisted_overhead: Bytes,
    listed_peak: Bytes,
    /// How many edges of a block's phases there have been.
    pub phase: u64,
    /// The highest lower bound since the start or the last such edge, and the number of that edge.
    proven_peak: Bytes,
    proven_in_phase: u64,
}

impl BoundsEstimator {
    /// The oldest reading that waits for a list.
    pub fn waiting_since(&self) -> Option<Ticket> {
        Some(self.pending.first()?.ticket)
    }

    pub fn unread(&mut self, since: Nanos, others_at_least: Option<Bytes>) {
        self.unread_since = Some(since);
        if let (Some(list), Some(floor)) = (&mut self.latest_list, others_at_least) {
            list.shrink_the_others(floor);
        }
    }

    pub fn reading(&mut self, ticket: Ticket, t: Nanos, used: Bytes) {
        self.latest_reading = Some(used);
        let unread_since = self.unread_since.take();
        if self.latest_list.is_none() && self.pending.is_empty() && used <= BARE_CARD {
            self.least_unlisted = Some(used);
            self.drivers_share.at_most = used;
            self.latest_list = Some(ListTotals::of_bare_card(t, used));
        }
        let since = match &mut self.latest_list {
            None => Nanos::ZERO,
            Some(list) if self.pending.is_empty() && list.card == Some(used) => {
                let held = list.bounds(self.least_unlisted);
                return self.resolve(ticket, Level { t, held, card: Some(used) }, self.phase);
            }
            // Between blocks nobody reads the card, so the program may have freed anything since an earlier one's list.
            Some(list) if t <= self.edges.start && (unread_since.is_some() || t > list.t + RECENT_LIST) => {
                list.program.at_least = Bytes::ZERO;
                list.t
            }
            Some(list) if self.pending.is_empty() && list.fits_no_reading => Nanos::ZERO,
            Some(_) => unread_since.unwrap_or(t - USUAL_LAG),
        };
        self.pending.push(Reading { ticket, change: Change { since, t, used }, phase: self.phase });
    }

    fn resolve(&mut self, ticket: Ticket, level: Level, phase: u64) {
        let so_far = if level.t <= self.edges.start { Bytes::ZERO } else { self.proven_in(phase) };
        self.proven_peak = so_far.max(level.held.at_least);
        self.proven_in_phase = phase;
        self.resolved.push((ticket, level));
    }

    fn proven_in(&self, phase: u64) -> Bytes {
        if phase == self.proven_in_phase { self.proven_peak } else { Bytes::ZERO }
    }

    pub fn list(&mut self, ticket: Ticket, list: &ProcessList, owners: &Owners, stage: Stage) {
        let mut totals = ListTotals::new(list, owners, self.unlisted_at(list), self.edges.start);
        let unlisted = totals.unlisted.at_most;
        if totals.card.is_some() {
            self.note_unlisted(unlisted, stage);
        }
        let least_unlisted = self.least_unlisted.unwrap_or(unlisted);
        let explains_the_card = unlisted <= self.most_unlisted.min(least_unlisted + BARE_CARD);
        let has_newcomer = self.latest_list.as_ref().is_some_and(|earlier| totals.has_newcomer_since(earlier));
        if has_newcomer || (totals.card.is_some() && !explains_the_card) {
            self.wary_until = list.t + WARINESS;
        }
        let ours = totals.program.at_least;
        if totals.card.is_some() && unlisted <= least_unlisted + BARE_CARD && ours > self.listed_peak {
            self.listed_peak = ours;
            self.unlisted_overhead = unlisted - least_unlisted;
        }
        totals.is_alone = explains_the_card && totals.names_only_the_program();
        let hidden_neighbours = totals.unlisted.at_least - self.most_unlisted;
        self.recent_moves.observe(list.t, totals.theirs() + hidden_neighbours);
        self.resolve_pending(Some(&totals), owners);
        self.drivers_share.observe(self.latest_list.as_ref(), &totals, self.most_unlisted);
        let level = Level { t: list.t, held: totals.bounds(self.least_unlisted), card: self.latest_reading };
        self.resolve(ticket, level, self.phase);
        self.latest_list = Some(totals);
    }

    /// From now on no list will say who else has come.
    pub fn lists_failed(&mut self, t: Nanos, owners: &Owners) {
        self.stop_waiting(owners);
        self.wary_until = t + WARINESS;
        if let Some(list) = &mut self.latest_list {
            list.is_alone = false;
        }
    }

    /// Judges the pending readings without a second list.
    pub fn stop_waiting(&mut self, owners: &Owners) {
        self.resolve_pending(None, owners);
    }

    /// What the card held beyond a list's processes.
    fn unlisted_at(&self, list: &ProcessList) -> Bounds {
        let listed = list.total();
        let lower = list.before.min(list.after).unwrap_or_default();
        let higher = list.before.max(list.after).unwrap_or_default();
        let possible = Bounds { at_least: lower - listed, at_most: higher - listed };
        if !list.has_card_moved() {
            return possible;
        }
        let least_share = self.least_unlisted.filter(|&least| least <= self.most_unlisted).unwrap_or_default();
        let usual = self.latest_list.as_ref().map(|earlier| earlier.unlisted);
        match usual {
            // The card moved during the list. The driver's own share stays as it was.
            Some(usual) if usual.at_most <= self.most_unlisted => usual.max(Bounds::exactly(possible.at_least)),
            // Neither reading says anything of the moment of a spike.
            _ if list.caught_a_spike() => {
                Bounds { at_least: least_share, at_most: usual.map_or(self.most_unlisted, |usual| usual.at_most) }
            }
            // Hidden neighbours stay as they were too, if that makes the list fit one of the two readings.
            Some(usual) if usual.is_exact() && [lower, higher].contains(&(listed + usual.at_most)) => usual,
            // A first list that leaves no room for them in the lower reading shows only the driver's share.
            None if possible.at_least <= self.most_unlisted && possible.at_most > self.most_unlisted => {
                Bounds { at_most: if lower < listed { self.most_unlisted } else { possible.at_least }, ..possible }
            }
            Some(_) | None => possible.max(Bounds::exactly(least_share)),
        }
    }

    fn note_unlisted(&mut self, unlisted: Bytes, stage: Stage) {
        let least = match self.least_unlisted {
            Some(least) if stage != Stage::Baseline => least.min(unlisted),
            _ => unlisted,
        };
        self.least_unlisted = Some(least);
        if self.latest_list.as_ref().is_some_and(|earlier| earlier.unlisted.at_least > least + BARE_CARD) {
            self.unlisted_growth = self.unlisted_growth.max(unlisted - least);
        }
    }

    /// Judges the pending readings by the lists on either side of them, or by the one that there is.
    fn resolve_pending(&mut self, after: Option<&ListTotals>, owners: &Owners) {
        let pending = std::mem::take(&mut self.pending);
        if pending.is_empty() {
            return;
        }
        let earlier = self.latest_list.take();
        let no_list = ListTotals::default();
        let before = earlier.as_ref().or(after).unwrap_or(&no_list);
        let last = after.unwrap_or(before);
        let mut changes: Vec<Change> = pending.iter().map(|reading| reading.change).collect();
        let mut stretch = UnlistedStretch::new(before, after, &changes, self.rest(before, last, earlier.is_some()));
        changes.push(self.end_of_visits(changes[changes.len() - 1], after));
        let visits = visitors::could_be_in(before.used(), &changes, |used| stretch.explains(used));
        let may_linger_after = before.may_linger_after(last, owners, self.edges.start);

        for (position, &Reading { ticket, change: Change { t, used, .. }, phase }) in pending.iter().enumerate() {
            let next = pending.get(position + 1);
            let mut held = stretch.bounds(used);
            let is_alone = t >= self.wary_until && stretch.is_alone_at_both_lists();
            if let Some(list) = after.filter(|list| next.is_none() && list.card == Some(used)) {
                held = list.bounds(self.least_unlisted);
            } else if is_alone && may_linger_after.is_none_or(|end| t <= end) {
                let mut own = stretch.if_alone(used);
                if visits[position] {
                    own = own.min(self.most_beside_a_visitor(phase, next, after));
                }
                self.has_presence_mattered |= own > held.at_least;
                if self.is_present {
                    held = held.max(Bounds::exactly(own));
                }
            }
            self.resolve(ticket, Level { t, held, card: Some(used) }, phase);
        }
        self.latest_list = earlier;
        if let Some(list) = &mut self.latest_list {
            // The card has moved since, so the list no longer explains a return to its reading.
            list.card = None;
        }
    }

    fn rest(&self, before: &ListTotals, last: &ListTotals, has_earlier_list: bool) -> Rest {
        let at_these_lists = before.unlisted.at_least.min(last.unlisted.at_least);
        let least_unlisted = match self.least_unlisted {
            Some(least) => least.min(at_these_lists),
            None if at_these_lists < BARE_CARD => at_these_lists,
            None => Bytes::ZERO,
        };
        Rest {
            least_unlisted,
            drivers_share: least_unlisted.min(self.most_unlisted),
            drivers_share_at_most: self.drivers_share.at_most,
            theirs_in_a_dip: has_earlier_list.then(|| self.recent_moves.theirs_in_a_dip()),
        }
    }

    /// What follows the `last` reading of a stretch. Any visitor has left by then.
    fn end_of_visits(&self, last: Change, after: Option<&ListTotals>) -> Change {
        let (t, used) = match (after, self.edges.block_stop) {
            (Some(after), _) if !after.fits_no_reading => (after.t, after.used()),
            (None, Some(stop)) => (stop, Bytes::ZERO),
            _ => (Nanos(u64::MAX), Bytes::ZERO),
        };
        Change { since: if after.is_some() { last.t } else { Nanos::ZERO }, t, used }
    }

    /// A reading that a visitor could be in sets no new peak for its phase, nor for one that starts before the `next`.
    fn most_beside_a_visitor(&self, phase: u64, next: Option<&Reading>, after: Option<&ListTotals>) -> Bytes {
        if next.map_or(self.phase, |next| next.phase) != phase {
            return Bytes::ZERO;
        }
        let listed_next = after.filter(|_| phase == self.phase).map(|after| after.program.at_least);
        self.proven_in(phase).max(listed_next.unwrap_or_default())
    }
}
