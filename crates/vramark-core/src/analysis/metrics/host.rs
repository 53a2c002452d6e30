//! The program's resident memory on the host.

use serde::{Deserialize, Serialize};

use super::timeline::Series;
use crate::{Bounds, Bytes, Nanos};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Host {
    #[serde(default)]
    pub now: Option<Bytes>,
    peak: Option<Bytes>,
    /// The highest sum of processes that may share pages.
    highest_sum: Bytes,
    pub series: Series,
    /// The part that is mapped from files, where the system tells.
    #[serde(default)]
    pub mapped: Option<Series>,
}

impl Host {
    pub fn new(length: Option<Nanos>) -> Self {
        Self { now: None, peak: None, highest_sum: Bytes::ZERO, series: Series::coarse(length), mapped: None }
    }

    pub fn observe(&mut self, t: Nanos, now: Bytes, high_water: Bytes, at_most: Option<Bytes>) {
        // No process lives in no memory, so the system gave no figure.
        if now.max(high_water) == Bytes::ZERO {
            return;
        }
        // The kernel's high-water mark never falls, so only a rise dates a new peak.
        if Some(high_water) > self.peak {
            self.series.set(t, high_water.0);
        }
        self.series.set(t, now.0);
        self.now = Some(now);
        self.peak = self.peak.max(Some(now.max(high_water)));
        self.highest_sum = self.highest_sum.max(at_most.unwrap_or_default());
    }

    pub fn end_at(&mut self, length: Nanos) {
        for series in [&mut self.series].into_iter().chain(&mut self.mapped) {
            series.end_at(length);
        }
    }

    pub fn is_consistent(&self) -> bool {
        self.series.is_consistent() && self.mapped.iter().all(Series::is_consistent)
    }

    /// Where the peak lies, if it is known no better.
    pub fn open_bounds(&self) -> Option<Bounds> {
        let at_least = self.peak?;
        (self.highest_sum > at_least).then_some(Bounds { at_least, at_most: self.highest_sum })
    }

    pub fn peak(&self) -> Option<Bytes> {
        if self.open_bounds().is_some() { None } else { self.peak }
    }

    /// It is empty if the peak is unknown.
    pub fn into_series(self) -> Series {
        if self.open_bounds().is_some() { Series::default() } else { self.series }
    }
}
