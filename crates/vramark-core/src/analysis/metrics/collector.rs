//! Hands each record of the second pass, and its level, to the figures that it concerns.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use super::gpu::GpuMetrics;
use super::host::Host;
use super::laps::{Lap, Laps};
use super::phase_starts::PhaseStarts;
use super::phases::{Call, Phases};
use super::processes::MAX_PROCESSES;
use super::remote_phases::{self, Unfinished};
use super::silences::Silences;
use super::timeline::Series;
use super::torch::TorchCounters;
use crate::analysis::attribution::{Hindsight, Level, Stage};
use crate::recording::{Cause, Fault, Record, Refusal, Sensors, Source, Traced};
use crate::summary::Sampling;
use crate::{Bytes, Nanos};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Metrics {
    /// `None` where the measurement was still going on when these figures were begun.
    length: Option<Nanos>,
    stage: Stage,
    /// By their numbers in the recording.
    pub gpus: BTreeMap<usize, GpuMetrics>,
    pub all_gpus_peak: Option<Bytes>,
    pub host: Host,
    pub phases: Phases,
    #[serde(default)]
    pub phase_starts: PhaseStarts,
    #[serde(default)]
    pub silences: Silences,
    pub torch: TorchCounters,
    pub laps: Laps,
    /// By PID.
    pub names: HashMap<u32, String>,
    /// As a source without heartbeats gives it.
    pub stated_sampling: Option<Sampling>,
}

impl Metrics {
    pub fn new(length: Option<Nanos>) -> Self {
        Self { length, host: Host::new(length), ..Self::default() }
    }

    /// Goes by `hindsight` from here on.
    pub fn adopt(&mut self, hindsight: Hindsight) {
        for (&number, seen) in &hindsight.scan.gpus {
            let gpu = self.gpus.entry(number).or_insert_with(|| GpuMetrics::new(self.length));
            gpu.adopt(seen, hindsight.attribution.gpus[&number]);
        }
    }

    pub fn observe(&mut self, record: Record, level: Option<Level>, hindsight: Hindsight) {
        if let Some(t) = block_boundary(&record) {
            self.end_torch_stretch(hindsight.scan.since_start(t));
        }
        if let Some(t) = record.time() {
            self.silences.record_at(hindsight.scan.since_start(t));
        }
        let earlier_stage = self.stage;
        self.stage = earlier_stage.after(&record);
        if earlier_stage == Stage::Baseline && self.stage == Stage::Running {
            self.start(hindsight);
        }
        match record.gpu() {
            Some(number) => self.observe_gpu(number, record, level, hindsight),
            None => self.observe_program(record, hindsight),
        }
    }

    fn observe_gpu(&mut self, number: usize, record: Record, level: Option<Level>, hindsight: Hindsight) {
        let Some(gpu) = self.gpus.get_mut(&number) else { return };
        let level = level.map(|level| gpu.driver_showed(level, self.stage));
        match record {
            Record::Card { used, free, .. } => {
                gpu.card.memory(used, free, self.stage);
                if let Some(level) = level
                    && self.stage != Stage::Stopped
                {
                    self.take_level(number, level, hindsight);
                }
            }
            Record::List(list) => {
                gpu.list(hindsight.scan.since_start(list.t), &list, hindsight.attribution, self.stage);
                if let Some(level) = level {
                    self.take_level(number, level, hindsight);
                }
            }
            Record::Traced(traced) => self.take_traced(&traced, hindsight),
            Record::Sensors { t, values, .. } if self.stage != Stage::Stopped => {
                gpu.timeline.busy.set(hindsight.scan.since_start(t), values.percent.map(u64::from));
                if values != Sensors::default() {
                    gpu.card.sensors(t, &values, self.stage, hindsight.scan.start_time());
                }
            }
            Record::Energy { t, millijoules, .. } => gpu.card.energy(t, millijoules, self.stage),
            Record::Refused { t, refusal, .. } => gpu.setbacks.refused(hindsight.scan.since_start(t), refusal),
            Record::GaveUp { t, pid, held_bytes, by, .. } => {
                let refusal = Refusal { bytes: Bytes::ZERO, held_bytes, pid, by };
                gpu.setbacks.refused(hindsight.scan.since_start(t), refusal);
            }
            Record::Granted { pid, .. } => gpu.setbacks.granted(pid),
            Record::Fault(fault) if hides_the_card(&fault) => gpu.go_blank(hindsight.scan.since_start(fault.t)),
            Record::Hole { t, .. } | Record::Stalled { t, .. } => gpu.go_blank(hindsight.scan.since_start(t)),
            _ => {}
        }
    }

    fn observe_program(&mut self, record: Record, hindsight: Hindsight) {
        match record {
            Record::Enter { t, id, parent, name, caller } => {
                let remote_pid = caller.map(|caller| caller.pid);
                let rank = remote_pid.and_then(|pid| hindsight.attribution.rank(pid));
                self.enter(t, id, Call { parent, name, remote_pid, rank }, hindsight);
            }
            Record::Leave { t, id, out_of_memory, found } => {
                if self.phases.note_ending(id, out_of_memory) {
                    self.take_error(hindsight.scan.since_start(t));
                }
                self.leave(t, id, found.as_deref(), hindsight);
            }
            Record::Stop(_) => self.read_meters(),
            Record::Beat { longest_gap_ns, .. } => self.silences.beat(longest_gap_ns),
            Record::Torch { devices } => {
                let stretch = self.torch.read(&devices, self.stage);
                self.phases.reach_torch(stretch);
            }
            Record::Lap { calls, .. } => {
                self.laps.push(Lap { calls, held: self.total_for_growth(hindsight), torch: self.torch.now() })
            }
            Record::Host { t, bytes, peak, at_most, mapped } => {
                self.host.observe(hindsight.scan.since_start(t), bytes, peak, at_most);
                if let Some(mapped) = mapped {
                    let series = self.host.mapped.get_or_insert_with(|| Series::coarse(self.length));
                    series.set(hindsight.scan.since_start(t), mapped.0);
                }
            }
            Record::PhasesLost { detail } => self.phases.lost = Some(detail),
            Record::Process { pid, name } => self.name(pid, name),
            Record::Sampling { samples, interval_ns, longest_gap_ns } => {
                self.stated_sampling = Some(Sampling {
                    samples,
                    interval_seconds: interval_ns.map(Nanos::seconds),
                    longest_gap_seconds: longest_gap_ns.map(Nanos::seconds),
                });
            }
            _ => {}
        }
    }

    /// Fits what was begun without a known length to the `length` that it turned out to have.
    pub fn end_at(&mut self, length: Nanos) {
        self.host.end_at(length);
        for gpu in self.gpus.values_mut() {
            gpu.timeline.end_at(length);
            gpu.peak.at = gpu.peak.at.map(|at| at.min(length));
        }
    }

    /// Roughly its size in memory, in steps of a timeline.
    pub fn weight(&self) -> usize {
        let steps: usize = self.gpus.values().map(|gpu| gpu.timeline.steps()).sum();
        3 * self.phases.count() + self.phase_starts.count() + steps
    }

    /// Whether all that refers to a phase or a bucket of time refers to one that there is. A file's need not.
    pub fn is_consistent(&self) -> bool {
        self.phases.is_consistent()
            && self.phase_starts.phases().all(|phase| phase < self.phases.count())
            && self.host.is_consistent()
            && self.gpus.values().all(|gpu| gpu.timeline.is_consistent())
    }

    /// Closes the phases of processes that died in them, and says which those were.
    pub fn close_unfinished_phases(&mut self, hindsight: Hindsight) -> Option<Unfinished> {
        remote_phases::close_unfinished(&self.gpus, &mut self.phases, hindsight.scan.stop_time())
    }

    /// The baseline's last levels are the measurement's first.
    fn start(&mut self, hindsight: Hindsight) {
        let levels: Vec<_> = self.gpus.iter().filter_map(|(&number, gpu)| Some((number, gpu.now?))).collect();
        for (number, level) in levels {
            self.take_level(number, Level { t: hindsight.scan.start_time(), ..level }, hindsight);
        }
        for gpu in self.gpus.values_mut() {
            gpu.kept_at_start = gpu.kept(&self.torch);
        }
    }

    fn take_level(&mut self, number: usize, level: Level, hindsight: Hindsight) {
        let Some(gpu) = self.gpus.get_mut(&number) else { return };
        let level = Level { t: hindsight.scan.since_start(level.t), ..level };
        match self.stage {
            Stage::Baseline => gpu.now = Some(level),
            Stage::Running => {
                gpu.reach(level);
                self.all_gpus_peak = self.all_gpus_peak.max(self.total_now());
                self.phases.reach(level.held);
            }
            // A dead program's memory lingers, and may be listed only now.
            Stage::Stopped => gpu.has_reached(level.t, level.held.at_least),
        }
    }

    fn take_traced(&mut self, traced: &Traced, hindsight: Hindsight) {
        let Some(gpu) = self.gpus.get_mut(&traced.gpu) else { return };
        gpu.tracer.tracer_showed(traced);
        for &(pid, peak) in &traced.processes {
            gpu.processes.raise(pid, peak);
        }
        gpu.setbacks.follow(hindsight.scan.since_start(traced.t), traced.total);
        let card = gpu.now.and_then(|now| now.card);
        for held in [traced.recent, traced.total].map(|total| gpu.tracer.with_managed(total)) {
            self.take_level(traced.gpu, Level { t: traced.t, held, card }, hindsight);
        }
    }

    /// Gives the open phases any peak that only PyTorch's counter saw.
    fn end_torch_stretch(&mut self, t: Nanos) {
        for gpu in self.gpus.values_mut() {
            if let Some(reserved) = self.torch.take_reserved(&gpu.scan.identity)
                && let Some(missed) = gpu.torch_showed(reserved, t)
            {
                self.phases.reach(missed);
            }
        }
    }

    fn name(&mut self, pid: u32, name: String) {
        // A name can come before its process's first list, so some room is kept for names without a peak.
        let with_a_peak: usize = self.gpus.values().map(|gpu| gpu.processes.peaks.len()).sum();
        if self.names.len() > with_a_peak + 4 * MAX_PROCESSES {
            self.names.retain(|pid, _| self.gpus.values().any(|gpu| gpu.processes.peaks.contains_key(pid)));
        }
        self.names.insert(pid, name);
    }

    /// What the program holds on all GPUs together.
    fn total_now(&self) -> Option<Bytes> {
        self.gpus.values().filter_map(|gpu| Some(gpu.now?.held.at_least)).reduce(|total, held| total + held)
    }

    /// The same, with the whole card in its place where that shows its growth better.
    fn total_for_growth(&self, hindsight: Hindsight) -> Option<Bytes> {
        let on_gpu = |(&number, gpu): (&usize, &GpuMetrics)| match hindsight.attribution.candidates_on(number) {
            Some(_) if !gpu.is_traced() => gpu.now?.card,
            _ => Some(gpu.now?.held.at_least),
        };
        self.gpus.iter().filter_map(on_gpu).reduce(|total, held| total + held)
    }
}

/// The time of a record that PyTorch's counters are read just before.
fn block_boundary(record: &Record) -> Option<Nanos> {
    match *record {
        Record::Lap { t, .. } => Some(t),
        Record::Start { .. } | Record::Enter { .. } | Record::Leave { .. } | Record::Stop(_) => record.time(),
        _ => None,
    }
}

fn hides_the_card(fault: &Fault) -> bool {
    fault.cause == Cause::Lost || (fault.source == Source::Card && fault.cause != Cause::Unsupported)
}
