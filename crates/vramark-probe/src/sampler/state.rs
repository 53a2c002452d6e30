//! What the sampler's threads and its callers share, under one lock that is never held inside the driver.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::thread::JoinHandle;

use vramark_core::recording::{Context, Exit, Newcomer, Owner, Record};
use vramark_core::{Bytes, Nanos};

use super::inventory::Inventory;
use super::late_calls::DriverCalls;
use super::subscriber::Subscriber;
use crate::frameworks::FrameworkWatch;
use crate::gpu::{Device, Failure, ListKind};
use crate::now;
use crate::planner::{Planner, SyncPoint};
use crate::tree::Identified;

/// While lists are paused for timed calls, cards are read no faster than this.
const PAUSED_INTERVAL: Nanos = Nanos::millis(4);

#[derive(Default)]
pub struct Opening {
    pub began: Nanos,
    /// The driver's version, or why there is no driver.
    pub record: Option<Record>,
    /// `None` until the driver has answered.
    pub inventory: Option<Result<Inventory, Failure>>,
    /// The GPUs that are still being opened, by index. One that is late has a placeholder's number in the planner.
    pub pending: BTreeMap<u32, Option<usize>>,
    pub last_opened_at: Option<Nanos>,
    /// How many open GPUs still wait for the system's counters.
    pub awaiting_counters: usize,
    /// For how long the next measurement's program has already been held.
    pub time_held: Nanos,
}

#[derive(Default)]
pub struct Thread {
    pub is_running: bool,
    pub handle: Option<JoinHandle<()>>,
}

/// Callers who ask at the same time share one sync point, of the most demanding kind.
#[derive(Default)]
pub struct SyncRequests {
    pub wanted: Option<SyncPoint>,
    pub begun: u64,
    pub done: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub struct ListId {
    pub gpu: usize,
    pub kind: ListKind,
}

/// It is kept for as long as any list has its PID.
pub struct ListedProcess {
    pub identified: Identified,
    pub lists: Vec<ListId>,
}

/// A GPU whose lists hang may still answer about its card.
#[derive(Clone, Copy, PartialEq)]
pub enum Question {
    Card,
    Processes,
}

/// A question to one GPU or MIG instance.
#[derive(Clone, Copy, PartialEq)]
pub struct QuestionId {
    pub question: Question,
    pub index: u32,
    pub mig: Option<u32>,
}

/// A question that was given up on.
pub struct Unanswered {
    pub id: QuestionId,
    pub since: Nanos,
}

#[derive(Default)]
pub struct State {
    pub planner: Planner,
    pub opening: Opening,
    /// By their numbers in the planner.
    pub devices: BTreeMap<usize, Arc<dyn Device>>,
    /// By the driver's numbers.
    pub listed: BTreeMap<u32, ListedProcess>,
    /// The ends of the members that listed processes could be.
    pub exits: Vec<Exit>,
    pub context: Option<Context>,
    /// The GPUs on which this process had contexts when fresh lists had no PID that it could be.
    pub unlisted_contexts: Vec<usize>,
    /// A card has changed since the members' libraries were looked at.
    pub has_card_changed: bool,
    /// As of the last sample of the host.
    pub is_command_one_process: bool,
    pub host_bytes: Option<Bytes>,
    pub host_at_most: Option<Bytes>,
    pub frameworks: FrameworkWatch,
    pub subscribers: BTreeMap<u64, Subscriber>,
    last_subscriber_id: u64,
    pub syncs: SyncRequests,
    /// Callers who wait for answers to their own questions or read a recording, and the questions that were given up on.
    pub askers: usize,
    pub unanswered: Vec<Unanswered>,
    /// When somebody last had a use for the threads.
    pub last_used_at: Nanos,
    /// While there are any, no thread runs.
    pub forks_under_way: usize,
    pub driver_thread: Thread,
    pub driver_asleep_until: Nanos,
    pub driver_calls: DriverCalls,
    pub host_thread: Thread,
}

impl State {
    /// Returns its ID.
    pub fn add_subscriber(&mut self, subscriber: Subscriber) -> u64 {
        self.last_subscriber_id += 1;
        self.subscribers.insert(self.last_subscriber_id, subscriber);
        self.update_pace();
        self.last_subscriber_id
    }

    pub fn remove_subscriber(&mut self, id: u64) -> Option<Subscriber> {
        let removed = self.subscribers.remove(&id)?;
        self.update_pace();
        Some(removed)
    }

    /// Tells the planner what the subscribers need between them.
    pub fn update_pace(&mut self) {
        self.last_used_at = now();
        self.planner.cards_only = self.subscribers.values().all(|subscriber| subscriber.pace.cards_only);
        self.planner.lists_paused = self.subscribers.values().any(|subscriber| subscriber.lists_paused);
        if let Some(fastest) = self.subscribers.values().map(|subscriber| subscriber.pace.interval).min() {
            self.planner.set_interval(if self.planner.lists_paused { fastest.max(PAUSED_INTERVAL) } else { fastest });
        }
    }

    /// Everything that a new recording must know.
    pub fn snapshot(&self) -> Vec<Record> {
        let mut records = Vec::from_iter(self.opening.record.clone());
        for Identified { pid, name, newcomer, .. } in self.listed.values().map(|process| &process.identified) {
            records.extend(name.clone().map(|name| Record::Process { pid: *pid, name }));
            records.extend(newcomer.as_ref().map(|newcomer| Record::Newcomer(self.without_the_dead(newcomer))));
        }
        records.extend(self.exits.iter().copied().map(Record::Exit));
        records.extend(self.context.clone().map(Record::Context));
        records.extend(self.frameworks.found.iter().map(|&framework| Record::Loaded { framework }));
        records.extend(self.planner.snapshot());
        records
    }

    pub fn has_unmatched_pids(&self) -> bool {
        self.listed.values().any(|process| !process.identified.owner.is_matched())
    }

    pub fn may_list_several_members(&self) -> bool {
        self.listed.values().filter(|process| process.identified.owner != Owner::Other).count() > 1
    }

    /// What a member held that ended before a measurement is no part of that.
    fn without_the_dead(&self, newcomer: &Newcomer) -> Newcomer {
        let living =
            |pids: &[u32]| pids.iter().copied().filter(|&pid| self.exits.iter().all(|exit| exit.pid != pid)).collect();
        let Newcomer { pid, in_use, possible, .. } = newcomer;
        Newcomer { pid: *pid, in_use: living(in_use), possible: living(possible), any_ended: false }
    }

    pub fn publish(&mut self, record: &Record) {
        match *record {
            Record::Host { bytes, at_most, .. } => {
                self.host_bytes = Some(bytes);
                self.host_at_most = at_most;
            }
            Record::Card { gpu, used, .. } => {
                self.frameworks.observe_card(gpu, used);
                self.has_card_changed = true;
            }
            _ => {}
        }
        for subscriber in self.subscribers.values_mut() {
            subscriber.write(record);
        }
    }

    pub fn publish_planners_records(&mut self) {
        if self.planner.records.is_empty() {
            return;
        }
        for record in std::mem::take(&mut self.planner.records) {
            self.publish(&record);
        }
    }
}
