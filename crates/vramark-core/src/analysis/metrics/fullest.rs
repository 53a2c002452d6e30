//! A card's fullest moment shortly before the end, which is when a failed program may have run out of memory.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::phases::PhaseId;
use crate::analysis::attribution::Level;
use crate::{Bytes, Nanos};

/// How long a program may take from its failure to its exit.
const DYING: Nanos = Nanos::secs(15);
const MAX_MOMENTS: usize = 50_000;

#[derive(Clone, Serialize, Deserialize)]
pub struct Moment {
    pub level: Level,
    pub phase: Option<PhaseId>,
    /// When the card next changed.
    until: Option<Nanos>,
}

impl Moment {
    fn fullness(&self) -> Bytes {
        self.level.card.unwrap_or_default().max(self.level.held.at_least)
    }

    fn is_shortly_before(&self, t: Nanos) -> bool {
        self.until.is_none_or(|until| until + DYING >= t)
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Fullest {
    pub at_start: Option<Level>,
    /// The recent moments that no later one has matched, so the fullest comes first.
    recent: VecDeque<Moment>,
}

impl Fullest {
    pub fn observe(&mut self, level: Level, phase: Option<PhaseId>) {
        self.at_start.get_or_insert(level);
        if let Some(last) = self.recent.back_mut() {
            last.until = Some(level.t);
        }
        let now = Moment { level, phase, until: None };
        while self.recent.back().is_some_and(|last| last.fullness() <= now.fullness()) {
            self.recent.pop_back();
        }
        self.recent.push_back(now);
        while self.recent.len() > MAX_MOMENTS || !self.recent[0].is_shortly_before(level.t) {
            self.recent.pop_front();
        }
    }

    pub fn phases(&self) -> impl Iterator<Item = PhaseId> {
        self.recent.iter().filter_map(|moment| moment.phase)
    }

    pub fn shortly_before(&self, end: Nanos) -> Option<&Moment> {
        self.recent.iter().find(|moment| moment.is_shortly_before(end))
    }
}
