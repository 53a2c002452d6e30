//! The order of the calls: rounds of card readings, and between them the lists and sensors that time allows.

use std::cmp::Reverse;
use std::collections::VecDeque;

use vramark_core::recording::{Entry, Identity, ProcessList, Record, USUAL_LAG};
use vramark_core::{Bytes, Nanos};

use super::peers::{Peers, Role, SharedList};
use super::sensor_policy::{energy_period, sensor_period};
use super::step::{Answer, Call, Step, SyncPoint};
use super::time_budget::{Priority, period_for_rounds};
use super::watched::{Dated, WatchedGpu};
use crate::gpu::{Failure, ListKind};

/// A card reading this young can serve as the one before a list.
const FRESH_CARD: Nanos = Nanos::micros(300);
/// No list begins this long after the last round, so that slow lists of many GPUs do not keep the cards unread.
const MAX_TIME_ON_LISTS: Nanos = Nanos::secs(1);
/// Sensors that cost less than this need not wait for a slow list's debt to be paid.
const CHEAP_SENSORS: Nanos = Nanos::micros(200);

/// While no card changes, only the clock makes a list or a sensor due, so they are considered no more often than this.
const ROUTINE_PERIOD: Nanos = Nanos::millis(25);
/// What a GPU's first list is expected to take.
const USUAL_LIST: Nanos = Nanos::millis(5);
/// An edge that does not read a GPU needs a reading of it that is at most this old.
const YOUNG_READING_ELSEWHERE: Nanos = Nanos::millis(20);
/// A follower reads a card itself once its last reading is this many periods old.
const PERIODS_OF_PATIENCE: f64 = 2.5;

/// A round of card readings under way.
#[derive(Default)]
struct Round {
    began: Nanos,
    cost: Nanos,
    /// What the readings that it has left to other samplers cost those. `None` if it has left none.
    others_cost: Option<Nanos>,
    has_made_a_call: bool,
}

/// A process list under way.
struct PendingList {
    began: Nanos,
    /// What is set aside for it in the account.
    likely_cost: Nanos,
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

    /// Returns whether a round can do without reading a GPU, since another sampler just has.
    fn borrow_for_round(&mut self, number: usize, now: Nanos) -> bool {
        let max_age = match self.sync {
            None => self.affordable_period.max(self.interval.min(USUAL_LAG)).times(PERIODS_OF_PATIENCE),
            Some(_) if self.can_skip_at_edge(number) => YOUNG_READING_ELSEWHERE,
            Some(_) => return false,
        };
        let Some(round) = &mut self.round else { return false };
        let gpu = &mut self.gpus[number];
        let has_borrowed = gpu.borrow_reading(&self.peers, now, max_age, &mut self.records);
        let is_young = gpu.memory.is_some() && gpu.reading_began.is_some_and(|began| now < began + max_age);
        let is_left_to_others = has_borrowed || (is_young && (self.is_following || self.sync.is_some()));
        if is_left_to_others {
            round.others_cost = Some(round.others_cost.unwrap_or_default() + gpu.reading_cost);
        } else {
            round.has_made_a_call = true;
        }
        is_left_to_others
    }

    /// Whether every card has been read once more. For a follower, that can take several rounds.
    fn take_sample(&mut self, round: &Round) -> bool {
        let readable = || self.gpus.iter().filter(|gpu| gpu.memory.is_some());
        let is_whole = round.others_cost.is_none() || readable().all(|gpu| gpu.has_new_reading);
        if !is_whole || readable().next().is_none() {
            return false;
        }
        for gpu in &mut self.gpus {
            gpu.has_new_reading = false;
        }
        true
    }

    /// Where blocks come too fast for the account, their edges read only the GPUs that their process is known to use.
    fn can_skip_at_edge(&self, number: usize) -> bool {
        self.is_at_shared_edge()
            && self.peers.account().is_short_for_edges()
            && self.is_only_on_others_than(&self.gpus[number])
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

    fn begin_round(&mut self, now: Nanos) {
        for (number, gpu) in self.gpus.iter().enumerate() {
            if gpu.allows(Call::Card, now) {
                self.queue.push_back((number, Call::Card));
            }
        }
        self.round = Some(Round { began: now, ..Round::default() });
        self.last_round_at = now;
        self.lists_since_round = 0;
    }

    fn end_round(&mut self, round: Round, now: Nanos) {
        self.earn(now);
        // The card readings at a sync point are exempt from the budget, but for the many edges of a tree's blocks.
        if self.is_at_shared_edge() {
            self.peers.account().spend_on_edge(round.cost);
        }
        if self.sync.is_some() {
            self.next_round_at = self.next_round_at.max(round.began + self.interval.times(0.5));
            return;
        }
        let [latest, second, third, _] = self.recent_rounds;
        self.recent_rounds = [round.cost + round.others_cost.unwrap_or_default(), latest, second, third];
        let usual = self.recent_rounds.into_iter().min().unwrap_or_default();
        let until_out_of_debt = self.peers.account().spend_on_round(round.cost, usual);
        self.affordable_period = period_for_rounds(usual).max(until_out_of_debt);
        self.is_following = self.peers.role == Role::Blocks && round.others_cost.is_some() && !round.has_made_a_call;
        // Followers that waited for the debt to be paid would all wake together, and all read.
        let period =
            self.interval.max(if self.is_following { period_for_rounds(usual) } else { self.affordable_period });
        // Keep to deadlines, but never make up for lost time in a rush.
        let was_on_time = round.began < self.next_round_at + period.times(0.5);
        let due_at = if was_on_time { self.next_round_at } else { round.began };
        self.next_round_at = due_at + period;
    }

    fn list_to_borrow(&self, now: Nanos) -> Option<(usize, SharedList)> {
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
    fn gpu_to_list(&self, now: Nanos) -> Option<ListCandidate> {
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

    fn begin_list(&mut self, candidate: ListCandidate, now: Nanos) {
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
    fn continue_list(&mut self, mut pending: PendingList, now: Nanos) -> Option<Step> {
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
            && list.card().is_some()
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

    /// With the period at which they are read.
    fn gpu_with_sensors_due(&self, now: Nanos) -> Option<(usize, Nanos)> {
        self.gpus.iter().enumerate().find_map(|(number, gpu)| {
            let cost = gpu.history(Call::Sensors).charged.unwrap_or_default();
            let period = sensor_period(self.sync, self.on_every_gpu(cost), now - self.peaks_reset_at);
            let is_affordable = cost < CHEAP_SENSORS || self.can_afford(Priority::High, now);
            let is_due = is_affordable && gpu.allows(Call::Sensors, now) && self.is_due(gpu.sensors, period, now);
            is_due.then_some((number, period))
        })
    }

    /// Its own pace keeps the counter cheap, and a list at the stop must not cost a run its joules. So it does not wait
    /// for the budget.
    fn gpu_with_energy_due(&self, now: Nanos) -> Option<(usize, Nanos)> {
        self.gpus.iter().enumerate().find_map(|(number, gpu)| {
            let cost = gpu.history(Call::Energy).charged.unwrap_or_default();
            let period = energy_period(self.sync, self.on_every_gpu(cost));
            (gpu.allows(Call::Energy, now) && self.is_due(gpu.energy, period, now)).then_some((number, period))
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

/// One PID can be in two lists, each time with all that it holds.
fn merge(compute: &[Entry], others: &[Entry]) -> Vec<Entry> {
    let mut entries = [compute, others].concat();
    entries.sort_by_key(|entry| (entry.pid, Reverse(entry.bytes)));
    entries.dedup_by_key(|entry| entry.pid);
    entries
}
