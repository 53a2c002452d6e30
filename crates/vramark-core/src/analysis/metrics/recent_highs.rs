//! The most that the program is known to have held since any moment.

use serde::{Deserialize, Serialize};

use crate::{Bytes, Nanos};

const MAX_HIGHS: usize = 256;

#[derive(Clone, Serialize, Deserialize)]
struct High {
    bytes: Bytes,
    /// `None` while it lasts.
    until: Option<Nanos>,
}

/// The levels that no later one has matched, so they fall with time.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct RecentHighs(Vec<High>);

impl RecentHighs {
    pub fn observe(&mut self, t: Nanos, bytes: Bytes) {
        if let Some(last) = self.0.last_mut() {
            last.until = Some(t);
        }
        self.0.truncate(self.0.partition_point(|high| high.bytes > bytes));
        if self.0.len() >= MAX_HIGHS {
            self.0.remove(0);
        }
        self.0.push(High { bytes, until: None });
    }

    pub fn since(&self, t: Nanos) -> Option<Bytes> {
        Some(self.0.iter().find(|high| high.until.is_none_or(|until| until > t))?.bytes)
    }
}
