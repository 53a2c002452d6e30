//! Explains a failure for want of GPU memory, and dates it: by the refusal, or the error, or the card's last high.

use super::NEARLY_FULL;
use crate::analysis::attribution::Hindsight;
use crate::analysis::metrics::{GpuMetrics, LONGEST_DYING, Phases, Setback, Spans, Standing, Track, Unmet};
use crate::finding::{OutOfMemory, Sign};
use crate::recording::{BARE_CARD, RefusedBy, Stop};
use crate::summary::Gpu;
use crate::warning::NextStep;
use crate::{Bytes, Nanos};

/// With less than this free, a context may not fit.
const ROOM_FOR_A_CONTEXT: Bytes = Bytes::mib(640);
/// The exit codes after a hang-up, Ctrl-C and a request to end, which explain themselves.
const TOLD_TO_END: [i32; 3] = [129, 130, 143];
/// How long a program takes from its failure to its exit, as a rule.
const USUAL_DYING: Nanos = Nanos::secs(3);

/// How the measurement ended.
pub struct Ending<'a> {
    pub stop: &'a Stop,
    pub hindsight: Hindsight<'a>,
    pub phases: &'a Phases,
    pub limit: Option<Bytes>,
}

/// A GPU, with the calls of the phases that ran on it.
pub struct Watched<'a> {
    pub gpu: &'a Gpu,
    pub metrics: &'a GpuMetrics,
    pub spans: &'a Spans,
}

/// A GPU that the program may have run out of.
struct Suspect {
    position: usize,
    was_refused: bool,
    share_used: f64,
    found: OutOfMemory,
}

/// The position of the GPU that the program ran out of, if it failed and there is a sign of that.
pub fn find(gpus: &[Watched], ending: &Ending) -> Option<(usize, OutOfMemory)> {
    let failed = ending.stop.exit_code.is_some_and(|code| code != 0 && !TOLD_TO_END.contains(&code));
    if !failed && !ending.stop.out_of_memory {
        return None;
    }
    let has_error = ending.has_fatal_error(gpus);
    let said_so = has_error || ending.stop.out_of_memory;
    let used_any_gpu = gpus.iter().any(|watched| watched.gpu.was_used());
    let mut suspects = Vec::new();
    for (position, watched) in gpus.iter().enumerate() {
        let gpu = watched.gpu;
        let error = watched.metrics.setbacks.error.filter(|_| has_error).map(|error| error.standing);
        let unmet = ending.fatal_refusal(watched, error);
        let Some(found) = ending.how_things_stood(watched, unmet, error) else { continue };
        let share_used = match (gpu.capacity(), found.free_bytes) {
            (Some(capacity), Some(free)) => 1.0 - free.0 as f64 / capacity.0.max(1) as f64,
            _ => 0.0,
        };
        // A full card is no sign against a program that is known to have got over its refusals.
        let is_full = share_used >= NEARLY_FULL && gpu.refusals.is_empty();
        let is_suspect = if used_any_gpu {
            gpu.was_used() && may_hold_rank(gpu, found.rank) && (said_so || is_full)
        } else {
            // A program that never got on a GPU may have found no room for its context.
            said_so || (gpus.len() == 1 && is_full && found.free_bytes < Some(ROOM_FOR_A_CONTEXT))
        };
        let was_refused = unmet.is_some() || ending.refused_by_torch(watched).is_some();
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

impl Watched<'_> {
    fn has_one_process(&self) -> bool {
        self.gpu.processes.len() <= 1
    }

    /// Whether the program took more memory after a setback. One of several processes says nothing of the others.
    fn grew_after(&self, setback: &Setback) -> bool {
        setback.has_begun_anew || (setback.has_grown_since && self.has_one_process())
    }

    fn began_a_phase_after(&self, t: Nanos, rank: Option<u32>) -> bool {
        let is_own = |track: Track| track.rank() == rank && (rank.is_some() || self.has_one_process());
        self.spans.iter().any(|span| span.from > t && is_own(span.track))
    }
}

impl Ending<'_> {
    fn length(&self) -> Nanos {
        self.hindsight.scan.length()
    }

    /// It is known under `--lines`. Under a memory fraction, the driver never hears of it.
    fn refused_by_torch(&self, watched: &Watched) -> Option<Bytes> {
        self.hindsight.scan.lines.holders(watched.metrics.scan.identity.gpu, None)?.refused_by_torch
    }

    /// Whether an error for want of memory ended a phase, and the program did not go on. A launcher may take any time
    /// to notice that a rank has died.
    fn has_fatal_error(&self, gpus: &[Watched]) -> bool {
        let Some(phase) = self.phases.ran_out else { return false };
        let went_on = |watched: &Watched| {
            let Some(error) = &watched.metrics.setbacks.error else { return false };
            watched.grew_after(error) || error.standing.t + LONGEST_DYING < self.length()
        };
        self.phases.rank(phase).is_some() || !gpus.iter().any(went_on)
    }

    /// The first refusal that its process did not get over.
    fn fatal_refusal(&self, watched: &Watched, error: Option<Standing>) -> Option<Unmet> {
        let Hindsight { scan, attribution } = self.hindsight;
        let is_fatal = |Unmet { refusal, setback }: &Unmet| {
            let t = setback.standing.t;
            let rank = attribution.rank(refusal.pid);
            let end_of_rank = rank.and(scan.exits.get(&refusal.pid)).map(|exit| scan.since_start(exit.alive_at));
            let end = error.map(|error| error.t).into_iter().chain(end_of_rank).fold(self.length(), Nanos::min);
            t + LONGEST_DYING >= end && !watched.grew_after(setback) && !watched.began_a_phase_after(t, rank)
        };
        watched.metrics.setbacks.unmet.iter().copied().find(is_fatal)
    }

    /// Without a refusal or an error, the failure came at some time while the card was at its last high.
    fn likeliest_standing(&self, watched: &Watched) -> Option<Standing> {
        let setbacks = &watched.metrics.setbacks;
        if self.stop.exit_code.is_none() {
            // The error that ended a block has only just been raised.
            return Some(Standing { t: self.length(), ..setbacks.now? });
        }
        let (high, until) = setbacks.last_high_before(self.length())?;
        let t = if until <= high.t + USUAL_DYING { high.t } else { until };
        let last_call = watched.spans.iter().map(|span| span.from).filter(|&from| from <= until).max();
        Some(Standing { t: t.max(last_call.unwrap_or_default()), ..high })
    }

    fn how_things_stood(
        &self,
        watched: &Watched,
        unmet: Option<Unmet>,
        error: Option<Standing>,
    ) -> Option<OutOfMemory> {
        let Watched { gpu, metrics, spans } = watched;
        let at_start = metrics.setbacks.at_start?;
        let refusal = unmet.map(|unmet| unmet.refusal);
        let refused_by_torch = self.refused_by_torch(watched);
        let standing =
            unmet.map(|unmet| unmet.setback.standing).or(error).or_else(|| self.likeliest_standing(watched))?;
        let Standing { t, held, others } = standing;

        let free_on_card = gpu.capacity().zip(others).map(|(capacity, others)| capacity - others - held.at_least);
        let said_so = error.is_some() || self.stop.out_of_memory || refused_by_torch.is_some();
        let (sign, capacity_bytes, free_bytes) = match (refusal.map(|refusal| refusal.by), self.limit) {
            (Some(RefusedBy::Limit), Some(limit)) => (Sign::Limit, Some(limit), Some(limit - held.at_least)),
            (Some(_), _) => (Sign::Refusal, gpu.capacity(), free_on_card),
            (None, _) if said_so => (Sign::Exception, gpu.capacity(), free_on_card),
            (None, _) => (Sign::FullCard, gpu.capacity(), free_on_card),
        };

        let mut raised_in = error.and(self.phases.ran_out);
        let rank = match refusal.and_then(|refusal| self.hindsight.attribution.rank(refusal.pid)) {
            Some(rank) => Some(rank),
            None => raised_in.and_then(|phase| self.phases.rank(phase)),
        };
        raised_in.take_if(|&mut phase| self.phases.rank(phase) != rank);
        let phase = match raised_in {
            Some(phase) => Some(self.phases.full_name(phase)),
            None => spans.phase_at(t.min(self.length() - Nanos(1)), rank),
        };

        let others_growth = others.zip(at_start.others).map(|(now, before)| now - before);
        let grower = metrics.neighbours.grower.zip(others_growth).filter(|(one, all)| one.growth > all.times(0.5));
        Some(OutOfMemory {
            sign,
            gpu_guessed: false,
            rank,
            at_seconds: t.seconds(),
            phase,
            held_bytes: held.at_least,
            held_at_most_bytes: Some(held.at_most),
            capacity_bytes,
            others_bytes: others,
            free_bytes,
            refused_bytes: refusal
                .map(|refusal| refusal.bytes)
                .filter(|&bytes| bytes > Bytes::ZERO)
                .or(refused_by_torch),
            growth_bytes: held.at_least - at_start.held.at_least,
            others_growth_bytes: others_growth,
            grower_pid: grower.map(|(grower, _)| grower.pid),
            lines: Vec::new(),
        })
    }
}

pub fn next_step(gpu: &Gpu, found: &OutOfMemory) -> NextStep {
    let wanted = found.held_bytes + found.refused_bytes.unwrap_or_default();
    let would_fit_alone = gpu.capacity().is_none_or(|capacity| wanted <= capacity);
    let others_hold_much = found.others_bytes > Some(found.held_bytes.times(0.25).max(BARE_CARD));
    // What is free on the card was not to be had, if the framework itself refused.
    let room = if found.sign == Sign::Exception { None } else { found.free_bytes };
    let shortfall = found.refused_bytes.map(|refused| refused - room.unwrap_or_default());
    let in_lines: Bytes = gpu.leaking_lines.iter().map(|leaking| leaking.line.bytes).sum();
    // Where the request is unknown, a leak is to blame if it took a good part of the room.
    let least_to_blame = shortfall.unwrap_or(found.held_bytes.times(0.05));
    if let Some(largest) = gpu.leaking_lines.first().filter(|_| in_lines >= shortfall.unwrap_or_default()) {
        NextStep::MendLine(largest.line.place())
    } else if gpu.leak.as_ref().is_some_and(|leak| leak.growth_bytes >= least_to_blame) {
        if gpu.lines_view.is_some() { NextStep::MendLeak } else { NextStep::FindLeak }
    } else if found.sign == Sign::Limit {
        NextStep::RaiseLimit
    } else if others_hold_much && would_fit_alone {
        NextStep::AvoidNeighbours
    } else {
        NextStep::Shrink
    }
}
