//! How much a process list would tell, for one GPU. Lists are dear, so they are saved for possible new highs.

use vramark_core::recording::{BARE_CARD, Entry, Owner, ProcessList};
use vramark_core::{Bytes, Nanos};

use super::Edge;
use super::allowance::Need;

const ROUTINE: Nanos = Nanos::secs(1);
const OVERDUE: Nanos = Nanos::secs(3);
/// A gain this large is always worth the reserve, unless a neighbour keeps causing ones like it.
const LARGE: Bytes = Bytes::mib(1024);

/// A size that halves every `half_life`.
#[derive(Default)]
struct Fading {
    bytes: Bytes,
    since: Nanos,
}

impl Fading {
    fn at(&self, now: Nanos, half_life: Nanos) -> Bytes {
        self.bytes.times(0.5f64.powf((now - self.since).seconds() / half_life.seconds()))
    }
}

#[derive(Default)]
pub struct Interest {
    card: Option<Bytes>,
    listed_at: Option<Nanos>,
    /// The card has not stood still since the start of the last list.
    moved: bool,
    /// Processes may have changed since then although the card has not, as when one frees what another takes.
    pub doubted: bool,
    /// The card's lowest since the last list, and its highest at any list.
    trough: Bytes,
    listed_high: Bytes,
    /// What may be the program's: in the last list, and at its highest.
    ours: Bytes,
    peak: Bytes,
    /// Entries that were there from the first.
    residents: Vec<u32>,
    /// Recent gains that turned out to be a neighbour's, and recent ones paid for from the reserve.
    false_alarm: Fading,
    last_step: Fading,
}

impl Interest {
    pub fn card(&mut self, used: Bytes) {
        self.moved |= self.card.is_some_and(|card| card != used);
        self.trough = if self.card.is_some() { self.trough.min(used) } else { used };
        self.card = Some(used);
    }

    /// A new measurement has begun, with highs of its own.
    pub fn restart(&mut self) {
        self.listed_high = self.card.unwrap_or_default();
        self.peak = self.ours.min(self.listed_high);
    }

    /// By how much the program could be above its highest listed figure.
    fn gain(&self) -> Bytes {
        if self.moved { self.ours + (self.card.unwrap_or_default() - self.trough) - self.peak } else { Bytes::ZERO }
    }

    fn false_alarm(&self, now: Nanos) -> Bytes {
        self.false_alarm.at(now, Nanos::secs(3))
    }

    /// What a list would need now, if it is wanted at all, and when the last one was taken.
    /// `spilling` says that processes may be growing while the card stands still.
    pub fn need(&self, now: Nanos, edge: Option<Edge>, spilling: bool) -> Option<(Need, Option<Nanos>)> {
        let age = self.listed_at.map_or(OVERDUE, |at| now - at);
        let bare = self.card.is_some_and(|card| card <= BARE_CARD);
        let stale = self.moved || self.doubted || self.card.is_none() || spilling;
        // The steps of a ramp must grow to stay news, or loading a model would use up the reserve.
        let news = self.last_step.at(now, Nanos::millis(200)).max(self.peak.times(0.125)).min(LARGE);
        let record = self.moved
            && self.card.unwrap_or_default() > self.listed_high + news.max(self.false_alarm(now).times(0.25));
        let need = match edge {
            Some(_) if self.listed_at.is_none() && !bare => Need::Nothing,
            Some(Edge::Last) if stale => Need::Nothing,
            Some(Edge::Eager) if stale => Need::Anything,
            Some(_) if self.card.is_none() => Need::Anything,
            _ if spilling && (edge.is_some() || age >= ROUTINE) => Need::Anything,
            _ if record || self.gain() > news.max(self.false_alarm(now).times(1.5)) => Need::Anything,
            _ if self.gain() > Bytes::ZERO || (age >= OVERDUE && !bare) || self.card.is_none() => Need::Some,
            Some(_) if stale || (age >= ROUTINE && !bare) => Need::Some,
            None if stale || (age >= ROUTINE && (self.listed_at.is_some() || now >= ROUTINE)) => Need::Most,
            _ => return None,
        };
        Some((need, self.listed_at))
    }

    /// `from_reserve` says that no ordinary list would have been allowed.
    pub fn begin_list(&mut self, now: Nanos, from_reserve: bool) -> Bytes {
        self.doubted = false;
        if from_reserve {
            self.last_step = Fading { bytes: self.gain().times(1.5), since: now };
        }
        self.listed_high = self.listed_high.max(self.card.unwrap_or_default());
        self.gain()
    }

    /// `gain` is what [`Self::begin_list`] returned.
    pub fn end_list(&mut self, list: &ProcessList, gain: Bytes) {
        if self.listed_at.is_none() && !self.moved {
            self.residents = list.entries.iter().map(|entry| entry.pid).collect();
        }
        let matched = list.entries.iter().any(|entry| entry.owner == Owner::Tree);
        let may_be_ours = |entry: &&Entry| match entry.owner {
            Owner::Tree => true,
            Owner::Other => false,
            _ => !matched && !self.residents.contains(&entry.pid),
        };
        let ours = list.entries.iter().filter(may_be_ours).filter_map(|entry| entry.bytes).sum();
        let theirs_rose = list.card().is_some() && ours < self.ours + gain.times(0.5);
        if theirs_rose || (list.card().is_none() && ours < list.total() && ours <= self.ours) {
            self.false_alarm = Fading { bytes: self.false_alarm(list.t).max(gain), since: list.t };
        }
        (self.ours, self.peak) = (ours, self.peak.max(ours));
        self.moved = list.before != list.after;
        self.trough = list.before.min(list.after).unwrap_or_default();
        self.listed_at = Some(list.t);
    }
}
