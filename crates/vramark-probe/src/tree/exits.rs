//! Notes when certain members end. A listed PID that leaves with one may be it, and a dead one's memory can linger.

use std::collections::HashMap;

use vramark_core::Nanos;
use vramark_core::recording::Exit;

use crate::{now, os};

/// At most one part in so many of the time goes on looking.
const PERIOD_PER_COST: f64 = 50.0;

#[derive(Clone, Copy)]
pub(super) struct Life {
    pub started: u64,
    pub alive_at: Nanos,
}

#[derive(Default)]
pub struct ExitWatch {
    /// By PID.
    followed: HashMap<u32, Life>,
    next_look_at: Nanos,
    last_cost: Nanos,
}

impl ExitWatch {
    pub(super) fn follow(&mut self, pid: u32, life: Life) {
        if pid != std::process::id() {
            self.followed.insert(pid, life);
        }
    }

    /// Those that have ended since the last look.
    pub fn look(&mut self) -> Vec<Exit> {
        let mut exits = Vec::new();
        self.followed.retain(|&pid, life| {
            let t = now();
            let is_alive = os::process(pid).is_some_and(|process| process.started == life.started && !process.dead);
            if is_alive {
                life.alive_at = t;
            } else {
                exits.push(Exit { pid, alive_at: life.alive_at, dead_at: now() });
            }
            is_alive
        });
        exits
    }

    pub fn look_if_due(&mut self) -> Vec<Exit> {
        let began = now();
        if began < self.next_look_at {
            return Vec::new();
        }
        let exits = self.look();
        // It goes by the cheaper of the last two looks, so that one that was held up does not delay the next.
        let cost = now() - began;
        self.next_look_at = began + cost.min(self.last_cost).times(PERIOD_PER_COST);
        self.last_cost = cost;
        exits
    }
}
