//! Which PIDs the driver listed, and when they came, grew and left.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use crate::recording::{BARE_CARD, Entry, Newcomer, Owner, ProcessList, USUAL_LAG};
use crate::{Bytes, Nanos};

/// Beyond this many, further unmatched PIDs only raise the upper bound.
pub const MAX_PIDS: usize = 50_000;
/// A list shows how things stood at most this long before its time. A slower one is not recorded.
const LONGEST_LIST: Nanos = Nanos::secs(1);

/// Something happened between these two times.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Between {
    pub after: Nanos,
    pub by: Nanos,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ListedPid {
    pub owner: Owner,
    /// The members that it could be. Older recordings do not say.
    pub newcomer: Option<Newcomer>,
    /// It was there before the program started, or may have been.
    pub came_early: bool,
    pub came: Between,
    /// It took more memory at some time after this, so its process was alive then.
    pub grew_after: Nanos,
    /// `None` while it is listed on any GPU.
    pub left: Option<Between>,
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

/// A GPU's latest list.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Latest {
    sizes: HashMap<u32, Option<Bytes>>,
    /// The list held at least until then, since the card had not moved. `None` while it still has not.
    held_until: Option<Nanos>,
    /// Since then the card has been bare.
    bare_since: Option<Nanos>,
    /// How soon a change would be recorded.
    lag: Nanos,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ListedPids {
    pub all: HashMap<u32, ListedPid>,
    /// Those whose lists are yet to come.
    announced: HashMap<u32, Newcomer>,
    latest: HashMap<usize, Latest>,
}

impl ListedPids {
    pub fn announce(&mut self, newcomer: &Newcomer) {
        let known = self.all.get_mut(&newcomer.pid).and_then(|listed| listed.newcomer.as_mut());
        if let Some(known) = known {
            // It has left and come back, or more is known of the members.
            add_new(&mut known.in_use, &newcomer.in_use);
            add_new(&mut known.possible, &newcomer.possible);
            known.possible.retain(|pid| !known.in_use.contains(pid));
            known.any_ended |= newcomer.any_ended;
        } else if self.announced.len() < MAX_PIDS {
            self.announced.insert(newcomer.pid, newcomer.clone());
        }
    }

    /// A card has changed, at some time after `since`.
    pub fn card_moved(&mut self, gpu: usize, since: Nanos) {
        if let Some(latest) = self.latest.get_mut(&gpu) {
            latest.held_until.get_or_insert(since);
        }
    }

    /// A card with no room for a context is as good as an empty list, and dates what the next list will show.
    pub fn card_read(&mut self, gpu: usize, t: Nanos, used: Bytes) {
        self.card_moved(gpu, t - USUAL_LAG);
        if used <= BARE_CARD {
            self.latest.entry(gpu).or_insert_with(|| Latest { lag: USUAL_LAG, ..Latest::default() });
        }
        if let Some(latest) = self.latest.get_mut(&gpu) {
            latest.bare_since = if used <= BARE_CARD { latest.bare_since.or(Some(t)) } else { None };
        }
    }

    /// `is_baseline` says that the list's processes may have been there before the start.
    pub fn observe(&mut self, list: &ProcessList, is_baseline: bool) {
        let changed = Between { after: self.held_until(list.gpu, list.t), by: list.t };
        let card_moved_meanwhile = list.has_card_moved();
        let now = Latest {
            sizes: list.entries.iter().map(|entry| (entry.pid, entry.bytes)).collect(),
            held_until: card_moved_meanwhile.then(|| changed.after.max(list.t - LONGEST_LIST)),
            bare_since: None,
            lag: if list.before.is_some() { USUAL_LAG } else { LONGEST_LIST },
        };
        let before = self.latest.insert(list.gpu, now).unwrap_or_default();
        for pid in before.sizes.keys() {
            let is_on_a_gpu = self.latest.values().any(|latest| latest.sizes.contains_key(pid));
            if !is_on_a_gpu && let Some(listed) = self.all.get_mut(pid) {
                listed.left = Some(Between { by: before.bare_since.unwrap_or(list.t), ..changed });
            }
        }
        for entry in &list.entries {
            if self.all.len() >= MAX_PIDS && !self.all.contains_key(&entry.pid) {
                continue;
            }
            let listed = self.all.entry(entry.pid).or_insert_with(|| ListedPid {
                owner: entry.owner,
                newcomer: self.announced.remove(&entry.pid),
                came_early: is_baseline,
                came: changed,
                grew_after: Nanos::ZERO,
                left: None,
                gpus: BTreeSet::new(),
            });
            // A PID can be given out again.
            if entry.owner == Owner::Tree || listed.owner == Owner::Other {
                listed.owner = entry.owner;
            }
            if before.sizes.get(&entry.pid).is_none_or(|&earlier| entry.bytes > earlier) {
                listed.grew_after = listed.grew_after.max(changed.after);
            }
            listed.left = None;
            listed.gpus.insert(list.gpu);
        }
    }

    /// How long a GPU's latest list is known to have held, as of `now`.
    pub fn held_until(&self, gpu: usize, now: Nanos) -> Nanos {
        match self.latest.get(&gpu) {
            Some(latest) => latest.held_until.unwrap_or(now - latest.lag),
            None => Nanos::ZERO,
        }
    }

    /// The GPUs whose latest lists have a PID.
    pub fn gpus_with(&self, pid: u32) -> impl Iterator<Item = usize> {
        self.latest.iter().filter(move |(_, latest)| latest.sizes.contains_key(&pid)).map(|(&gpu, _)| gpu)
    }

    /// Each GPU's latest list, in no order.
    pub fn latest_lists(&self) -> Vec<(usize, Vec<Entry>)> {
        let entry = |(&pid, &bytes)| Some(Entry { pid, bytes, shared: None, owner: self.all.get(&pid)?.owner });
        self.latest.iter().map(|(&gpu, latest)| (gpu, latest.sizes.iter().filter_map(entry).collect())).collect()
    }

    /// Every GPU that it refers to, some more than once.
    pub fn gpus(&self) -> impl Iterator<Item = usize> {
        self.latest.keys().chain(self.all.values().flat_map(|listed| &listed.gpus)).copied()
    }

    pub fn any(&self, test: impl Fn(&ListedPid) -> bool) -> bool {
        self.all.values().any(test)
    }
}

fn add_new(known: &mut Vec<u32>, more: &[u32]) {
    known.extend(more);
    known.sort_unstable();
    known.dedup();
}
