//! The moments at which a program may have run out of one GPU's memory, and whether it went on afterwards.

use serde::{Deserialize, Serialize};

use crate::analysis::attribution::Level;
use crate::recording::{BARE_CARD, Refusal};
use crate::{Bounds, Bytes, Nanos};

/// How long a program may take from its failure to its exit.
pub const LONGEST_DYING: Nanos = Nanos::secs(15);
const MAX_REFUSED_PROCESSES: usize = 16;
/// Figures may lag behind a setback by this much.
const LAG: Nanos = Nanos::millis(100);
/// The least growth that is an allocation, and no correction of the overhead.
const LEAST_GROWTH: Bytes = Bytes::mib(16);
/// A dead process's memory may show again for this long.
const ECHO: Nanos = Nanos::secs(1);

/// How things stood at one moment, which is counted from the start.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Standing {
    pub t: Nanos,
    pub held: Bounds,
    /// The rest of the card.
    pub others: Option<Bytes>,
}

impl Standing {
    fn fullness(&self) -> Bytes {
        self.held.at_least + self.others.unwrap_or_default()
    }
}

/// A refusal or an error, and what the program's memory did after it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Setback {
    pub standing: Standing,
    lowest_since: Bytes,
    pub has_grown_since: bool,
    /// All its processes left the GPU, and a new one came.
    pub has_begun_anew: bool,
}

impl Setback {
    fn new(standing: Standing) -> Self {
        Self { standing, lowest_since: standing.held.at_least, has_grown_since: false, has_begun_anew: false }
    }

    fn follow(&mut self, t: Nanos, held: Bytes) {
        if t <= self.standing.t + LAG {
            self.lowest_since = held;
        } else if held >= self.lowest_since + LEAST_GROWTH {
            self.has_grown_since = true;
            self.has_begun_anew |= self.lowest_since == Bytes::ZERO;
        }
        self.lowest_since = self.lowest_since.min(held);
    }
}

/// A process's last request that was not met. Its size is 0 where that is unknown.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Unmet {
    pub refusal: Refusal,
    pub setback: Setback,
}

/// The card's fullest moment since the program last grew.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct LastHigh {
    pub standing: Standing,
    /// When the card became emptier, if it has.
    until: Option<Nanos>,
    lowest_since: Bytes,
}

impl LastHigh {
    fn new(standing: Standing) -> Self {
        Self { standing, until: None, lowest_since: standing.held.at_least }
    }

    fn follow(&mut self, now: Standing) {
        let is_as_full = now.fullness() == self.standing.fullness();
        let is_echo = is_as_full && self.until.is_none_or(|until| now.t <= until + ECHO);
        let has_grown_again = now.held.at_least > self.lowest_since + BARE_CARD && !is_echo;
        if now.fullness() > self.standing.fullness() || has_grown_again {
            *self = Self::new(now);
        } else if is_as_full && self.until.is_none() && now.held.at_least >= self.standing.held.at_least {
            // A list has told whose the memory is.
            self.standing = Standing { t: self.standing.t, ..now };
        } else if !is_as_full {
            self.until.get_or_insert(now.t);
            self.lowest_since = self.lowest_since.min(now.held.at_least);
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Setbacks {
    pub at_start: Option<Standing>,
    pub now: Option<Standing>,
    /// The oldest first.
    pub unmet: Vec<Unmet>,
    /// The last error for want of GPU memory that ended a phase.
    pub error: Option<Setback>,
    pub last_high: Option<LastHigh>,
    /// What the program held, when that was last known.
    last_known: Bytes,
}

impl Setbacks {
    pub fn observe(&mut self, level: Level) {
        // Growth that no list follows has no lower bound, but a program does not give everything back just as it fails.
        if level.held.is_exact() || level.held.at_least > self.last_known {
            self.last_known = level.held.at_least;
        }
        let held = Bounds { at_least: self.last_known.min(level.held.at_most), ..level.held };
        let now = Standing { t: level.t, held, others: level.card.map(|card| card - held.at_least) };
        self.at_start.get_or_insert(now);
        let mut high = self.high_that_counts_at(now.t).unwrap_or(LastHigh::new(now));
        high.follow(now);
        self.last_high = Some(high);
        self.now = Some(now);
    }

    /// A high that is long past gives way to how things have stood since.
    fn high_that_counts_at(&self, t: Nanos) -> Option<LastHigh> {
        let is_recent = |high: &LastHigh| high.until.is_none_or(|until| until + LONGEST_DYING >= t);
        self.last_high.filter(is_recent).or(self.now.map(LastHigh::new))
    }

    /// How things stood at the last high before the `end`, and until when.
    pub fn last_high_before(&self, end: Nanos) -> Option<(Standing, Nanos)> {
        self.high_that_counts_at(end).map(|high| (high.standing, high.until.unwrap_or(end)))
    }

    /// Takes a figure that the memory of dead processes cannot raise.
    pub fn follow(&mut self, t: Nanos, held: Bytes) {
        for setback in self.unmet.iter_mut().map(|unmet| &mut unmet.setback).chain(&mut self.error) {
            setback.follow(t, held);
        }
    }

    pub fn refused(&mut self, t: Nanos, refusal: Refusal) {
        self.granted(refusal.pid);
        if self.unmet.len() >= MAX_REFUSED_PROCESSES {
            self.unmet.remove(0);
        }
        let others = self.now.and_then(|now| now.others);
        let setback = Setback::new(Standing { t, held: Bounds::exactly(refusal.held_bytes), others });
        self.unmet.push(Unmet { refusal, setback });
    }

    pub fn granted(&mut self, pid: u32) {
        self.unmet.retain(|unmet| unmet.refusal.pid != pid);
    }

    /// News of another process's error comes late, so `held` is the most that the program has held since `t`.
    pub fn raised(&mut self, t: Nanos, held: Option<Bytes>) {
        let Some(now) = self.now else { return };
        let held = now.held.max(Bounds::exactly(held.unwrap_or_default()));
        self.error = Some(Setback::new(Standing { t, held, others: now.others }));
    }
}
