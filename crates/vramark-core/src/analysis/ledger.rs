//! One GPU's accounts: turns card readings and process lists into bounds on what the program held.
//!
//! A reading between two lists is judged by both, so it waits here until the second one comes.

use std::collections::{BTreeMap, VecDeque};

use super::survey::{Claim, Hindsight};
use crate::recording::{BARE_CARD, Identity, List};
use crate::summary::Method;
use crate::{Bytes, Nanos};

/// How long a neighbour's last move, or a sign of a hidden one, is held against the lists.
const WARINESS: Nanos = Nanos::secs(10);

/// What is known of one moment on one GPU.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Point {
    pub t: Nanos,
    /// The program held at least this.
    pub held: Bytes,
    /// With everything seen that could be the program's.
    pub at_most: Bytes,
    pub card: Option<Bytes>,
}

/// A list, added up.
#[derive(Clone, Default)]
struct Anchor {
    ours: Bytes,
    maybe: Bytes,
    others: BTreeMap<u32, Bytes>,
    /// The reading that it explains.
    card: Option<Bytes>,
    /// What the card holds beyond its entries.
    remainder: Bytes,
    /// It explains the whole card and names nobody else.
    alone: bool,
}

impl Anchor {
    fn theirs(&self) -> Bytes {
        self.others.values().copied().sum()
    }

    fn level(&self) -> Bytes {
        self.card.unwrap_or(self.ours + self.maybe + self.theirs() + self.remainder)
    }
}

pub struct Ledger {
    method: Method,
    /// The program was listed on this GPU at some time.
    present: bool,
    /// The largest remainder that is the driver's own.
    small: Bytes,
    started: bool,
    card: Option<Bytes>,
    start_card: Option<Bytes>,
    anchor: Option<Anchor>,
    /// The smallest remainder so far. Anything above it is growth that could be the program's.
    least_remainder: Option<Bytes>,
    /// Until then, growth between lists is not taken for the program's.
    wary_until: Nanos,
    /// The neighbours' total at each of its recent changes.
    moves: VecDeque<(Nanos, Bytes)>,
    waiting: Vec<(Nanos, Bytes)>,
    /// One point for each reading and each list, in their order.
    pub points: VecDeque<Point>,
    /// The most by which the card outgrew its lists.
    pub unlisted: Bytes,
}

impl Ledger {
    pub fn new(method: Method, identity: &Identity, present: bool) -> Self {
        Self {
            method,
            present,
            small: identity.most_when_bare(),
            started: false,
            card: None,
            start_card: None,
            anchor: None,
            least_remainder: None,
            wary_until: Nanos::ZERO,
            moves: VecDeque::new(),
            waiting: Vec::new(),
            points: VecDeque::new(),
            unlisted: Bytes::ZERO,
        }
    }

    fn by_lists(&self) -> bool {
        matches!(self.method, Method::Process | Method::Inferred)
    }

    pub fn start(&mut self) {
        self.started = true;
    }

    pub fn card(&mut self, t: Nanos, used: Bytes) {
        self.card = Some(used);
        if !self.started || self.start_card.is_none() {
            self.start_card = Some(used);
        }
        if !self.by_lists() {
            let base = self.start_card.filter(|_| self.method == Method::DeviceDelta).unwrap_or_default();
            return self.points.push_back(Point { t, held: used - base, at_most: used, card: Some(used) });
        }
        if self.anchor.is_none() && self.waiting.is_empty() && used <= BARE_CARD {
            // A bare card is as good as an empty list.
            self.least_remainder = Some(used);
            self.anchor = Some(Anchor { card: Some(used), remainder: used, alone: true, ..Anchor::default() });
        }
        match &self.anchor {
            Some(anchor) if self.waiting.is_empty() && anchor.card == Some(used) => {
                self.points.push_back(self.explained(t, anchor));
            }
            _ => self.waiting.push((t, used)),
        }
    }

    /// Returns whether the list gave a point.
    pub fn list(&mut self, list: &List, hindsight: &Hindsight) -> bool {
        if !self.by_lists() {
            return false;
        }
        let next = self.add_up(list, hindsight);
        if self.moves.back().is_none_or(|&(_, total)| total != next.theirs()) {
            self.moves.push_back((list.t, next.theirs()));
        }
        while self.moves.len() > 64 || self.moves.get(1).is_some_and(|&(t, _)| t + WARINESS < list.t) {
            self.moves.pop_front();
        }
        self.settle(Some(&next));
        self.points.push_back(self.explained(list.t, &next));
        self.anchor = Some(next);
        true
    }

    /// From now on no list will say who else has come.
    pub fn lists_failed(&mut self, t: Nanos) {
        self.settle(None);
        self.wary_until = t + WARINESS;
        if let Some(anchor) = &mut self.anchor {
            anchor.alone = false;
        }
    }

    fn add_up(&mut self, list: &List, hindsight: &Hindsight) -> Anchor {
        let mut next = Anchor { card: list.card(), ..Anchor::default() };
        for entry in &list.entries {
            let bytes = entry.bytes.unwrap_or_default();
            match hindsight.claim(entry) {
                Claim::Ours => next.ours = next.ours + bytes,
                Claim::Maybe => next.maybe = next.maybe + bytes,
                Claim::Theirs => drop(next.others.insert(entry.pid, bytes)),
            }
        }
        let total = list.total();
        let [lower, higher] = [list.before.min(list.after), list.before.max(list.after)].map(Option::unwrap_or_default);
        next.remainder = match (next.card, &self.anchor) {
            (Some(card), _) => card - total,
            // The card moved meanwhile: the remainder is as it was, unless even the lower reading says it is more.
            (None, Some(anchor)) => anchor.remainder.max(lower - total),
            // With no earlier list, the reading that this one fits into tells.
            (None, None) if lower < total => (higher - total).min(self.small),
            (None, None) => lower - total,
        };
        if next.card.is_some() {
            let least = self.least_remainder.filter(|_| self.started).unwrap_or(next.remainder).min(next.remainder);
            self.least_remainder = Some(least);
            if self.anchor.as_ref().is_some_and(|anchor| anchor.remainder > least + BARE_CARD) {
                self.unlisted = self.unlisted.max(next.remainder - least);
            }
        }
        let least = self.least_remainder.unwrap_or(next.remainder);
        let explains = next.remainder <= self.small.min(least + BARE_CARD);
        let newcomer = |anchor: &Anchor| next.others.keys().any(|pid| !anchor.others.contains_key(pid));
        if (next.card.is_some() && !explains) || self.anchor.as_ref().is_some_and(newcomer) {
            self.wary_until = list.t + WARINESS;
        }
        next.alone = explains && next.others.is_empty() && next.maybe == Bytes::ZERO;
        next
    }

    fn explained(&self, t: Nanos, anchor: &Anchor) -> Point {
        let grown = anchor.card.map_or(Bytes::ZERO, |_| anchor.remainder - self.least_remainder.unwrap_or_default());
        Point { t, held: anchor.ours, at_most: anchor.ours + anchor.maybe + grown, card: self.card }
    }

    /// Judges the waiting readings by the lists on either side of them, or by the one that there is.
    fn settle(&mut self, next: Option<&Anchor>) {
        if self.waiting.is_empty() {
            return;
        }
        let unknown = Anchor::default();
        let first = self.anchor.as_ref().or(next).unwrap_or(&unknown);
        let second = next.unwrap_or(first);
        let plausible = Some(first.remainder.min(second.remainder)).filter(|&remainder| remainder < BARE_CARD);
        let least_remainder = self.least_remainder.or(plausible).unwrap_or_default();
        let most_remainder = first.remainder.max(second.remainder);
        let least_theirs: Bytes =
            first.others.iter().filter_map(|(pid, &bytes)| Some(bytes.min(*second.others.get(pid)?))).sum();
        let most_theirs = (first.theirs() + first.maybe).max(second.theirs() + second.maybe);
        // Neighbours that have moved lately may have dipped unlisted, by twice as much as they were seen to.
        let totals = || self.moves.iter().map(|&(_, total)| total);
        let (low, high) = (totals().min().unwrap_or_default(), totals().max().unwrap_or_default());
        let lowest_theirs = low - (high - low).times(2.0);

        let (mut trough, mut crest, mut fall) = (first.level(), first.level(), Bytes::ZERO);
        let count = self.waiting.len();
        for (position, &(t, used)) in self.waiting.iter().enumerate() {
            if position + 1 == count && next.is_some_and(|next| next.card == Some(used)) {
                self.points.push_back(Point { card: Some(used), ..self.explained(t, second) });
                continue;
            }
            (trough, crest) = (trough.min(used), crest.max(used));
            fall = fall.max(crest - used);
            let held = if self.present && first.alone && second.alone && t >= self.wary_until {
                used - most_remainder
            } else {
                // Without a second list, every fall of the card may have been the program's.
                let kept = if next.is_some() { second.ours } else { first.ours - fall };
                (used - most_theirs - most_remainder).min(first.ours).min(kept)
            };
            let could_be = first.ours + first.maybe;
            let less_neighbours = used - least_theirs - least_remainder;
            let plus_growth = could_be + used - first.level();
            let after_a_dip = (could_be + used - trough).min(used - lowest_theirs - least_remainder);
            let at_most = less_neighbours.max(plus_growth).max(after_a_dip).min(used).max(held);
            self.points.push_back(Point { t, held, at_most, card: Some(used) });
        }
        self.waiting.clear();
        if let Some(anchor) = &mut self.anchor {
            // The card has moved since, so a return to its level is no longer explained.
            anchor.card = None;
        }
    }

    /// Judges what is waiting without a second list.
    pub fn flush(&mut self) {
        self.settle(None);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::recording::{Entry, Owner};

    #[test]
    fn the_drivers_share_is_not_the_programs_when_the_card_moved_during_the_first_list() {
        let mut ledger = Ledger::new(Method::Process, &Identity::default(), true);
        let own = Entry { pid: 1, bytes: Some(Bytes::mib(4396)), shared: None, owner: Owner::Tree };
        let (before, after) = (Some(Bytes::mib(332)), Some(Bytes::mib(4428)));
        ledger.list(
            &List { t: Nanos::ZERO, gpu: 0, before, after, entries: vec![own], counters: None },
            &Hindsight::default(),
        );
        ledger.card(Nanos::millis(1), Bytes::mib(1356));
        ledger.flush();
        let point = ledger.points.pop_back().unwrap();
        assert_eq!((point.held, point.at_most), (Bytes::mib(1324), Bytes::mib(1324)));
    }
}
