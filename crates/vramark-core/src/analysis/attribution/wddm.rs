//! What is special where Windows manages a GPU's memory, as on WSL2 too: sizes come from its performance counters,
//! which can fail, and CUDA spills into shared system memory instead of running out.

use serde::{Deserialize, Serialize};

use super::stage::Stage;
use crate::Bytes;
use crate::recording::{Entry, Identity, Owner, ProcessList, nearly_full};
use crate::summary::{Gpu, Method};
use crate::warning::IMPOSSIBLE_COUNT;

/// Less growth than this may be a new context's own buffers.
const LEAST_SPILL: Bytes = Bytes::mib(128);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Spill {
    Seen(Bytes),
    /// The card was nearly full, and shared memory could not be watched meanwhile.
    Possible,
}

/// The peaks of memory on the card, and of system memory that is held through it.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct CountedPeaks {
    pub dedicated: Option<Bytes>,
    pub shared: Option<Bytes>,
}

impl CountedPeaks {
    fn raise(&mut self, dedicated: Option<Bytes>, shared: Option<Bytes>, stage: Stage) {
        if stage == Stage::Baseline {
            *self = Self::default();
        }
        self.dedicated = self.dedicated.max(dedicated);
        self.shared = self.shared.max(shared);
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Wddm {
    pub adapter: CountedPeaks,
    program: CountedPeaks,
    /// The card's used and free memory together.
    capacity: Option<Bytes>,
    was_ever_full: bool,
    /// Since the program's shared memory was last counted.
    was_lately_full: bool,
    /// The program's shared memory was counted while the card was nearly full.
    was_counted_while_full: bool,
    has_entries: bool,
    has_sizes: bool,
    has_members: bool,
    /// The counters gave some list its sizes.
    was_counted: bool,
    first_failure: Option<String>,
    /// The first failure that lost a member's size.
    first_loss: Option<String>,
    /// The shared memory that the program took while the card had room.
    pinned: Bytes,
    /// The most that it had beyond that.
    spilled: Bytes,
}

impl Wddm {
    pub fn reading(&mut self, used: Bytes, free: Option<Bytes>, stage: Stage) {
        let Some(free) = free else { return };
        let is_full = nearly_full(used, free);
        match stage {
            Stage::Baseline => {
                self.was_ever_full = is_full;
                self.was_lately_full = is_full;
            }
            Stage::Running => {
                self.was_ever_full |= is_full;
                self.was_lately_full |= is_full;
            }
            Stage::Stopped => return,
        }
        self.capacity = Some(used + free);
    }

    /// `total` is the card's size.
    pub fn list(&mut self, list: &ProcessList, total: Option<Bytes>, stage: Stage) {
        if stage == Stage::Stopped {
            return;
        }
        self.has_entries |= !list.entries.is_empty();
        self.has_sizes |= list.entries.iter().any(|entry| entry.bytes.is_some());
        let Some(counters) = &list.counters else { return };
        let members: Vec<&Entry> = list.entries.iter().filter(|entry| entry.owner == Owner::Tree).collect();
        self.has_members |= !members.is_empty();
        if let Some(failure) = &counters.failure {
            self.first_failure.get_or_insert_with(|| failure.clone());
            if !members.is_empty() {
                self.first_loss.get_or_insert_with(|| failure.clone());
            }
            return;
        }
        self.was_counted = true;
        let dedicated = members.iter().filter_map(|member| member.bytes).reduce(|sum, bytes| sum + bytes);
        let shared = members.iter().filter_map(|member| member.shared).reduce(|sum, bytes| sum + bytes);
        let exceeds_the_card = total.is_some() && dedicated > total;
        if exceeds_the_card || members.iter().any(|member| counters.impossible.contains(&member.pid)) {
            self.first_loss.get_or_insert_with(|| IMPOSSIBLE_COUNT.into());
        }
        self.program.raise(dedicated, shared, stage);
        self.adapter.raise(counters.dedicated, counters.shared, stage);
        if shared.is_some() || members.is_empty() {
            self.note_shared(list, shared.unwrap_or_default(), stage);
        }
    }

    fn note_shared(&mut self, list: &ProcessList, shared: Bytes, stage: Stage) {
        let is_full = match (list.before.max(list.after), self.capacity) {
            (Some(used), Some(capacity)) => nearly_full(used, capacity - used),
            _ => false,
        };
        let may_be_spilling = stage == Stage::Running && (is_full || self.was_lately_full);
        self.pinned = if may_be_spilling { self.pinned.min(shared) } else { shared };
        self.spilled = self.spilled.max(shared - self.pinned);
        self.was_lately_full = is_full;
        self.was_counted_while_full |= is_full && stage == Stage::Running;
    }

    /// Why the counters cannot give the program's peak, if it was listed and they cannot.
    pub fn loss(&self) -> Option<&str> {
        match &self.first_loss {
            Some(why) => Some(why),
            None if self.has_members && self.program.dedicated.is_none() => Some("they have no figure for the program"),
            None => None,
        }
    }

    /// The program's peaks, which are known only if its processes were matched and counted.
    pub fn program_peaks(&self, driver_method: Option<Method>) -> CountedPeaks {
        if !self.was_counted || driver_method != Some(Method::Process) {
            CountedPeaks::default()
        } else if self.has_members {
            self.program
        } else {
            CountedPeaks { dedicated: Some(Bytes::ZERO), shared: Some(Bytes::ZERO) }
        }
    }

    /// `None` if a spill would not have been seen.
    pub fn spilled_bytes(&self, driver_method: Option<Method>) -> Option<Bytes> {
        if self.spilled >= LEAST_SPILL {
            return Some(self.spilled);
        }
        let was_watched = self.program_peaks(driver_method).shared.is_some();
        (was_watched && (self.was_counted_while_full || !self.was_ever_full)).then_some(Bytes::ZERO)
    }

    pub fn spill(&self, gpu: &Gpu, identity: &Identity) -> Option<Spill> {
        if let Some(bytes) = gpu.spilled_bytes {
            return (bytes > Bytes::ZERO).then_some(Spill::Seen(bytes));
        }
        let lists_without_sizes = !self.has_sizes && (self.has_entries || self.first_failure.is_some());
        let can_spill = identity.wsl || self.was_counted || lists_without_sizes;
        let may_be_used = gpu.method == Some(Method::DeviceDelta) || self.is_used(gpu);
        (can_spill && may_be_used && self.was_ever_full && !self.was_counted_while_full).then_some(Spill::Possible)
    }

    /// Why the program's figure is only the card's growth, if the counters are to blame.
    pub fn why_unusable(&self, gpu: &Gpu) -> Option<&str> {
        if gpu.method != Some(Method::DeviceDelta) || !self.is_used(gpu) {
            return None;
        }
        self.loss().or(self.first_failure.as_deref())
    }

    fn is_used(&self, gpu: &Gpu) -> bool {
        gpu.was_used() || self.has_members
    }
}
