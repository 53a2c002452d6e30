//! Turns a log's wall clock into time since its first reading.

use jiff::SignedDuration;

use super::time::Stamp;
use crate::Nanos;

/// The rows of one call of nvidia-smi lie this close in time, in either order.
pub const JITTER: SignedDuration = SignedDuration::from_millis(50);

/// Each GPU has its own, since a log may have one GPU after another, or hosts whose clocks differ.
#[derive(Clone, Copy)]
pub struct WallClock {
    latest: Stamp,
    elapsed: SignedDuration,
    latest_step: SignedDuration,
    pub times_set_back: usize,
}

impl WallClock {
    pub fn starting_at(stamp: Stamp) -> Self {
        Self { latest: stamp, elapsed: SignedDuration::ZERO, latest_step: SignedDuration::ZERO, times_set_back: 0 }
    }

    /// A clock with the same origin that stands at `stamp`, which may be earlier.
    pub fn moved_to(self, stamp: Stamp) -> Self {
        let elapsed = self.elapsed.saturating_add(stamp.since(self.latest));
        Self { latest: stamp, elapsed, times_set_back: 0, ..self }
    }

    /// If the clock was set back, the step is taken to be as long as the one before.
    pub fn advanced_to(mut self, stamp: Stamp) -> Self {
        let step = stamp.since(self.latest);
        if step < -JITTER {
            self.times_set_back += 1;
        } else {
            self.latest_step = step;
        }
        Self { latest: stamp, elapsed: self.elapsed.saturating_add(self.latest_step), ..self }
    }

    pub fn now(&self) -> Nanos {
        self.elapsed.max(SignedDuration::ZERO).unsigned_abs().into()
    }
}
