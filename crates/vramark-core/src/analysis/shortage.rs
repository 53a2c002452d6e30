//! Explains a failure for want of GPU memory, by the card's fullest moment shortly before the end.

use std::collections::{HashMap, VecDeque};

use super::ledger::Point;
use super::phases::Phases;
use crate::recording::{Entry, Refusal, RefusedBy, Stop};
use crate::summary::{Gpu, Shortage, Sign};
use crate::{Bytes, Nanos};

/// How long a program may take from its failure to its exit.
const DYING: Nanos = Nanos::secs(15);
const NEARLY_FULL: f64 = 0.9;
/// Ctrl-C, a hang-up and a request to end explain themselves.
const TOLD_TO_END: [i32; 3] = [129, 130, 143];

struct Moment {
    point: Point,
    phase: Option<usize>,
    /// When the card next changed.
    until: Option<Nanos>,
}

#[derive(Default)]
pub struct Squeeze {
    first: Option<Point>,
    /// The recent moments that no later one has matched, so the fullest comes first.
    recent: VecDeque<Moment>,
    /// What each neighbour held at the start, and the one that has grown most since.
    neighbours: HashMap<u32, Bytes>,
    grower: Option<(Bytes, u32)>,
    /// The last request that was not met. Its size is 0 where that is unknown.
    pub refusal: Option<Refusal>,
}

fn fullness(point: &Point) -> Bytes {
    point.card.unwrap_or_default().max(point.held)
}

fn others(point: &Point) -> Option<Bytes> {
    point.card.map(|card| card - point.held)
}

impl Squeeze {
    pub fn point(&mut self, point: Point, phase: Option<usize>) {
        self.first.get_or_insert(point);
        self.recent.back_mut().into_iter().for_each(|last| last.until = Some(point.t));
        while self.recent.back().is_some_and(|last| fullness(&last.point) <= fullness(&point)) {
            self.recent.pop_back();
        }
        self.recent.push_back(Moment { point, phase, until: None });
        while self.recent.len() > 50_000 || self.recent[0].until.is_some_and(|until| until + DYING < point.t) {
            self.recent.pop_front();
        }
    }

    pub fn neighbours<'a>(&mut self, entries: impl Iterator<Item = &'a Entry>, started: bool) {
        let sizes = entries.filter_map(|entry| Some((entry.pid, entry.bytes?)));
        if started {
            let growth =
                sizes.map(|(pid, bytes)| (bytes - self.neighbours.get(&pid).copied().unwrap_or_default(), pid));
            self.grower = self.grower.max(growth.max());
        } else {
            self.neighbours = sizes.collect();
        }
    }

    fn describe(&self, gpu: &Gpu, span: Nanos, phases: &Phases, limit: Option<Bytes>) -> Option<Shortage> {
        let fullest = self.recent.iter().find(|moment| moment.until.is_none_or(|until| until + DYING >= span))?;
        let (Moment { point, phase, .. }, first, refusal) = (fullest, self.first?, self.refusal);
        let held = refusal.map_or(point.held, |refusal| refusal.held_bytes);
        let limit = limit.filter(|_| refusal.is_some_and(|refusal| refusal.by == RefusedBy::Limit));
        let others_growth = others(point).zip(others(&first)).map(|(now, before)| now - before);
        let explains = |&(growth, _): &(Bytes, u32)| others_growth.is_some_and(|all| growth > all.times(0.5));
        let refused = refusal.and_then(|refusal| gpu.processes.iter().find(|process| process.pid == refusal.pid));
        Some(Shortage {
            sign: limit.map(|_| Sign::Limit).or(refusal.map(|_| Sign::Refusal)).unwrap_or(Sign::FullCard),
            gpu_guessed: false,
            rank: refused.and_then(|process| process.rank).or(phases.ran_out().flatten()),
            at_seconds: point.t.seconds(),
            phase: phases.at_fault(*phase),
            held_bytes: held,
            others_bytes: others(point),
            free_bytes: limit
                .map(|limit| limit - held)
                .or(gpu.capacity().zip(others(point)).map(|(all, theirs)| all - theirs - held)),
            refused_bytes: refusal.map(|refusal| refusal.bytes).filter(|&bytes| bytes > Bytes::ZERO),
            growth_bytes: held - first.held,
            others_growth_bytes: others_growth,
            grower_pid: self.grower.filter(explains).map(|(_, pid)| pid),
        })
    }
}

/// Marks the GPU that the program ran out of, if it failed and there is a sign of that.
pub fn find(gpus: &mut [Gpu], squeezes: &[&Squeeze], stop: &Stop, span: Nanos, phases: &Phases, limit: Option<Bytes>) {
    let failed = stop.exit_code.is_some_and(|code| code != 0 && !TOLD_TO_END.contains(&code));
    let said_so = stop.out_of_memory || (failed && phases.ran_out().is_some());
    let used = gpus.iter().any(|gpu| gpu.peak_bytes > Some(Bytes::ZERO));
    let suspects = gpus.iter_mut().zip(squeezes).filter(|_| failed || said_so).filter_map(|(gpu, squeeze)| {
        let found = squeeze.describe(gpu, span, phases, limit)?;
        let share = gpu.capacity().zip(found.free_bytes).map(|(all, free)| 1.0 - free.0 as f64 / all.0.max(1) as f64);
        let (refused, share) = (squeeze.refusal.is_some(), share.unwrap_or(0.0));
        // A program that never got on a GPU may have found no room for its context, if every GPU was full.
        let of_rank =
            found.rank.is_none_or(|rank| gpu.ranks.is_empty() || gpu.ranks.iter().any(|own| own.rank == rank));
        let concerned = (gpu.peak_bytes > Some(Bytes::ZERO) && of_rank) || (!used && (said_so || squeezes.len() == 1));
        let full = share >= NEARLY_FULL && (used || found.free_bytes < Some(Bytes::mib(640)));
        (refused || (concerned && (said_so || full))).then_some(((refused, share), gpu, found))
    });
    let suspects: Vec<_> = suspects.collect();
    let several = suspects.len() > 1;
    let likeliest = suspects.into_iter().max_by(|a, b| a.0.partial_cmp(&b.0).unwrap_or(std::cmp::Ordering::Equal));
    if let Some(((refused, share), gpu, found)) = likeliest {
        let sign = if said_so && !refused { Sign::Exception } else { found.sign };
        gpu.out_of_memory = Some(Shortage { sign, gpu_guessed: several && !refused && share < NEARLY_FULL, ..found });
    }
}
