//! The one step across summaries: how much faster each benchmark is than the first.

use crate::summary::Summary;

/// Sets each benchmark's speed-up, in items per second, over the first one that has a result.
pub fn set_speedups<'a>(summaries: impl IntoIterator<Item = &'a mut Summary>) {
    struct Speed {
        rate: f64,
        relative_spread: Option<f64>,
    }
    let mut base: Option<Speed> = None;
    for benchmark in summaries.into_iter().filter_map(|summary| summary.benchmark.as_mut()) {
        let (None, Some(rate), Some(latency)) =
            (&benchmark.error, benchmark.items_per_second, benchmark.latency_seconds)
        else {
            continue;
        };
        let relative_spread = latency.stddev.map(|stddev| stddev / latency.mean);
        let Some(base) = &base else {
            benchmark.speedup = Some(1.0);
            benchmark.speedup_uncertainty = relative_spread.and(Some(0.0));
            base = Some(Speed { rate, relative_spread });
            continue;
        };
        let speedup = rate / base.rate;
        benchmark.speedup = Some(speedup);
        benchmark.speedup_uncertainty =
            relative_spread.zip(base.relative_spread).map(|(own, of_base)| speedup * own.hypot(of_base));
    }
}
