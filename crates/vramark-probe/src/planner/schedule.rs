//! The order of the calls: rounds of card readings, and between them the lists and sensors that time allows.

use std::cmp::Reverse;
use std::collections::VecDeque;

use vramark_core::recording::{Entry, Identity, ProcessList, Record};
use vramark_core::{Bytes, Nanos};

use super::sensor_policy::{energy_period, sensor_period};
use super::step::{Answer, Call, Step, SyncPoint};
use super::time_budget::{DriverTimeBudget, Priority};
use super::watched::{Dated, WatchedGpu};
use crate::gpu::{Failure, ListKind};

/// A card reading this young can serve as the one before a list.
const FRESH_CARD: Nanos = Nanos::micros(300);
/// No list begins this long after the last round, so that slow lists of many GPUs do not keep the cards unread.
const MAX_TIME_ON_LISTS: Nanos = Nanos::secs(1);
/// Sensors that cost less than this need not wait for a slow list's debt to be paid.
const CHEAP_SENSORS: Nanos = Nanos::micros(200);

const COMPUTE_LIST: Call = Call::List(ListKind::Compute);

/// A round of card readings under way.
struct Round {
    began: Nanos,
    cost: Nanos,
}

/// A process list under way.
struct PendingList {
    began: Nanos,
    list: ProcessList,
    compute_entries: Option<Vec<Entry>>,
    /// Those of the graphics and MPS lists, once it is clear that they must be fetched.
    other_entries: Option<Vec<Entry>>,
    /// The list policy's gain when it began.
    gain: Bytes,
    /// Card readings that came after the compute list, and so belong after it in the recording.
    later_records: Vec<Record>,
}

/// A GPU that is worth listing. The least of these goes first: the most urgent, and then the longest unlisted.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ListCandidate {
    priority: Priority,
    listed_at: Option<Nanos>,
    gpu: usize,
}

#[derive(Default)]
pub struct Planner {
    /// The fastest that cards are read.
    interval: Nanos,
    /// Between sync points, nobody needs lists or sensors.
    pub cards_only: bool,
    /// Between sync points, lists would disturb somebody.
    pub lists_paused: bool,
    /// What has been observed, for the caller to take.
    pub records: Vec<Record>,
    gpus: Vec<WatchedGpu>,
    budget: DriverTimeBudget,
    /// The calls that have been decided on, each with its GPU.
    queue: VecDeque<(usize, Call)>,
    round: Option<Round>,
    next_round_at: Nanos,
    last_round_at: Nanos,
    lists_since_round: usize,
    pending_list: Option<PendingList>,
    sync: Option<SyncPoint>,
    last_sync_at: Nanos,
    /// A list at this sync point went ahead whatever it cost.
    has_forced_a_list: bool,
    peaks_reset_at: Nanos,
}

impl Planner {
    /// Starts watching a GPU, under a new number unless it replaces one. Returns that number.
    pub fn add(&mut self, identity: Identity, replacing: Option<usize>) -> usize {
        let gpu = replacing.unwrap_or(self.gpus.len());
        let watched = WatchedGpu::new(Identity { gpu, ..identity });
        self.records.push(Record::Gpu(watched.identity.clone()));
        match replacing {
            Some(gpu) => self.gpus[gpu] = watched,
            None => self.gpus.push(watched),
        }
        gpu
    }

    pub fn set_interval(&mut self, interval: Nanos) {
        if interval < self.interval {
            self.next_round_at = self.next_round_at.min(self.last_round_at + interval);
        }
        self.interval = interval;
    }

    pub fn could_not_open(&mut self, gpu: usize, now: Nanos, failure: Failure) {
        self.gpus[gpu].could_not_open(now, failure, &mut self.records);
    }

    /// Goes on without the answer to the call that [`Self::next`] asked for. Until it returns, it is not made again.
    pub fn set_aside(&mut self, gpu: usize, call: Call, now: Nanos) {
        self.gpus[gpu].set_aside(call);
        // The parts of a list are of no use this far apart.
        if let Some(mut pending) = self.pending_list.take() {
            self.records.append(&mut pending.later_records);
            self.queue.clear();
        }
        if call == Call::Card {
            self.records.push(Record::Stalled { t: now, gpu });
        }
    }

    /// A call that was set aside has returned. Its answer is of no known time, so the cards are read again at once.
    pub fn late_call_returned(&mut self, gpu: usize, call: Call, now: Nanos, time: Nanos) {
        let charged = self.gpus[gpu].call_returned(call, time);
        self.budget.spend(charged);
        self.next_round_at = self.next_round_at.min(now);
    }

    /// How long a call took when it was last made.
    pub fn time_of_last(&self, gpu: usize, call: Call) -> Nanos {
        self.gpus[gpu].history(call).took
    }

    /// Whether a stall has kept some GPU from being sampled, and it has not been sampled since.
    pub fn has_unwatched_gpu(&self) -> bool {
        self.gpus.iter().any(|gpu| gpu.is_unwatched)
    }

    /// A sync point was not done in time, so the readings from before it must not pass for fresh ones.
    pub fn forget_readings_before(&mut self, t: Nanos) {
        self.last_sync_at = self.last_sync_at.max(t);
        for gpu in &mut self.gpus {
            if gpu.sampled_at().is_some_and(|at| at < t) {
                gpu.forget_card();
            }
        }
    }

    /// Everything that a new recording must know of the GPUs.
    pub fn snapshot(&self) -> impl Iterator<Item = Record> {
        self.gpus.iter().flat_map(|gpu| gpu.snapshot(self.last_sync_at))
    }

    /// A new measurement begins: peaks count from here.
    pub fn reset_peaks(&mut self, now: Nanos) {
        self.peaks_reset_at = now;
        for gpu in &mut self.gpus {
            gpu.policy.reset_peaks();
        }
    }

    /// When the latest list began. One that says nothing new is not recorded, but counts here.
    pub fn list_began(&self, gpu: usize) -> Option<Nanos> {
        self.gpus[gpu].list_began
    }

    /// Whether the latest list still holds, as far as the card shows.
    pub fn is_list_current(&self, gpu: usize) -> bool {
        !self.gpus[gpu].policy.is_stale()
    }

    /// Makes a new list as urgent as if the card had changed.
    pub fn invalidate_list(&mut self, gpu: usize) {
        self.gpus[gpu].policy.invalidate();
    }

    /// Whether nothing is under way, so that a sync point can begin or sampling can pause.
    pub fn is_idle(&self) -> bool {
        self.queue.is_empty() && self.round.is_none() && self.pending_list.is_none() && self.sync.is_none()
    }

    /// Call it only when [`Self::is_idle`].
    pub fn begin_sync(&mut self, point: SyncPoint, now: Nanos) {
        self.sync = Some(point);
        self.last_sync_at = now;
        self.begin_round(now);
    }

    pub fn next(&mut self, now: Nanos) -> Step {
        self.budget.earn(now);
        loop {
            if let Some(step) = self.advance(now) {
                return step;
            }
        }
    }

    /// Does the first thing that is due. `None` if the caller need not hear of it.
    fn advance(&mut self, now: Nanos) -> Option<Step> {
        if let Some((gpu, call)) = self.queue.pop_front() {
            return self.gpus[gpu].allows(call, now).then_some(Step::Call(gpu, call));
        }
        if let Some(round) = self.round.take() {
            self.end_round(round);
            return self.gpus.iter().any(|gpu| gpu.memory.is_some()).then_some(Step::Sampled);
        }
        if let Some(pending) = self.pending_list.take() {
            return self.continue_list(pending);
        }
        if self.wants_more_than_cards() {
            if let Some(candidate) = self.gpu_to_list(now) {
                self.begin_list(candidate, now);
                return None;
            }
            if let Some(gpu) = self.gpu_with_sensors_due(now) {
                self.queue.push_back((gpu, Call::Sensors));
                return None;
            }
            if let Some(gpu) = self.gpu_with_energy_due(now) {
                self.queue.push_back((gpu, Call::Energy));
                return None;
            }
        }
        if self.sync.is_some() {
            self.end_sync();
            return Some(Step::Synced);
        }
        if now >= self.next_round_at {
            self.begin_round(now);
            return None;
        }
        Some(Step::Sleep(self.next_round_at))
    }

    fn wants_more_than_cards(&self) -> bool {
        match self.sync {
            Some(point) => point != SyncPoint::CardsOnly,
            None => !self.cards_only,
        }
    }

    fn end_sync(&mut self) {
        self.sync = None;
        if self.has_forced_a_list {
            self.budget.defer_debt();
            self.has_forced_a_list = false;
        }
    }

    fn begin_round(&mut self, now: Nanos) {
        for (number, gpu) in self.gpus.iter().enumerate() {
            if gpu.allows(Call::Card, now) {
                self.queue.push_back((number, Call::Card));
            }
        }
        self.round = Some(Round { began: now, cost: Nanos::ZERO });
        self.last_round_at = now;
        self.lists_since_round = 0;
    }

    fn end_round(&mut self, round: Round) {
        // The card readings at a sync point are exempt from the budget.
        if self.sync.is_some() {
            self.next_round_at = self.next_round_at.max(round.began + self.interval.times(0.5));
            return;
        }
        let period = self.budget.spend_on_round(round.cost).max(self.interval);
        // Keep to deadlines, but never make up for lost time in a rush.
        let was_on_time = round.began < self.next_round_at + period.times(0.5);
        let due_at = if was_on_time { self.next_round_at } else { round.began };
        self.next_round_at = due_at + period;
    }

    /// Each GPU is listed at most once after a round.
    fn gpu_to_list(&self, now: Nanos) -> Option<ListCandidate> {
        let gives_way_to_round = self.lists_since_round > 0 && now >= self.next_round_at;
        if self.sync.is_none() && (self.lists_paused || gives_way_to_round) {
            return None;
        }
        if self.lists_since_round >= self.gpus.len() || now > self.last_round_at + MAX_TIME_ON_LISTS {
            return None;
        }
        let candidate = |(number, gpu): (usize, &WatchedGpu)| {
            let listed_at = gpu.policy.listed_at();
            if !gpu.allows(COMPUTE_LIST, now) || listed_at > Some(self.last_round_at) {
                return None;
            }
            let priority = gpu.policy.priority(now, self.sync, gpu.may_be_spilling())?;
            Some(ListCandidate { priority, listed_at, gpu: number })
        };
        self.gpus.iter().enumerate().filter_map(candidate).min().filter(|best| self.budget.allows(best.priority))
    }

    fn begin_list(&mut self, candidate: ListCandidate, now: Nanos) {
        let number = candidate.gpu;
        let gpu = &mut self.gpus[number];
        if gpu.memory.is_some_and(|memory| now > memory.t + FRESH_CARD) {
            self.queue.push_back((number, Call::Card));
        }
        self.queue.extend([(number, COMPUTE_LIST), (number, Call::Card)]);
        gpu.policy.begin_list(now, !self.budget.allows(Priority::Normal));
        self.pending_list = Some(PendingList {
            began: now,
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
    fn continue_list(&mut self, mut pending: PendingList) -> Option<Step> {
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
            && list.card().is_some()
        {
            list.after = Some(*used);
        }
        let gpu = &mut self.gpus[list.gpu];
        gpu.list_began = Some(began);
        gpu.policy.end_list(&list, gain);
        gpu.observe_list(list, !later_records.is_empty(), &mut self.records);
        self.records.append(&mut later_records);
    }

    fn gpu_with_sensors_due(&self, now: Nanos) -> Option<usize> {
        self.gpus.iter().position(|gpu| {
            let cost = gpu.history(Call::Sensors).charged.unwrap_or_default();
            let period = sensor_period(self.sync, self.on_every_gpu(cost), now - self.peaks_reset_at);
            let is_affordable = cost < CHEAP_SENSORS || self.budget.allows(Priority::High);
            is_affordable && gpu.allows(Call::Sensors, now) && self.is_due(gpu.sensors, period, now)
        })
    }

    /// Its own pace keeps the counter cheap, and a list at the stop must not cost a run its joules. So it does not wait
    /// for the budget.
    fn gpu_with_energy_due(&self, now: Nanos) -> Option<usize> {
        self.gpus.iter().position(|gpu| {
            let cost = gpu.history(Call::Energy).charged.unwrap_or_default();
            let period = energy_period(self.sync, self.on_every_gpu(cost));
            gpu.allows(Call::Energy, now) && self.is_due(gpu.energy, period, now)
        })
    }

    fn on_every_gpu(&self, cost: Nanos) -> Nanos {
        cost.times(self.gpus.len() as f64)
    }

    /// Nothing is read twice after one round.
    fn is_due<T>(&self, last: Option<Dated<T>>, period: Nanos, now: Nanos) -> bool {
        last.is_none_or(|last| last.t < self.last_round_at && now >= last.t + period)
    }

    /// Takes the result of the call that [`Self::next`] asked for. It ended at `now`, and had taken `time`.
    pub fn answer(&mut self, gpu: usize, call: Call, result: Result<Answer, Failure>, now: Nanos, time: Nanos) {
        let gpu = &mut self.gpus[gpu];
        let charged = gpu.call_returned(call, time);
        match &mut self.round {
            Some(round) => round.cost = round.cost + charged,
            None => self.budget.spend(charged),
        }
        match result {
            Ok(Answer::Card(memory)) => match &mut self.pending_list {
                None => gpu.observe_card(now, memory, &mut self.records),
                Some(pending) if pending.compute_entries.is_none() => {
                    gpu.observe_card(now, memory, &mut self.records);
                    pending.list.before = Some(memory.used);
                }
                Some(pending) => gpu.observe_card(now, memory, &mut pending.later_records),
            },
            Ok(Answer::List(entries, counters)) => match &mut self.pending_list {
                None => {}
                Some(PendingList { other_entries: Some(fetched), .. }) => fetched.extend(entries),
                Some(pending) => {
                    pending.compute_entries = Some(entries);
                    pending.list.counters = counters;
                    pending.list.t = now;
                }
            },
            Ok(Answer::Sensors(values)) => gpu.observe_sensors(now, values, &mut self.records),
            Ok(Answer::Energy(millijoules)) => gpu.observe_energy(now, millijoules, &mut self.records),
            Err(failure) => gpu.call_failed(now, call, failure, &mut self.records),
        }
    }
}

/// One PID can be in two lists, each time with all that it holds.
fn merge(compute: &[Entry], others: &[Entry]) -> Vec<Entry> {
    let mut entries = [compute, others].concat();
    entries.sort_by_key(|entry| (entry.pid, Reverse(entry.bytes)));
    entries.dedup_by_key(|entry| entry.pid);
    entries
}
