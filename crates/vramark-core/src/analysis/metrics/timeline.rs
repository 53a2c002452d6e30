//! A step function of time, thinned to a fixed number of buckets without losing a peak.

use super::spans::Spans;
use crate::Nanos;

pub const BUCKETS: usize = 8000;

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
#[derive(Clone, Debug)]
struct Change {
    bucket: usize,
    range: Option<Range>,
    then: Option<u64>,
}

/// Only changes are stored, so a short or steady run costs next to nothing.
#[derive(Clone, Debug, Default)]
pub struct Series {
    span: Nanos,
    buckets: usize,
    changes: Vec<Change>,
}

impl Series {
    pub fn new(span: Nanos) -> Self {
        Self { span, buckets: BUCKETS, changes: Vec::new() }
    }

    /// For what is read only a few times a second.
    pub fn coarse(span: Nanos) -> Self {
        Self { buckets: BUCKETS / 8, ..Self::new(span) }
    }

    /// The value is `value` from `t` on, counted from the start. `None` is unknown.
    pub fn set(&mut self, t: Nanos, value: impl Into<Option<u64>>) {
        let before = self.changes.last().and_then(|last| last.then);
        let then = value.into();
        if before == then {
            return;
        }
        let bucket = (t.0 as f64 * self.buckets as f64 / self.span.0.max(1) as f64) as usize;
        let bucket = bucket.min(self.buckets.saturating_sub(1));
        match self.changes.last_mut() {
            Some(last) if last.bucket >= bucket => {
                last.range = Range::merge(last.range, Range::of(then));
                last.then = then;
            }
            _ => self.changes.push(Change { bucket, range: Range::merge(Range::of(before), Range::of(then)), then }),
        }
    }

    /// The whole span in `count` buckets. Those in which nothing was known are `None`.
    pub fn ranges(&self, count: usize) -> Vec<Option<Range>> {
        let part = |i: usize| {
            let from = i * self.buckets / count;
            let to = ((i + 1) * self.buckets / count).max(from + 1);
            let (earlier, later) = self.changes.split_at(self.changes.partition_point(|change| change.bucket < from));
            let inside = later.iter().take_while(|change| change.bucket < to).map(|change| change.range);
            inside.fold(Range::of(earlier.last().and_then(|change| change.then)), Range::merge)
        };
        (0..count).map(part).collect()
    }

    pub fn highest(&self) -> Option<u64> {
        self.changes.iter().filter_map(|change| Some(change.range?.high)).max()
    }
}

/// One GPU over time.
#[derive(Clone, Debug, Default)]
pub struct Timeline {
    pub held: Series,
    pub card: Series,
    /// What the lists showed other processes to hold.
    pub others: Series,
    /// The card's utilisation, in percent.
    pub busy: Series,
}

impl Timeline {
    pub fn new(span: Nanos) -> Self {
        Self {
            held: Series::new(span),
            card: Series::new(span),
            others: Series::coarse(span),
            busy: Series::coarse(span),
        }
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
    fn unknown_stretches_stay_unknown() {
        let mut series = Series::coarse(Nanos::secs(8));
        series.set(Nanos::millis(1500), 5);
        series.set(Nanos::millis(3500), None);
        series.set(Nanos::millis(6500), 0);
        let highs: Vec<_> = series.ranges(8).iter().map(|range| range.map(|range| range.high)).collect();
        assert_eq!(highs, [None, Some(5), Some(5), Some(5), None, None, Some(0), Some(0)]);
        assert_eq!(series.ranges(BUCKETS)[2001], Range::of(Some(5)));
    }
}
