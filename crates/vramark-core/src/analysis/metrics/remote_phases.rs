//! Phases that run in other processes: what such a process found for itself, and what becomes of them if it dies.

use std::collections::BTreeMap;

use super::gpu::GpuMetrics;
use super::phases::{OpenRemoteCall, Phases};
use super::spans::Track;
use crate::analysis::attribution::{Attribution, Scan};
use crate::recording::BlockPeaks;
use crate::summary::Method;
use crate::{Bounds, Bytes, Nanos};

/// A list shows how things stood up to this long before its time.
const LISTING: Nanos = Nanos::millis(10);
/// A process that has been missing from the lists for this long has died.
const LONG_GONE: Nanos = Nanos::secs(1);

/// A call that has just ended.
pub struct RemoteCall {
    pub open: OpenRemoteCall,
    left: Nanos,
    left_since_start: Nanos,
}

/// The processes that never left a phase, and one such phase.
pub struct Unfinished {
    pub pids: Vec<u32>,
    pub phase: String,
}

impl RemoteCall {
    pub fn new(open: OpenRemoteCall, left: Nanos, scan: &Scan) -> Self {
        Self { open, left, left_since_start: scan.since_start(left) }
    }

    pub fn entered_since_start(&self) -> Nanos {
        self.left_since_start - (self.left - self.open.entered)
    }

    /// Takes what the call found on a GPU into that GPU's figures, and returns the call's peak there.
    pub fn merge(&self, found: &BlockPeaks, gpu: &mut GpuMetrics, attribution: &Attribution) -> Option<Bounds> {
        let found = found.on(&gpu.scan.identity)?;
        let peak = match found.own {
            Some(own) => self.merge_own_peak(own, gpu, attribution),
            None => self.share_of_card(found.card?, gpu, attribution)?,
        };
        if gpu.peak.bounds.is_some_and(|highest| peak.at_least >= highest.at_least) {
            gpu.peak.came_before(self.left_since_start);
        }
        Some(peak)
    }

    fn merge_own_peak(&self, own: Bounds, gpu: &mut GpuMetrics, attribution: &Attribution) -> Bounds {
        // The run and the block take their lists at different moments, so either may have seen more.
        let listed = gpu.processes.listed_peak(self.open.pid, self.open.entered + LISTING, self.left);
        let held = own.at_least.max(listed.unwrap_or_default().min(own.at_most));
        if held > Bytes::ZERO {
            if gpu.driver_method == Some(Method::Process) && !gpu.is_traced() {
                gpu.has_reached(self.left_since_start, held);
            }
            if let Some(rank) = attribution.rank(self.open.pid) {
                gpu.processes.raise_rank(rank, held);
            }
        }
        Bounds { at_least: held, at_most: own.at_most }
    }

    /// The block knows only the card's peak, and the run knows how much of that is not the tree's.
    fn share_of_card(&self, card: Bytes, gpu: &GpuMetrics, attribution: &Attribution) -> Option<Bounds> {
        let run_peak = gpu.peak.bounds?;
        let mut of_tree = (card - gpu.rest_of_card?).min(run_peak.at_least);
        // A neighbour may have held more during the call, so beside one the run must have seen that much itself.
        if gpu.neighbours.most_processes > 0 || gpu.now.is_some_and(|now| !now.held.is_exact()) {
            of_tree = of_tree.min(gpu.recent_highs.since(self.entered_since_start())?);
        }
        let held = match gpu.driver_method {
            Some(Method::Process) => of_tree.min(gpu.processes.peaks.get(&self.open.pid).copied().unwrap_or_default()),
            _ if attribution.workers.len() > 1 => return None,
            _ => of_tree,
        };
        Some(Bounds { at_least: held, at_most: card.min(run_peak.at_most).max(held) })
    }
}

/// Gives the calls that never ended what the run's lists showed of their processes. A call whose process left the
/// lists long before `end` is taken to have ended with it.
pub fn close_unfinished(gpus: &BTreeMap<usize, GpuMetrics>, phases: &mut Phases, end: Nanos) -> Option<Unfinished> {
    let phase = phases.full_name(phases.at_fault()?);
    let calls = phases.open_remote_calls();
    let on_gpus = || gpus.values().map(|gpu| &gpu.processes);
    for &OpenRemoteCall { id, pid, entered, .. } in &calls {
        let Some(peak) = on_gpus().filter_map(|on_gpu| on_gpu.listed_peak(pid, entered, end)).max() else { continue };
        phases.take_own_figures(id, Some(Bounds::exactly(peak)), None);
        let is_listed = on_gpus().any(|on_gpu| on_gpu.now.contains_key(&pid));
        if let Some(last_listed) = on_gpus().filter_map(|on_gpu| on_gpu.last_listed(pid)).max()
            && !is_listed
            && last_listed + LONG_GONE < end
        {
            phases.leave(last_listed, id, Track::Program);
        }
    }
    let pids: Vec<u32> = calls.iter().map(|call| call.pid).collect();
    (!pids.is_empty()).then_some(Unfinished { pids, phase })
}
