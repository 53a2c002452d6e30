//! The program's resident memory on the host.

use super::timeline::Series;
use crate::{Bytes, Nanos};

pub struct Host {
    pub peak: Option<Bytes>,
    pub series: Series,
}

impl Host {
    pub fn new(length: Nanos) -> Self {
        Self { peak: None, series: Series::coarse(length) }
    }

    pub fn observe(&mut self, t: Nanos, now: Bytes, high_water: Bytes) {
        // The kernel's high-water mark never falls, so only a rise dates a new peak.
        if Some(high_water) > self.peak {
            self.series.set(t, high_water.0);
        }
        self.series.set(t, now.0);
        self.peak = self.peak.max(Some(now.max(high_water)));
    }
}
