//! Keeps a look at the operating system from taking much of the time, however large the tree is.

use vramark_core::Nanos;

/// At most one part in so many of the time goes on each kind of look.
const PERIOD_PER_COST: f64 = 50.0;

#[derive(Default)]
pub struct Pacing {
    next_due: Nanos,
    last_cost: Nanos,
}

impl Pacing {
    pub fn is_due(&self, now: Nanos) -> bool {
        now >= self.next_due
    }

    /// It goes by the cheaper of the last two looks, so that one that was held up does not delay the next.
    pub fn done(&mut self, began: Nanos, ended: Nanos) {
        let cost = ended - began;
        self.next_due = began + cost.min(self.last_cost).times(PERIOD_PER_COST);
        self.last_cost = cost;
    }
}
