//! A step function of time, thinned to a fixed number of buckets without losing a peak.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::spans::{Spans, Track};
use crate::Nanos;
use crate::input::{Gap, LogClock};

pub const BUCKETS: usize = 8000;
/// A series of unknown length is stored in checkpoints, so it has fewer. It uses at least half of them.
const OPEN_ENDED_BUCKETS: usize = 2000;
const FIRST_SPAN: Nanos = Nanos::millis(1);

/// The lowest and the highest value in one bucket of time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range {
    pub low: u64,
    pub high: u64,
}

impl Range {
    fn merge(a: Option<Self>, b: Option<Self>) -> Option<Self> {
        a.into_iter().chain(b).reduce(|a, b| Self { low: a.low.min(b.low), high: a.high.max(b.high) })
    }

    fn of(value: Option<u64>) -> Option<Self> {
        value.map(|value| Self { low: value, high: value })
    }
}

/// A bucket in which the value changed, and the value at its end.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(from = "StoredChange", into = "StoredChange")]
struct Change {
    bucket: usize,
    range: Option<Range>,
    then: Option<u64>,
}

impl Change {
    fn absorb(&mut self, later: Self) {
        self.range = Range::merge(self.range, later.range);
        self.then = later.then;
    }
}

/// The same without keys, which would take most of a checkpoint.
#[derive(Serialize, Deserialize)]
struct StoredChange(usize, Option<[u64; 2]>, Option<u64>);

impl From<StoredChange> for Change {
    fn from(StoredChange(bucket, range, then): StoredChange) -> Self {
        Self { bucket, range: range.map(|[low, high]| Range { low: low.min(high), high }), then }
    }
}

impl From<Change> for StoredChange {
    fn from(Change { bucket, range, then }: Change) -> Self {
        Self(bucket, range.map(|range| [range.low, range.high]), then)
    }
}

/// Only changes are stored, so a short or steady run costs next to nothing.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Series {
    span: Nanos,
    /// The span doubles whenever it has been filled.
    is_open_ended: bool,
    buckets: usize,
    changes: Vec<Change>,
}

impl Series {
    /// `span` is `None` while it is unknown.
    pub fn new(span: impl Into<Option<Nanos>>) -> Self {
        match span.into() {
            Some(span) => Self { span, is_open_ended: false, buckets: BUCKETS, changes: Vec::new() },
            None => Self::open_ended(),
        }
    }

    fn open_ended() -> Self {
        Self { span: FIRST_SPAN, is_open_ended: true, buckets: OPEN_ENDED_BUCKETS, changes: Vec::new() }
    }

    /// For what is read only a few times a second.
    pub fn coarse(span: impl Into<Option<Nanos>>) -> Self {
        let fine = Self::new(span);
        Self { buckets: fine.buckets.min(BUCKETS / 8), ..fine }
    }

    /// The value is `value` from `t` on, counted from the start. `None` is unknown.
    pub fn set(&mut self, t: Nanos, value: impl Into<Option<u64>>) {
        let before = self.changes.last().and_then(|last| last.then);
        let then = value.into();
        if before == then {
            return;
        }
        self.make_room(t);
        self.add(Change { bucket: self.bucket_of(t), range: Range::merge(Range::of(before), Range::of(then)), then });
    }

    /// The value was `value` for a moment at `t`, which may be past.
    pub fn touch(&mut self, t: Nanos, value: u64) {
        self.make_room(t);
        let change = self.change_in(self.bucket_of(t));
        change.range = Range::merge(change.range, Range::of(Some(value)));
    }

    /// Nothing was read during `gap`, so the value before it does not stand for it.
    pub fn leave_blank(&mut self, gap: Gap) {
        let (first, last) = (self.bucket_of(gap.from), self.bucket_of(gap.to));
        let has_readings = self.changes.iter().any(|change| first < change.bucket && change.bucket < last);
        if last <= first + 1 || has_readings {
            return;
        }
        let stale = self.change_in(first).then;
        if gap.to < self.span {
            self.change_in(last);
        }
        self.change_in(first).then = None;
        if let Some(after) = self.changes.iter_mut().find(|change| change.bucket == last) {
            let ends = after.range.into_iter().flat_map(|range| [Some(range.low), Some(range.high)]);
            after.range = ends.filter(|&end| end != stale).map(Range::of).fold(Range::of(after.then), Range::merge);
        }
    }

    /// A bucket's change, which is made if the value stood still there.
    fn change_in(&mut self, bucket: usize) -> &mut Change {
        let position = self.changes.partition_point(|change| change.bucket < bucket);
        if self.changes.get(position).is_none_or(|change| change.bucket != bucket) {
            let value = self.changes[..position].last().and_then(|change| change.then);
            self.changes.insert(position, Change { bucket, range: Range::of(value), then: value });
        }
        &mut self.changes[position]
    }

    fn bucket_of(&self, t: Nanos) -> usize {
        let bucket = (t.0 as f64 * self.buckets as f64 / self.span.0.max(1) as f64) as usize;
        bucket.min(self.buckets.saturating_sub(1))
    }

    fn add(&mut self, change: Change) {
        match self.changes.last_mut() {
            Some(last) if last.bucket >= change.bucket => last.absorb(change),
            _ => self.changes.push(change),
        }
    }

    fn make_room(&mut self, t: Nanos) {
        while self.is_open_ended && t > self.span {
            self.span = self.span + self.span;
            for change in std::mem::take(&mut self.changes) {
                self.add(Change { bucket: change.bucket / 2, ..change });
            }
        }
    }

    /// Cuts an open-ended series to its length.
    pub fn end_at(&mut self, length: Nanos) {
        if !self.is_open_ended {
            return;
        }
        self.make_room(length);
        let last = self.bucket_of(length);
        let beyond = self.changes.split_off(self.changes.partition_point(|change| change.bucket <= last));
        for change in beyond {
            self.add(Change { bucket: last, ..change });
        }
        self.span = length;
        self.buckets = last + 1;
        self.is_open_ended = false;
    }

    pub fn is_consistent(&self) -> bool {
        let fits = self.buckets <= BUCKETS && self.changes.iter().all(|change| change.bucket < self.buckets);
        fits && self.span > Nanos::ZERO
    }

    /// The whole span in `count` buckets. Those in which nothing was known are `None`.
    pub fn ranges(&self, count: usize) -> Vec<Option<Range>> {
        // The changes before this position are those of earlier buckets.
        let mut position = 0;
        let part = |i: usize| {
            let from = i * self.buckets / count;
            let to = ((i + 1) * self.buckets / count).max(from + 1);
            position += self.changes[position..].iter().take_while(|change| change.bucket < from).count();
            let (earlier, later) = self.changes.split_at(position);
            let inside = later.iter().take_while(|change| change.bucket < to).map(|change| change.range);
            inside.fold(Range::of(earlier.last().and_then(|change| change.then)), Range::merge)
        };
        (0..count).map(part).collect()
    }

    pub fn span(&self) -> Nanos {
        self.span
    }

    pub fn buckets(&self) -> usize {
        self.buckets
    }

    /// In how many of them the value changed.
    pub fn steps(&self) -> usize {
        self.changes.len()
    }

    pub fn highest(&self) -> Option<u64> {
        self.changes.iter().filter_map(|change| Some(change.range?.high)).max()
    }

    /// The value at the end of the bucket that `t` is in.
    pub fn at(&self, t: Nanos) -> Option<u64> {
        self.changes[..self.changes.partition_point(|change| change.bucket <= self.bucket_of(t))].last()?.then
    }

    /// From its lowest value to its highest.
    pub fn spread(&self) -> u64 {
        self.changes.iter().map(|change| change.range).fold(None, Range::merge).map_or(0, |all| all.high - all.low)
    }

    pub fn highest_since(&self, t: Nanos) -> Option<u64> {
        self.ranges(self.buckets).into_iter().skip(self.bucket_of(t)).flatten().map(|range| range.high).max()
    }

    /// Of the buckets between two times in which anything was known.
    pub fn mean(&self, from: Nanos, to: Nanos) -> Option<f64> {
        let ranges = self.ranges(self.buckets);
        let known = ranges.get(self.bucket_of(from)..self.bucket_of(to))?.iter().flatten();
        let middles: Vec<f64> = known.map(|range| (range.low as f64 + range.high as f64) / 2.0).collect();
        (!middles.is_empty()).then(|| middles.iter().sum::<f64>() / middles.len() as f64)
    }
}

/// One GPU over time.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Timeline {
    /// The lower bound.
    pub held: Series,
    /// The upper bound, only where it is clearly higher.
    #[serde(default = "Series::open_ended")]
    pub at_most: Series,
    pub card: Series,
    /// What the lists showed other processes to hold.
    pub others: Series,
    /// The card's utilisation, in percent.
    pub busy: Series,
    /// Whose phases ran on it. This and the clock are filled in at the end.
    #[serde(skip)]
    pub tracks: BTreeSet<Track>,
    #[serde(skip)]
    pub clock: LogClock,
}

impl Timeline {
    pub fn new(span: Option<Nanos>) -> Self {
        Self {
            held: Series::new(span),
            at_most: Series::new(span),
            card: Series::new(span),
            others: Series::coarse(span),
            busy: Series::coarse(span),
            ..Self::default()
        }
    }

    pub fn end_at(&mut self, length: Nanos) {
        for series in self.series_mut() {
            series.end_at(length);
        }
    }

    pub fn leave_blank(&mut self, gap: Gap) {
        for series in self.series_mut() {
            series.leave_blank(gap);
        }
    }

    fn series(&self) -> impl Iterator<Item = &Series> {
        [&self.held, &self.at_most, &self.card, &self.others, &self.busy].into_iter()
    }

    fn series_mut(&mut self) -> impl Iterator<Item = &mut Series> {
        [&mut self.held, &mut self.at_most, &mut self.card, &mut self.others, &mut self.busy].into_iter()
    }

    pub fn steps(&self) -> usize {
        self.series().map(Series::steps).sum()
    }

    pub fn is_consistent(&self) -> bool {
        self.series().all(Series::is_consistent)
    }
}

/// The program over time, apart from its GPUs.
#[derive(Clone, Debug, Default)]
pub struct RunTimeline {
    /// What every series of the run spans.
    pub length: Nanos,
    pub host: Series,
    pub spans: Spans,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thinning_keeps_the_shortest_spike() {
        let mut series = Series::new(Nanos::secs(86_400));
        series.set(Nanos::ZERO, 1);
        series.set(Nanos::secs(50_000), 9);
        series.set(Nanos::secs(50_000) + Nanos(1), 2);
        let highs: Vec<_> = series.ranges(4).iter().map(|range| range.unwrap().high).collect();
        assert_eq!(highs, [1, 1, 9, 2]);
    }

    #[test]
    fn an_open_ended_series_stays_small_and_keeps_a_spike_in_its_place() {
        let mut series = Series::new(None);
        for second in 0..600_000 {
            series.set(Nanos::secs(second), if second == 155_000 { 9 } else { 1 + second % 2 });
        }
        assert!(series.changes.len() <= OPEN_ENDED_BUCKETS);
        series.end_at(Nanos::secs(600_000));
        let ranges: Vec<_> = series.ranges(4).into_iter().flatten().map(|range| (range.low, range.high)).collect();
        assert_eq!(ranges, [(1, 2), (1, 9), (1, 2), (1, 2)]);
    }

    fn highs(series: &Series) -> Vec<Option<u64>> {
        series.ranges(8).iter().map(|range| range.map(|range| range.high)).collect()
    }

    #[test]
    fn a_gap_ends_with_the_next_reading_whether_or_not_that_differs() {
        for next in [2, 5, 9] {
            let mut series = Series::new(Nanos::secs(8));
            series.set(Nanos::ZERO, 5);
            series.set(Nanos::millis(6500), next);
            series.leave_blank(Gap { from: Nanos::millis(1500), to: Nanos::millis(6500) });
            assert_eq!(highs(&series), [Some(5), Some(5), None, None, None, None, Some(next), Some(next)]);
        }
    }

    #[test]
    fn a_peak_that_is_learnt_of_later_is_put_in_its_place_and_does_not_last() {
        let mut series = Series::new(Nanos::secs(8));
        series.set(Nanos::ZERO, 1);
        series.set(Nanos::millis(5500), 2);
        series.touch(Nanos::millis(2500), 9);
        assert_eq!(highs(&series), [1, 1, 9, 1, 1, 2, 2, 2].map(Some));
    }

    #[test]
    fn unknown_stretches_stay_unknown() {
        let mut series = Series::coarse(Nanos::secs(8));
        series.set(Nanos::millis(1500), 5);
        series.set(Nanos::millis(3500), None);
        series.set(Nanos::millis(6500), 0);
        assert_eq!(highs(&series), [None, Some(5), Some(5), Some(5), None, None, Some(0), Some(0)]);
        assert_eq!(series.ranges(BUCKETS)[2001], Range::of(Some(5)));
    }
}
