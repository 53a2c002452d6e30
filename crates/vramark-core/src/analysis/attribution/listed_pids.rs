//! Which PIDs the driver listed, and when they left.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::Nanos;
use crate::recording::{Owner, ProcessList};

/// Beyond this many, further unmatched PIDs only raise the upper bound.
pub const MAX_PIDS: usize = 50_000;

pub struct ListedPid {
    pub owner: Owner,
    /// It was there before the program started, or may have been.
    pub came_early: bool,
    /// When a list first lacked it. `None` while it is listed on any GPU.
    pub left: Option<Nanos>,
    /// Every GPU on which it was listed.
    pub gpus: BTreeSet<usize>,
}

impl ListedPid {
    pub fn is_member(&self) -> bool {
        self.owner == Owner::Tree
    }

    pub fn is_still_listed(&self) -> bool {
        self.left.is_none()
    }
}

#[derive(Default)]
pub struct ListedPids {
    /// All but those known to be other local processes.
    pub all: HashMap<u32, ListedPid>,
    /// The PIDs in each GPU's latest list.
    latest: HashMap<usize, HashSet<u32>>,
}

impl ListedPids {
    /// `is_baseline` says that the list's processes may have been there before the start.
    pub fn observe(&mut self, list: &ProcessList, is_baseline: bool) {
        let now = list.entries.iter().map(|entry| entry.pid).collect();
        for pid in self.latest.insert(list.gpu, now).unwrap_or_default() {
            let is_on_a_gpu = self.latest.values().any(|pids| pids.contains(&pid));
            if !is_on_a_gpu && let Some(listed) = self.all.get_mut(&pid) {
                listed.left = Some(list.t);
            }
        }
        for entry in &list.entries {
            let has_room = self.all.len() < MAX_PIDS || self.all.contains_key(&entry.pid);
            if entry.owner == Owner::Other || !has_room {
                continue;
            }
            let new = ListedPid { owner: entry.owner, came_early: is_baseline, left: None, gpus: BTreeSet::new() };
            let listed = self.all.entry(entry.pid).or_insert(new);
            // A PID can be given out again, to a member.
            if entry.owner == Owner::Tree {
                listed.owner = Owner::Tree;
            }
            listed.left = None;
            listed.gpus.insert(list.gpu);
        }
    }

    pub fn any(&self, test: impl Fn(&ListedPid) -> bool) -> bool {
        self.all.values().any(test)
    }
}
