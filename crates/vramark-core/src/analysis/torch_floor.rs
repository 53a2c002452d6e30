//! What PyTorch's reserved memory proves of a peak that came and went between two readings of the card.
//!
//! The program held at least what PyTorch had reserved. It held at most that, and the rest that it had at either edge
//! of the stretch: its context, and other libraries' memory. Below an earlier peak, the counter of peaks stands still,
//! and the sign is that PyTorch took more from the driver than the readings rose by.

use super::ledger::Point;
use super::torch::Reserved;
use crate::Bytes;
use crate::recording::BARE_CARD;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Bounds {
    pub at_least: Bytes,
    pub at_most: Bytes,
}

/// What the driver has shown since the last edge.
#[derive(Default)]
struct Readings {
    latest: Bytes,
    highest: Bytes,
    /// All their rises, added up.
    risen: Bytes,
}

/// One GPU's stretches, from one reading of PyTorch's counters to the next.
#[derive(Default)]
pub struct TorchFloor {
    /// What the program held beyond PyTorch's at the last edge.
    rest: Bounds,
    readings: Readings,
    /// What PyTorch had reserved when the measurement began.
    pub at_start: Bytes,
    /// The highest of the peaks that the readings missed.
    pub missed: Option<Bounds>,
}

impl TorchFloor {
    pub fn sampled(&mut self, held: Bytes) {
        let Readings { latest, highest, risen } = self.readings;
        self.readings = Readings { latest: held, highest: highest.max(held), risen: risen + (held - latest) };
    }

    /// Ends a stretch, at an edge where the driver shows `now`. Returns its peak, if the readings missed that.
    pub fn edge(&mut self, reserved: Reserved, now: Point) -> Option<Bounds> {
        let after = Bounds { at_least: now.held - reserved.now, at_most: now.at_most - reserved.now };
        let before = std::mem::replace(&mut self.rest, after);
        let afresh = Readings { latest: now.held, highest: now.held, risen: Bytes::ZERO };
        let readings = std::mem::replace(&mut self.readings, afresh);
        let Some(stretch) = reserved.stretch else {
            self.at_start = reserved.now;
            return None;
        };
        let (least_rest, most_rest) = (before.at_least.min(after.at_least), before.at_most.max(after.at_most));
        let unseen = stretch.taken - readings.risen;
        let mut at_most = readings.highest;
        if unseen > BARE_CARD {
            let with_unseen = readings.highest + unseen;
            at_most = stretch.ceiling.map_or(with_unseen, |ceiling| with_unseen.min(ceiling + least_rest));
        }
        at_most = at_most.max(stretch.peak + least_rest);
        if at_most <= readings.highest {
            return None;
        }
        let found = Bounds { at_least: stretch.peak, at_most: at_most + (most_rest - least_rest) };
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
    use crate::analysis::torch::Stretch;

    /// A stretch that starts with a context of 300 MiB, and has nothing reserved at either end. All in MiB.
    fn missed([peak, ceiling, taken]: [u64; 3], readings: &[u64]) -> Option<(u64, u64)> {
        let exactly = |mib| Point { t: Nanos::ZERO, held: Bytes::mib(mib), at_most: Bytes::mib(mib), card: None };
        let mut floor = TorchFloor::default();
        floor.edge(Reserved { now: Bytes::ZERO, stretch: None }, exactly(300));
        readings.iter().for_each(|&mib| floor.sampled(Bytes::mib(mib)));
        let stretch = Stretch { peak: Bytes::mib(peak), ceiling: Some(Bytes::mib(ceiling)), taken: Bytes::mib(taken) };
        let found = floor.edge(Reserved { now: Bytes::ZERO, stretch: Some(stretch) }, exactly(*readings.last()?));
        found.map(|found| (found.at_least.0 >> 20, found.at_most.0 >> 20))
    }

    #[test]
    fn below_an_earlier_peak_what_was_taken_unseen_widens_the_bound() {
        assert_eq!(missed([0, 9000, 2000], &[300]), Some((0, 2300)));
        assert_eq!(missed([0, 1500, 6000], &[300]), Some((0, 1800)));
        assert_eq!(missed([1000, 9000, 2000], &[1300, 300, 1300, 300]), None);
    }

    #[test]
    fn a_missed_peak_is_at_least_the_reserved_and_at_most_that_with_the_context() {
        assert_eq!(missed([2000; 3], &[300, 300]), Some((2000, 2300)));
        assert_eq!(missed([2000; 3], &[2100, 450]), Some((2000, 2450)));
    }

    #[test]
    fn a_peak_that_was_sampled_stays_exact_whatever_comes_after_it() {
        assert_eq!(missed([2000; 3], &[2300, 300]), None);
        assert_eq!(missed([2000; 3], &[5300, 5300]), None);
    }
}
