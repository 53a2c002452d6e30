//! The one place where a GPU's peak is raised.

use serde::{Deserialize, Serialize};

use crate::{Bounds, Nanos};

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Peak {
    pub bounds: Option<Bounds>,
    /// When the lower bound was first reached, counted from the start. Unknown if no reading saw it.
    pub at: Option<Nanos>,
}

impl Peak {
    /// Returns whether the lower bound rose.
    pub fn raise(&mut self, held: Bounds, at: Option<Nanos>) -> bool {
        let so_far = self.bounds.map(|bounds| bounds.at_least);
        let rose = Some(held.at_least) > so_far;
        if rose || (Some(held.at_least) == so_far && self.at.is_none()) {
            self.at = at;
        }
        self.bounds = Some(held.max(self.bounds.unwrap_or_default()));
        rose
    }
}
