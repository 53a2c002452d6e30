//! Says how much a process list of one GPU is worth now. Lists are slow, so they are saved for possible new peaks.
//!
//! A *gain* is how far the program could be above its highest listed figure, if all the card's rise were its own.

use vramark_core::recording::{BARE_CARD, Entry, Owner, ProcessList};
use vramark_core::{Bytes, Nanos};

use super::step::SyncPoint;
use super::time_budget::Priority;

/// A list of these ages is taken again although nothing has changed: if there is time to spare, and as any other is.
const ROUTINE_AGE: Nanos = Nanos::secs(1);
const OVERDUE_AGE: Nanos = Nanos::secs(3);

/// A gain is urgent once it is above this share of the peak, or above this size.
const URGENT_SHARE_OF_PEAK: f64 = 0.125;
const ALWAYS_URGENT: Bytes = Bytes::mib(1024);

/// After a list that only an urgent gain could pay for, the next gain must be this much larger, for a while.
/// Otherwise the many steps of loading a model would use up all the time.
const RAMP_FACTOR: f64 = 1.5;
const RAMP_HALF_LIFE: Nanos = Nanos::millis(200);

/// After a gain that turned out to be a neighbour's, the next must be this much larger, for a while. A new high of the
/// whole card is more telling, and need be only this share of it.
const FALSE_ALARM_FACTOR: f64 = 1.5;
const FALSE_ALARM_SHARE_AT_NEW_HIGH: f64 = 0.25;
const FALSE_ALARM_HALF_LIFE: Nanos = Nanos::secs(3);

/// How long a neighbour that has moved is expected to move again.
const RESTLESS_FOR: Nanos = Nanos::secs(10);

/// A size that halves every `half_life`.
#[derive(Default)]
struct Decaying {
    bytes: Bytes,
    since: Nanos,
}

impl Decaying {
    fn at(&self, now: Nanos, half_life: Nanos) -> Bytes {
        self.bytes.times(0.5f64.powf((now - self.since).seconds() / half_life.seconds()))
    }
}

#[derive(Default)]
pub struct ListPolicy {
    card: Option<Bytes>,
    listed_at: Option<Nanos>,
    /// Since the last list began.
    card_has_changed: bool,
    /// Processes may have changed since then although the card has not, as when one frees what another takes.
    is_invalidated: bool,
    card_low_since_list: Bytes,
    card_high_at_lists: Bytes,
    /// What may be the program's: in the last list, and at its highest.
    program: Bytes,
    program_peak: Bytes,
    /// The PIDs that were there before anything changed.
    baseline_pids: Vec<u32>,
    /// The card at the last list, if that had several processes and not all were known by their PIDs.
    card_with_unmatched_pids: Option<Bytes>,
    /// What the other processes held in the last list, and when that last changed.
    neighbours: Bytes,
    neighbours_moved_at: Option<Nanos>,
    false_alarm: Decaying,
    ramp_step: Decaying,
}

impl ListPolicy {
    pub fn observe_card(&mut self, used: Bytes) {
        match self.card {
            Some(before) => {
                self.card_has_changed |= used != before;
                self.card_low_since_list = self.card_low_since_list.min(used);
            }
            None => self.card_low_since_list = used,
        }
        self.card = Some(used);
    }

    /// A new measurement has begun, with peaks of its own.
    pub fn reset_peaks(&mut self) {
        self.card_high_at_lists = self.card.unwrap_or_default();
        self.program_peak = self.program.min(self.card_high_at_lists);
    }

    pub fn invalidate(&mut self) {
        self.is_invalidated = true;
    }

    pub fn is_invalidated(&self) -> bool {
        self.is_invalidated
    }

    /// Takes another sampler's list from before the card's last change. No running measurement has it, so its sizes
    /// settle no gain.
    pub fn note_old_list(&mut self, list: &ProcessList) {
        self.note_neighbours(list, self.possibly_the_programs(list));
        self.card_has_changed = true;
        self.listed_at = Some(list.t);
    }

    pub fn listed_at(&self) -> Option<Nanos> {
        self.listed_at
    }

    pub fn is_stale(&self) -> bool {
        self.card_has_changed || self.is_invalidated || self.card.is_none()
    }

    /// As of the last list.
    pub fn have_neighbours_moved_lately(&self) -> bool {
        self.neighbours_moved_at.is_some_and(|at| Some(at + RESTLESS_FOR) > self.listed_at)
    }

    pub fn gain(&self) -> Bytes {
        if !self.card_has_changed {
            return Bytes::ZERO;
        }
        let rise = self.card.unwrap_or_default() - self.card_low_since_list;
        self.program + rise - self.program_peak
    }

    fn has_urgent_gain(&self, now: Nanos) -> bool {
        let ramp_step = self.ramp_step.at(now, RAMP_HALF_LIFE);
        let least = ramp_step.max(self.program_peak.times(URGENT_SHARE_OF_PEAK)).min(ALWAYS_URGENT);
        let false_alarm = self.false_alarm.at(now, FALSE_ALARM_HALF_LIFE);
        let new_high = self.card_high_at_lists + least.max(false_alarm.times(FALSE_ALARM_SHARE_AT_NEW_HIGH));
        let is_at_new_high = self.card_has_changed && self.card.unwrap_or_default() > new_high;
        is_at_new_high || self.gain() > least.max(false_alarm.times(FALSE_ALARM_FACTOR))
    }

    /// When such a PID leaves is the evidence for whose it was.
    fn may_have_lost_an_unmatched_pid(&self) -> bool {
        self.card_with_unmatched_pids.is_some_and(|listed| self.card_low_since_list + BARE_CARD < listed)
    }

    /// `None` if a list would tell nothing. `may_be_spilling` says that processes may be growing while the card is not.
    pub fn priority(&self, now: Nanos, sync: Option<SyncPoint>, may_be_spilling: bool) -> Option<Priority> {
        let age = self.listed_at.map_or(OVERDUE_AGE, |at| now - at);
        let has_only_lists = self.card.is_none();
        let may_be_in_use = self.card.is_none_or(|card| card > BARE_CARD);
        let is_stale = self.is_stale() || may_be_spilling;
        match sync {
            Some(_) if self.listed_at.is_none() && may_be_in_use => Some(Priority::Forced),
            Some(SyncPoint::LastChance) if is_stale => Some(Priority::Forced),
            Some(SyncPoint::Eager) if is_stale => Some(Priority::High),
            Some(_) if has_only_lists || may_be_spilling => Some(Priority::High),
            None if may_be_spilling && age >= ROUTINE_AGE => Some(Priority::High),
            _ if self.has_urgent_gain(now) => Some(Priority::High),
            _ if self.gain() > Bytes::ZERO || has_only_lists => Some(Priority::Normal),
            _ if self.may_have_lost_an_unmatched_pid() => Some(Priority::Normal),
            _ if may_be_in_use && age >= OVERDUE_AGE => Some(Priority::Normal),
            Some(_) if is_stale || (may_be_in_use && age >= ROUTINE_AGE) => Some(Priority::Normal),
            None if is_stale || now >= self.listed_at.unwrap_or_default() + ROUTINE_AGE => Some(Priority::Idle),
            _ => None,
        }
    }

    /// `is_time_short` says that no list of normal priority would have been allowed.
    pub fn begin_list(&mut self, now: Nanos, is_time_short: bool) {
        self.is_invalidated = false;
        if is_time_short {
            self.ramp_step = Decaying { bytes: self.gain().times(RAMP_FACTOR), since: now };
        }
        self.card_high_at_lists = self.card_high_at_lists.max(self.card.unwrap_or_default());
    }

    /// `gain` is what [`Self::gain`] gave when the list began.
    pub fn end_list(&mut self, list: &ProcessList, gain: Bytes) {
        if self.listed_at.is_none() && !self.card_has_changed {
            self.baseline_pids = list.entries.iter().map(|entry| entry.pid).collect();
        }
        let program = self.possibly_the_programs(list);
        let was_false_alarm = match list.card() {
            // Less than half of the gain was the program's.
            Some(_) => program < self.program + gain.times(0.5),
            // The card changed meanwhile, so the gain is no guide. There is a neighbour, and the program did not grow.
            None => program < list.total() && program <= self.program,
        };
        if was_false_alarm {
            let bytes = self.false_alarm.at(list.t, FALSE_ALARM_HALF_LIFE).max(gain);
            self.false_alarm = Decaying { bytes, since: list.t };
        }
        self.note_neighbours(list, program);
        let has_unmatched = list.entries.iter().any(|entry| !entry.owner.is_matched());
        self.card_with_unmatched_pids = if has_unmatched && list.entries.len() > 1 { list.after } else { None };
        self.program = program;
        self.program_peak = self.program_peak.max(program);
        self.card_has_changed = list.has_card_moved();
        self.card_low_since_list = list.before.min(list.after).unwrap_or_default();
        self.listed_at = Some(list.t);
    }

    fn note_neighbours(&mut self, list: &ProcessList, program: Bytes) {
        let neighbours = list.total() - program;
        // A sole entry may be the program's under another PID.
        if self.listed_at.is_some() && neighbours != self.neighbours && list.entries.len() > 1 {
            self.neighbours_moved_at = Some(list.t);
        }
        self.neighbours = neighbours;
    }

    /// A guess without hindsight, which is good enough for pacing. The analysis decides whose memory it really was.
    fn possibly_the_programs(&self, list: &ProcessList) -> Bytes {
        let shows_local_pids = list.entries.iter().any(|entry| entry.owner == Owner::Tree);
        let may_be_the_program = |entry: &&Entry| match entry.owner {
            Owner::Tree => true,
            Owner::Other => false,
            Owner::Doubtful | Owner::Gone | Owner::Foreign => {
                !shows_local_pids && !self.baseline_pids.contains(&entry.pid)
            }
        };
        list.entries.iter().filter(may_be_the_program).filter_map(|entry| entry.bytes).sum()
    }
}
