//! A benchmark's part of the summary, and its warnings.

use crate::Nanos;
use crate::analysis::metrics::{CallTimes, GpuMetrics, Laps};
use crate::recording::{Bench, FIRST_CALL_PHASE, TIMED_PHASE, WARM_UP_PHASE};
use crate::summary::{Benchmark, Gpu, Latency, Phase, describe_inputs};
use crate::warning::{BenchWarning, Finding, GpuWarning, Warning};

/// The time that a shell takes to start varies by too large a part of a shorter command.
const SHORTEST_COMMAND: Nanos = Nanos::millis(5);

pub struct Timed<'a> {
    bench: &'a Bench,
    laps: &'a Laps,
    times: CallTimes,
    latency: Option<Latency>,
}

impl<'a> Timed<'a> {
    pub fn new(bench: &'a Bench, laps: &'a Laps, times: CallTimes) -> Self {
        Self { bench, laps, latency: times.calls.latency(), times }
    }

    pub fn warnings(&self, gpus: &[(&Gpu, &GpuMetrics)]) -> Vec<Warning> {
        let mut warnings: Vec<Warning> = self.doubts_about_the_times().into_iter().map(Warning::Bench).collect();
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
            warnings.push(Warning::Bench(BenchWarning::Interrupted { calls: self.times.calls.0.len() }));
        }
        warnings
    }

    fn doubts_about_the_times(&self) -> Vec<BenchWarning> {
        let mut doubts = Vec::new();
        let Some(latency) = self.latency else { return doubts };
        if self.bench.unread_iterator {
            doubts.push(BenchWarning::UnreadIterator);
        }
        if !self.bench.cpu_nodes.is_empty() {
            doubts.push(BenchWarning::PartialCpuFallback(self.bench.cpu_nodes.clone()));
        }
        if !self.bench.decisive_guesses.is_empty() {
            doubts.push(BenchWarning::DecisiveGuesses(self.bench.decisive_guesses.clone()));
        }
        if self.bench.shell_ns.is_some() && latency.median < SHORTEST_COMMAND.seconds() {
            doubts.push(BenchWarning::ShortCommand { shortest: SHORTEST_COMMAND });
        } else {
            doubts.extend(self.times.calls.outliers(latency));
            doubts.extend(self.times.calls.drift());
        }
        doubts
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
        let runs = times.calls.0.len();
        let items_per_call = bench.batch as f64 * bench.streamed_items.map_or(1.0, |items| items as f64 / runs as f64);
        let notes = describe_inputs(&[&bench.inputs]).into_iter().chain(bench.notes.iter().cloned());
        Benchmark {
            device: bench.device.clone(),
            batch: bench.batch,
            parameters: bench.parameters.clone(),
            lacks_parameters: false,
            unit: bench.unit.clone(),
            clock: bench.clock.clone(),
            pause_seconds: bench.pause_ns.map(Nanos::seconds),
            shell_seconds: bench.shell_ns.map(Nanos::seconds),
            warmup: bench.warmup,
            runs,
            load_seconds: bench.load_ns.map(Nanos::seconds),
            first_seconds: bench.first_ns.map(Nanos::seconds),
            latency_seconds: latency,
            streamed_items: bench.streamed_items,
            first_item_seconds: times.first_items.latency(),
            next_item_seconds: times.next_items.latency(),
            per_second,
            items_per_second: per_second.map(|rate| rate * items_per_call),
            speedup: None,
            speedup_uncertainty: None,
            relative_speed: None,
            relative_speed_uncertainty: None,
            first_peak_bytes: peak_of(&[FIRST_CALL_PHASE]),
            steady_peak_bytes: peak_of(&[WARM_UP_PHASE, TIMED_PHASE]),
            growth_per_call_bytes: laps.growth_per_call().map(|growth| growth.round() as i64),
            versions: bench.versions.clone(),
            inputs: bench.inputs.clone(),
            notes: notes.collect(),
            error: bench.error.clone(),
            times: times.calls.0,
        }
    }
}
