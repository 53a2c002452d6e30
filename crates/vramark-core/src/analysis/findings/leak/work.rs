//! The signs that a program was at work in a stretch of buckets: memory that comes and goes, calls, and utilisation.

use std::ops::Range;

use super::life::Course;
use crate::Nanos;
use crate::analysis::metrics::{Series, Spans};

/// Fewer may be the stages of a pipeline.
const FEWEST_CALLS: usize = 7;
/// Two, since each shows in the buckets on either side of it.
const FEWEST_FALLS: usize = 4;
/// From this utilisation on, a card is busy. With twice another's and this much more, it is busier.
const BUSY_PERCENT: f64 = 10.0;
/// Utilisation is read once a second, so a shorter stretch has none.
const SHORTEST_FOR_UTILISATION: Nanos = Nanos::secs(1);

#[derive(Clone, Copy)]
pub struct Work<'a> {
    pub course: &'a Course,
    /// The card's utilisation, where that says anything of this memory.
    pub busy: Option<&'a Series>,
    pub calls: &'a Spans,
}

impl Work<'_> {
    /// The sizes of the falls of `least` bytes or more. Each shows twice.
    pub fn falls(&self, buckets: Range<usize>, least: u64) -> impl Iterator<Item = u64> {
        let Course { highs, lows, .. } = self.course;
        buckets.skip(1).map(|bucket| highs[bucket - 1].saturating_sub(lows[bucket])).filter(move |&fall| fall >= least)
    }

    pub fn count_calls(&self, buckets: Range<usize>) -> usize {
        self.calls.iter().filter(|call| buckets.contains(&self.course.bucket_of(call.from))).count()
    }

    pub fn has_calls(&self, buckets: Range<usize>) -> bool {
        self.count_calls(buckets) >= FEWEST_CALLS
    }

    /// By calls, or by falls of `least` bytes or more.
    pub fn shows(&self, buckets: Range<usize>, least: u64) -> bool {
        self.has_calls(buckets.clone()) || self.falls(buckets, least).count() >= FEWEST_FALLS
    }

    fn percent(&self, buckets: Range<usize>) -> Option<f64> {
        if self.course.time(buckets.len()) < SHORTEST_FOR_UTILISATION {
            return None;
        }
        self.busy?.mean(self.course.time(buckets.start), self.course.time(buckets.end))
    }

    pub fn is_busier(&self, one: Range<usize>, other: Range<usize>) -> bool {
        self.percent(one).zip(self.percent(other)).is_some_and(|(one, other)| one >= 2.0 * other + BUSY_PERCENT)
    }

    /// The utilisation in the second half as a share of its mean, where that is known.
    pub fn late_pace(&self, buckets: Range<usize>) -> Option<f64> {
        let second_half = buckets.start.midpoint(buckets.end)..buckets.end;
        Some(self.percent(second_half)? / self.percent(buckets).filter(|&mean| mean >= BUSY_PERCENT)?)
    }
}
