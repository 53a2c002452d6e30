//! The longest stretches in which nothing at all was recorded, as while vramark was suspended.

use serde::{Deserialize, Serialize};

use crate::Nanos;
use crate::input::Gap;

const MAX_SILENCES: usize = 64;
const SHORTEST: Nanos = Nanos::secs(1);

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Silences {
    latest_record: Nanos,
    longest_since_beat: Option<Gap>,
    /// The longest first.
    found: Vec<Gap>,
}

impl Silences {
    pub fn record_at(&mut self, t: Nanos) {
        let silence = Gap { from: self.latest_record, to: t };
        if self.longest_since_beat.is_none_or(|longest| silence.length() > longest.length()) {
            self.longest_since_beat = Some(silence);
        }
        self.latest_record = self.latest_record.max(t);
    }

    /// A card that stands still gives no records either, so it takes a heartbeat to say that it went unread.
    pub fn beat(&mut self, longest_unread: Nanos) {
        let Some(Gap { from, to }) = self.longest_since_beat.take() else { return };
        let silence = Gap { from: from.max(to - longest_unread), to };
        if silence.length() > SHORTEST {
            silence.keep_among(&mut self.found, MAX_SILENCES);
        }
    }

    /// Those that the `interval` which was asked for does not explain.
    pub fn gaps(&self, interval: Nanos) -> Vec<Gap> {
        self.found.iter().copied().filter(|gap| gap.length() > SHORTEST + interval.times(2.0)).collect()
    }
}
