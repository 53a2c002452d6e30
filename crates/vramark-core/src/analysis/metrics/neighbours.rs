//! What other programs held on one GPU.

use std::collections::HashMap;

use crate::Bytes;
use crate::recording::Entry;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Grower {
    pub growth: Bytes,
    pub pid: u32,
}

#[derive(Default)]
pub struct Neighbours {
    pub now: Bytes,
    pub peak: Bytes,
    pub most_processes: usize,
    /// The one that has grown most since the start.
    pub grower: Option<Grower>,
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
            let growth = entry.bytes.unwrap_or_default() - self.at_start.get(&entry.pid).copied().unwrap_or_default();
            self.grower = self.grower.max(Some(Grower { growth, pid: entry.pid }));
        }
    }
}
