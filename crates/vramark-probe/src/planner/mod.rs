//! Decides which driver call comes next, and turns the answers into records.
//!
//! It makes no call and reads no clock itself, so tests drive it with made-up time and made-up GPUs.

mod allowance;
mod interest;
mod watched;

use std::collections::VecDeque;

use vramark_core::recording::{Entry, Identity, ProcessList, Record, Sensors, WddmCounters};
use vramark_core::{Bytes, Nanos};

use self::allowance::{Allowance, Need};
use self::watched::Watched;
use crate::gpu::{Failure, ListKind, Memory};

/// A card reading this young can serve as the one before a list.
const FRESH: Nanos = Nanos::micros(300);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Call {
    Card,
    List(ListKind),
    Sensors,
}

pub enum Answer {
    Card(Memory),
    List(Vec<Entry>, Option<WddmCounters>),
    Sensors(Sensors),
}

#[derive(Debug, PartialEq)]
pub enum Step {
    Call(usize, Call),
    /// Every GPU has been looked at once more.
    Sampled,
    /// The edge that was asked for is done.
    EdgeDone,
    Sleep(Nanos),
}

/// A moment at which somebody waits for fresh readings. The kinds differ in how freely lists are spent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Edge {
    /// No list is wanted.
    Cards,
    /// One of many, as those of a block.
    Paced,
    /// The start or the end of a whole run.
    Eager,
    /// The last chance to see a change.
    Last,
}

/// A process list in the making.
struct Listing {
    began: Nanos,
    list: ProcessList,
    compute: Option<Vec<Entry>>,
    /// The graphics and MPS entries, once it is clear that they must be fetched.
    extras: Option<Vec<Entry>>,
    gain: Bytes,
    /// Card readings that came after the snapshot, and so belong after it in the recording.
    later: Vec<Record>,
}

#[derive(Default)]
pub struct Planner {
    /// The fastest that cards are read.
    interval: Nanos,
    /// Between edges, nobody needs lists or sensors.
    pub cards_only: bool,
    /// Between edges, lists would disturb somebody.
    pub hushed: bool,
    /// What has been observed, for the caller to take.
    pub records: Vec<Record>,
    gpus: Vec<Watched>,
    allowance: Allowance,
    queue: VecDeque<(usize, Call)>,
    /// A round of card readings under way: its start, and its cost so far.
    round: Option<(Nanos, Nanos)>,
    next_round: Nanos,
    /// The last round's start, and how many lists have followed it.
    last_round: Nanos,
    lists_taken: usize,
    listing: Option<Listing>,
    edge: Option<Edge>,
    last_edge: Nanos,
    /// A list at this edge went ahead whatever it cost.
    forced: bool,
    sensor_cost: Nanos,
    began: Nanos,
}

impl Planner {
    /// Starts watching a GPU, under a new number unless it replaces one. Returns that number.
    pub fn add(&mut self, identity: Identity, replacing: Option<usize>) -> usize {
        let gpu = replacing.unwrap_or(self.gpus.len());
        let watched = Watched::new(Identity { gpu, ..identity });
        self.records.push(Record::Gpu(watched.identity.clone()));
        match replacing {
            Some(gpu) => self.gpus[gpu] = watched,
            None => self.gpus.push(watched),
        }
        gpu
    }

    pub fn set_interval(&mut self, interval: Nanos) {
        if interval < self.interval {
            self.next_round = self.next_round.min(self.last_round + interval);
        }
        self.interval = interval;
    }

    pub fn could_not_open(&mut self, gpu: usize, now: Nanos, failure: Failure) {
        self.gpus[gpu].failed(now, None, failure, &mut self.records);
    }

    /// A call that was answered as hung has returned after `took`. It rests for as long as that time is worth.
    pub fn returned(&mut self, gpu: usize, call: Call, now: Nanos, took: Nanos) {
        self.gpus[gpu].retry(call, now + took.times(25.0));
    }

    pub fn snapshot(&self) -> impl Iterator<Item = Record> {
        self.gpus.iter().flat_map(|gpu| gpu.snapshot(self.last_edge))
    }

    /// A new measurement begins: highs count from here.
    pub fn restart(&mut self, now: Nanos) {
        self.began = now;
        self.gpus.iter_mut().for_each(|gpu| gpu.interest.restart());
    }

    /// When the latest list began. One that says nothing new is not recorded, but counts here.
    pub fn list_began(&self, gpu: usize) -> Option<Nanos> {
        self.gpus[gpu].list_began
    }

    /// Makes a new list as welcome as if the card had moved.
    pub fn doubt_list(&mut self, gpu: usize) {
        self.gpus[gpu].interest.doubted = true;
    }

    /// Whether it is between jobs, where an edge can begin or sampling can pause.
    pub fn is_idle(&self) -> bool {
        self.queue.is_empty() && self.round.is_none() && self.listing.is_none() && self.edge.is_none()
    }

    /// Call it only when [`Self::is_idle`].
    pub fn begin_edge(&mut self, edge: Edge, now: Nanos) {
        (self.edge, self.last_edge) = (Some(edge), now);
        self.begin_round(now);
    }

    fn begin_round(&mut self, now: Nanos) {
        let readable = self.gpus.iter().enumerate().filter(|(_, gpu)| gpu.allows(Call::Card, now));
        self.queue.extend(readable.map(|(gpu, _)| (gpu, Call::Card)));
        (self.round, self.last_round, self.lists_taken) = (Some((now, Nanos::ZERO)), now, 0);
    }

    pub fn next(&mut self, now: Nanos) -> Step {
        self.allowance.earn(now);
        loop {
            if let Some((gpu, call)) = self.queue.pop_front() {
                if self.gpus[gpu].allows(call, now) {
                    return Step::Call(gpu, call);
                }
            } else if let Some((start, cost)) = self.round.take() {
                self.end_round(start, cost);
                if self.gpus.iter().any(|gpu| gpu.memory.is_some()) {
                    return Step::Sampled;
                }
            } else if let Some(listing) = self.listing.take() {
                if self.continue_listing(listing) {
                    return Step::Sampled;
                }
            } else if self.edge.map_or(!self.cards_only, |edge| edge != Edge::Cards)
                && (self.begin_listing(now) || self.begin_sensors(now))
            {
            } else if self.edge.take().is_some() {
                if std::mem::take(&mut self.forced) {
                    self.allowance.defer_debt();
                }
                return Step::EdgeDone;
            } else if now >= self.next_round {
                self.begin_round(now);
            } else {
                return Step::Sleep(self.next_round);
            }
        }
    }

    fn end_round(&mut self, start: Nanos, cost: Nanos) {
        // The card readings at an edge are exempt from the allowance.
        if self.edge.is_some() {
            self.next_round = self.next_round.max(start + self.interval.times(0.5));
            return;
        }
        let pause = self.allowance.spend_on_cards(cost).max(self.interval);
        // Keep to deadlines, but never make up for lost time in a rush.
        self.next_round = if start < self.next_round + pause.times(0.5) { self.next_round } else { start } + pause;
    }

    fn begin_listing(&mut self, now: Nanos) -> bool {
        // Lists follow a round, and give way to the next one.
        if self.edge.is_none() && (self.hushed || (self.lists_taken > 0 && now >= self.next_round)) {
            return false;
        }
        let compute = Call::List(ListKind::Compute);
        let wishes = self.gpus.iter().enumerate().filter(|(_, gpu)| gpu.allows(compute, now));
        let wishes =
            wishes.filter_map(|(slot, gpu)| Some((gpu.interest.need(now, self.edge, gpu.may_be_spilling())?, slot)));
        let best = wishes.filter(|((_, listed_at), _)| *listed_at <= Some(self.last_round)).min();
        let paused = self.lists_taken >= self.gpus.len() || now > self.last_round + Nanos::secs(1);
        let Some(((need, _), slot)) = best.filter(|((need, _), _)| self.allowance.covers(*need) && !paused) else {
            return false;
        };
        let gpu = &mut self.gpus[slot];
        if gpu.memory.is_some_and(|(t, _)| now > t + FRESH) {
            self.queue.push_back((slot, Call::Card));
        }
        self.queue.extend([(slot, compute), (slot, Call::Card)]);
        let gain = gpu.interest.begin_list(now, !self.allowance.covers(Need::Some));
        let list =
            ProcessList { t: now, gpu: slot, before: gpu.used(), after: None, entries: Vec::new(), counters: None };
        self.listing = Some(Listing { began: now, list, compute: None, extras: None, gain, later: Vec::new() });
        self.lists_taken += 1;
        self.forced |= need == Need::Nothing;
        true
    }

    /// Returns whether the list stands in for a card reading, as it does where there is none to be had.
    fn continue_listing(&mut self, mut listing: Listing) -> bool {
        let slot = listing.list.gpu;
        let gpu = &mut self.gpus[slot];
        let Some(compute) = &listing.compute else {
            self.records.append(&mut listing.later);
            return false;
        };
        if listing.list.is_counted() {
            gpu.extras.clear();
        }
        // One PID can be in two lists, with one figure for all that it holds.
        let mut entries: Vec<Entry> =
            compute.iter().chain(listing.extras.as_ref().unwrap_or(&gpu.extras)).copied().collect();
        entries.sort_by_key(|entry| (entry.pid, std::cmp::Reverse(entry.bytes)));
        entries.dedup_by_key(|entry| entry.pid);
        (listing.list.entries, listing.list.after) = (entries, gpu.used());
        let by_lists_alone = gpu.memory.is_none();
        if listing.extras.is_none() && !listing.list.is_counted() && !gpu.is_explained_by(&listing.list) {
            let [graphics, mps] = [ListKind::Graphics, ListKind::Mps].map(Call::List);
            self.queue.extend([graphics, Call::Card, mps, Call::Card].map(|call| (slot, call)));
            self.listing = Some(Listing { extras: Some(Vec::new()), ..listing });
            return false;
        }
        if let Some(extras) = listing.extras {
            gpu.extras_at = Some(listing.list.t);
            gpu.extras =
                extras.into_iter().filter(|extra| compute.iter().all(|entry| entry.pid != extra.pid)).collect();
        }
        // A card that moved between the calls and came back has not stood still.
        if let (Some(Record::Card { used, .. }), true) = (listing.later.first(), listing.list.card().is_some()) {
            listing.list.after = Some(*used);
        }
        gpu.list_began = Some(listing.began);
        gpu.interest.end_list(&listing.list, listing.gain);
        gpu.listed(listing.list, !listing.later.is_empty(), &mut self.records);
        self.records.append(&mut listing.later);
        by_lists_alone
    }

    fn begin_sensors(&mut self, now: Nanos) -> bool {
        // A few times a second at first, then once, and never for more than a sliver of the allowance.
        let period = if now < self.began + Nanos::secs(60) { Nanos::millis(250) } else { Nanos::secs(1) };
        let period = period.max(self.sensor_cost.times(300.0 * self.gpus.len() as f64));
        let due = |gpu: &Watched| match gpu.sensors {
            Some((t, _)) if t >= self.last_round => false,
            Some((t, _)) if self.edge != Some(Edge::Eager) => now >= t + period,
            _ => true,
        };
        // Cheap ones need not wait for a slow list's debt to be paid.
        let affordable = self.allowance.covers(Need::Anything) || self.sensor_cost < Nanos::micros(200);
        let found = self.gpus.iter().position(|gpu| affordable && gpu.allows(Call::Sensors, now) && due(gpu));
        self.queue.extend(found.map(|gpu| (gpu, Call::Sensors)));
        found.is_some()
    }

    /// Takes the result of the call that [`Self::next`] asked for. It ended at `now`.
    pub fn answer(&mut self, slot: usize, call: Call, result: Result<Answer, Failure>, now: Nanos, cost: Nanos) {
        self.allowance.earn(now);
        match &mut self.round {
            Some((_, total)) => *total = *total + cost,
            None => self.allowance.spend(cost),
        }
        let gpu = &mut self.gpus[slot];
        match (result, &mut self.listing) {
            (Ok(Answer::Card(memory)), Some(listing)) if listing.compute.is_some() => {
                gpu.card(now, memory, &mut listing.later);
            }
            (Ok(Answer::Card(memory)), listing) => {
                gpu.card(now, memory, &mut self.records);
                listing.iter_mut().for_each(|listing| listing.list.before = Some(memory.used));
            }
            (Ok(Answer::List(entries, _)), Some(Listing { extras: Some(extras), .. })) => extras.extend(entries),
            (Ok(Answer::List(entries, counters)), Some(listing)) => {
                (listing.compute, listing.list.counters, listing.list.t) = (Some(entries), counters, now)
            }
            (Ok(Answer::List(..)), None) => {}
            (Ok(Answer::Sensors(values)), _) => {
                (gpu.sensors, self.sensor_cost) = (Some((now, values)), cost);
                self.records.extend((values != Sensors::default()).then_some(Record::Sensors {
                    t: now,
                    gpu: slot,
                    values,
                }));
            }
            (Err(failure), _) => gpu.failed(now, Some(call), failure, &mut self.records),
        }
    }
}
