//! Puts the summary together.

use std::collections::BTreeSet;

use super::benchmark::Timed;
use super::facts::Facts;
use super::{estimate, findings, gpu, gpu_warnings, late_start, lines, run_warnings, tracks};
use crate::Bytes;
use crate::analysis::attribution::{Enforcement, Hindsight, Scan, UnderLimit, blind_spots};
use crate::analysis::findings::stray_contexts::{self, RankOnGpus};
use crate::analysis::metrics::{CallTimes, GpuMetrics, Metrics, RunTimeline, Timeline};
use crate::analysis::thinning::Accord;
use crate::doubt::{BlindSpot, Failure};
use crate::input::Clock;
use crate::recording::{BlockPeaks, BlockPeaksOnGpu, KeptAtEdges, Kind};
use crate::summary::{Budget, Gpu, Method, SCHEMA, SIGN_OF_USE, Sampling, Summary};
use crate::verdict::Evidence;
use crate::verdict::budget::{self, Outcome};
use crate::warning::{Finding, Loophole, RunWarning, Warning};

#[derive(Default)]
pub struct Analysis {
    pub summary: Summary,
    /// These two have an item for each of the summary's GPUs.
    pub timelines: Vec<Timeline>,
    pub kept_at_edges: Vec<Option<KeptAtEdges>>,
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
        finish_timelines(facts, &mut metrics);
        let unfinished = metrics.close_unfinished_phases(Hindsight { scan, attribution });
        let worker_ranks: BTreeSet<u32> = attribution.workers.values().map(|place| place.rank).collect();

        // The figures.
        let (numbers, mut gpus) = gpu::all(facts, &metrics);
        let spans = metrics.phases.all_spans(scan.start_time(), scan.stop_time());
        for (number, tracks) in numbers.iter().zip(tracks::by_gpu(&spans, &numbers, &gpus)) {
            metrics.gpus.entry(*number).and_modify(|gpu| gpu.timeline.tracks = tracks);
        }
        findings::add_to_gpus(facts, &metrics, &spans, &numbers, &mut gpus);
        let host_leak = findings::host_leak(facts, &metrics, &spans);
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
        let mut warnings: Vec<Warning> =
            watched.iter().flat_map(|(gpu, metrics)| gpu_warnings::findings(facts, gpu, metrics)).collect();
        warnings.extend(host_leak.clone().map(|leak| Warning::Finding(Finding::HostLeak(Box::new(leak)))));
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
        let kept_at_edges = watched.iter().map(|(_, gpu)| gpu.kept_at_edges(&metrics.torch)).collect();
        let phases = metrics.phases.finish(scan.stop_time());
        let own_place = if worker_ranks.is_empty() { header.place } else { None };
        let places = attribution.workers.values().chain(&own_place);
        let mut summary = Summary {
            schema: SCHEMA,
            kind: header.kind,
            name: header.name.clone(),
            command: header.command.clone(),
            file: None,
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
            host_leak,
            torch: metrics.torch.overall(),
            benchmark: timed.map(|timed| timed.into_benchmark(&phases)),
            gpus,
            phases,
            sampling: metrics.stated_sampling.unwrap_or_else(|| sampling_by_heartbeats(scan)),
            budget,
            limit_bytes: header.limit_bytes,
            estimate: None,
            warnings,
            blind_spots,
            lacks_phases,
        };
        if scan.gpus.values().any(|gpu| scan.started_without(gpu)) {
            late_start::forget_in_summary(&mut summary);
        }
        if header.kind == Kind::Estimate {
            let budget = summary.budget.map(|budget| budget.bytes);
            return Self { summary: estimate::of(facts, summary, budget), ..Self::default() };
        }
        let timelines = numbers.iter().filter_map(|gpu| metrics.gpus.remove(gpu)).map(|gpu| gpu.timeline).collect();
        let run_timeline = RunTimeline { length: scan.length(), host: metrics.host.into_series(), spans };
        let unlisted_overhead = facts.levels.unlisted_overhead();
        Self { summary, timelines, kept_at_edges, run_timeline, enforcement, unlisted_overhead }
    }

    /// For a run that a page will not draw.
    pub fn forget_timelines(&mut self) {
        self.timelines = Vec::new();
        self.run_timeline = RunTimeline::default();
    }

    /// A recording without an end reads as cut short. Only its maker knows that it goes on.
    pub fn still_running(mut self) -> Self {
        for warning in &mut self.summary.warnings {
            if matches!(warning, Warning::Run(RunWarning::CutShort)) {
                *warning = Warning::Run(RunWarning::StillRunning);
            }
        }
        self
    }

    /// What a block tells the `vramark run` around it.
    pub fn block_peaks(&self) -> BlockPeaks {
        let on_gpu = |(gpu, &kept): (&Gpu, _)| BlockPeaksOnGpu {
            uuid: gpu.uuid.clone(),
            own: match gpu.method {
                Some(Method::Process | Method::Traced) => gpu.peak(),
                _ => None,
            },
            card: gpu.device_peak_bytes,
            kept,
        };
        let gpus = self.summary.gpus.iter().zip(&self.kept_at_edges).map(on_gpu).collect();
        BlockPeaks { gpus, torch: self.summary.torch }
    }
}

/// Takes out of the timelines what nobody read, and gives them a log's clock.
fn finish_timelines(facts: &Facts, metrics: &mut Metrics) {
    let silences = metrics.silences.gaps(facts.header().interval_ns);
    for &gap in &silences {
        metrics.host.series.leave_blank(gap);
    }
    for (number, gpu) in &mut metrics.gpus {
        let mut gaps = &silences;
        if let Some(logged) = facts.source.logged_gpus.get(number) {
            gaps = &logged.gaps;
            gpu.timeline.clock = logged.clock.clone();
        }
        for &gap in gaps {
            gpu.timeline.leave_blank(gap);
        }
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
