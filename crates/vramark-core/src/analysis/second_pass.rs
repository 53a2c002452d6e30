//! The second pass: each record gets its level, and goes into the figures.

use serde::{Deserialize, Serialize};

use super::attribution::{Hindsight, Levels};
use super::metrics::Metrics;
use crate::Nanos;
use crate::recording::Record;

#[derive(Clone, Serialize, Deserialize)]
pub struct SecondPass {
    pub levels: Levels,
    pub metrics: Metrics,
}

impl SecondPass {
    /// `length` is the measurement's, if that is known.
    pub fn new(length: Option<Nanos>) -> Self {
        Self { levels: Levels::default(), metrics: Metrics::new(length) }
    }

    /// It must come before the first record, and whenever the hindsight has changed.
    pub fn adopt(&mut self, hindsight: Hindsight) {
        self.levels.adopt(hindsight);
        self.metrics.adopt(hindsight);
    }

    pub fn push(&mut self, record: Record, hindsight: Hindsight) {
        self.levels.push(record, &hindsight.attribution.owners);
        self.take_ready(hindsight);
    }

    /// Judges the last readings without the lists that would have followed.
    pub fn finish(&mut self, hindsight: Hindsight) {
        self.levels.stop_waiting(&hindsight.attribution.owners);
        self.take_ready(hindsight);
    }

    fn take_ready(&mut self, hindsight: Hindsight) {
        while let Some((record, level)) = self.levels.pop() {
            self.metrics.observe(record, level, hindsight);
        }
    }

    /// Judges the last readings by the lists among the records `ahead`, which are still to be pushed. After that it
    /// holds no record, and can be stored.
    ///
    /// Returns the levels that looked ahead, and how many records they took.
    pub fn look_ahead(&mut self, ahead: &[Record], hindsight: Hindsight) -> (Levels, usize) {
        let owners = &hindsight.attribution.owners;
        let mut levels_ahead = self.levels.split_off_waiting();
        let mut taken = 0;
        while levels_ahead.has_waiting_records() {
            if let Some((record, level)) = levels_ahead.pop() {
                self.metrics.observe(record, level, hindsight);
            } else if let Some(record) = ahead.get(taken) {
                levels_ahead.push(record.clone(), owners);
                taken += 1;
            } else {
                levels_ahead.stop_waiting(owners);
            }
        }
        (levels_ahead, taken)
    }
}
