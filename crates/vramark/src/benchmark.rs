//! The result of a benchmark.

use std::fmt;
use std::ops::Deref;

use vramark_core::summary;

use crate::Measurement;
use crate::figures::count;

/// A call's latency and memory. It is also the [`Measurement`] of all the calls, and prints as vramark's report.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use]
pub struct Benchmark {
    /// How many calls were made after the first, before any was timed.
    pub warmup: u32,
    /// How many were timed.
    pub runs: u32,
    /// The items in one call.
    pub batch: u64,
    /// The time of the first call, which often loads or compiles something.
    pub first_seconds: f64,
    /// The time of one call, with the wait for the GPU's work.
    pub latency_seconds: Latency,
    /// Calls a second. It is unknown if they were too short for the clock.
    pub per_second: Option<f64>,
    /// The same, times the batch.
    pub items_per_second: Option<f64>,
    /// The peak during the first call.
    pub first_peak_bytes: Option<u64>,
    /// The peak during all later calls.
    pub steady_peak_bytes: Option<u64>,
    /// How much more GPU memory was held after each timed call. Above 0, it may be a leak.
    pub growth_per_call_bytes: Option<i64>,
    /// Each timed call's seconds, in order.
    pub times: Vec<f64>,
    /// The measurement of all the calls. Its fields and methods also work on the benchmark itself.
    pub measurement: Measurement,
}

/// Statistics of the timed calls, in seconds.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Latency {
    /// Their mean.
    pub mean: f64,
    /// Their standard deviation. One call has none.
    pub stddev: Option<f64>,
    /// The fastest.
    pub min: f64,
    /// The middle one.
    pub median: f64,
    /// Nine in ten took no longer than this.
    pub p90: f64,
    /// 99 in 100 took no longer than this.
    pub p99: f64,
    /// The slowest.
    pub max: f64,
}

impl Benchmark {
    /// `None` if no calls were recorded.
    pub(crate) fn of(measurement: Measurement) -> Option<Self> {
        let benchmark = measurement.summary().benchmark.as_ref()?;
        let summary::Latency { mean, stddev, min, median, p90, p99, max } = benchmark.latency_seconds?;
        Some(Self {
            warmup: benchmark.warmup as u32,
            runs: benchmark.runs as u32,
            batch: benchmark.batch,
            first_seconds: benchmark.first_seconds?,
            latency_seconds: Latency { mean, stddev, min, median, p90, p99, max },
            per_second: benchmark.per_second,
            items_per_second: benchmark.items_per_second,
            first_peak_bytes: count(benchmark.first_peak_bytes),
            steady_peak_bytes: count(benchmark.steady_peak_bytes),
            growth_per_call_bytes: benchmark.growth_per_call_bytes,
            times: benchmark.times.clone(),
            measurement,
        })
    }
}

impl Deref for Benchmark {
    type Target = Measurement;

    fn deref(&self) -> &Measurement {
        &self.measurement
    }
}

impl fmt::Display for Benchmark {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.measurement.fmt(f)
    }
}
