//! The order of the calls: rounds of card readings, and between them the lists and sensors that time allows.

mod lists;
mod rounds;
mod sensors;

use std::collections::VecDeque;

use vramark_core::Nanos;
use vramark_core::recording::{Identity, Record};

use self::lists::PendingList;
use self::rounds::Round;
use super::peers::{Peers, Role, SharedList};
use super::step::{Answer, Call, Step, SyncPoint};
use super::time_budget::Priority;
use super::watched::WatchedGpu;
use crate::gpu::Failure;

/// While no card changes, only the clock makes a list or a sensor due, so they are considered no more often than this.
const ROUTINE_PERIOD: Nanos = Nanos::millis(25);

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
    /// The listed PIDs that this process may have, where those are another namespace's.
    pub own_pids: Vec<u32>,
    gpus: Vec<WatchedGpu>,
    peers: Peers,
    /// The costs of the last few rounds, the latest first, and the period that the account allowed after that one.
    recent_rounds: [Nanos; 4],
    affordable_period: Nanos,
    /// Another sampler makes the rounds, and this one takes its readings for as long as they come.
    is_following: bool,
    /// The calls that have been decided on, each with its GPU.
    queue: VecDeque<(usize, Call)>,
    round: Option<Round>,
    next_round_at: Nanos,
    last_round_at: Nanos,
    lists_since_round: usize,
    pending_list: Option<PendingList>,
    /// Another sampler's, while the caller says whose its processes are.
    shared_list: Option<SharedList>,
    next_routine_at: Nanos,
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
        let mut watched = WatchedGpu::new(Identity { gpu, ..identity });
        watched.place = self.peers.place_of(watched.identity.uuid.as_deref());
        self.records.push(Record::Gpu(watched.identity.clone()));
        match replacing {
            Some(gpu) => self.gpus[gpu] = watched,
            None => self.gpus.push(watched),
        }
        gpu
    }

    pub fn set_peers(&mut self, peers: Peers) {
        for gpu in &mut self.gpus {
            gpu.place = peers.place_of(gpu.identity.uuid.as_deref());
        }
        self.peers = peers;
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
        self.peers.account().spend(charged);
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
        self.gpus.iter().flat_map(|gpu| {
            let is_list_void = gpu.is_list_void(&self.peers, &self.own_pids) && !self.is_only_on_others_than(gpu);
            gpu.snapshot(self.last_sync_at, is_list_void)
        })
    }

    /// Whether the lists have this process on some GPU, and not on this one.
    fn is_only_on_others_than(&self, gpu: &WatchedGpu) -> bool {
        let is_in_use = |gpu: &WatchedGpu| gpu.lists_the_program(&self.own_pids);
        !is_in_use(gpu) && self.gpus.iter().any(is_in_use)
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
        let is_listing = self.pending_list.is_some() || self.shared_list.is_some();
        self.queue.is_empty() && self.round.is_none() && !is_listing && self.sync.is_none()
    }

    /// Call it only when [`Self::is_idle`].
    pub fn begin_sync(&mut self, point: SyncPoint, now: Nanos) {
        self.sync = Some(point);
        self.last_sync_at = now;
        self.begin_round(now);
    }

    pub fn next(&mut self, now: Nanos) -> Step {
        loop {
            if let Some(step) = self.advance(now) {
                return step;
            }
        }
    }

    /// Does the first thing that is due. `None` if the caller need not hear of it.
    fn advance(&mut self, now: Nanos) -> Option<Step> {
        if let Some((gpu, call)) = self.queue.pop_front() {
            let is_needed = self.gpus[gpu].allows(call, now) && !self.borrow_for_round(gpu, now);
            return is_needed.then_some(Step::Call(gpu, call));
        }
        if let Some(round) = self.round.take() {
            let is_sample = self.take_sample(&round);
            self.end_round(round, now);
            return is_sample.then_some(Step::Sampled);
        }
        if let Some(pending) = self.pending_list.take() {
            return self.continue_list(pending, now);
        }
        if self.may_need_more_than_cards(now) {
            self.earn(now);
            if let Some((gpu, list)) = self.list_to_borrow(now) {
                let processes = list.processes.clone();
                self.shared_list = Some(list);
                return Some(Step::Identify(gpu, processes));
            }
            if self.begin_more_than_cards(now) {
                return None;
            }
            self.next_routine_at = now + ROUTINE_PERIOD;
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

    fn may_need_more_than_cards(&self, now: Nanos) -> bool {
        match self.sync {
            Some(point) => point != SyncPoint::CardsOnly,
            None if self.cards_only => false,
            None => now >= self.next_routine_at || self.gpus.iter().any(|gpu| gpu.policy.is_stale()),
        }
    }

    /// Returns whether a list, a sensor or an energy counter was due.
    fn begin_more_than_cards(&mut self, now: Nanos) -> bool {
        if let Some(candidate) = self.gpu_to_list(now) {
            self.begin_list(candidate, now);
        } else if let Some((gpu, period)) = self.gpu_with_sensors_due(now) {
            if !self.gpus[gpu].borrow_sensors(&self.peers, now, period, &mut self.records) {
                self.queue.push_back((gpu, Call::Sensors));
            }
        } else if let Some((gpu, period)) = self.gpu_with_energy_due(now) {
            if !self.gpus[gpu].borrow_energy(&self.peers, now, period, &mut self.records) {
                self.queue.push_back((gpu, Call::Energy));
            }
        } else {
            return false;
        }
        true
    }

    fn earn(&self, now: Nanos) {
        self.peers.account().earn(self.peers.system_time(now), self.peers.have_several_joined());
    }

    fn can_afford(&self, priority: Priority, now: Nanos) -> bool {
        self.peers.account().allows(priority, self.peers.system_time(now))
    }

    fn is_at_shared_edge(&self) -> bool {
        self.peers.role == Role::Blocks && self.sync == Some(SyncPoint::Paced)
    }

    fn end_sync(&mut self) {
        self.sync = None;
        if self.has_forced_a_list {
            self.peers.account().defer_debt();
            self.has_forced_a_list = false;
        }
    }

    /// Takes the result of the call that [`Self::next`] asked for. It ended at `now`, and had taken `time`.
    pub fn answer(&mut self, gpu: usize, call: Call, result: Result<Answer, Failure>, now: Nanos, time: Nanos) {
        let gpu = &mut self.gpus[gpu];
        let charged = gpu.call_returned(call, time);
        match &mut self.round {
            Some(round) => round.cost = round.cost + charged,
            None => self.peers.account().spend(charged),
        }
        let began = now - time;
        if let Ok(answer) = &result {
            gpu.post(&self.peers, answer, began, charged);
        }
        match result {
            Ok(Answer::Card(memory)) => match &mut self.pending_list {
                None => gpu.observe_card(now, began, memory, &mut self.records),
                Some(pending) if pending.compute_entries.is_none() => {
                    gpu.observe_card(now, began, memory, &mut self.records);
                    pending.list.before = Some(memory.used);
                }
                Some(pending) => gpu.observe_card(now, began, memory, &mut pending.later_records),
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
