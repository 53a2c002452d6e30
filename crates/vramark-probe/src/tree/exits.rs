//! Notes when certain members end. A listed PID that leaves with one may be it, and a dead one's memory can linger.

use std::collections::HashMap;

use vramark_core::Nanos;
use vramark_core::recording::Exit;

use crate::pacing::Pacing;
use crate::{now, os};

#[derive(Clone, Copy)]
pub(super) struct Life {
    pub started: u64,
    pub alive_at: Nanos,
}

#[derive(Default)]
pub struct ExitWatch {
    /// By PID.
    followed: HashMap<u32, Life>,
    pacing: Pacing,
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
        if !self.pacing.is_due(began) {
            return Vec::new();
        }
        let exits = self.look();
        self.pacing.done(began, now());
        exits
    }
}
