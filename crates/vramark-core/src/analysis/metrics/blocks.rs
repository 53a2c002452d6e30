//! What the edges of blocks do to the figures.

use super::collector::Metrics;
use super::phase_starts::Meter;
use super::phases::Call;
use super::remote_phases::RemoteCall;
use super::spans::Track;
use crate::analysis::attribution::Hindsight;
use crate::recording::{BlockPeaks, Kept};
use crate::{Bounds, Nanos};

/// An error is raised up to this long before it ends its block.
const UNWINDING: Nanos = Nanos::millis(10);
/// The most refusals on a GPU whose phases stay known, however many calls there are.
const PINNED_REFUSALS: usize = 16;

impl Metrics {
    pub(super) fn enter(&mut self, t: Nanos, id: u64, call: Call, hindsight: Hindsight) {
        let is_remote = call.remote_pid.is_some();
        let held = Bounds::highest(self.gpus.values().filter_map(|gpu| Some(gpu.now?.held)));
        let Some(phase) = self.phases.enter(t, id, call, held) else { return };
        for (meter, kept) in self.readings() {
            if meter == Meter::Host || !is_remote {
                self.phase_starts.started(phase, meter, hindsight.scan.since_start(t), kept);
            }
        }
    }

    /// `found` is what a block in another process found for itself.
    pub(super) fn leave(&mut self, t: Nanos, id: u64, found: Option<&BlockPeaks>, hindsight: Hindsight) {
        let call = self.phases.remote_call(id).map(|open| RemoteCall::new(open, t, hindsight.scan));
        match (&call, found) {
            (Some(call), Some(found)) => self.take_remote_figures(call, found, hindsight),
            (Some(_), None) => {}
            (None, _) => {
                for gpu in self.gpus.values_mut() {
                    gpu.peak.came_before(hindsight.scan.since_start(t));
                }
            }
        }
        self.read_meters();
        let only_gpu = call.and_then(|call| self.only_gpu_of(call.open.pid));
        self.phases.leave(t, id, only_gpu.map_or(Track::Program, Track::OnGpu));
        if self.phases.spans.is_full() {
            let moments = self.moments_that_matter(hindsight);
            self.phases.spans.make_room(&moments);
        }
    }

    /// Takes an error for want of GPU memory, at the innermost block that it ends.
    pub(super) fn take_error(&mut self, t: Nanos) {
        for gpu in self.gpus.values_mut() {
            gpu.setbacks.raised(t, gpu.recent_highs.since(t - UNWINDING));
        }
    }

    fn take_remote_figures(&mut self, call: &RemoteCall, found: &BlockPeaks, hindsight: Hindsight) {
        let peaks = self.gpus.values_mut().filter_map(|gpu| call.merge(found, gpu, hindsight.attribution));
        self.phases.take_own_figures(call.open.id, Bounds::highest(peaks), found.torch);
        self.torch.take_remote(found.torch);
        self.take_remote_start(call, found);
    }

    fn take_remote_start(&mut self, call: &RemoteCall, found: &BlockPeaks) {
        for (&number, gpu) in &self.gpus {
            let kept = found.on(&gpu.scan.identity).and_then(|found| found.kept);
            let meter = Meter::Gpu { number, pid: Some(call.open.pid) };
            self.phase_starts.started(call.open.phase, meter, call.entered_since_start(), kept.map(|kept| kept.start));
            if let Some(kept) = kept {
                self.phase_starts.read(meter, kept.end.bytes);
            }
        }
    }

    pub(super) fn read_meters(&mut self) {
        for (meter, kept) in self.readings() {
            if let Some(kept) = kept {
                self.phase_starts.read(meter, kept.bytes);
            }
        }
    }

    /// What the whole program has in use now.
    fn readings(&self) -> Vec<(Meter, Option<Kept>)> {
        let on_host = (Meter::Host, self.host.now.map(|bytes| Kept { bytes, cache: None }));
        let on_gpus = self.gpus.iter().map(|(&number, gpu)| (Meter::Gpu { number, pid: None }, gpu.kept(&self.torch)));
        on_gpus.chain([on_host]).collect()
    }

    fn only_gpu_of(&self, pid: u32) -> Option<usize> {
        let mut used = self.gpus.iter().filter(|(_, gpu)| gpu.processes.peaks.contains_key(&pid));
        let (&number, _) = used.next()?;
        used.next().is_none().then_some(number)
    }

    /// The moments whose phases a report names, on the recording's clock.
    fn moments_that_matter(&self, hindsight: Hindsight) -> Vec<Nanos> {
        let start = hindsight.scan.start_time();
        let mut moments = Vec::new();
        for gpu in self.gpus.values() {
            let last_high = gpu.setbacks.last_high.map(|high| high.standing.t);
            moments.extend(gpu.peak.moment().into_iter().chain(last_high).map(|t| start + t));
            moments.extend(gpu.scan.tracer.refusals().iter().take(PINNED_REFUSALS).filter_map(|refusal| refusal.t));
            moments.extend(gpu.setbacks.unmet.iter().map(|unmet| start + unmet.setback.standing.t));
        }
        moments
    }
}
