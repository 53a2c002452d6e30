//! What every part of the summary may draw on.

use crate::analysis::attribution::{Attribution, Levels, Scan};
use crate::analysis::thinning::Accord;
use crate::input::{Clock, Replayed};
use crate::recording::Header;

pub struct Facts<'a> {
    pub source: &'a Replayed,
    pub scan: &'a Scan,
    pub attribution: &'a Attribution,
    pub levels: &'a Levels,
    /// How the part that was thinned agrees with the attribution.
    pub accord: Accord,
}

impl Facts<'_> {
    pub fn header(&self) -> &Header {
        &self.source.header
    }

    pub fn has_times(&self) -> bool {
        self.source.clock != Clock::OrderOnly
    }
}
