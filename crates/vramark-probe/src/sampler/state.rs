//! What the sampler's threads and its callers share, under one lock that is never held inside the driver.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::thread::JoinHandle;

use vramark_core::recording::{Owner, Record, Stop};
use vramark_core::{Bytes, Nanos};

use super::asking::Topic;
use super::opening::Opening;
use super::{Edge, Pace, Sink};
use crate::frameworks::Lookout;
use crate::gpu::Device;
use crate::now;
use crate::planner::{Call, Planner};

const HUSHED_INTERVAL: Nanos = Nanos::millis(4);

pub struct Subscriber {
    pub sink: Box<dyn Sink>,
    pace: Pace,
    pub hushed: bool,
    stopped: bool,
    /// The sampling since the last heartbeat.
    beat_at: Nanos,
    sampled_at: Nanos,
    samples: u64,
    longest_gap: Nanos,
}

impl Subscriber {
    pub fn new(sink: Box<dyn Sink>, pace: Pace, t: Nanos) -> Self {
        Self {
            sink,
            pace,
            hushed: false,
            stopped: false,
            beat_at: t,
            sampled_at: t,
            samples: 0,
            longest_gap: Nanos::ZERO,
        }
    }

    fn beat(&mut self, t: Nanos) {
        let (samples, longest_gap_ns) = (std::mem::take(&mut self.samples), std::mem::take(&mut self.longest_gap));
        self.sink.record(&Record::Beat { t, samples, longest_gap_ns });
        self.beat_at = t;
    }

    pub fn stop(&mut self, stop: Stop) {
        self.beat(stop.t);
        self.sink.record(&Record::Stop(stop));
        self.stopped = true;
    }
}

#[derive(Default)]
pub struct Thread {
    pub running: bool,
    pub handle: Option<JoinHandle<()>>,
}

#[derive(Default)]
pub struct Edges {
    pub wanted: Option<Edge>,
    pub begun: u64,
    pub done: u64,
}

/// A listed PID, for as long as any list has it.
pub struct Known {
    pub owner: Owner,
    pub name: Option<String>,
    pub lists: Vec<(usize, Call)>,
}

#[derive(Default)]
pub struct State {
    pub planner: Planner,
    pub opening: Opening,
    pub devices: BTreeMap<usize, Arc<dyn Device>>,
    pub known: BTreeMap<u32, Known>,
    pub host_bytes: Option<Bytes>,
    pub frameworks: Lookout,
    pub subscribers: BTreeMap<u64, Subscriber>,
    next_id: u64,
    /// When somebody last had a use for the threads.
    pub used_at: Nanos,
    pub edges: Edges,
    pub parked: usize,
    /// Callers who wait for answers to their own questions, and the questions that were given up on.
    pub askers: usize,
    pub unanswered: Vec<Topic>,
    pub driver_thread: Thread,
    pub asleep_until: Nanos,
    pub host_thread: Thread,
    /// The call that the driver's thread is in, and since when.
    pub calling: Option<(usize, Call, Nanos)>,
    /// Rises when that thread is given up on, and how many such threads are still inside the driver.
    pub generation: u64,
    pub stuck: usize,
    /// The longest that a call has taken and returned.
    pub slowest: Nanos,
}

impl State {
    pub fn join(&mut self, subscriber: Subscriber) -> u64 {
        self.next_id += 1;
        self.planner.restart(subscriber.beat_at);
        self.subscribers.insert(self.next_id, subscriber);
        self.set_pace();
        self.next_id
    }

    pub fn leave(&mut self, id: u64) -> Option<Subscriber> {
        let left = self.subscribers.remove(&id)?;
        self.set_pace();
        Some(left)
    }

    pub fn set_pace(&mut self) {
        self.used_at = now();
        self.planner.cards_only = self.subscribers.values().all(|subscriber| subscriber.pace.cards_only);
        self.planner.hushed = self.subscribers.values().any(|subscriber| subscriber.hushed);
        if let Some(interval) = self.subscribers.values().map(|subscriber| subscriber.pace.interval).min() {
            self.planner.set_interval(if self.planner.hushed { interval.max(HUSHED_INTERVAL) } else { interval });
        }
    }

    pub fn subscriber(&mut self, id: u64) -> Option<&mut Subscriber> {
        self.subscribers.get_mut(&id)
    }

    /// Everything that a new recording must know.
    pub fn snapshot(&self) -> impl Iterator<Item = Record> {
        let named =
            self.known.iter().filter_map(|(&pid, known)| Some(Record::Process { pid, name: known.name.clone()? }));
        let loaded = self.frameworks.found.iter().map(|&framework| Record::Loaded { framework });
        self.opening.records.iter().cloned().chain(named).chain(loaded).chain(self.planner.snapshot())
    }

    pub fn publish(&mut self, record: &Record) {
        match *record {
            Record::Host { bytes, .. } => self.host_bytes = Some(bytes),
            Record::Card { gpu, used, .. } => self.frameworks.card(gpu, used),
            _ => {}
        }
        self.subscribers.values_mut().for_each(|subscriber| subscriber.sink.record(record));
    }

    /// Hands out what the planner has observed.
    pub fn drain(&mut self) {
        std::mem::take(&mut self.planner.records).iter().for_each(|record| self.publish(record));
    }

    pub fn sampled(&mut self, t: Nanos) {
        for subscriber in self.subscribers.values_mut() {
            subscriber.samples += 1;
            subscriber.longest_gap = subscriber.longest_gap.max(t - subscriber.sampled_at);
            subscriber.sampled_at = t;
        }
    }

    pub fn heartbeat(&mut self, t: Nanos) {
        let due = |subscriber: &&mut Subscriber| !subscriber.stopped && t >= subscriber.beat_at + Nanos::millis(500);
        self.subscribers.values_mut().filter(due).for_each(|subscriber| subscriber.beat(t));
    }
}
