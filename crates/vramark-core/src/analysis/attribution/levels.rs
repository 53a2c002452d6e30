//! The second pass begins here: every record goes on in its order, a reading or a list with the level that it shows.

use std::collections::BTreeMap;

use super::estimator::{BoundsEstimator, Edges};
use super::hindsight::Attribution;
use super::level::Level;
use super::queue::{Queue, Ticket};
use super::scan::Scan;
use super::stage::Stage;
use crate::recording::{BENCH_PHASE_ID, Kind, ProcessList, Record, Source};
use crate::summary::Method;
use crate::{Bounds, Bytes};

/// Where a GPU's levels come from.
enum Rule {
    Lists(Box<BoundsEstimator>),
    /// The card's growth over its reading at the start.
    CardGrowth {
        at_start: Option<Bytes>,
    },
    /// The same, where there are only lists of the card.
    ListedGrowth {
        at_start: Option<Bytes>,
    },
    WholeCard,
    /// The whole card, where there are only lists of it.
    AllListed,
}

pub struct Levels<'a> {
    attribution: &'a Attribution,
    rules: BTreeMap<usize, Rule>,
    queue: Queue,
    stage: Stage,
}

impl<'a> Levels<'a> {
    pub fn new(scan: &Scan, attribution: &'a Attribution, kind: Kind) -> Self {
        let edges = Edges { start: scan.start_time(), block_stop: (kind == Kind::Block).then(|| scan.stop_time()) };
        let mut rules = BTreeMap::new();
        for (&gpu, seen) in &scan.gpus {
            let rule = match attribution.method(gpu) {
                None => continue,
                Some(Method::DeviceDelta) if seen.has_readings => Rule::CardGrowth { at_start: None },
                Some(Method::DeviceDelta) => Rule::ListedGrowth { at_start: None },
                Some(Method::Device) if seen.has_readings => Rule::WholeCard,
                Some(Method::Device) => Rule::AllListed,
                Some(_) => {
                    let is_present = attribution.processes_on(gpu) > 0;
                    Rule::Lists(Box::new(BoundsEstimator::new(&seen.identity, is_present, edges)))
                }
            };
            rules.insert(gpu, rule);
        }
        Self { attribution, rules, queue: Queue::default(), stage: Stage::Baseline }
    }

    pub fn push(&mut self, record: Record) {
        self.stage = self.stage.after(&record);
        if is_edge_of_an_inner_block(&record) {
            for rule in self.rules.values_mut() {
                if let Rule::Lists(estimator) = rule {
                    estimator.phase += 1;
                }
            }
        }
        let Some(rule) = record.gpu().and_then(|gpu| self.rules.get_mut(&gpu)) else {
            return self.queue.push(record, false);
        };
        let ticket = self.queue.next_ticket();
        if let Rule::Lists(estimator) = rule {
            let awaits_level = estimate(estimator, ticket, &record, self.attribution, self.stage);
            self.queue.push(record, awaits_level);
            for (ticket, level) in estimator.resolved.drain(..) {
                self.queue.resolve(ticket, level);
            }
        } else {
            let level = rule.level_at_once(&record, self.stage);
            self.queue.push(record, level.is_some());
            if let Some(level) = level {
                self.queue.resolve(ticket, level);
            }
        }
    }

    /// The next record, with its level if it has one. `None` while that waits for a list.
    pub fn pop(&mut self) -> Option<(Record, Option<Level>)> {
        if self.queue.is_full() {
            self.stop_waiting();
        }
        self.queue.pop()
    }

    /// Makes every record ready, without the lists that have yet to come.
    pub fn stop_waiting(&mut self) {
        for rule in self.rules.values_mut() {
            let Rule::Lists(estimator) = rule else { continue };
            estimator.stop_waiting();
            for (ticket, level) in estimator.resolved.drain(..) {
                self.queue.resolve(ticket, level);
            }
        }
    }

    /// The most that the driver took for the program on any GPU, and listed under no process.
    pub fn unlisted_overhead(&self) -> Bytes {
        let on_gpu = |rule: &Rule| match rule {
            Rule::Lists(estimator) => estimator.unlisted_overhead,
            _ => Bytes::ZERO,
        };
        self.rules.values().map(on_gpu).max().unwrap_or_default()
    }

    /// The most by which a card outgrew its lists.
    pub fn unlisted_growth(&self, gpu: usize) -> Bytes {
        match self.rules.get(&gpu) {
            Some(Rule::Lists(estimator)) => estimator.unlisted_growth,
            _ => Bytes::ZERO,
        }
    }
}

/// Other phases have figures of their own, or, in a benchmark, repeat one call.
fn is_edge_of_an_inner_block(record: &Record) -> bool {
    match record {
        Record::Enter { id, caller: None, .. } | Record::Leave { id, found: None, .. } => *id != BENCH_PHASE_ID,
        _ => false,
    }
}

/// Returns whether the record will get a level.
fn estimate(
    estimator: &mut BoundsEstimator,
    ticket: Ticket,
    record: &Record,
    attribution: &Attribution,
    stage: Stage,
) -> bool {
    match record {
        Record::Unread { since, .. } => estimator.unread_since = Some(*since),
        Record::Card { t, used, .. } => estimator.reading(ticket, *t, *used),
        Record::List(list) => estimator.list(ticket, list, &attribution.owners, stage),
        Record::Fault(fault) if fault.source == Source::List => estimator.lists_failed(fault.t),
        _ => {}
    }
    matches!(record, Record::Card { .. } | Record::List(_))
}

impl Rule {
    fn level_at_once(&mut self, record: &Record, stage: Stage) -> Option<Level> {
        match (self, record) {
            (Self::WholeCard, &Record::Card { t, used, .. }) => {
                Some(Level { t, held: Bounds::exactly(used), card: Some(used) })
            }
            (Self::CardGrowth { at_start }, &Record::Card { t, used, .. }) => {
                if stage == Stage::Baseline {
                    *at_start = Some(used);
                }
                let growth = used - *at_start.get_or_insert(used);
                Some(Level { t, held: Bounds { at_least: growth, at_most: used }, card: Some(used) })
            }
            (Self::ListedGrowth { at_start }, Record::List(list)) if !lacks_every_size(list) => {
                let growth = list.total() - *at_start.get_or_insert(list.total());
                Some(Level { t: list.t, held: Bounds { at_least: growth, at_most: list.total() }, card: None })
            }
            (Self::AllListed, Record::List(list)) if !lacks_every_size(list) => {
                Some(Level { t: list.t, held: Bounds::exactly(list.total()), card: None })
            }
            _ => None,
        }
    }
}

fn lacks_every_size(list: &ProcessList) -> bool {
    !list.entries.is_empty() && list.entries.iter().all(|entry| entry.bytes.is_none())
}
