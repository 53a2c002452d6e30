//! Turns one GPU's card readings and process lists into levels.
//!
//! A list gives a level at once. A reading between two lists is judged by both, so it waits for the second.

use std::collections::VecDeque;

use super::level::Level;
use super::list_totals::ListTotals;
use super::ownership::Owners;
use super::queue::Ticket;
use super::stage::Stage;
use super::unlisted_stretch::UnlistedStretch;
use super::visitors::{self, Reading};
use crate::recording::{BARE_CARD, Identity, ProcessList, USUAL_LAG};
use crate::{Bounds, Bytes, Nanos};

/// How long a neighbour's last move, or a sign of a hidden one, is held against the lists.
const WARINESS: Nanos = Nanos::secs(10);
const MAX_MOVES: usize = 64;
/// A block that has no time for a list at its start takes the card to be as quiet as at a list this young.
const RECENT_LIST: Nanos = Nanos::secs(1);

/// When the measurement started and, if it is a block, when it stopped.
#[derive(Clone, Copy, Default)]
pub struct Edges {
    pub start: Nanos,
    pub block_stop: Option<Nanos>,
}

/// A change in what the neighbours hold together.
struct Move {
    t: Nanos,
    theirs: Bytes,
}

#[derive(Default)]
pub struct BoundsEstimator {
    /// The program was listed on this GPU at some time.
    is_present: bool,
    /// The most unlisted memory that can be the driver's own.
    most_unlisted: Bytes,
    edges: Edges,
    latest_reading: Option<Bytes>,
    /// The next reading may show a change from as early as this.
    pub unread_since: Option<Nanos>,
    latest_list: Option<ListTotals>,
    /// Unlisted memory above this is growth that could be the program's.
    least_unlisted: Option<Bytes>,
    /// Until then, the program is not taken to be alone.
    wary_until: Nanos,
    recent_moves: VecDeque<Move>,
    pending: Vec<Reading>,
    /// The levels that have been worked out, for the caller to take.
    pub resolved: Vec<(Ticket, Level)>,
    /// The most by which the card outgrew its lists, for two lists in a row.
    pub unlisted_growth: Bytes,
    /// What the driver took for the program and listed under no process, when the program held most.
    pub unlisted_overhead: Bytes,
    listed_peak: Bytes,
    /// The highest lower bound since the start.
    proven_peak: Bytes,
}

impl BoundsEstimator {
    pub fn new(identity: &Identity, is_present: bool, edges: Edges) -> Self {
        Self { is_present, most_unlisted: identity.most_when_bare(), edges, ..Self::default() }
    }

    pub fn reading(&mut self, ticket: Ticket, t: Nanos, used: Bytes) {
        self.latest_reading = Some(used);
        let mut since = self.unread_since.take().unwrap_or(t - USUAL_LAG);
        if self.latest_list.is_none() && self.pending.is_empty() && used <= BARE_CARD {
            self.least_unlisted = Some(used);
            self.latest_list = Some(ListTotals::of_bare_card(t, used));
        }
        if let Some(list) = &self.latest_list {
            if self.pending.is_empty() && list.card == Some(used) {
                return self.resolve(ticket, Level { t, held: self.listed_bounds(list), card: Some(used) });
            }
            // Before the start, nobody may have been reading the card.
            if t <= self.edges.start && t > list.t + RECENT_LIST {
                since = list.t;
            }
        }
        self.pending.push(Reading { ticket, since, t, used });
    }

    fn resolve(&mut self, ticket: Ticket, level: Level) {
        let held = level.held.at_least;
        self.proven_peak = if level.t <= self.edges.start { held } else { self.proven_peak.max(held) };
        self.resolved.push((ticket, level));
    }

    pub fn list(&mut self, ticket: Ticket, list: &ProcessList, owners: &Owners, stage: Stage) {
        let mut totals = ListTotals::new(list, owners, self.unlisted_at(list), self.edges.start);
        if totals.card.is_some() {
            self.note_unlisted(totals.unlisted, stage);
        }
        let least_unlisted = self.least_unlisted.unwrap_or(totals.unlisted);
        let explains_the_card = totals.unlisted <= self.most_unlisted.min(least_unlisted + BARE_CARD);
        let has_newcomer = self.latest_list.as_ref().is_some_and(|earlier| totals.has_newcomer_since(earlier));
        if has_newcomer || (totals.card.is_some() && !explains_the_card) {
            self.wary_until = list.t + WARINESS;
        }
        let ours = totals.program.at_least;
        if totals.card.is_some() && totals.unlisted <= least_unlisted + BARE_CARD && ours > self.listed_peak {
            self.listed_peak = ours;
            self.unlisted_overhead = totals.unlisted - least_unlisted;
        }
        totals.is_alone = explains_the_card && totals.names_only_the_program();
        self.note_neighbours(list.t, totals.theirs());
        self.resolve_pending(Some(&totals));
        self.resolve(ticket, Level { t: list.t, held: self.listed_bounds(&totals), card: self.latest_reading });
        self.latest_list = Some(totals);
    }

    /// From now on no list will say who else has come.
    pub fn lists_failed(&mut self, t: Nanos) {
        self.stop_waiting();
        self.wary_until = t + WARINESS;
        if let Some(list) = &mut self.latest_list {
            list.is_alone = false;
        }
    }

    /// Judges the pending readings without a second list.
    pub fn stop_waiting(&mut self) {
        self.resolve_pending(None);
    }

    /// What the card held beyond a list's processes.
    fn unlisted_at(&self, list: &ProcessList) -> Bytes {
        let listed = list.total();
        let lower = list.before.min(list.after).unwrap_or_default();
        let higher = list.before.max(list.after).unwrap_or_default();
        match (list.card(), &self.latest_list) {
            (Some(card), _) => card - listed,
            // The card moved during the list. It is as before, unless even the lower reading says that it is more.
            (None, Some(earlier)) => earlier.unlisted.max(lower - listed),
            // With no earlier list, the reading that this one fits into tells.
            (None, None) if lower < listed => (higher - listed).min(self.most_unlisted),
            (None, None) => lower - listed,
        }
    }

    fn note_unlisted(&mut self, unlisted: Bytes, stage: Stage) {
        let least = match self.least_unlisted {
            Some(least) if stage != Stage::Baseline => least.min(unlisted),
            _ => unlisted,
        };
        self.least_unlisted = Some(least);
        if self.latest_list.as_ref().is_some_and(|earlier| earlier.unlisted > least + BARE_CARD) {
            self.unlisted_growth = self.unlisted_growth.max(unlisted - least);
        }
    }

    fn note_neighbours(&mut self, t: Nanos, theirs: Bytes) {
        let moves = &mut self.recent_moves;
        if moves.back().is_none_or(|last| last.theirs != theirs) {
            moves.push_back(Move { t, theirs });
        }
        // The oldest total counts until the move away from it is old too.
        while moves.len() > MAX_MOVES || moves.get(1).is_some_and(|second| second.t + WARINESS < t) {
            moves.pop_front();
        }
    }

    /// Neighbours that have moved lately may dip unlisted, by twice as much as they were seen to move.
    fn theirs_in_a_dip(&self) -> Bytes {
        let totals = self.recent_moves.iter().map(|moved| moved.theirs);
        let low = totals.clone().min().unwrap_or_default();
        let high = totals.max().unwrap_or_default();
        low - (high - low).times(2.0)
    }

    /// What the program held at the moment of a list.
    fn listed_bounds(&self, list: &ListTotals) -> Bounds {
        let unlisted_growth = match list.card {
            Some(_) => list.unlisted - self.least_unlisted.unwrap_or_default(),
            None => Bytes::ZERO,
        };
        Bounds { at_most: list.program.at_most + unlisted_growth, ..list.program }
    }

    /// Judges the pending readings by the lists on either side of them, or by the one that there is.
    fn resolve_pending(&mut self, after: Option<&ListTotals>) {
        let pending = std::mem::take(&mut self.pending);
        let Some(lowest) = pending.iter().map(|reading| reading.used).min() else { return };
        let earlier = self.latest_list.take();
        let no_list = ListTotals::default();
        let before = earlier.as_ref().or(after).unwrap_or(&no_list);
        let least_unlisted = self.least_unlisted.unwrap_or_else(|| {
            let estimate = before.unlisted.min(after.unwrap_or(before).unlisted);
            if estimate < BARE_CARD { estimate } else { Bytes::ZERO }
        });
        let mut stretch = UnlistedStretch::new(before, after, least_unlisted, self.theirs_in_a_dip(), lowest);
        let end = after.map(|after| after.t).or(self.edges.block_stop);
        let visits = visitors::could_be_in(&pending, |used| stretch.explains(used), end);
        let free_of_the_dead_until = before.free_of_the_dead_until(after.unwrap_or(before), self.edges.start);
        let listed_next = after.map_or(Bytes::ZERO, |after| after.program.at_least);

        for (position, &Reading { ticket, t, used, .. }) in pending.iter().enumerate() {
            let mut held = stretch.bounds(used);
            let is_alone = self.is_present && t >= self.wary_until && stretch.is_alone_at_both_lists();
            if let Some(list) = after.filter(|list| position + 1 == pending.len() && list.card == Some(used)) {
                held = self.listed_bounds(list);
            } else if is_alone && free_of_the_dead_until.is_none_or(|until| t <= until) {
                // What a visitor could be in sets no new peak.
                let most = if visits[position] { self.proven_peak.max(listed_next) } else { used };
                held = held.max(Bounds::exactly(stretch.if_alone(used).min(most)));
            }
            self.resolve(ticket, Level { t, held, card: Some(used) });
        }
        self.latest_list = earlier;
        if let Some(list) = &mut self.latest_list {
            // The card has moved since, so the list no longer explains a return to its reading.
            list.card = None;
        }
    }
}
