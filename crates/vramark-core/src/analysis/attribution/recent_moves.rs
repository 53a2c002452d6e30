//! How a GPU's neighbours have moved lately, which says how far they may move unseen.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::{Bytes, Nanos};

/// How long a neighbour's last move, or a sign of a hidden one, is held against the lists.
pub const WARINESS: Nanos = Nanos::secs(10);
const MAX_MOVES: usize = 64;

/// A change in what the neighbours hold together.
#[derive(Clone, Serialize, Deserialize)]
struct Move {
    t: Nanos,
    theirs: Bytes,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct RecentMoves(VecDeque<Move>);

impl RecentMoves {
    pub fn observe(&mut self, t: Nanos, theirs: Bytes) {
        let moves = &mut self.0;
        if moves.back().is_none_or(|last| last.theirs != theirs) {
            moves.push_back(Move { t, theirs });
        }
        // The oldest total counts until the move away from it is old too.
        while moves.len() > MAX_MOVES || moves.get(1).is_some_and(|second| second.t + WARINESS < t) {
            moves.pop_front();
        }
    }

    /// Neighbours that have moved lately may dip unlisted, by twice as much as they were seen to move.
    pub fn theirs_in_a_dip(&self) -> Bytes {
        let totals = self.0.iter().map(|moved| moved.theirs);
        let low = totals.clone().min().unwrap_or_default();
        let high = totals.max().unwrap_or_default();
        low - (high - low).times(2.0)
    }
}
