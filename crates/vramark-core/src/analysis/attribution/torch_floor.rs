//! What PyTorch's reserved memory proves of a peak that came and went between two readings of the card.
//!
//! Its counters are read where a block begins or ends. In the stretch between two such readings, the program held at
//! least what PyTorch had reserved. It held at most that and the rest that it had at either end: its context, and
//! other libraries' memory. Below an earlier peak the counter of peaks stands still, and the only sign is that PyTorch
//! took more from the driver than the readings rose by.

use serde::{Deserialize, Serialize};

use crate::recording::BARE_CARD;
use crate::{Bounds, Bytes};

/// PyTorch's reserved memory on one device.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Reserved {
    pub now: Bytes,
    /// What happened since its counters were last read. There is none at the start.
    pub stretch: Option<Stretch>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stretch {
    /// The least that the reserved memory peaked at.
    pub peak: Bytes,
    /// The most, unless the program reset the counter.
    pub ceiling: Option<Bytes>,
    /// What PyTorch is known to have taken from the driver.
    pub taken: Bytes,
}

/// What the driver has shown in the current stretch.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Readings {
    latest: Bytes,
    highest: Bytes,
    /// All their rises, added up.
    risen: Bytes,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct TorchFloor {
    /// What the program held beyond PyTorch's when the current stretch began.
    rest: Bounds,
    readings: Readings,
    /// What PyTorch had reserved when the measurement began.
    reserved_at_start: Bytes,
    highest_sampled: Bounds,
    highest_missed: Option<Bounds>,
}

impl TorchFloor {
    pub fn sampled(&mut self, held: Bounds) {
        self.highest_sampled = self.highest_sampled.max(held);
        let readings = &mut self.readings;
        readings.risen = readings.risen + (held.at_least - readings.latest);
        readings.highest = readings.highest.max(held.at_least);
        readings.latest = held.at_least;
    }

    /// `held` is what the driver shows now. Returns the stretch's peak, if the readings missed that.
    pub fn end_stretch(&mut self, reserved: Reserved, held: Bounds) -> Option<Bounds> {
        let rest_after = Bounds { at_least: held.at_least - reserved.now, at_most: held.at_most - reserved.now };
        let rest_before = std::mem::replace(&mut self.rest, rest_after);
        let afresh = Readings { latest: held.at_least, highest: held.at_least, risen: Bytes::ZERO };
        let readings = std::mem::replace(&mut self.readings, afresh);
        let Some(stretch) = reserved.stretch else {
            self.reserved_at_start = reserved.now;
            return None;
        };
        let least_rest = rest_before.at_least.min(rest_after.at_least);
        let most_rest = rest_before.at_most.max(rest_after.at_most);
        let mut with_least_rest = stretch.peak + least_rest;
        let taken_unseen = stretch.taken - readings.risen;
        if taken_unseen > BARE_CARD {
            let ceiling = stretch.ceiling.map_or(Bytes(u64::MAX), |ceiling| ceiling + least_rest);
            with_least_rest = with_least_rest.max(ceiling.min(readings.highest + taken_unseen));
        }
        if with_least_rest <= readings.highest {
            return None;
        }
        let missed = Bounds { at_least: stretch.peak, at_most: with_least_rest + (most_rest - least_rest) };
        self.highest_missed = Some(missed.max(self.highest_missed.unwrap_or_default()));
        Some(missed)
    }

    /// Whether PyTorch's counter shows more than the readings leave room for.
    pub fn shows_a_missed_peak(&self) -> bool {
        self.highest_missed.is_some_and(|missed| missed.at_most > self.highest_sampled.at_most)
    }

    /// The program's growth, where the readings are the card's growth and a peak was missed. Unlike those readings,
    /// PyTorch's counter includes what came before the start.
    pub fn growth_with_missed_peak(&self) -> Option<Bytes> {
        Some(self.highest_sampled.at_least.max(self.highest_missed?.at_least - self.reserved_at_start))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A stretch that starts with a context of 300 MiB, and has nothing reserved at either end. All in MiB.
    fn missed([peak, ceiling, taken]: [u64; 3], readings: &[u64]) -> Option<(u64, u64)> {
        let exactly = |mib| Bounds::exactly(Bytes::mib(mib));
        let mut floor = TorchFloor::default();
        floor.end_stretch(Reserved { now: Bytes::ZERO, stretch: None }, exactly(300));
        readings.iter().for_each(|&mib| floor.sampled(exactly(mib)));
        let stretch = Stretch { peak: Bytes::mib(peak), ceiling: Some(Bytes::mib(ceiling)), taken: Bytes::mib(taken) };
        let found =
            floor.end_stretch(Reserved { now: Bytes::ZERO, stretch: Some(stretch) }, exactly(*readings.last()?));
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
