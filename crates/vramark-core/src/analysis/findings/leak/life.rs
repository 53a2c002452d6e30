//! Cuts a timeline into the lives of programs. What leaves with a process was not given back.

use std::ops::Range;

use crate::analysis::metrics::Series;
use crate::recording::BARE_CARD;
use crate::{Bytes, Nanos};

/// A running measurement may be looked at often. One that ran out gets all that there are, since that can go quickly.
const MAX_BUCKETS: usize = 2000;
/// A process's memory leaves a card within so many buckets.
const FALLING: usize = 3;
/// A program may spend this share of its life on letting go before it exits, within the bounds below.
const TEARDOWN_SHARE: f64 = 0.05;
const LONGEST_TEARDOWN: Nanos = Nanos::secs(15);
/// Samples and lists can show a rise this much later than a block's own reading does.
const SAMPLING_LAG: Nanos = Nanos::millis(100);

/// Whose memory a timeline shows.
#[derive(Clone, Copy, PartialEq)]
pub enum Memory {
    Program,
    Card,
    Host,
}

impl Memory {
    /// The most that there is without a living process.
    fn vacant(self) -> u64 {
        if self == Self::Card { BARE_CARD.0 } else { 0 }
    }

    fn shortest_teardown(self) -> Nanos {
        if self == Self::Host { Nanos::secs(1) } else { Nanos::millis(300) }
    }
}

/// How the watching of a timeline ended.
#[derive(Clone, Copy, PartialEq)]
pub enum End {
    LivedOn,
    Exited,
    /// Whatever came after this moment is of no account.
    RanOut {
        at: Nanos,
        held: Bytes,
        refused: Option<Bytes>,
    },
}

/// A timeline in buckets of time. Where it is unknown, it stays as it was.
pub struct Course {
    pub memory: Memory,
    pub end: End,
    pub bucket: Nanos,
    pub lows: Vec<u64>,
    pub highs: Vec<u64>,
    pub is_known: Vec<bool>,
}

/// A stretch of buckets, without the teardown.
pub struct Life {
    pub buckets: Range<usize>,
    /// What was left after it, unless it lasted to the end.
    pub left: Option<u64>,
    /// Its end is only a deep fall, and may have been no exit.
    pub may_go_on: bool,
}

impl Course {
    pub fn new(series: &Series, length: Nanos, memory: Memory, end: End) -> Self {
        let most = if matches!(end, End::RanOut { .. }) { usize::MAX } else { MAX_BUCKETS };
        let count = series.buckets().clamp(1, most);
        let bucket = Nanos((length.0 / count as u64).max(1));
        let mut course = Self { memory, end, bucket, lows: Vec::new(), highs: Vec::new(), is_known: Vec::new() };
        // The buckets around a failure may have its aftermath.
        let count_used = if let End::RanOut { at, .. } = end { course.bucket_of(at).saturating_sub(1) } else { count };
        for range in series.ranges(count).into_iter().take(count_used) {
            let earlier = course.lows.last().copied().unwrap_or(0);
            course.lows.push(range.map_or(earlier, |range| range.low));
            course.highs.push(range.map_or(earlier, |range| range.high));
            course.is_known.push(range.is_some());
        }
        course
    }

    pub fn bucket_of(&self, t: Nanos) -> usize {
        (t.0 / self.bucket.0) as usize
    }

    pub fn time(&self, buckets: usize) -> Nanos {
        self.bucket.times(buckets as f64)
    }

    pub fn lives(&self) -> Vec<Life> {
        let mut lives = Vec::new();
        let mut from = 0;
        let is_alive = |low: u64| low > self.memory.vacant();
        for stretch in self.lows[..self.before_final_idle()].chunk_by(|&a, &b| is_alive(a) == is_alive(b)) {
            let to = from + stretch.len();
            let left = self.lows.get(to).copied();
            if is_alive(stretch[0]) {
                let has_exited = left.is_some() || self.end != End::LivedOn;
                lives.push(Life {
                    buckets: from..if has_exited { self.before_teardown(from..to) } else { to },
                    left,
                    may_go_on: false,
                });
            }
            from = to;
        }
        lives
    }

    /// On a card that something else uses too, an exit is only a deep fall. These are the stretches up to each.
    pub fn lives_before_restarts(&self) -> Vec<Life> {
        let mut lives = Vec::new();
        let mut from = 0;
        if self.memory != Memory::Card {
            return lives;
        }
        for (bucket, window) in self.lows.windows(1 + FALLING).enumerate() {
            let left = window.iter().copied().min().unwrap_or_default();
            if bucket >= from && window[1] < window[0] && left <= window[0] / 2 {
                lives.push(Life { buckets: from..bucket + 1, left: Some(left), may_go_on: true });
                from = bucket + FALLING;
            }
        }
        lives
    }

    /// A card with a desktop is never bare. It is idle at the end if it has fallen to the least that it ever held.
    fn before_final_idle(&self) -> usize {
        let idle = self.lows.iter().min().map_or(0, |&least| least.saturating_add(BARE_CARD.0));
        match self.lows.iter().rposition(|&low| low > idle) {
            Some(last_in_use) if self.memory == Memory::Card => last_in_use + 1,
            _ => self.lows.len(),
        }
    }

    /// The teardown begins where the end of a life is fullest.
    fn before_teardown(&self, life: Range<usize>) -> usize {
        let teardown = self.time(life.len()).times(TEARDOWN_SHARE);
        let buckets = 2 + self.bucket_of(teardown.clamp(self.memory.shortest_teardown(), LONGEST_TEARDOWN));
        let last = life.clone().rev().take(buckets).rev().max_by_key(|&bucket| self.lows[bucket]);
        last.map_or(life.end, |last| last + 1)
    }

    /// The least that was held from `t` to the end of the life around it. A timeline that is still catching up with
    /// `t` does not count, unless it falls.
    pub fn floor_at(&self, t: Nanos) -> Option<u64> {
        let bucket = self.bucket_of(t);
        let life = self.lives().into_iter().rfind(|life| life.buckets.start <= bucket)?;
        let last = life.buckets.end - 1;
        let caught_up = self.bucket_of(t + SAMPLING_LAG).min(last);
        let mut first = (bucket + 1).min(last);
        while first < caught_up && self.lows[first - 1] <= self.lows[first] {
            first += 1;
        }
        self.lows[first..=last].iter().copied().chain(self.held_at_failure(&life)).min()
    }

    /// It is exact, and shows what was given back too shortly before the failure for the timeline to have it.
    pub fn held_at_failure(&self, life: &Life) -> Option<u64> {
        match self.end {
            End::RanOut { held, .. } if self.memory == Memory::Program && life.left.is_none() => Some(held.0),
            _ => None,
        }
    }
}
