//! Says whether a climb in a timeline is a leak, or a model that is loading, or a warm-up.
//!
//! The shapes can be the same, so it goes by what surrounds the climb. A leak grows with the work, and stops only when
//! the work does. Loading and warm-up come first, and the work goes on after them.

use std::ops::Range;

use super::climb::{Climb, FEWEST_STEPS, climbs};
use super::floor::floor;
use super::life::{End, Life, Memory};
use super::work::Work;
use crate::analysis::findings::NEARLY_FULL;
use crate::finding::Leak;
use crate::recording::{BARE_CARD, LARGEST_CONTEXT};
use crate::{Bytes, Nanos};

const SHORTEST: Nanos = Nanos::millis(1500);
/// Less than this share of what was held already is no growth to speak of.
const NEGLIGIBLE_SHARE: f64 = 0.002;
/// No model takes so long to load, and no warm-up keeps its pace for so long.
const LONGEST_START: Nanos = Nanos::secs(30 * 60);
/// In a second. Models load no slower than the first, and little but a model comes as fast as the second.
const SLOWEST_LOADING: Bytes = Bytes::mib(50);
pub const FAST_LOADING: Bytes = Bytes::mib(1024);
/// The buffers that loading uses add up to less than so many times what it keeps, with each counted twice.
const MOST_BUFFERS: u64 = 6;
/// With nothing else to go by, a climb that has stopped is a leak if it took this share of the time since it began.
const LEAST_SHARE: f64 = 1.0 / 3.0;
const LEAST_SHARE_WITHOUT_A_MODEL: f64 = 0.6;
/// A card that falls back sooner after a climb has finished a request, and not lost a process.
const SHORTEST_BEFORE_A_RESTART: Nanos = Nanos::secs(60);
/// One pass through a model piles up its activations within the first of these, in steps less than the second apart.
const LONGEST_PASS: Nanos = Nanos::secs(1);
const LONGEST_LAYER: Nanos = Nanos::millis(20);

#[derive(PartialEq)]
enum Cause {
    Leak,
    Loading,
    OnePass,
    WarmUp,
    GivenBack,
    TooSlight,
}

/// One for each life that has any. `capacity` is the most that the memory can grow to, where that is known.
pub fn find(work: Work, least: Bytes, capacity: Option<Bytes>) -> Vec<Leak> {
    let mut leaks = Vec::new();
    for life in work.course.lives().into_iter().chain(work.course.lives_before_restarts()) {
        let rise = |climb| Rise { work, life: &life, climb, capacity };
        let mut rises: Vec<Rise> = climbs(&work.course.lows[life.buckets.clone()]).into_iter().map(rise).collect();
        // What would pass for a warm-up is none if a leak goes on at its pace.
        let paces: Vec<Bytes> =
            rises.iter().filter(|rise| rise.cause(least) == Cause::Leak).map(Rise::bytes_per_second).collect();
        rises.retain(|rise| match rise.cause(least) {
            Cause::Leak => true,
            Cause::WarmUp => {
                paces.iter().any(|pace| (pace.times(0.67)..=pace.times(1.5)).contains(&rise.bytes_per_second()))
            }
            Cause::Loading | Cause::OnePass | Cause::GivenBack | Cause::TooSlight => false,
        });
        // A climb that is part of the one before it adds nothing.
        rises.dedup_by(|part, whole| part.climb.to <= whole.climb.to);
        leaks.extend(as_one_leak(&rises));
    }
    leaks
}

/// It is taken to have gone on where nothing was measured, as far as the floor afterwards bears that out.
fn as_one_leak(rises: &[Rise]) -> Option<Leak> {
    let (first, last) = (rises.first()?, rises.last()?);
    let course = first.work.course;
    let buckets = first.during().start..last.during().end;
    let seen: Bytes = rises.iter().map(|rise| Bytes(rise.climb.bytes)).sum();
    let measured = course.is_known[buckets.clone()].iter().filter(|&&is_known| is_known).count().max(1);
    let growth_bytes = seen.times(buckets.len() as f64 / measured as f64).min(Bytes(last.climb.top - first.climb.base));
    let over_seconds = course.time(buckets.len()).seconds();
    Some(Leak {
        growth_bytes,
        bytes_per_second: growth_bytes.0 as f64 / over_seconds,
        from_seconds: Some(course.time(buckets.start).seconds()),
        over_seconds,
        ..Leak::default()
    })
}

/// A climb in its surroundings.
struct Rise<'a> {
    work: Work<'a>,
    life: &'a Life,
    climb: Climb,
    capacity: Option<Bytes>,
}

/// The rules. The first that applies decides.
impl Rise<'_> {
    fn cause(&self, least: Bytes) -> Cause {
        let least = least.max(Bytes(self.climb.base).times(NEGLIGIBLE_SHARE));
        if self.climb.steps < FEWEST_STEPS || Bytes(self.climb.bytes) < least {
            Cause::TooSlight
        } else if self.was_given_back() {
            Cause::GivenBack
        } else if self.climb.slows_down(self.work.late_pace(self.during())) {
            Cause::WarmUp
        } else if self.led_to_running_out() {
            self.cause_of_running_out()
        } else if self.time() < SHORTEST {
            Cause::TooSlight
        } else if self.time() < LONGEST_START && self.work.is_busier(self.after(), self.during()) {
            Cause::Loading
        } else if self.looks_like_loading() {
            self.leak_or_loading()
        } else {
            self.leak_or_warm_up()
        }
    }

    fn cause_of_running_out(&self) -> Cause {
        if self.looks_like_one_pass() {
            return Cause::OnePass;
        }
        let is_above_a_model = self.climb.base >= LARGEST_CONTEXT.0.max(self.climb.bytes / 10);
        if is_above_a_model || !self.looks_like_loading() {
            return Cause::Leak;
        }
        // A model that is too large comes in a moment, and one that has loaded is refused its first batch.
        let is_a_batch = |refused: Bytes| refused.0 / 4 > self.climb.usual_step();
        match self.work.course.end {
            End::RanOut { refused: Some(refused), .. } if is_a_batch(refused) => Cause::Loading,
            _ if self.time() < Nanos::secs(1) => Cause::Loading,
            _ => Cause::Leak,
        }
    }

    fn leak_or_loading(&self) -> Cause {
        let work_began_after = self.shows_work(self.after()) && !self.shows_work(self.during());
        let goes_on_above_a_model = self.goes_on_to_the_end() && self.has_a_model_under_it();
        let is_too_fast = self.bytes_per_second() >= FAST_LOADING && !goes_on_above_a_model;
        let least_share = if self.has_a_model_under_it() { LEAST_SHARE } else { LEAST_SHARE_WITHOUT_A_MODEL };
        if work_began_after || is_too_fast || self.share() < least_share { Cause::Loading } else { Cause::Leak }
    }

    fn leak_or_warm_up(&self) -> Cause {
        let stopped_with_the_work = self.came_with_work() && !self.shows_work(self.after());
        if stopped_with_the_work || self.time() >= LONGEST_START || self.came_late() || self.share() >= LEAST_SHARE {
            Cause::Leak
        } else {
            Cause::WarmUp
        }
    }
}

/// The evidence.
impl Rise<'_> {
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
        self.work.course.bucket.times(self.climb.active)
    }

    fn bytes_per_second(&self) -> Bytes {
        Bytes(self.climb.bytes).times(1.0 / self.time().seconds())
    }

    /// Its share of the time from its start on.
    fn share(&self) -> f64 {
        self.climb.active / (self.climb.active + self.after().len() as f64)
    }

    /// What follows is no longer than a few of its waits, and a tenth of its time.
    fn goes_on_to_the_end(&self) -> bool {
        self.after().len() as f64 <= 3.0 * self.climb.usual_wait() + 0.1 * self.climb.active
    }

    /// A process that ends takes its context with it, so a card that only returns to the climb's start has seen no end.
    fn was_given_back(&self) -> bool {
        if let Some(held) = self.work.course.held_at_failure(self.life) {
            return held < self.climb.midway();
        }
        let Some(left) = self.life.left.filter(|_| self.work.course.memory == Memory::Card) else { return false };
        let fell_further = Bytes(self.climb.base) - Bytes(left);
        if self.life.may_go_on {
            fell_further < LARGEST_CONTEXT || self.time() < SHORTEST_BEFORE_A_RESTART
        } else {
            fell_further < BARE_CARD
        }
    }

    /// Where nobody saw the program fail, a card that it has filled stands for that.
    fn led_to_running_out(&self) -> bool {
        let ran_out = matches!(self.work.course.end, End::RanOut { .. }) && self.life.left.is_none();
        let is_full = self.capacity.is_some_and(|capacity| Bytes(self.climb.top) >= capacity.times(NEARLY_FULL));
        (ran_out || is_full) && self.goes_on_to_the_end()
    }

    fn looks_like_loading(&self) -> bool {
        self.time() < LONGEST_START && self.bytes_per_second() >= SLOWEST_LOADING && !self.came_with_work()
    }

    fn looks_like_one_pass(&self) -> bool {
        let usual_wait = self.work.course.bucket.times(self.climb.usual_wait());
        self.time() < LONGEST_PASS && usual_wait < LONGEST_LAYER && !self.work.has_calls(self.during())
    }

    /// It starts from more than a context, and from a third of what it adds.
    fn has_a_model_under_it(&self) -> bool {
        self.climb.base >= LARGEST_CONTEXT.0.max(self.climb.bytes / 3)
    }

    fn shows_work(&self, buckets: Range<usize>) -> bool {
        self.work.shows(buckets, self.climb.usual_step())
    }

    fn came_with_work(&self) -> bool {
        let buffers = self.work.falls(self.during(), self.climb.usual_step()).fold(0, u64::saturating_add);
        buffers / MOST_BUFFERS >= self.climb.bytes
            || self.work.has_calls(self.during())
            || self.work.is_busier(self.during(), self.after())
    }

    /// Whether the program had shown that it can do without more: by working, where work shows, and else by waiting.
    fn came_late(&self) -> bool {
        let was_under_way =
            if self.shows_work(self.during()) { self.shows_work(self.before()) } else { self.has_a_model_under_it() };
        was_under_way && self.had_settled()
    }

    /// Whether the floor had stood within three steps of the climb's start, for eight waits and a quarter of its time.
    fn had_settled(&self) -> bool {
        let floor = floor(&self.work.course.lows[self.life.buckets.start..=self.during().start]);
        let nearly = self.climb.base.saturating_sub(self.climb.usual_step().saturating_mul(3));
        let still = floor.iter().filter(|&&bytes| bytes >= nearly).count() as f64;
        still >= (8.0 * self.climb.usual_wait()).max(self.climb.active / 4.0)
    }
}
