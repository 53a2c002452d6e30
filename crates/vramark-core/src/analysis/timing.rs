//! A benchmark's statistics, and the signs that they should not be trusted.

use super::torch::Totals;
use crate::recording::{Bench, Record};
use crate::summary::{Benchmark, Latency, Summary};
use crate::warning::Concern;
use crate::{Bytes, Nanos};

/// The most timed calls in one benchmark.
const MAX_RUNS: usize = 10_000_000;

/// The phases that the harness marks.
const FIRST_CALL: &str = "first call";
/// The most that PyTorch's cache takes for one small tensor.
const SEGMENT: Bytes = Bytes::mib(32);
const STEADY: [&str; 2] = ["warm-up", "timed calls"];

#[derive(Default)]
pub struct Timing {
    bench: Option<Bench>,
    times: Vec<f64>,
    pub laps: Vec<Lap>,
}

/// A pause between timed calls: how many had been made, and what the program then held on all GPUs together.
pub struct Lap {
    pub calls: u64,
    pub held: Option<Bytes>,
    pub torch: Totals,
}

impl Lap {
    /// The growth of PyTorch's tensors, which its cache hides, and of all that is outside that cache.
    fn growth_since(&self, earlier: &Self) -> Option<f64> {
        let change = |from: Bytes, to: Bytes| to.0 as f64 - from.0 as f64;
        let tensors = change(earlier.torch.allocated, self.torch.allocated);
        let cache = change(earlier.torch.reserved, self.torch.reserved);
        let outside = change(earlier.held?, self.held?) - cache;
        // Beside a neighbour, the driver's figure can lag behind a growing cache.
        let outside = if cache > 0.0 { outside.max(0.0) } else { outside };
        // A cache grows in segments, so somewhat ahead of its tensors. Beyond that, it is itself what piles up.
        let is_cache_piling_up = cache > 0.0 && (tensors <= 0.0 || cache > 2.0 * tensors + SEGMENT.0 as f64);
        Some(outside + if is_cache_piling_up { cache } else { tensors })
    }
}

/// Interpolates between neighbours, as NumPy does by default.
fn percentile(sorted: &[f64], share: f64) -> f64 {
    let place = share * (sorted.len() - 1) as f64;
    let (low, high) = (sorted[place.floor() as usize], sorted[place.ceil() as usize]);
    low + (high - low) * place.fract()
}

fn sorted(times: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut times: Vec<f64> = times.collect();
    times.sort_by(f64::total_cmp);
    times
}

fn latency(times: &[f64]) -> Option<Latency> {
    let (order, count) = (sorted(times.iter().copied()), times.len() as f64);
    let (min, max, mean) = (*order.first()?, *order.last()?, times.iter().sum::<f64>() / count);
    let stddev =
        (count > 1.0).then(|| (times.iter().map(|time| (time - mean).powi(2)).sum::<f64>() / (count - 1.0)).sqrt());
    let [median, p90, p99] = [0.5, 0.9, 0.99].map(|share| percentile(&order, share));
    Some(Latency { mean, stddev, min, median, p90, p99, max })
}

impl Timing {
    pub fn observe(&mut self, record: &Record) {
        match record {
            Record::Bench(bench) => self.bench = Some(*bench.clone()),
            Record::Times { ns } => {
                self.times.extend(ns.iter().take(MAX_RUNS - self.times.len()).map(|ns| ns.seconds()))
            }
            _ => {}
        }
    }

    /// Adds the benchmark's keys and warnings, if the recording is one. `was_busy` has the GPUs that were before it.
    pub fn describe(self, summary: &mut Summary, was_busy: &[bool]) {
        let Some(bench) = &self.bench else { return };
        let latency = latency(&self.times);
        let growth = match (self.laps.first(), self.laps.last()) {
            (Some(first), Some(last)) if last.calls > first.calls => {
                last.growth_since(first).map(|growth| growth / (last.calls - first.calls) as f64)
            }
            _ => None,
        };
        let mut concerns = latency.map(|latency| self.doubts(latency)).unwrap_or_default();
        let rises = self.laps.windows(2).filter(|pair| pair[1].growth_since(&pair[0]) > Some(0.0)).count();
        concerns.extend(
            growth
                .filter(|&growth| rises >= 2 && rises + 2 >= self.laps.len() && growth > 0.0)
                .map(|growth| Concern::GrowsPerCall(Bytes(growth as u64))),
        );
        for (gpu, &was_busy) in summary.gpus.iter().zip(was_busy).filter(|(gpu, _)| gpu.peak_bytes > Some(Bytes::ZERO))
        {
            let reasons = gpu.device_throttle_reasons.as_ref().filter(|reasons| !reasons.is_empty());
            concerns
                .extend(reasons.map(|reasons| Concern::Throttled { gpu: gpu.label(), reasons: reasons.join(", ") }));
            concerns.extend(
                (was_busy && gpu.other_processes > Some(0)).then(|| Concern::BusyNeighbour { gpu: gpu.label() }),
            );
        }
        concerns.extend(bench.interrupted.then_some(Concern::Interrupted(self.times.len())));
        summary.warnings.extend(concerns.into_iter().map(Into::into));

        let peak = |names: &[&str]| {
            summary
                .phases
                .iter()
                .filter(|phase| names.contains(&&*phase.name))
                .filter_map(|phase| phase.peak_bytes)
                .max()
        };
        let per_second = latency.map(|latency| 1.0 / latency.mean).filter(|rate| rate.is_finite());
        summary.complete &= !bench.interrupted;
        summary.benchmark = Some(Benchmark {
            device: bench.device.clone(),
            batch: bench.batch,
            clock: bench.clock.clone(),
            warmup: bench.warmup,
            runs: self.times.len(),
            load_seconds: bench.load_ns.map(Nanos::seconds),
            first_seconds: bench.first_ns.map(Nanos::seconds),
            latency_seconds: latency,
            per_second,
            items_per_second: per_second.map(|rate| rate * bench.batch as f64),
            speedup: None,
            speedup_uncertainty: None,
            first_peak_bytes: peak(&[FIRST_CALL]),
            steady_peak_bytes: peak(&STEADY),
            growth_per_call_bytes: growth.map(|growth| growth.round() as i64),
            versions: bench.versions.clone(),
            notes: bench.notes.clone(),
            error: bench.error.clone(),
            times: self.times,
        });
    }

    fn doubts(&self, latency: Latency) -> Vec<Concern<'static>> {
        let (times, mut concerns) = (&self.times, Vec::new());
        let median = |part: &mut dyn Iterator<Item = f64>| percentile(&sorted(part), 0.5);
        let spread = |part: &[f64], centre: f64| median(&mut part.iter().map(|time| (time - centre).abs()));
        let limit = (latency.median + 15.0 * spread(times, latency.median)).max(2.0 * latency.median);
        let slow = times.iter().filter(|&&time| time > limit).count();
        // A few slow calls among many matter only if they move the mean.
        if slow > 0 && latency.mean > 1.05 * latency.median {
            concerns.push(Concern::Outliers { slow, of: times.len(), slowest: Nanos::from_seconds(latency.max) });
        }
        if let third @ 3.. = times.len() / 3 {
            let parts = [&times[..third], &times[times.len() - third..]];
            let [early, late] = parts.map(|part| median(&mut part.iter().copied()));
            let noise = spread(parts[0], early) + spread(parts[1], late);
            if (late - early).abs() > (0.1 * early).max(2.0 * noise).max(1e-6) {
                concerns.push(Concern::Drift { early: Nanos::from_seconds(early), late: Nanos::from_seconds(late) });
            }
        }
        concerns
    }
}

/// Sets each benchmark's speed-up, in items per second, over the first one that has a result.
pub fn set_speedups<'a>(summaries: impl IntoIterator<Item = &'a mut Summary>) {
    let mut base = None;
    for bench in
        summaries.into_iter().filter_map(|summary| summary.benchmark.as_mut()).filter(|bench| bench.error.is_none())
    {
        let (Some(rate), Some(latency)) = (bench.items_per_second, bench.latency_seconds) else { continue };
        let spread = latency.stddev.map(|stddev| stddev / latency.mean);
        let (is_base, (base_rate, base_spread)) = (base.is_none(), *base.get_or_insert((rate, spread)));
        bench.speedup = Some(rate / base_rate);
        bench.speedup_uncertainty =
            spread.zip(base_spread).map(|(a, b)| if is_base { 0.0 } else { rate / base_rate * (a * a + b * b).sqrt() });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn growth(from: [u64; 3], to: [u64; 3]) -> Option<f64> {
        let lap = |[held, reserved, allocated]: [u64; 3]| Lap {
            calls: 0,
            held: Some(Bytes(held)),
            torch: Totals { allocated: Bytes(allocated), reserved: Bytes(reserved) },
        };
        lap(to).growth_since(&lap(from))
    }

    #[test]
    fn tensors_count_once_whether_or_not_the_cache_grows_for_them() {
        assert_eq!(growth([1300, 1000, 100], [1300, 1000, 180]), Some(80.0));
        assert_eq!(growth([1300, 1000, 990], [1400, 1100, 1070]), Some(80.0));
        assert_eq!(growth([1300, 1000, 990], [1300, 1100, 1070]), Some(80.0));
    }

    #[test]
    fn a_cache_that_grows_by_itself_counts() {
        assert_eq!(growth([1300, 1000, 100], [1900, 1600, 100]), Some(600.0));
        assert_eq!(growth([300, 0, 0], [300 + (1 << 30), 1 << 30, 512]), Some(f64::from(1 << 30)));
    }

    #[test]
    fn memory_outside_pytorch_adds_to_that() {
        assert_eq!(growth([1300, 1000, 100], [1350, 1000, 180]), Some(130.0));
        assert_eq!(growth([300, 0, 0], [250, 0, 0]), Some(-50.0));
    }
}
