//! What the tracer counted on one GPU, and when the driver's figure must be believed instead.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::recording::{Allocation, LARGEST_CONTEXT, Refusal, Traced};
use crate::summary::{Method, SIGN_OF_USE};
use crate::{Bounds, Bytes, Nanos};

/// A driver's figure this far above the traced one is no rounding.
const FAR_MORE: Bytes = Bytes::mib(256);
/// Overhead has no ceiling. But this much of it in a process, if it is also most of the peak, is worth a word.
const MUCH_OVERHEAD: Bytes = Bytes::mib(1024);
const MAX_REFUSALS: usize = 256;

/// Whose figure a GPU's levels have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Reliance {
    #[default]
    Driver,
    Tracer,
    /// The tracer's, or what the driver's lists show beyond it.
    Higher,
}

/// The tracer's own counts for the whole recording. A total is what was allocated, with the overhead.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct TracerTotals {
    allocated_peak: Bytes,
    total_peak: Bytes,
    managed_peak: Bytes,
    /// The total's peak, had overhead that was found late been there all along.
    total_at_most: Bytes,
    /// The most that calls under way at once can have made it.
    overlap_peak: Bytes,
    largest: Vec<Allocation>,
    /// The driver listed memory for a process that the tracer did not see.
    has_escapee: bool,
    /// The processes that the tracer saw hold memory.
    pids: HashSet<u32>,
    /// The first ones, and the last.
    refusals: Vec<DatedRefusal>,
    /// The limit refused something that had been on the card for a moment.
    took_back: bool,
    /// The most of the driver's figure that such refusals can account for.
    taken_back: Bytes,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct DatedRefusal {
    #[serde(flatten)]
    pub refusal: Refusal,
    /// An older checkpoint does not have it.
    pub t: Option<Nanos>,
}

impl TracerTotals {
    pub fn observe(&mut self, traced: &Traced) {
        if !traced.largest.is_empty() {
            self.largest = traced.largest.clone();
        }
        self.pids.extend(traced.processes.iter().map(|&(pid, _)| pid));
        self.has_escapee |= traced.escaped > Bytes::ZERO;
        // A block's records each cover only the stretch since the one before.
        self.allocated_peak = self.allocated_peak.max(traced.peak);
        self.total_peak = self.total_peak.max(traced.total_peak);
        self.total_at_most = self.total_at_most.max(traced.total_at_most);
        self.overlap_peak = self.overlap_peak.max(traced.overlap_peak.unwrap_or_default());
        self.managed_peak = self.managed_peak.max(traced.managed_peak);
    }

    pub fn refusals(&self) -> &[DatedRefusal] {
        &self.refusals
    }

    pub fn refused(&mut self, t: Nanos, refusal: Refusal, taken_back: bool) {
        self.refusals.truncate(MAX_REFUSALS - 1);
        self.refusals.push(DatedRefusal { refusal, t: Some(t) });
        if taken_back {
            self.took_back = true;
            self.taken_back = self.taken_back + refusal.bytes;
        } else if refusal.held_bytes == Bytes::ZERO {
            // Older recordings do not mark a refused context, but only a context is refused while nothing is held.
            self.taken_back = self.taken_back.max(LARGEST_CONTEXT);
        }
    }

    pub fn saw_memory(&self) -> bool {
        self.total_peak.max(self.managed_peak) > Bytes::ZERO
    }

    pub fn saw_the_program(&self) -> bool {
        self.saw_memory() || self.took_back
    }

    pub fn reliance(&self, driver_method: Option<Method>) -> Reliance {
        if !self.saw_the_program() {
            Reliance::Driver
        } else if driver_method == Some(Method::DeviceDelta) || self.driver_overstates() {
            Reliance::Tracer
        } else {
            Reliance::Higher
        }
    }

    /// Whether all that the driver shows beyond the tracer's figure is put down to memory that the program does not
    /// have: that of dead processes, which is slow to leave, or what the limit took back.
    fn driver_overstates(&self) -> bool {
        (self.pids.len() > 1 || self.took_back) && !self.has_escapee
    }
}

/// What tracing adds to a GPU's summary.
#[derive(Default)]
pub struct TracedFigures {
    pub allocated_peak: Option<Bytes>,
    pub overhead: Option<Bytes>,
    pub managed_peak: Option<Bytes>,
    /// The program's peak is no more than this. Without it, the driver's bound holds.
    pub at_most: Option<Bytes>,
    pub largest: Vec<Allocation>,
}

/// Follows the tracer's figure and the driver's through the second pass.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct TracerAndDriver {
    /// These three are from the first pass.
    #[serde(skip)]
    pub totals: TracerTotals,
    #[serde(skip)]
    pub driver_method: Option<Method>,
    #[serde(skip)]
    pub reliance: Reliance,
    /// The driver has shown something since the reliance was last set.
    pub has_reliance_mattered: bool,
    traced_now: Bytes,
    managed_so_far: Bytes,
    /// What processes that have ended may still hold. Older recordings do not tell.
    departed: Option<Bytes>,
    driver_peak: Bounds,
    /// The driver's highest figure, less what had departed by then.
    driver_peak_of_living: Bytes,
}

impl TracerAndDriver {
    pub fn tracer_showed(&mut self, traced: &Traced) {
        self.traced_now = traced.total;
        self.managed_so_far = self.managed_so_far.max(traced.managed_peak);
        self.departed = traced.departed;
    }

    /// Managed memory is in no total, and may be on the card.
    pub fn with_managed(&self, total: Bytes) -> Bounds {
        Bounds { at_least: total, at_most: total + self.managed_so_far }
    }

    /// Returns what the program held.
    pub fn driver_showed(&mut self, held: Bounds) -> Bounds {
        self.driver_peak = self.driver_peak.max(held);
        if let Some(departed) = self.departed {
            self.driver_peak_of_living = self.driver_peak_of_living.max(held.at_least - departed);
        }
        self.has_reliance_mattered |= held.at_most > Bytes::ZERO;
        match self.reliance {
            Reliance::Driver => held,
            Reliance::Tracer => self.with_managed(self.traced_now),
            Reliance::Higher => self.with_managed(self.traced_now.max(held.at_least)),
        }
    }

    /// Whether the driver showed far more for the program than was traced.
    pub fn fell_short(&self) -> bool {
        let totals = &self.totals;
        let shown = self.driver_peak.at_least;
        let excess = shown - totals.total_peak.max(totals.overlap_peak) - totals.managed_peak - totals.taken_back;
        // With several processes, a dead one's memory may linger beside its successor's.
        let has_excess = excess > FAR_MORE && totals.pids.len() <= 1;
        let saw_nothing = totals.pids.is_empty() && totals.refusals.is_empty();
        totals.has_escapee || has_excess || (saw_nothing && shown >= SIGN_OF_USE)
    }

    /// Whether it fell short for a process that it never saw, and not for overhead that it found too late.
    /// `listed` is how many of the program's processes the driver listed.
    pub fn missed_a_process(&self, listed: usize) -> bool {
        let traced = self.totals.pids.len();
        self.fell_short() && (self.totals.has_escapee || traced == 0 || listed > traced)
    }

    pub fn has_much_overhead(&self) -> bool {
        let totals = &self.totals;
        let overhead = totals.total_peak - totals.allocated_peak - totals.managed_peak;
        overhead > totals.allocated_peak.times(2.0) && overhead > MUCH_OVERHEAD.times(totals.pids.len() as f64)
    }

    /// The most that the total was, if all the growth that may be late overhead is that.
    pub fn peak_with_late_overhead(&self) -> Bytes {
        let totals = &self.totals;
        let with_growth = match self.driver_method {
            // Nothing follows a context's growth here but the card's own.
            Some(Method::DeviceDelta) if totals.pids.len() == 1 => self.driver_peak.at_least - totals.taken_back,
            Some(Method::DeviceDelta) => self.driver_peak_of_living - totals.taken_back,
            _ => totals.total_at_most.min(self.driver_peak.at_most),
        };
        totals.total_peak.max(with_growth)
    }

    /// Whether a PID belongs in the report. In a container, the driver and the tracer each have their own number for
    /// a process, and only one of the two may be there.
    pub fn names_a_process(&self, pid: u32) -> bool {
        if !self.totals.saw_the_program() {
            return self.driver_method != Some(Method::DeviceDelta);
        }
        let is_the_tracers = self.totals.pids.contains(&pid);
        match self.driver_method {
            Some(Method::Inferred) if self.fell_short() => !is_the_tracers,
            // Both use one number. But a process that only the driver knows may just have had its context refused.
            Some(Method::Process) => is_the_tracers || self.fell_short() || self.totals.taken_back == Bytes::ZERO,
            _ => is_the_tracers,
        }
    }

    /// `peak` is the highest level. Contexts' sizes are unknown if the tracer failed anywhere.
    pub fn figures(&self, peak: Option<Bytes>, knows_contexts: bool) -> TracedFigures {
        let totals = &self.totals;
        if !totals.saw_memory() {
            let driver_agrees = self.driver_method.is_some() && peak.is_some() && !self.fell_short();
            let allocated_peak = driver_agrees.then_some(totals.allocated_peak);
            return TracedFigures { allocated_peak, ..TracedFigures::default() };
        }
        let peak = peak.unwrap_or_default().max(totals.total_peak);
        let with_overlap = peak.max(totals.overlap_peak);
        let at_most = if knows_contexts && !self.fell_short() {
            (with_overlap + totals.managed_peak).max(self.peak_with_late_overhead())
        } else {
            with_overlap.max(self.driver_peak.at_most)
        };
        TracedFigures {
            allocated_peak: Some(totals.allocated_peak),
            overhead: knows_contexts.then_some(peak - totals.allocated_peak),
            managed_peak: Some(totals.managed_peak),
            at_most: Some(at_most),
            largest: totals.largest.clone(),
        }
    }
}
