//! Explains a failure for want of GPU memory, by the card's fullest moment shortly before the end.

use crate::analysis::lines::RecordedLines;
use crate::analysis::metrics::{GpuMetrics, Phases};
use crate::finding::{OutOfMemory, Sign};
use crate::recording::{BARE_CARD, RefusedBy, Stop};
use crate::summary::Gpu;
use crate::warning::NextStep;
use crate::{Bytes, Nanos};

const NEARLY_FULL: f64 = 0.9;
/// With less than this free, a context may not fit.
const ROOM_FOR_A_CONTEXT: Bytes = Bytes::mib(640);
/// The exit codes after a hang-up, Ctrl-C and a request to end, which explain themselves.
const TOLD_TO_END: [i32; 3] = [129, 130, 143];

/// How the measurement ended.
pub struct Ending<'a> {
    pub stop: &'a Stop,
    pub length: Nanos,
    pub phases: &'a Phases,
    pub limit: Option<Bytes>,
    pub lines: &'a RecordedLines,
}

impl Ending<'_> {
    /// It is known under `--lines`. Under a memory fraction, the driver never hears of it.
    fn refused_by_torch(&self, gpu: &GpuMetrics) -> Option<Bytes> {
        self.lines.holders(gpu.scan.identity.gpu, None)?.refused_by_torch
    }
}

/// A GPU that the program may have run out of.
struct Suspect {
    position: usize,
    was_refused: bool,
    share_used: f64,
    found: OutOfMemory,
}

/// The position of the GPU that the program ran out of, if it failed and there is a sign of that.
pub fn find(gpus: &[(&Gpu, &GpuMetrics)], ending: &Ending) -> Option<(usize, OutOfMemory)> {
    let failed = ending.stop.exit_code.is_some_and(|code| code != 0 && !TOLD_TO_END.contains(&code));
    let said_so = ending.stop.out_of_memory || (failed && ending.phases.ran_out.is_some());
    if !failed && !said_so {
        return None;
    }
    let used_any_gpu = gpus.iter().any(|(gpu, _)| gpu.was_used());
    let mut suspects = Vec::new();
    for (position, &(gpu, metrics)) in gpus.iter().enumerate() {
        let Some(found) = how_things_stood(gpu, metrics, ending, said_so) else { continue };
        let share_used = match (gpu.capacity(), found.free_bytes) {
            (Some(capacity), Some(free)) => 1.0 - free.0 as f64 / capacity.0.max(1) as f64,
            _ => 0.0,
        };
        let is_full = share_used >= NEARLY_FULL;
        let is_suspect = if used_any_gpu {
            gpu.was_used() && may_hold_rank(gpu, found.rank) && (said_so || is_full)
        } else {
            // A program that never got on a GPU may have found no room for its context.
            said_so || (gpus.len() == 1 && is_full && found.free_bytes < Some(ROOM_FOR_A_CONTEXT))
        };
        let was_refused = metrics.last_refusal.is_some() || ending.refused_by_torch(metrics).is_some();
        if was_refused || is_suspect {
            suspects.push(Suspect { position, was_refused, share_used, found });
        }
    }
    let has_several = suspects.len() > 1;
    let likeliest = suspects
        .into_iter()
        .max_by(|a, b| a.was_refused.cmp(&b.was_refused).then(a.share_used.total_cmp(&b.share_used)))?;
    let gpu_guessed = has_several && !likeliest.was_refused && likeliest.share_used < NEARLY_FULL;
    Some((likeliest.position, OutOfMemory { gpu_guessed, ..likeliest.found }))
}

fn may_hold_rank(gpu: &Gpu, rank: Option<u32>) -> bool {
    gpu.ranks.is_empty() || rank.is_none_or(|rank| gpu.peak_of_rank(rank).is_some())
}

fn how_things_stood(gpu: &Gpu, metrics: &GpuMetrics, ending: &Ending, said_so: bool) -> Option<OutOfMemory> {
    let fullest = metrics.fullest.shortly_before(ending.length)?;
    let at_start = metrics.fullest.at_start?;
    let refusal = metrics.last_refusal;
    let refused_by_torch = ending.refused_by_torch(metrics);
    let held = refusal.map_or(fullest.level.held.at_least, |refusal| refusal.held_bytes);
    let others = fullest.level.rest_of_card();
    let free_on_card = gpu.capacity().zip(others).map(|(capacity, others)| capacity - others - held);
    let (sign, free_bytes) = match (refusal.map(|refusal| refusal.by), ending.limit) {
        (Some(RefusedBy::Limit), Some(limit)) => (Sign::Limit, Some(limit - held)),
        (Some(_), _) => (Sign::Refusal, free_on_card),
        (None, _) if said_so || refused_by_torch.is_some() => (Sign::Exception, free_on_card),
        (None, _) => (Sign::FullCard, free_on_card),
    };
    let others_growth = others.zip(at_start.rest_of_card()).map(|(now, before)| now - before);
    let grower = metrics.neighbours.grower.zip(others_growth).filter(|(one, all)| one.growth > all.times(0.5));
    let refused_process = refusal.and_then(|refusal| gpu.processes.iter().find(|process| process.pid == refusal.pid));
    let phases = ending.phases;
    Some(OutOfMemory {
        sign,
        gpu_guessed: false,
        rank: refused_process.and_then(|process| process.rank).or_else(|| phases.rank(phases.ran_out?)),
        at_seconds: fullest.level.t.seconds(),
        phase: phases.at_fault().or(fullest.phase).map(|phase| phases.full_name(phase)),
        held_bytes: held,
        others_bytes: others,
        free_bytes,
        refused_bytes: refusal.map(|refusal| refusal.bytes).filter(|&bytes| bytes > Bytes::ZERO).or(refused_by_torch),
        growth_bytes: held - at_start.held.at_least,
        others_growth_bytes: others_growth,
        grower_pid: grower.map(|(grower, _)| grower.pid),
        lines: Vec::new(),
    })
}

pub fn next_step(gpu: &Gpu, found: &OutOfMemory) -> NextStep {
    let wanted = found.held_bytes + found.refused_bytes.unwrap_or_default();
    let would_fit_alone = gpu.capacity().is_none_or(|capacity| wanted <= capacity);
    let others_hold_much = found.others_bytes > Some(found.held_bytes.times(0.25).max(BARE_CARD));
    let piled_up: Bytes = gpu.leaking_lines.iter().map(|leaking| leaking.line.bytes).sum();
    // What is free on the card was not to be had, if the framework itself refused.
    let room = if found.sign == Sign::Exception { None } else { found.free_bytes };
    let shortfall = found.refused_bytes.unwrap_or_default() - room.unwrap_or_default();
    if let Some(largest) = gpu.leaking_lines.first().filter(|_| piled_up >= shortfall) {
        NextStep::MendLine(largest.line.place())
    } else if found.sign == Sign::Limit {
        NextStep::RaiseLimit
    } else if gpu.leak.is_some() {
        NextStep::MendLeak
    } else if others_hold_much && would_fit_alone {
        NextStep::AvoidNeighbours
    } else {
        NextStep::Shrink
    }
}
