//! What tracing adds to one GPU's figures, and when the driver's figure must be believed instead.

use std::collections::HashSet;

use super::ledger::Point;
use crate::Bytes;
use crate::recording::{Allocation, LARGEST_CONTEXT, Refusal, Traced};
use crate::summary::{Gpu, Method};

/// A driver's figure this far above the traced one is no rounding.
const FAR: Bytes = Bytes::mib(256);
/// Overhead has no ceiling. But this much of it in a process, if it is also most of the peak, is worth a word.
const MUCH_OVERHEAD: Bytes = Bytes::mib(1024);
const MAX_REFUSALS: usize = 256;

#[derive(Default)]
pub struct Trace {
    /// Of what was allocated, of that with its overhead, and of managed memory.
    peak: Bytes,
    total_peak: Bytes,
    managed_peak: Bytes,
    total_at_most: Bytes,
    /// The total, as far as the events have been replayed.
    pub now: Bytes,
    largest: Vec<Allocation>,
    escaped: Bytes,
    /// The processes that the tracer saw hold memory.
    pub pids: HashSet<u32>,
    refusals: Vec<Refusal>,
    /// What the limit refused after it had been on the card for a moment.
    pub taken_back: Bytes,
    /// The driver's own figures for the program.
    driver_peak: Bytes,
    driver_at_most: Bytes,
    /// What processes that have ended may still hold, as far as the events have been replayed.
    pub departed: Option<Bytes>,
    /// The driver's highest figure less that. Older recordings do not tell of departures.
    driver_peak_of_living: Option<Bytes>,
}

impl Trace {
    pub fn observe(&mut self, traced: &Traced) {
        if !traced.largest.is_empty() {
            self.largest = traced.largest.clone();
        }
        self.pids.extend(traced.processes.iter().map(|&(pid, _)| pid));
        self.escaped = self.escaped.max(traced.escaped);
        // A block's records each cover only the stretch since the one before.
        self.peak = self.peak.max(traced.peak);
        self.total_peak = self.total_peak.max(traced.total_peak);
        self.total_at_most = self.total_at_most.max(traced.total_at_most);
        self.managed_peak = self.managed_peak.max(traced.managed_peak);
    }

    pub fn driver_showed(&mut self, point: Point) {
        self.driver_peak = self.driver_peak.max(point.held);
        self.driver_at_most = self.driver_at_most.max(point.at_most);
        self.driver_peak_of_living = self.driver_peak_of_living.max(self.departed.map(|gone| point.held - gone));
    }

    pub fn refused(&mut self, refusal: Refusal, taken_back: bool) {
        if self.refusals.len() < MAX_REFUSALS {
            self.refusals.push(refusal);
        }
        // Older recordings do not mark a refused context, but only a context can be refused while nothing is held.
        if taken_back {
            self.taken_back = self.taken_back + refusal.bytes;
        } else if refusal.held_bytes == Bytes::ZERO {
            self.taken_back = self.taken_back.max(LARGEST_CONTEXT);
        }
    }

    /// Whether the driver showed far more for the program than was traced.
    pub fn fell_short(&self) -> bool {
        let excess = self.driver_peak - self.total_peak - self.managed_peak - self.taken_back;
        let saw_nothing = self.pids.is_empty() && self.refusals.is_empty();
        // With several processes, a dead one's memory may linger beside its successor's.
        self.escaped > Bytes::ZERO
            || (excess > FAR && self.pids.len() <= 1)
            || (saw_nothing && self.driver_peak >= Bytes::mib(32))
    }

    /// Whether that is because of a process that the tracer never saw, and not for overhead that it found too late.
    /// `listed` is how many of the program's processes the driver listed.
    pub fn missed_a_process(&self, listed: usize) -> bool {
        self.fell_short() && (self.escaped > Bytes::ZERO || self.pids.is_empty() || listed > self.pids.len())
    }

    pub fn has_much_overhead(&self) -> bool {
        let overhead = self.total_peak - self.peak - self.managed_peak;
        overhead > self.peak.times(2.0) && overhead > MUCH_OVERHEAD.times(self.pids.len() as f64)
    }

    /// The most that the total was, if all the growth that may be late overhead is that.
    pub fn with_late_overhead(&self, method: Option<Method>) -> Bytes {
        let late = match method {
            // Nothing follows a context's growth here but the card's own.
            Some(Method::DeviceDelta) if self.pids.len() == 1 => self.driver_peak - self.taken_back,
            Some(Method::DeviceDelta) => self.driver_peak_of_living.unwrap_or_default() - self.taken_back,
            _ => self.total_at_most.min(self.driver_at_most),
        };
        self.total_peak.max(late)
    }

    /// `gpu` has the figures that the driver's readings gave.
    pub fn describe(&self, gpu: &mut Gpu, context_known: bool) {
        let Self { peak, total_peak, managed_peak, .. } = *self;
        gpu.refusals = self.refusals.clone();
        let seen = total_peak.max(managed_peak) > Bytes::ZERO;
        gpu.traced_peak_bytes = (seen || (gpu.method.is_some() && !self.fell_short())).then_some(peak);
        if !seen {
            return;
        }
        (gpu.managed_peak_bytes, gpu.largest_allocations) = (Some(managed_peak), self.largest.clone());
        // Growth of the whole card may be a neighbour's, so it only widens the bound.
        let trusted = !self.fell_short() || gpu.method == Some(Method::DeviceDelta);
        let most = gpu.peak_bytes.unwrap_or_default().max(total_peak);
        gpu.overhead_bytes = context_known.then_some(most - peak);
        gpu.peak_at_most_bytes = Some(if self.fell_short() || !context_known {
            most.max(self.driver_at_most)
        } else {
            (most + managed_peak).max(self.with_late_overhead(gpu.method))
        });
        gpu.method = if trusted { Some(Method::Traced) } else { gpu.method.or(Some(Method::Traced)) };
    }
}
