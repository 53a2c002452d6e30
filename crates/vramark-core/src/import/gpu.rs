//! One GPU of a log: what is known of it so far, and the records that its next reading gives.

use std::collections::HashSet;

use super::clock::WallClock;
use super::pace::Pace;
use super::reading::{GpuId, Process, Reading};
use crate::input::LogClock;
use crate::recording::{Entry, Hole, Identity, Owner, ProcessList, Record, Sensors};
use crate::warning::{LogWarning, WhyMissing};
use crate::words::gpu_label;
use crate::{Bytes, Nanos};

/// What a log's figures are figures of.
#[derive(Clone, Copy, PartialEq)]
pub enum Subject {
    Cards,
    Processes,
}

#[derive(Default)]
pub struct Gpu {
    /// The number by which records name it.
    pub slot: usize,
    pub id: GpuId,
    pub clock: Option<WallClock>,
    pub pace: Pace,
    pub clock_times: LogClock,
    /// The latest tick with a reading of it, counted from 1.
    pub tick: u64,
    pub latest_used: Option<Bytes>,
    pub least_used: Option<Bytes>,
    total: Option<Bytes>,
    reserved: Option<Bytes>,
    /// The latest record of the card, unless a hole has followed it.
    card: Option<CardMemory>,
    has_sensors: bool,
    named_pids: HashSet<u32>,
    first_placeholder: Option<String>,
    placeholders: usize,
}

#[derive(Clone, Copy, PartialEq)]
struct CardMemory {
    used: Bytes,
    free: Option<Bytes>,
}

impl Gpu {
    pub fn new(slot: usize, id: &GpuId) -> Self {
        let index = id.index.unwrap_or(slot as u32);
        Self { slot, id: GpuId { index: Some(index), ..id.clone() }, ..Self::default() }
    }

    pub fn record(&mut self, t: Nanos, reading: Reading, subject: Subject, each: &mut dyn FnMut(Record)) {
        if reading.used.is_none() || !reading.placeholders.is_empty() {
            each(Record::Hole { t, gpu: Some(self.slot), hole: Hole::NoFigure });
            self.card = None;
            self.placeholders += reading.placeholders.len();
            self.first_placeholder = self.first_placeholder.take().or(reading.placeholders.first().cloned());
        }
        if let Some(used) = reading.used {
            if subject == Subject::Cards {
                self.record_card(t, CardMemory { used, free: reading.free_memory() }, each);
            }
            if subject == Subject::Processes || !reading.processes.is_empty() {
                self.record_list(t, &reading.processes, each);
            }
            self.latest_used = Some(used);
            self.least_used = Some(self.least_used.map_or(used, |least| least.min(used)));
        }
        // Once there have been readings of the sensors, their absence is one too.
        self.has_sensors |= reading.sensors != Sensors::default();
        if self.has_sensors {
            each(Record::Sensors { t, gpu: self.slot, values: reading.sensors });
        }
        self.total = self.total.or(reading.total_memory());
        self.reserved = self.reserved.or(reading.reserved);
    }

    fn record_card(&mut self, t: Nanos, card: CardMemory, each: &mut dyn FnMut(Record)) {
        if self.card != Some(card) {
            each(Record::Card { t, gpu: self.slot, used: card.used, free: card.free });
            self.card = Some(card);
        }
    }

    fn record_list(&mut self, t: Nanos, processes: &[Process], each: &mut dyn FnMut(Record)) {
        for process in processes {
            if let (Some(pid), Some(name)) = (process.pid, &process.name)
                && !self.named_pids.contains(&pid)
            {
                each(Record::Process { pid, name: name.clone() });
            }
        }
        self.named_pids = processes.iter().filter_map(|process| process.pid).collect();
        let entry = |process: &Process| Entry {
            pid: process.pid.unwrap_or(0),
            bytes: process.used,
            shared: None,
            owner: Owner::Tree,
        };
        let entries = processes.iter().map(entry).collect();
        each(Record::List(ProcessList { t, gpu: self.slot, before: None, after: None, entries, counters: None }));
    }

    pub fn identity(&self, several_hosts: bool) -> Identity {
        Identity {
            gpu: self.slot,
            index: self.id.index.unwrap_or_default(),
            uuid: self.id.uuid.clone(),
            name: self.id.name.clone(),
            total: self.total,
            reserved: self.reserved,
            mig: self.id.mig,
            host: if several_hosts { self.id.host.clone() } else { None },
            ..Identity::default()
        }
    }

    /// The warning about its readings without a figure, if there were any.
    pub fn missing_figures(&self, identity: &Identity, subject: Subject) -> Option<LogWarning> {
        let placeholder = self.first_placeholder.clone()?;
        let why = match placeholder.to_lowercase() {
            words if words.contains("permission") => WhyMissing::NoPermission,
            words if words.contains("lost") => WhyMissing::GpuLost,
            _ if subject == Subject::Processes => WhyMissing::NotPerProcess,
            _ => WhyMissing::NotGiven,
        };
        Some(LogWarning::MissingFigures {
            gpu: gpu_label(identity.index, identity.mig, identity.host.as_deref()),
            placeholder,
            rows: self.placeholders,
            has_peak: self.latest_used.is_some(),
            why,
        })
    }
}
