//! What PyTorch's reserved memory proves of a peak that came and went between two readings of the card.
//!
//! The program held at least what PyTorch had reserved. It held at most that, and the rest that it had at either edge
//! of the stretch: its context, and other libraries' memory.

use super::ledger::Point;
use super::torch::Reserved;
use crate::Bytes;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Bounds {
    pub at_least: Bytes,
    pub at_most: Bytes,
}

/// One GPU's stretches, from one reading of PyTorch's counters to the next.
#[derive(Default)]
pub struct TorchFloor {
    /// What the program held beyond PyTorch's at the last edge.
    rest: Bounds,
    /// The highest that the driver's readings have shown since.
    sampled: Bytes,
    /// What PyTorch had reserved when the measurement began.
    pub at_start: Bytes,
    /// The highest of the peaks that the readings missed.
    pub missed: Option<Bounds>,
}

impl TorchFloor {
    pub fn sampled(&mut self, held: Bytes) {
        self.sampled = self.sampled.max(held);
    }

    /// Ends a stretch, at an edge where the driver shows `now`. Returns its peak, if the readings missed that.
    pub fn edge(&mut self, reserved: Reserved, now: Point) -> Option<Bounds> {
        let after = Bounds { at_least: now.held - reserved.now, at_most: now.at_most - reserved.now };
        let before = std::mem::replace(&mut self.rest, after);
        let sampled = std::mem::replace(&mut self.sampled, now.held);
        let Some(peak) = reserved.peak else {
            self.at_start = reserved.now;
            return None;
        };
        if sampled >= peak + before.at_least.min(after.at_least) {
            return None;
        }
        let found = Bounds { at_least: peak, at_most: peak + before.at_most.max(after.at_most) };
        let known = self.missed.unwrap_or_default();
        self.missed =
            Some(Bounds { at_least: known.at_least.max(found.at_least), at_most: known.at_most.max(found.at_most) });
        Some(found)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Nanos;

    /// A stretch that starts with a context of 300 MiB and nothing reserved. All in MiB.
    fn stretch(reserved_peak: u64, sampled: u64, held_at_end: u64) -> Option<(u64, u64)> {
        let exactly = |mib| Point { t: Nanos::ZERO, held: Bytes::mib(mib), at_most: Bytes::mib(mib), card: None };
        let mut floor = TorchFloor::default();
        floor.edge(Reserved { now: Bytes::ZERO, peak: None }, exactly(300));
        floor.sampled(Bytes::mib(sampled));
        let found =
            floor.edge(Reserved { now: Bytes::ZERO, peak: Some(Bytes::mib(reserved_peak)) }, exactly(held_at_end));
        found.map(|found| (found.at_least.0 >> 20, found.at_most.0 >> 20))
    }

    #[test]
    fn a_missed_peak_is_at_least_the_reserved_and_at_most_that_with_the_context() {
        assert_eq!(stretch(2000, 300, 300), Some((2000, 2300)));
        assert_eq!(stretch(2000, 2100, 450), Some((2000, 2450)));
    }

    #[test]
    fn a_peak_that_was_sampled_stays_exact_whatever_comes_after_it() {
        assert_eq!(stretch(2000, 2300, 300), None);
        assert_eq!(stretch(2000, 5300, 5300), None);
    }
}
