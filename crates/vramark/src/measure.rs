//! The ways to start a measurement.

use std::fmt::{Debug, Display};
use std::time::Duration;

use vramark_core::units::INTERVALS;
use vramark_core::{Bytes, Nanos};

use crate::{Measurement, Scope};

/// Runs `work`, and measures the peak GPU memory, host memory and time of this process and its descendants.
///
/// Use [`try_measure`] for work that returns a `Result`, so that a failure cannot pass for a small peak.
///
/// ```
/// let (length, measurement) = vramark::measure("load", |_| vec![1u8; 4096].len());
/// assert_eq!((length, measurement.name.as_str()), (4096, "load"));
/// println!("{:?} bytes in {} s", measurement.peak_bytes, measurement.seconds);
/// ```
pub fn measure<T>(name: &str, work: impl FnOnce(&Scope) -> T) -> (T, Measurement) {
    MeasureOptions::new().measure(name, work)
}

/// The same for work that can fail. After an `Err`, the report says so and no budget passes.
///
/// ```
/// let (weights, measurement) = vramark::try_measure("load", |_| std::fs::read("no-such-model.onnx"));
/// assert!(weights.is_err() && measurement.exception.is_some());
/// ```
pub fn try_measure<T, E: Display + Debug>(
    name: &str,
    work: impl FnOnce(&Scope) -> Result<T, E>,
) -> (Result<T, E>, Measurement) {
    MeasureOptions::new().try_measure(name, work)
}

/// Measures from now until [`Scope::stop`] or [`Scope::fail`]. This form suits async code.
///
/// The first measurement of a process blocks until the driver has started: for up to 3 s, or a minute with a budget.
///
/// ```
/// let scope = vramark::start("serve");
/// let weights = vec![1u8; 4096];
/// let measurement = scope.stop();
/// assert!(measurement.complete);
/// ```
pub fn start(name: &str) -> Scope {
    MeasureOptions::new().start(name)
}

/// A budget and other settings for a measurement.
///
/// ```
/// use vramark::{ErrorKind, GIB, MeasureOptions};
///
/// let ((), measurement) = MeasureOptions::new().budget(8 * GIB).measure("infer", |_| ());
/// // This never used a GPU, so it has not shown that it fits one.
/// assert_eq!(measurement.check_budget().unwrap_err().kind(), ErrorKind::BudgetInconclusive);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct MeasureOptions {
    pub(crate) budget: Option<Bytes>,
    pub(crate) interval: Nanos,
    pub(crate) sync: bool,
}

impl Default for MeasureOptions {
    fn default() -> Self {
        Self { budget: None, interval: Nanos::millis(1), sync: false }
    }
}

impl MeasureOptions {
    /// No budget, a sample every millisecond, and no waiting for the GPU.
    pub fn new() -> Self {
        Self::default()
    }

    /// The most that the process may hold on any one GPU, CUDA's context included. [`Measurement::check_budget`] then
    /// gives the verdict.
    pub fn budget(mut self, bytes: u64) -> Self {
        self.budget = Some(Bytes(bytes));
        self
    }

    /// The fastest sampling. One below 100 µs or above an hour is taken as that.
    pub fn interval(mut self, interval: Duration) -> Self {
        self.interval = Nanos::from(interval).clamp(*INTERVALS.start(), *INTERVALS.end());
        self
    }

    /// Whether to wait for the GPU's work at both ends, of phases too, so that the times include it. That also
    /// completes stream-ordered frees, such as `cudarc`'s, so that a phase does not start with the last one's memory.
    /// Waiting breaks a CUDA graph capture.
    pub fn sync(mut self, sync: bool) -> Self {
        self.sync = sync;
        self
    }

    /// As [`start`], with these settings.
    pub fn start(&self, name: &str) -> Scope {
        Scope::start(name, self.clone(), &[])
    }

    /// As [`measure`], with these settings.
    pub fn measure<T>(&self, name: &str, work: impl FnOnce(&Scope) -> T) -> (T, Measurement) {
        let scope = self.start(name);
        let output = work(&scope);
        (output, scope.stop())
    }

    /// As [`try_measure`], with these settings.
    pub fn try_measure<T, E: Display + Debug>(
        &self,
        name: &str,
        work: impl FnOnce(&Scope) -> Result<T, E>,
    ) -> (Result<T, E>, Measurement) {
        let scope = self.start(name);
        let output = work(&scope);
        let measurement = match &output {
            Ok(_) => scope.stop(),
            Err(error) => scope.fail(error),
        };
        (output, measurement)
    }
}
