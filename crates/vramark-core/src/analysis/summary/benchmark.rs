//! A benchmark's part of the summary, and its warnings.

use crate::Nanos;
use crate::analysis::metrics::{CallTimes, GpuMetrics, Laps};
use crate::recording::{Bench, FIRST_CALL_PHASE, STEADY_PHASES};
use crate::summary::{Benchmark, Gpu, Latency, Phase};
use crate::warning::{BenchWarning, Finding, GpuWarning, Warning};

pub struct Timed<'a> {
    bench: &'a Bench,
    laps: &'a Laps,
    times: CallTimes,
    latency: Option<Latency>,
}

impl<'a> Timed<'a> {
    pub fn new(bench: &'a Bench, laps: &'a Laps, times: CallTimes) -> Self {
        Self { bench, laps, latency: times.latency(), times }
    }

    pub fn warnings(&self, gpus: &[(&Gpu, &GpuMetrics)]) -> Vec<Warning> {
        let mut warnings = Vec::new();
        if let Some(latency) = self.latency {
            warnings
                .extend([self.times.outliers(latency), self.times.drift()].into_iter().flatten().map(Warning::Bench));
        }
        if let Some(growth) = self.laps.steady_growth_per_call() {
            warnings.push(Warning::Finding(Finding::GrowsPerCall(growth)));
        }
        for (gpu, metrics) in gpus.iter().filter(|(gpu, _)| gpu.was_used()) {
            let reasons = gpu.device_throttle_reasons.clone().unwrap_or_default();
            if !reasons.is_empty() {
                warnings.push(Warning::Gpu { gpu: gpu.label(), warning: GpuWarning::Throttled { reasons } });
            }
            if metrics.card.was_busy_before_the_start && gpu.other_processes > Some(0) {
                warnings.push(Warning::Gpu { gpu: gpu.label(), warning: GpuWarning::BusyNeighbour });
            }
        }
        if self.bench.interrupted {
            warnings.push(Warning::Bench(BenchWarning::Interrupted { calls: self.times.0.len() }));
        }
        warnings
    }

    pub fn into_benchmark(self, phases: &[Phase]) -> Benchmark {
        let Self { bench, laps, times, latency } = self;
        let peak_of = |names: &[&str]| {
            phases
                .iter()
                .filter(|phase| names.contains(&phase.name.as_str()))
                .filter_map(|phase| phase.peak_bytes)
                .max()
        };
        let per_second = latency.map(|latency| 1.0 / latency.mean).filter(|rate| rate.is_finite());
        Benchmark {
            device: bench.device.clone(),
            batch: bench.batch,
            clock: bench.clock.clone(),
            warmup: bench.warmup,
            runs: times.0.len(),
            load_seconds: bench.load_ns.map(Nanos::seconds),
            first_seconds: bench.first_ns.map(Nanos::seconds),
            latency_seconds: latency,
            per_second,
            items_per_second: per_second.map(|rate| rate * bench.batch as f64),
            speedup: None,
            speedup_uncertainty: None,
            first_peak_bytes: peak_of(&[FIRST_CALL_PHASE]),
            steady_peak_bytes: peak_of(&STEADY_PHASES),
            growth_per_call_bytes: laps.growth_per_call().map(|growth| growth.round() as i64),
            versions: bench.versions.clone(),
            notes: bench.notes.clone(),
            error: bench.error.clone(),
            times: times.0,
        }
    }
}
