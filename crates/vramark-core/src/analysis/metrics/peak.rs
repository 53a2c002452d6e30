//! The one place where a GPU's peak is raised.

use serde::{Deserialize, Serialize};

use crate::{Bounds, Nanos};

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Peak {
    pub bounds: Option<Bounds>,
    /// When the lower bound was first reached, counted from the start. Unknown if no reading saw it.
    pub at: Option<Nanos>,
    /// The end of a call in which it came, where `at` is later than that or unknown.
    #[serde(default)]
    before: Option<Nanos>,
}

impl Peak {
    /// Returns whether the lower bound rose.
    pub fn raise(&mut self, held: Bounds, at: Option<Nanos>) -> bool {
        let so_far = self.bounds.map(|bounds| bounds.at_least);
        let rose = Some(held.at_least) > so_far;
        if rose {
            self.at = at;
            self.before = None;
        } else if Some(held.at_least) == so_far
            && let Some(t) = at
        {
            self.also_held_at(t);
        }
        self.bounds = Some(held.max(self.bounds.unwrap_or_default()));
        rose
    }

    /// The earliest time counts. The tracer's record may come after that of a later reading.
    fn also_held_at(&mut self, t: Nanos) {
        if self.at.is_none() || self.before.is_some_and(|end| t < end) {
            self.before = None;
        }
        self.at = Some(self.at.map_or(t, |known| known.min(t)));
    }

    /// Takes the end of a call that has reached it. The reading that shows a peak may be the one after the call.
    pub fn came_before(&mut self, t: Nanos) {
        if self.before.is_none() && self.at.is_none_or(|at| at >= t) {
            self.before = Some(t);
        }
    }

    /// The moment whose phase is the peak's.
    pub fn moment(&self) -> Option<Nanos> {
        self.before.map(|end| end - Nanos(1)).or(self.at)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Bytes;

    fn hold(peak: &mut Peak, bytes: u64, at_seconds: u64) {
        peak.raise(Bounds::exactly(Bytes(bytes)), Some(Nanos::secs(at_seconds)));
    }

    #[test]
    fn a_peak_has_its_earliest_time_whatever_the_order_of_the_records() {
        for times in [[2, 9], [9, 2]] {
            let mut peak = Peak::default();
            for seconds in times {
                hold(&mut peak, 500, seconds);
            }
            hold(&mut peak, 100, 1);
            assert_eq!([peak.at, peak.moment()], [Some(Nanos::secs(2)); 2]);
        }
    }

    #[test]
    fn the_end_of_its_call_stands_in_until_a_time_before_that_is_known() {
        let mut peak = Peak::default();
        hold(&mut peak, 500, 9);
        peak.came_before(Nanos::secs(5));
        hold(&mut peak, 500, 7);
        assert_eq!(peak.moment(), Some(Nanos::secs(5) - Nanos(1)));
        hold(&mut peak, 500, 2);
        assert_eq!(peak.moment(), Some(Nanos::secs(2)));
    }
}
