//! Process lists: which GPU is listed next, the calls that make up one list, and lists that other samplers have taken.

use std::cmp::Reverse;

use vramark_core::recording::{Entry, ProcessList, Record};
use vramark_core::{Bytes, Nanos};

use super::Planner;
use crate::gpu::ListKind;
use crate::planner::peers::{Role, SharedList};
use crate::planner::step::{Call, Step};
use crate::planner::time_budget::Priority;
use crate::planner::watched::WatchedGpu;

/// A card reading this young can serve as the one before a list.
const FRESH_CARD: Nanos = Nanos::micros(300);
/// No list begins this long after the last round, so that slow lists of many GPUs do not keep the cards unread.
const MAX_TIME_ON_LISTS: Nanos = Nanos::secs(1);
/// What a GPU's first list is expected to take.
const USUAL_LIST: Nanos = Nanos::millis(5);

/// A process list under way.
pub(super) struct PendingList {
    began: Nanos,
    /// What is set aside for it in the account.
    likely_cost: Nanos,
    pub list: ProcessList,
    pub compute_entries: Option<Vec<Entry>>,
    /// Those of the graphics and MPS lists, once it is clear that they must be fetched.
    pub other_entries: Option<Vec<Entry>>,
    /// The list policy's gain when it began.
    gain: Bytes,
    /// Card readings that came after the compute list, and so belong after it in the recording.
    pub later_records: Vec<Record>,
}

/// A GPU that is worth listing. The least of these goes first: the most urgent, and then the longest unlisted.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ListCandidate {
    priority: Priority,
    listed_at: Option<Nanos>,
    gpu: usize,
}

impl Planner {
    pub(super) fn list_to_borrow(&self, now: Nanos) -> Option<(usize, SharedList)> {
        if self.sync.is_none() && self.lists_paused {
            return None;
        }
        self.gpus.iter().enumerate().find_map(|(number, gpu)| {
            let list = gpu.shared_list(&self.peers, now)?;
            // An old list spares a rank its forced first ones, and gives a block the latest baseline that there is.
            let is_useful = list.is_current || (self.is_at_shared_edge() && !self.can_afford(Priority::Normal, now));
            is_useful.then_some((number, list))
        })
    }

    /// Takes the answer to [`Step::Identify`].
    pub fn take_shared_list(&mut self, number: usize, entries: Vec<Entry>, now: Nanos) {
        let Some(SharedList { began, before, after, is_current, .. }) = self.shared_list.take() else { return };
        let gpu = &mut self.gpus[number];
        let t = if is_current { now } else { began };
        let list = ProcessList { t, gpu: number, before: Some(before), after: Some(after), entries, counters: None };
        gpu.other_entries.clear();
        gpu.list_began = Some(began);
        if is_current {
            gpu.policy.begin_list(now, false);
            gpu.policy.end_list(&list, gpu.policy.gain());
            gpu.observe_list(list, false, &mut self.records);
        } else {
            // The running recordings have gone past its time, so it serves only the baselines of later ones.
            gpu.policy.note_old_list(&list);
            gpu.observe_list(list, true, &mut Vec::new());
        }
    }

    /// Each GPU is listed at most once after a round.
    pub(super) fn gpu_to_list(&self, now: Nanos) -> Option<ListCandidate> {
        let gives_way_to_round = self.lists_since_round > 0 && now >= self.next_round_at;
        let is_another_listing = self.peers.account().time_set_aside(self.peers.system_time(now)) > Nanos::ZERO;
        if self.sync.is_none() && (self.lists_paused || gives_way_to_round || is_another_listing) {
            return None;
        }
        if self.lists_since_round >= self.gpus.len() || now > self.last_round_at + MAX_TIME_ON_LISTS {
            return None;
        }
        let candidate = |(number, gpu): (usize, &WatchedGpu)| {
            let listed_at = gpu.policy.listed_at();
            if !gpu.allows(Call::COMPUTE_LIST, now) || listed_at > Some(self.last_round_at) {
                return None;
            }
            let mut priority = gpu.policy.priority(now, self.sync, gpu.may_be_spilling())?;
            // Every block has a peak of its own, so blocks leave the last of the savings to the peak of the whole run.
            if self.peers.role == Role::Blocks && priority == Priority::High && gpu.memory.is_some() {
                priority = Priority::Normal;
            }
            Some(ListCandidate { priority, listed_at, gpu: number })
        };
        self.gpus.iter().enumerate().filter_map(candidate).min().filter(|best| self.can_afford(best.priority, now))
    }

    pub(super) fn begin_list(&mut self, candidate: ListCandidate, now: Nanos) {
        let number = candidate.gpu;
        let is_time_short = !self.can_afford(Priority::Normal, now);
        let gpu = &mut self.gpus[number];
        let likely_cost = gpu.history(Call::COMPUTE_LIST).charged.unwrap_or(USUAL_LIST);
        self.peers.account().begin_list(self.peers.system_time(now), likely_cost);
        let read_at = gpu.reading_began.unwrap_or_default() + gpu.history(Call::Card).took;
        if gpu.memory.is_some() && now > read_at + FRESH_CARD {
            self.queue.push_back((number, Call::Card));
        }
        self.queue.extend([(number, Call::COMPUTE_LIST), (number, Call::Card)]);
        gpu.policy.begin_list(now, is_time_short);
        self.pending_list = Some(PendingList {
            began: now,
            likely_cost,
            list: ProcessList { t: now, gpu: number, before: gpu.used(), after: None, entries: vec![], counters: None },
            compute_entries: None,
            other_entries: None,
            gain: gpu.policy.gain(),
            later_records: Vec::new(),
        });
        self.lists_since_round += 1;
        self.has_forced_a_list |= candidate.priority == Priority::Forced;
    }

    /// The queued calls have been made. It queues more if the compute list does not explain the card.
    pub(super) fn continue_list(&mut self, mut pending: PendingList, now: Nanos) -> Option<Step> {
        self.peers.account().end_list(std::mem::take(&mut pending.likely_cost) - (now - pending.began));
        let number = pending.list.gpu;
        let gpu = &mut self.gpus[number];
        let Some(compute_entries) = &pending.compute_entries else {
            self.records.append(&mut pending.later_records);
            return None;
        };
        if pending.list.is_counted() {
            gpu.other_entries.clear();
        }
        pending.list.entries = merge(compute_entries, pending.other_entries.as_ref().unwrap_or(&gpu.other_entries));
        pending.list.after = gpu.used();
        if let Some(fetched) = &mut pending.other_entries {
            fetched.retain(|other| compute_entries.iter().all(|entry| entry.pid != other.pid));
            gpu.other_entries = std::mem::take(fetched);
            gpu.other_lists_at = Some(pending.list.t);
        } else if !pending.list.is_counted() && !gpu.is_explained_by(&pending.list) {
            let calls = [Call::List(ListKind::Graphics), Call::Card, Call::List(ListKind::Mps), Call::Card];
            self.queue.extend(calls.map(|call| (number, call)));
            self.pending_list = Some(PendingList { other_entries: Some(Vec::new()), ..pending });
            return None;
        }
        self.end_list(pending);
        // Where a card cannot be read, its lists are the samples.
        self.gpus[number].memory.is_none().then_some(Step::Sampled)
    }

    fn end_list(&mut self, pending: PendingList) {
        let PendingList { began, mut list, gain, mut later_records, .. } = pending;
        // A card that changed between the calls and came back has not stood still.
        if let Some(Record::Card { used, .. }) = later_records.iter().find(|it| matches!(it, Record::Card { .. }))
            && list.before == list.after
        {
            list.after = Some(*used);
        }
        let gpu = &mut self.gpus[list.gpu];
        gpu.list_began = Some(began);
        gpu.policy.end_list(&list, gain);
        gpu.post_list(&self.peers, &list);
        gpu.observe_list(list, !later_records.is_empty(), &mut self.records);
        self.records.append(&mut later_records);
    }
}

/// One PID can be in two lists, each time with all that it holds.
fn merge(compute: &[Entry], others: &[Entry]) -> Vec<Entry> {
    let mut entries = [compute, others].concat();
    entries.sort_by_key(|entry| (entry.pid, Reverse(entry.bytes)));
    entries.dedup_by_key(|entry| entry.pid);
    entries
}
