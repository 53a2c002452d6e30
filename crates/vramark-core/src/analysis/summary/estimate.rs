//! Makes an estimate of what was measured on a simulated card. It takes over only the figures that hold for a real one.

use super::facts::Facts;
use crate::Bytes;
use crate::cards::{self, CARDS, UNLIMITED};
use crate::doubt::BlindSpot;
use crate::recording::{Cut, Holding, Kind, Notice, Obstacle};
use crate::summary::{Ending, Estimate, Gpu, Line, Method, Phase, ReadingLine, Refused, SCHEMA, Summary};
use crate::verdict::budget;
use crate::verdict::room::{self, Demand, Run};
use crate::warning::{EstimateWarning, GpuWarning, RunWarning, Warning};

/// `budget` is judged anew, since an estimate passes none.
pub fn of(facts: &Facts, measured: Summary, budget: Option<Bytes>) -> Summary {
    let obstacle = obstacle(facts, &measured);
    let ending = ending(facts, &measured);
    let used = measured.gpus.first().filter(|gpu| obstacle.is_none() && has_figure(gpu, &ending));
    let reading_lines = if used.is_some() { reading_lines(facts) } else { Vec::new() };

    let mut estimate = Estimate {
        card: facts.header().card.clone(),
        reading_lines: reading_lines.iter().map(Reading::to_line).collect(),
        obstacle: obstacle.clone(),
        ending: ending.clone(),
        ..Estimate::default()
    };
    if let Some(gpu) = used {
        add_verdict(facts, gpu, &mut estimate);
    }
    let mut blind_spots = measured.blind_spots.clone();
    // A simulated card's peak does not depend on sampling.
    blind_spots.retain(|blind_spot| !matches!(blind_spot, BlindSpot::SamplingGap(_)));
    if obstacle.is_some() || !matches!(ending, Ending::Finished) {
        blind_spots.insert(0, BlindSpot::Interrupted);
    }
    let warnings = match obstacle {
        Some(obstacle) => vec![Warning::Estimate(EstimateWarning::Obstacle(obstacle))],
        None => warnings(facts, &measured, used.is_some(), &ending, &reading_lines),
    };
    let was_ended = estimate.obstacle.is_some() || matches!(ending, Ending::Cut(_));
    let mut summary = Summary {
        schema: SCHEMA,
        kind: Kind::Estimate,
        command: measured.command.clone(),
        host: measured.host.clone(),
        complete: blind_spots.is_empty(),
        exit_code: measured.exit_code.filter(|&code| !(was_ended && code == KILLED)),
        seen_on_gpu: used.is_some(),
        peak_bytes: used.and(measured.peak_bytes),
        all_gpus_peak_bytes: used.and(measured.peak_bytes),
        torch: used.and(measured.torch),
        gpus: Vec::from_iter(used.map(|gpu| estimated_gpu(facts, gpu))),
        phases: if used.is_some() { estimated_phases(&measured.phases) } else { Vec::new() },
        limit_bytes: measured.limit_bytes,
        estimate: Some(estimate),
        warnings,
        blind_spots,
        lacks_phases: measured.lacks_phases,
        ..Summary::default()
    };
    budget::set(&mut summary, budget);
    summary
}

/// The exit code of a program that vramark has ended.
const KILLED: i32 = 128 + 9;

/// A program that stopped with no more than a context has shown nothing of what it needs.
fn has_figure(gpu: &Gpu, ending: &Ending) -> bool {
    let has_only_context = gpu.traced_peak_bytes == Some(Bytes::ZERO) && gpu.refusals.is_empty();
    gpu.was_used() && (*ending == Ending::Finished || !has_only_context)
}

fn obstacle(facts: &Facts, measured: &Summary) -> Option<Obstacle> {
    if measured.worker_ranks.len() > 1 || measured.world_size > Some(1) {
        return Some(Obstacle::SeveralRanks);
    }
    facts.scan.notices.obstacle().cloned()
}

fn ending(facts: &Facts, measured: &Summary) -> Ending {
    let failure = measured.exit_code.filter(|&code| code != 0);
    match (facts.scan.notices.cut(), failure) {
        // Running out of memory explains a failure better than a denial on the way out does.
        (None | Some(Cut::Sandbox(_)), Some(_)) if measured.gpus.iter().any(room::died_of_it) => Ending::RanOut,
        (Some(cut), _) => Ending::Cut(cut.clone()),
        (None, Some(exit_code)) => Ending::Failed { exit_code },
        (None, None) => Ending::Finished,
    }
}

fn add_verdict(facts: &Facts, gpu: &Gpu, estimate: &mut Estimate) {
    let card = estimate.card.as_deref().and_then(cards::named);
    let has_workspaces = !facts.scan.notices.libraries_with_workspaces().is_empty();
    let run = Run {
        gpu,
        card: card.unwrap_or(&UNLIMITED),
        recovery: facts.scan.lines.holders(0, None).and_then(|holders| holders.recovery),
        has_workspaces,
    };
    estimate.verdict = Some(run.judge(card.map_or(CARDS, std::slice::from_ref)));
    estimate.limit_to_try = card.and(run.limit_to_try());
    estimate.margin_bytes = run.demand().map(Demand::margin);
    let smallest = |demand: Option<Demand>| Some(demand?.smallest_card()?.name.to_string());
    estimate.smallest_card = smallest(run.demand());
    estimate.card_to_try =
        smallest(run.demand_without_cache()).filter(|card| Some(card) != estimate.smallest_card.as_ref());
}

fn estimated_gpu(facts: &Facts, measured: &Gpu) -> Gpu {
    let untimed = |refused: &Refused| Refused { at_seconds: None, ..refused.clone() };
    let mut gpu = Gpu {
        name: measured.name.clone(),
        total_bytes: facts.header().card.as_ref().and(measured.total_bytes),
        method: Some(Method::Estimated),
        peak_bytes: measured.peak_bytes,
        peak_phase: measured.peak_phase.clone(),
        traced_peak_bytes: measured.traced_peak_bytes,
        overhead_bytes: measured.overhead_bytes,
        largest_allocations: measured.largest_allocations.clone(),
        refusals: measured.refusals.iter().map(untimed).collect(),
        torch: measured.torch,
        ..Gpu::default()
    };
    // They are always recorded, since the lines that read values come by the same way.
    if facts.header().lines {
        gpu.live_peak_bytes = measured.live_peak_bytes;
        gpu.cache_bytes = measured.cache_bytes;
        gpu.lines_view = measured.lines_view;
        gpu.lines = measured.lines.clone();
        gpu.stacks = measured.stacks.clone();
    }
    gpu
}

fn estimated_phases(phases: &[Phase]) -> Vec<Phase> {
    let estimated = |phase: &Phase| Phase {
        name: phase.name.clone(),
        rank: phase.rank,
        calls: phase.calls,
        seconds: None,
        peak_bytes: phase.peak_bytes,
        peak_at_most_bytes: None,
        torch: phase.torch,
        phases: estimated_phases(&phase.phases),
    };
    phases.iter().map(estimated).collect()
}

/// A line that read values back.
struct Reading {
    line: Line,
    sets_size: bool,
}

impl Reading {
    fn to_line(&self) -> ReadingLine {
        let Line { file, line, function, .. } = self.line.clone();
        ReadingLine { file, line, function, sets_size: self.sets_size }
    }
}

/// Each once, in the order in which they first read.
fn reading_lines(facts: &Facts) -> Vec<Reading> {
    let mut readings: Vec<Reading> = Vec::new();
    for read in &facts.scan.notices.reads {
        let line = facts.scan.lines.line(&Holding { stack: read.stack, bytes: Bytes::ZERO, allocations: 0 });
        match readings.iter_mut().find(|known| known.line.is_at(&line)) {
            Some(known) => known.sets_size |= read.sets_size,
            None => readings.push(Reading { line, sets_size: read.sets_size }),
        }
    }
    readings
}

fn warnings(
    facts: &Facts,
    measured: &Summary,
    used_gpu: bool,
    ending: &Ending,
    reading_lines: &[Reading],
) -> Vec<Warning> {
    let notices = &facts.scan.notices;
    let mut warnings = Vec::new();
    match ending {
        Ending::Finished if !used_gpu && measured.complete => warnings.push(EstimateWarning::NoGpuUsed),
        Ending::Finished | Ending::RanOut => {}
        Ending::Failed { exit_code } => warnings.push(EstimateWarning::Failed { exit_code: *exit_code, used_gpu }),
        Ending::Cut(cut) => warnings.push(EstimateWarning::Cut(cut.clone())),
    }
    let sizing = Vec::from_iter(reading_lines.iter().filter(|read| read.sets_size).map(|read| read.line.place()));
    if !sizing.is_empty() {
        warnings.push(EstimateWarning::SizesUnknown { places: sizing });
    }
    if !reading_lines.is_empty() {
        let never_ended = matches!(ending, Ending::RanOut | Ending::Cut(Cut::StoodStill | Cut::Timeout { .. }));
        let places = reading_lines.iter().map(|read| read.line.place()).collect();
        warnings.push(EstimateWarning::ReadsValues { places, may_have_waited: never_ended && notices.reads_in_a_loop });
    }
    let libraries = notices.libraries_with_workspaces();
    if !libraries.is_empty() {
        warnings.push(EstimateWarning::WorkspacesUnknown { libraries });
    }
    for notice in &notices.all {
        match notice {
            Notice::Denied(denial) => warnings.push(EstimateWarning::Denied(denial.clone())),
            Notice::Unconfined(gap) => warnings.push(EstimateWarning::Unconfined(*gap)),
            Notice::Workspace { .. } | Notice::Cut(_) | Notice::Obstacle(_) => {}
        }
    }
    let of_measuring = measured.warnings.iter().filter(|warning| bears_on_estimate(warning, facts.header().lines));
    warnings.into_iter().map(Warning::Estimate).chain(of_measuring.cloned()).collect()
}

fn bears_on_estimate(warning: &Warning, shows_lines: bool) -> bool {
    match warning {
        Warning::Run(RunWarning::SamplingGap(_)) => false,
        Warning::Run(RunWarning::TracerFailed { .. } | RunWarning::PhasesLost { .. } | RunWarning::TooManyPhases) => {
            true
        }
        Warning::Gpu { warning: GpuWarning::Untraced | GpuWarning::Preallocation(_), .. } => true,
        Warning::Lines(_) => shows_lines,
        _ => warning.tells_of_a_blind_spot(),
    }
}
