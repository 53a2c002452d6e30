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
        if rose || (Some(held.at_least) == so_far && self.at.is_none() && at.is_some()) {
            self.at = at;
            self.before = None;
        }
        self.bounds = Some(held.max(self.bounds.unwrap_or_default()));
        rose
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
