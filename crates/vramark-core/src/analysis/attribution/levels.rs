//! The second pass begins here: every record goes on in its order, a reading or a list with the level that it shows.

use std::collections::BTreeMap;
use std::mem::discriminant;

use serde::{Deserialize, Serialize};

use super::estimator::{BoundsEstimator, Edges};
use super::hindsight::{GpuAttribution, Hindsight};
use super::level::Level;
use super::ownership::Owners;
use super::queue::{Queue, Ticket};
use super::stage::Stage;
use crate::recording::{BENCH_PHASE_ID, Kind, ProcessList, Record, Source};
use crate::summary::Method;
use crate::{Bounds, Bytes};

/// Where a GPU's levels come from.
#[derive(Clone, Serialize, Deserialize)]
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

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Levels {
    rules: BTreeMap<usize, Rule>,
    queue: Queue,
    /// No reading has waited too long before this ticket.
    patient_until: Ticket,
    stage: Stage,
}

impl Levels {
    /// Goes by `hindsight` from here on.
    pub fn adopt(&mut self, Hindsight { scan, attribution }: Hindsight) {
        let block_stop = (attribution.kind == Kind::Block).then(|| scan.stop_time());
        for (&gpu, seen) in &scan.gpus {
            let GpuAttribution { method, is_present, .. } = attribution.gpus[&gpu];
            let wanted = match method {
                None => continue,
                Some(Method::DeviceDelta) if seen.has_readings => Rule::CardGrowth { at_start: None },
                Some(Method::DeviceDelta) => Rule::ListedGrowth { at_start: None },
                Some(Method::Device) if seen.has_readings => Rule::WholeCard,
                Some(Method::Device) => Rule::AllListed,
                Some(_) => Rule::Lists(Box::default()),
            };
            if self.rules.get(&gpu).is_none_or(|rule| discriminant(rule) != discriminant(&wanted)) {
                self.rules.insert(gpu, wanted);
            }
            if let Some(Rule::Lists(estimator)) = self.rules.get_mut(&gpu) {
                estimator.is_present = is_present;
                estimator.has_presence_mattered = false;
                estimator.most_unlisted = seen.identity.most_when_bare();
                estimator.edges = Edges { start: scan.start_time(), block_stop };
            }
        }
    }

    pub fn push(&mut self, record: Record, owners: &Owners) {
        self.stage = self.stage.after(&record);
        if is_edge_of_an_inner_block(&record) {
            for rule in self.rules.values_mut() {
                if let Rule::Lists(estimator) = rule {
                    estimator.phase = estimator.phase.wrapping_add(1);
                }
            }
        }
        let ticket = self.queue.next_ticket;
        match record.gpu().and_then(|gpu| self.rules.get_mut(&gpu)) {
            None => self.queue.push(record, false),
            Some(Rule::Lists(estimator)) => {
                let awaits_level = estimate(estimator, ticket, &record, owners, self.stage);
                self.queue.push(record, awaits_level);
                for (ticket, level) in estimator.resolved.drain(..) {
                    self.queue.resolve(ticket, level);
                }
            }
            Some(rule) => {
                let level = rule.level_at_once(&record, self.stage);
                self.queue.push(record, level.is_some());
                if let Some(level) = level {
                    self.queue.resolve(ticket, level);
                }
            }
        }
        self.limit_waiting(owners);
    }

    fn limit_waiting(&mut self, owners: &Owners) {
        let next = self.queue.next_ticket;
        if next <= self.patient_until {
            return;
        }
        let oldest = self.estimators().filter_map(|(_, estimator)| estimator.waiting_since()).min();
        self.patient_until = oldest.unwrap_or(next).expiry();
        if next > self.patient_until {
            self.stop_waiting(owners);
        }
    }

    /// The next record, with its level if it has one. `None` while that waits for a list.
    pub fn pop(&mut self) -> Option<(Record, Option<Level>)> {
        self.queue.pop()
    }

    /// Makes every record ready, without the lists that have yet to come.
    pub fn stop_waiting(&mut self, owners: &Owners) {
        for rule in self.rules.values_mut() {
            let Rule::Lists(estimator) = rule else { continue };
            estimator.stop_waiting(owners);
            for (ticket, level) in estimator.resolved.drain(..) {
                self.queue.resolve(ticket, level);
            }
        }
    }

    /// Moves the waiting records into a copy, which hands on only those. Later ones get the same levels here as before.
    pub fn split_off_waiting(&mut self) -> Self {
        let queue = self.queue.split_off();
        Self { queue, ..self.clone() }
    }

    pub fn has_waiting_records(&self) -> bool {
        !self.queue.is_empty()
    }

    fn estimators(&self) -> impl Iterator<Item = (usize, &BoundsEstimator)> {
        self.rules.iter().filter_map(|(&gpu, rule)| match rule {
            Rule::Lists(estimator) => Some((gpu, &**estimator)),
            _ => None,
        })
    }

    /// The GPUs on which a level has depended on the program's presence, since [`Self::adopt`].
    pub fn where_presence_mattered(&self) -> impl Iterator<Item = usize> {
        self.estimators().filter(|(_, estimator)| estimator.has_presence_mattered).map(|(gpu, _)| gpu)
    }

    /// The most that the driver took for the program on any GPU, and listed under no process.
    pub fn unlisted_overhead(&self) -> Bytes {
        self.estimators().map(|(_, estimator)| estimator.unlisted_overhead).max().unwrap_or_default()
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
fn estimate(estimator: &mut BoundsEstimator, ticket: Ticket, record: &Record, owners: &Owners, stage: Stage) -> bool {
    match record {
        Record::Unread { since, others_at_least, .. } => estimator.unread(*since, *others_at_least),
        Record::Card { t, used, .. } => estimator.reading(ticket, *t, *used),
        Record::List(list) => estimator.list(ticket, list, owners, stage),
        Record::Fault(fault) if fault.source == Source::List => estimator.lists_failed(fault.t, owners),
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
