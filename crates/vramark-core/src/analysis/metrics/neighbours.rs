//! What other programs held on one GPU.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::Bytes;
use crate::recording::{Entry, Owner};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Grower {
    pub growth: Bytes,
    held: Bytes,
    pub pid: u32,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Neighbours {
    pub now: Bytes,
    pub peak: Bytes,
    pub most_processes: usize,
    /// The one that has grown most since the start.
    pub grower: Option<Grower>,
    /// The same among the processes of this machine or container.
    pub busiest_local: Option<Grower>,
    at_start: HashMap<u32, Bytes>,
}

impl Neighbours {
    pub fn at_start(entries: &[Entry]) -> Self {
        let at_start = entries.iter().filter_map(|entry| Some((entry.pid, entry.bytes?))).collect();
        let mut neighbours = Self { at_start, ..Self::default() };
        neighbours.observe(entries);
        neighbours
    }

    pub fn observe(&mut self, entries: &[Entry]) {
        self.now = entries.iter().filter_map(|entry| entry.bytes).sum();
        self.peak = self.peak.max(self.now);
        self.most_processes = self.most_processes.max(entries.len());
        for entry in entries {
            let held = entry.bytes.unwrap_or_default();
            let growth = held - self.at_start.get(&entry.pid).copied().unwrap_or_default();
            let grower = Some(Grower { growth, held, pid: entry.pid });
            self.grower = self.grower.max(grower);
            if entry.owner == Owner::Other {
                self.busiest_local = self.busiest_local.max(grower);
            }
        }
    }
}
