//! Says whether a steady climb in a timeline is a leak, or a model that is loading, or a warm-up.
//!
//! The shapes can be the same, so it goes by what surrounds the climb. A leak grows with the work, and stops only when
//! the work does. Loading and warm-up come first, and the work goes on after them.

use std::ops::Range;

use super::climb::{Climb, FEWEST_STEPS, climbs};
use super::floor::floor;
use super::life::{Course, End, Life, Memory};
use crate::analysis::metrics::{Series, Spans};
use crate::finding::Leak;
use crate::recording::{BARE_CARD, LARGEST_CONTEXT};
use crate::{Bytes, Nanos};

const SHORTEST: Nanos = Nanos::millis(1500);
/// No model takes so long to load.
const LONGEST_LOADING: Nanos = Nanos::secs(30 * 60);
/// In a second. Models load no slower than the first, and little but a model comes as fast as the second.
const SLOWEST_LOADING: Bytes = Bytes::mib(50);
const FAST_LOADING: Bytes = Bytes::mib(1024);
/// With nothing else to go by, a climb that has stopped is a leak if it took this share of the time since it began.
const LEAST_SHARE: f64 = 1.0 / 3.0;
const LEAST_SHARE_WITHOUT_A_MODEL: f64 = 0.6;
/// Utilisation that differs by a factor of two and this many percent is another kind of work.
const OTHER_PERCENT: f64 = 10.0;

/// What shows work, beside memory that comes and goes.
#[derive(Clone, Copy)]
pub struct Work<'a> {
    /// The card's utilisation, where that says anything of this memory.
    pub busy: Option<&'a Series>,
    pub calls: &'a Spans,
}

pub fn find(course: &Course, work: Work, least: Bytes) -> Vec<Leak> {
    let mut leaks = Vec::new();
    for life in course.lives() {
        for climb in climbs(&course.lows[life.buckets.clone()]) {
            let rise = Rise { course, work, life: &life, climb };
            if climb.steps >= FEWEST_STEPS && climb.bytes >= least.0.max(climb.base / 500) && rise.is_a_leak() {
                leaks.push(rise.as_leak());
            }
        }
    }
    leaks
}

/// A climb in its surroundings.
struct Rise<'a> {
    course: &'a Course,
    work: Work<'a>,
    life: &'a Life,
    climb: Climb,
}

impl Rise<'_> {
    fn is_a_leak(&self) -> bool {
        if self.was_given_back() {
            return false;
        }
        if self.led_to_running_out() {
            return self.has_a_model_under_it() || !self.could_be_loading() || self.ran_out_at_its_next_step();
        }
        if self.time() < SHORTEST {
            return false;
        }
        if self.could_be_loading() {
            return !self.is_loading();
        }
        self.stopped_with_the_work()
            || !self.came_first()
            || self.share() >= LEAST_SHARE
            || self.is_long_and_then_idle()
    }

    /// For a fast climb with no sign of work.
    fn is_loading(&self) -> bool {
        let goes_on = self.goes_on_to_the_end() && self.has_a_model_under_it();
        if self.work_began_after() || (self.bytes_per_second() >= FAST_LOADING && !goes_on) {
            return true;
        }
        self.share() < if self.has_a_model_under_it() { LEAST_SHARE } else { LEAST_SHARE_WITHOUT_A_MODEL }
    }

    fn could_be_loading(&self) -> bool {
        self.time() < LONGEST_LOADING && self.bytes_per_second() >= SLOWEST_LOADING && !self.came_with_work()
    }

    fn is_long_and_then_idle(&self) -> bool {
        let is_busy = self.mean_percent(self.after()) >= Some(OTHER_PERCENT);
        self.time() >= LONGEST_LOADING && !self.shows_work(self.after()) && !is_busy
    }

    fn before(&self) -> Range<usize> {
        self.life.buckets.start..self.during().start
    }

    fn during(&self) -> Range<usize> {
        self.life.buckets.start + self.climb.from..self.life.buckets.start + self.climb.to
    }

    fn after(&self) -> Range<usize> {
        self.during().end..self.life.buckets.end
    }

    /// Without its pauses.
    fn time(&self) -> Nanos {
        self.course.bucket.times(self.climb.active)
    }

    fn bytes_per_second(&self) -> Bytes {
        Bytes(self.climb.bytes).times(1.0 / self.time().seconds())
    }

    /// Its share of the time from its start on.
    fn share(&self) -> f64 {
        self.climb.active / (self.climb.active + self.after().len() as f64)
    }

    fn goes_on_to_the_end(&self) -> bool {
        self.after().len() as f64 <= 3.0 * self.climb.stride() + 0.1 * self.climb.active
    }

    /// A process that ends takes its context with it, so a card that only returns to the climb's start has seen no end.
    fn was_given_back(&self) -> bool {
        let is_no_exit = |left| Bytes(self.climb.base) < Bytes(left) + BARE_CARD;
        self.course.memory == Memory::Card && self.life.left.is_some_and(is_no_exit)
    }

    fn led_to_running_out(&self) -> bool {
        matches!(self.course.end, End::RanOut { .. }) && self.life.left.is_none() && self.goes_on_to_the_end()
    }

    /// Otherwise it was a model that came in a moment, or one that had loaded and had no room for its first batch.
    fn ran_out_at_its_next_step(&self) -> bool {
        let is_larger =
            matches!(self.course.end, End::RanOut { refused: Some(refused), .. } if refused.0 / 4 > self.usual_step());
        !is_larger && self.time() >= Nanos::secs(1)
    }

    fn usual_step(&self) -> u64 {
        self.climb.bytes / self.climb.steps as u64
    }

    fn has_a_model_under_it(&self) -> bool {
        self.climb.base >= LARGEST_CONTEXT.0.max(self.climb.bytes / 3)
    }

    /// Whether the program had not yet shown that it can do without more.
    fn came_first(&self) -> bool {
        if self.shows_work(self.during()) {
            return !self.shows_work(self.before()) || !self.had_settled();
        }
        !self.has_a_model_under_it() || !self.had_settled()
    }

    /// Whether the floor had stood still for a while, at nearly the height at which the climb starts.
    fn had_settled(&self) -> bool {
        let floor = floor(&self.course.lows[self.life.buckets.start..=self.during().start]);
        let nearly = self.climb.base.saturating_sub(3 * self.usual_step());
        let still = floor.iter().filter(|&&bytes| bytes >= nearly).count() as f64;
        still >= (8.0 * self.climb.stride()).max(self.climb.active / 4.0)
    }

    /// The sizes of the falls that are larger than a step. Each shows twice, in the buckets on either side of it.
    fn falls(&self, buckets: Range<usize>) -> impl Iterator<Item = u64> {
        let Course { highs, lows, .. } = self.course;
        let falls = buckets.skip(1).map(|bucket| highs[bucket - 1].saturating_sub(lows[bucket]));
        falls.filter(|&fall| fall >= self.usual_step())
    }

    /// Whether phases were called more than a few times.
    fn has_calls(&self, buckets: Range<usize>) -> bool {
        self.work.calls.iter().filter(|call| buckets.contains(&self.course.bucket_of(call.from))).count()
            >= FEWEST_STEPS
    }

    /// That, or whether memory was taken and given back more than once.
    fn shows_work(&self, buckets: Range<usize>) -> bool {
        self.has_calls(buckets.clone()) || self.falls(buckets).count() >= 4
    }

    /// Loading may use buffers too, but none much larger than what it keeps.
    fn came_with_work(&self) -> bool {
        let given_back = self.falls(self.during()).fold(0, u64::saturating_add);
        given_back / 6 >= self.climb.bytes
            || self.has_calls(self.during())
            || self.is_busier(self.during(), self.after())
    }

    fn stopped_with_the_work(&self) -> bool {
        self.came_with_work() && !self.shows_work(self.after()) && !self.is_busier(self.after(), self.during())
    }

    fn work_began_after(&self) -> bool {
        let moves_only_then = self.shows_work(self.after()) && !self.shows_work(self.during());
        moves_only_then || self.is_busier(self.after(), self.during())
    }

    fn is_busier(&self, one: Range<usize>, other: Range<usize>) -> bool {
        match (self.mean_percent(one), self.mean_percent(other)) {
            (Some(one), Some(other)) => one >= 2.0 * other + OTHER_PERCENT,
            _ => false,
        }
    }

    /// Utilisation is read once a second, so a shorter stretch has none.
    fn mean_percent(&self, buckets: Range<usize>) -> Option<f64> {
        if self.course.time(buckets.len()) < Nanos::secs(1) {
            return None;
        }
        self.work.busy?.mean(self.course.time(buckets.start), self.course.time(buckets.end))
    }

    fn as_leak(&self) -> Leak {
        let over_seconds = self.course.time(self.climb.length()).seconds();
        Leak {
            growth_bytes: Bytes(self.climb.bytes),
            bytes_per_second: self.climb.bytes as f64 / over_seconds,
            from_seconds: self.course.time(self.during().start).seconds(),
            over_seconds,
            ..Leak::default()
        }
    }
}
