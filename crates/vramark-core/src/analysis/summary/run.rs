//! Puts the summary together.

use std::collections::BTreeSet;

use super::benchmark::Timed;
use super::facts::Facts;
use super::{gpu, gpu_warnings, late_start, lines, run_warnings};
use crate::Bytes;
use crate::analysis::attribution::{Enforcement, Hindsight, Scan, UnderLimit, blind_spots};
use crate::analysis::findings::stray_contexts::{self, RankOnGpus};
use crate::analysis::metrics::{CallTimes, GpuMetrics, Metrics, RunTimeline, Timeline};
use crate::analysis::thinning::Accord;
use crate::doubt::{BlindSpot, Failure};
use crate::input::Clock;
use crate::summary::{Budget, Gpu, Method, SCHEMA, SIGN_OF_USE, Sampling, Summary};
use crate::verdict::Evidence;
use crate::verdict::budget::{self, Outcome};
use crate::warning::{Loophole, RunWarning, Warning};

#[derive(Default)]
pub struct Analysis {
    pub summary: Summary,
    /// One for each of the summary's GPUs.
    pub timelines: Vec<Timeline>,
    pub run_timeline: RunTimeline,
    pub enforcement: Enforcement,
    /// What a card needs for the program beyond its peak: the driver lists it under no process.
    pub unlisted_overhead: Bytes,
}

impl Analysis {
    pub(in crate::analysis) fn build(
        facts: &Facts,
        mut metrics: Metrics,
        call_times: CallTimes,
        budget: Option<Bytes>,
    ) -> Self {
        let Facts { source, scan, attribution, .. } = *facts;
        let header = facts.header();
        let stop = scan.stop.clone().unwrap_or_default();
        metrics.end_at(scan.length());
        let unfinished = metrics.close_unfinished_phases(Hindsight { scan, attribution });
        let worker_ranks: BTreeSet<u32> = attribution.workers.values().map(|place| place.rank).collect();

        // The figures.
        let (numbers, gpus) = gpu::all(facts, &metrics);
        let watched: Vec<(&Gpu, &GpuMetrics)> = gpus.iter().zip(numbers.iter().map(|gpu| &metrics.gpus[gpu])).collect();
        let largest = |figure: fn(&Gpu) -> Option<Bytes>| gpus.iter().filter_map(figure).max();
        let peak_bytes = largest(|gpu| gpu.peak_bytes);
        let timed = scan.bench.as_ref().map(|bench| Timed::new(bench, &metrics.laps, call_times));

        // How far they can be trusted.
        let UnderLimit { enforcement, loophole } = under_limit(facts, &watched);
        let mut blind_spots = blind_spots::of(source, scan, numbers.iter().copied().zip(&gpus), loophole.as_ref());
        if facts.accord == Accord::Mistaken {
            blind_spots.push(BlindSpot::ThinnedInError);
        }
        let complete = !blind_spots.iter().any(BlindSpot::cuts_short);
        let seen_on_gpu = attribution.owners.found_the_program() || gpus.iter().any(shows_the_program);
        let bench_error = scan.bench.as_ref().and_then(|bench| bench.error.as_ref());
        let failure = Failure::of(bench_error, stop.exception.as_deref(), stop.exit_code);
        let evidence = Evidence { failure, peak: peak_bytes, blind_spots: &blind_spots, seen_on_gpu, gpus: &gpus };
        let outcome = budget.map(|bytes| budget::judge(&evidence, bytes));
        let budget = budget.zip(outcome.as_ref()).map(|(bytes, outcome)| Budget { bytes, verdict: outcome.verdict() });

        // The warnings, in the order in which they are read.
        let mut warnings: Vec<Warning> = gpus.iter().flat_map(gpu_warnings::findings).collect();
        warnings.extend(run_warnings::of_source(facts));
        for (gpu, gpu_metrics) in &watched {
            warnings.extend(gpu_warnings::of_figures(facts, gpu, gpu_metrics));
        }
        warnings.extend(run_warnings::of_watching(facts, &watched, seen_on_gpu, loophole));
        warnings.extend(lines::warnings(facts, &numbers, &gpus));
        warnings.extend(run_warnings::of_phases(facts, &metrics.phases, unfinished, complete));
        if let Some(bounds) = metrics.host.open_bounds() {
            warnings.push(Warning::Run(RunWarning::HostMemoryUnknown(bounds)));
        }
        if let Some(timed) = &timed {
            warnings.extend(timed.warnings(&watched));
        }
        let workers: Vec<_> = worker_ranks.iter().map(|&rank| RankOnGpus::of_worker(rank, &gpus)).collect();
        warnings.extend(stray_contexts::find(&workers).map(Warning::Job));
        if let Some(Outcome::Unknown(doubt)) = outcome {
            warnings.push(Warning::BudgetInconclusive(doubt));
        }

        let lacks_phases = metrics.phases.dropped_calls || metrics.phases.lost.is_some();
        let (phases, spans) = metrics.phases.finish(scan.start_time(), scan.stop_time());
        let own_place = if worker_ranks.is_empty() { header.place } else { None };
        let places = attribution.workers.values().chain(&own_place);
        let mut summary = Summary {
            schema: SCHEMA,
            kind: header.kind,
            name: header.name.clone(),
            command: header.command.clone(),
            host: header.host.clone(),
            rank: own_place.map(|place| place.rank),
            world_size: places.filter_map(|place| place.world_size).max(),
            worker_ranks: Vec::from_iter(worker_ranks),
            started_unix_seconds: header.started_unix_seconds,
            driver_version: scan.driver_version.clone(),
            complete,
            exit_code: stop.exit_code,
            exception: stop.exception,
            seconds: facts.has_times().then(|| scan.length().seconds()),
            seen_on_gpu,
            peak_bytes,
            peak_at_most_bytes: largest(|gpu| gpu.peak_at_most_bytes),
            growth_bytes: largest(|gpu| gpu.growth_bytes),
            all_gpus_peak_bytes: if source.clock == Clock::PerGpu {
                None
            } else {
                metrics.all_gpus_peak.max(peak_bytes)
            },
            host_peak_bytes: metrics.host.peak(),
            torch: metrics.torch.overall(),
            benchmark: timed.map(|timed| timed.into_benchmark(&phases)),
            gpus,
            phases,
            sampling: metrics.stated_sampling.unwrap_or_else(|| sampling_by_heartbeats(scan)),
            budget,
            limit_bytes: header.limit_bytes,
            warnings,
            blind_spots,
            lacks_phases,
        };
        if scan.gpus.values().any(|gpu| scan.started_without(gpu)) {
            late_start::forget_in_summary(&mut summary);
        }
        let timelines = numbers.iter().filter_map(|gpu| metrics.gpus.remove(gpu)).map(|gpu| gpu.timeline).collect();
        let run_timeline = RunTimeline { length: scan.length(), host: metrics.host.into_series(), spans };
        Self { summary, timelines, run_timeline, enforcement, unlisted_overhead: facts.levels.unlisted_overhead() }
    }
}

/// Whether a GPU shows the program in some other way than by a process list.
fn shows_the_program(gpu: &Gpu) -> bool {
    match gpu.method {
        Some(Method::Device | Method::Traced) => true,
        Some(Method::DeviceDelta) => gpu.peak_bytes >= Some(SIGN_OF_USE),
        _ => false,
    }
}

/// The worst of all GPUs.
fn under_limit(facts: &Facts, gpus: &[(&Gpu, &GpuMetrics)]) -> UnderLimit {
    let mut worst = UnderLimit { enforcement: Enforcement::Kept, loophole: None };
    let Some(limit) = facts.header().limit_bytes else { return worst };
    for (gpu, metrics) in gpus {
        let listed = facts.attribution.processes_on(metrics.scan.identity.gpu);
        let on_gpu = UnderLimit::new(limit, gpu, &metrics.tracer, listed);
        worst.enforcement = worst.enforcement.max(on_gpu.enforcement);
        worst.loophole = worst.loophole.or(on_gpu.loophole);
    }
    if let Some(detail) = facts.scan.tracer_failures.first() {
        worst.enforcement = Enforcement::Escaped;
        worst.loophole.get_or_insert_with(|| Loophole::TracerFailed { detail: detail.clone() });
    }
    worst
}

fn sampling_by_heartbeats(scan: &Scan) -> Sampling {
    if scan.samples == 0 {
        return Sampling::default();
    }
    Sampling {
        samples: scan.samples,
        interval_seconds: Some(scan.length().seconds() / scan.samples as f64),
        longest_gap_seconds: Some(scan.longest_gap.seconds()),
    }
}
