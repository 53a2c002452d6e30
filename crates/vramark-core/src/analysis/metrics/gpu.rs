//! One GPU's running figures.

use serde::{Deserialize, Serialize};

use super::card::Card;
use super::neighbours::Neighbours;
use super::peak::Peak;
use super::processes::Processes;
use super::recent_highs::RecentHighs;
use super::setbacks::Setbacks;
use super::timeline::Timeline;
use super::torch::TorchCounters;
use crate::analysis::attribution::{
    Attribution, GpuAttribution, GpuScan, Level, Ownership, Reliance, Reserved, Stage, TorchFloor, TracerAndDriver,
};
use crate::recording::{Entry, Kept, KeptAtEdges, ProcessList};
use crate::summary::Method;
use crate::{Bounds, Bytes, Nanos};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct GpuMetrics {
    #[serde(skip)]
    pub scan: GpuScan,
    /// How the driver's figures are obtained.
    #[serde(skip)]
    pub driver_method: Option<Method>,
    pub tracer: TracerAndDriver,
    pub torch_floor: TorchFloor,
    pub now: Option<Level>,
    pub at_start: Option<Bytes>,
    pub card_at_start: Option<Bytes>,
    pub peak: Peak,
    #[serde(default)]
    pub recent_highs: RecentHighs,
    /// The most that the program took at once.
    pub largest_step: Bytes,
    /// How much of the card was not the program's, when that was last known.
    pub rest_of_card: Option<Bytes>,
    #[serde(default)]
    pub kept_at_start: Option<Kept>,
    pub card: Card,
    pub processes: Processes,
    pub neighbours: Neighbours,
    #[serde(default)]
    pub setbacks: Setbacks,
    pub timeline: Timeline,
}

impl GpuMetrics {
    pub fn new(length: Option<Nanos>) -> Self {
        Self { timeline: Timeline::new(length), ..Self::default() }
    }

    pub fn adopt(&mut self, scan: &GpuScan, attribution: GpuAttribution) {
        self.scan = scan.clone();
        self.driver_method = attribution.method;
        self.tracer.totals = scan.tracer.clone();
        self.tracer.driver_method = attribution.method;
        self.tracer.reliance = attribution.reliance;
        self.tracer.has_reliance_mattered = false;
    }

    pub fn is_traced(&self) -> bool {
        self.tracer.reliance != Reliance::Driver
    }

    /// `t` is the list's time, counted from the start.
    pub fn list(&mut self, t: Nanos, list: &ProcessList, attribution: &Attribution, stage: Stage) {
        let owned = |ownership| -> Vec<Entry> {
            list.entries.iter().filter(|entry| attribution.owners.of(entry) == ownership).copied().collect()
        };
        self.processes.listed(list.t, &owned(Ownership::Ours), attribution, stage);
        match stage {
            Stage::Baseline => self.neighbours = Neighbours::at_start(&owned(Ownership::Theirs)),
            Stage::Running => self.neighbours.observe(&owned(Ownership::Theirs)),
            Stage::Stopped => return,
        }
        self.timeline.others.set(t, self.neighbours.now.0);
    }

    /// Returns the level that counts, given what the tracer has shown.
    pub fn driver_showed(&mut self, level: Level, stage: Stage) -> Level {
        if stage == Stage::Baseline || level.held.is_exact() || self.rest_of_card.is_none() {
            self.rest_of_card = level.rest_of_card();
        }
        if stage == Stage::Baseline { level } else { Level { held: self.tracer.driver_showed(level.held), ..level } }
    }

    /// Takes a level between the start and the stop, with its time counted from the start.
    pub fn reach(&mut self, level: Level) {
        let held = level.held.at_least;
        if let Some(before) = self.now {
            self.largest_step = self.largest_step.max(held - before.held.at_least);
        }
        self.now = Some(level);
        self.at_start.get_or_insert(held);
        self.peak.raise(level.held, Some(level.t));
        self.recent_highs.observe(level.t, held);
        self.torch_floor.sampled(level.held);
        self.timeline.held.set(level.t, held.0);
        self.timeline.at_most.set(level.t, level.wider_bound().map(|bytes| bytes.0));
        self.note_standing(level);
        if let Some(card) = level.card {
            self.card_at_start.get_or_insert(card);
            self.timeline.card.set(level.t, card.0);
        }
    }

    /// Takes what the program is learnt to have held, when it may hold that no longer.
    pub fn has_reached(&mut self, t: Nanos, held: Bytes) {
        if self.peak.raise(Bounds::exactly(held), Some(t)) {
            self.timeline.held.touch(t, held.0);
        }
    }

    fn note_standing(&mut self, level: Level) {
        if self.is_traced() {
            // The tracer's figure moves ahead of the card's.
            self.setbacks.observe(Level { card: self.rest_of_card.map(|rest| rest + level.held.at_least), ..level });
            return;
        }
        self.setbacks.observe(level);
        if level.held.is_exact() {
            self.setbacks.follow(level.t, level.held.at_least);
        }
    }

    /// What the program has in use now, if that is known and is anything. The card's growth does not tell.
    pub fn kept(&self, torch: &TorchCounters) -> Option<Kept> {
        if let Some(tensors) = torch.kept_on(&self.scan.identity) {
            return Some(tensors);
        }
        let held = self.now?.held;
        let is_known = self.is_traced() || (held.is_exact() && self.driver_method.is_some_and(Method::uses_lists));
        (is_known && held.at_least > Bytes::ZERO).then_some(Kept { bytes: held.at_least, cache: None })
    }

    /// PyTorch's counters are read at both edges. The driver's figure is often known only at the end, which stands for both.
    pub fn kept_at_edges(&self, torch: &TorchCounters) -> Option<KeptAtEdges> {
        let end = self.kept(torch)?;
        Some(KeptAtEdges { start: self.kept_at_start.filter(|start| start.cache.is_some()).unwrap_or(end), end })
    }

    /// Returns a peak that only PyTorch's counter saw, in the stretch up to `end`. The tracer misses none.
    pub fn torch_showed(&mut self, mut reserved: Reserved, end: Nanos) -> Option<Bounds> {
        if self.is_traced() {
            return None;
        }
        // On Windows, what is beyond the card is in system memory.
        if let (Some(stretch), Some(total)) = (&mut reserved.stretch, self.scan.identity.total) {
            stretch.peak = stretch.peak.min(total);
        }
        let missed = self.torch_floor.end_stretch(reserved, self.now?.held)?;
        if self.peak.raise(missed, None) {
            self.peak.came_before(end);
        }
        Some(missed)
    }

    /// The card cannot be read from `t` on.
    pub fn go_blank(&mut self, t: Nanos) {
        if !self.is_traced() {
            self.timeline.held.set(t, None);
            self.timeline.at_most.set(t, None);
        }
        self.timeline.card.set(t, None);
        self.timeline.others.set(t, None);
        self.timeline.busy.set(t, None);
    }
}
