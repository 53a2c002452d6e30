//! The ways to start a benchmark.

use std::convert::Infallible;
use std::hint::black_box;
use std::time::Duration;

use vramark_core::Nanos;
use vramark_core::recording::Bench;
use vramark_probe::sampler::Patience;
use vramark_probe::timing::{self, Counts, MAX_RUNS, MAX_UNIT_LENGTH, Stopped};

use crate::failure::Failure;
use crate::process::{Caller, this_process};
use crate::{Benchmark, Error, ErrorKind, MeasureOptions};

/// Times `call`, waiting for the GPU's work after each call, and measures its memory.
///
/// It is called once on its own, a few times more to warm up, and then for two seconds: at least 10 times, and at most 100,000.
/// The call returns nothing, so that a failure cannot be timed unnoticed: for a `Result`, use [`try_bench`].
///
/// ```
/// use std::hint::black_box;
///
/// let numbers = vec![1u64; 1000];
/// let benchmark = vramark::bench("sum", || _ = black_box(black_box(&numbers).iter().sum::<u64>()))?;
/// assert!(benchmark.runs >= 10);
/// println!("{} s a call", benchmark.latency_seconds.median);
/// # Ok::<(), vramark::Error>(())
/// ```
///
/// # Errors
/// [`ErrorKind::Driver`] if the GPU's work faulted.
pub fn bench(name: &str, call: impl FnMut()) -> Result<Benchmark, Error> {
    BenchOptions::new().bench(name, call)
}

/// The same for a call that can fail. What it returns is dropped within its time, except the first call's output,
/// which is kept until its memory has been read.
///
/// ```
/// let failed = vramark::try_bench("parse", || "eight".parse::<u32>()).unwrap_err();
/// assert_eq!(failed.kind(), vramark::ErrorKind::CallFailed);
/// ```
///
/// # Errors
/// Also [`ErrorKind::CallFailed`], at the first `Err`.
pub fn try_bench<T, E>(name: &str, call: impl FnMut() -> Result<T, E>) -> Result<Benchmark, Error>
where
    E: Into<Box<dyn std::error::Error + Send + Sync>>,
{
    BenchOptions::new().try_bench(name, call)
}

/// The counts and other settings for a benchmark. One that is out of range gives [`ErrorKind::Usage`] when it starts.
///
/// ```
/// let mut calls = 0;
/// let options = vramark::BenchOptions::new().warmup(2).runs(5).batch(8).unit("images");
/// let benchmark = options.bench("count", || calls += 1)?;
/// assert_eq!((calls, benchmark.times.len()), (1 + 2 + 5, 5));
/// # Ok::<(), vramark::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct BenchOptions {
    counts: Counts,
    batch: u64,
    unit: Option<String>,
    pause: Duration,
    measuring: MeasureOptions,
}

impl Default for BenchOptions {
    fn default() -> Self {
        Self {
            counts: Counts::default(),
            batch: 1,
            unit: None,
            pause: Duration::ZERO,
            measuring: MeasureOptions::new(),
        }
    }
}

impl BenchOptions {
    /// The settings of [`bench()`].
    pub fn new() -> Self {
        Self::default()
    }

    /// How many calls follow the first, before any is timed. By default 10, or as many as fit in a second.
    pub fn warmup(mut self, calls: u32) -> Self {
        self.counts.warmup = Some(calls);
        self
    }

    /// How many calls are timed, up to ten million. By default as many as fit in two seconds, from 10 to 100,000.
    pub fn runs(mut self, calls: u32) -> Self {
        self.counts.runs = Some(calls);
        self
    }

    /// The items in one call, for [`Benchmark::items_per_second`].
    pub fn batch(mut self, items: u64) -> Self {
        self.batch = items;
        self
    }

    /// What the report calls an item, like `tokens`.
    pub fn unit(mut self, word: &str) -> Self {
        self.unit = Some(word.trim().into());
        self
    }

    /// Idle time before each call, as between a server's requests. It is not timed.
    pub fn pause(mut self, time: Duration) -> Self {
        self.pause = time;
        self
    }

    /// As [`MeasureOptions::budget`], for all the calls. A benchmark over its budget is still `Ok`, with its figures:
    /// [`check_budget`](crate::Measurement::check_budget) gives the verdict.
    pub fn budget(mut self, bytes: u64) -> Self {
        self.measuring = self.measuring.budget(bytes);
        self
    }

    /// As [`bench()`], with these settings.
    pub fn bench(&self, name: &str, mut call: impl FnMut()) -> Result<Benchmark, Error> {
        self.try_bench(name, || {
            call();
            Ok::<(), Infallible>(())
        })
    }

    /// As [`try_bench`], with these settings.
    pub fn try_bench<T, E>(&self, name: &str, mut call: impl FnMut() -> Result<T, E>) -> Result<Benchmark, Error>
    where
        E: Into<Box<dyn std::error::Error + Send + Sync>>,
    {
        let asked = self.checked().map_err(|problem| Error::new(ErrorKind::Usage, problem))?;
        _ = this_process().sampler.await_start(Patience::Full, &Caller);
        let scope = self.measuring.start(name);
        let timed = timing::time_calls(asked, self.counts, |mark| scope.mark(mark), || black_box(call()));
        if let Err(stopped) = timed {
            return Err(match stopped {
                Stopped::Call(error) => {
                    let error = error.into();
                    scope.end(Some(Failure::of(&error)));
                    Error::new(ErrorKind::CallFailed, format!("a call of {name} failed")).caused_by(error)
                }
                Stopped::Cuda(error) => {
                    Error::new(ErrorKind::Driver, format!("{error}; the GPU's work of {name} may have faulted"))
                }
            });
        }
        Benchmark::of(scope.stop()).ok_or_else(|| Error::new(ErrorKind::Usage, "a benchmark cannot go on after a fork"))
    }

    /// What the recording is to say of these settings, or what is wrong with them.
    fn checked(&self) -> Result<Bench, String> {
        if let Some(runs) = self.counts.runs
            && !(1..=MAX_RUNS).contains(&runs)
        {
            return Err(format!("runs: {runs} is not from 1 to {MAX_RUNS}"));
        }
        if self.batch == 0 {
            return Err("batch: a call has at least 1 item".into());
        }
        if let Some(unit) = &self.unit
            && !(1..=MAX_UNIT_LENGTH).contains(&unit.chars().count())
        {
            return Err(format!("unit: {unit:?} is not a word of up to {MAX_UNIT_LENGTH} characters, like \"tokens\""));
        }
        let pause_ns = (!self.pause.is_zero()).then(|| Nanos::from(self.pause));
        Ok(Bench { batch: self.batch, unit: self.unit.clone(), pause_ns, ..Bench::default() })
    }
}
