//! What the first pass learns of one GPU: which of its sources answered, and how well they agree.

use serde::{Deserialize, Serialize};

use super::stage::Stage;
use super::tracer::TracerTotals;
use super::wddm::Wddm;
use crate::Bytes;
use crate::recording::{BARE_CARD, Cause, Fault, Identity, Owner, ProcessList, Source};
use crate::summary::Method;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct GpuScan {
    pub identity: Identity,
    /// The first fault of each source and cause.
    pub faults: Vec<Fault>,
    pub tracer: TracerTotals,
    pub wddm: Wddm,
    pub has_readings: bool,
    pub has_lists: bool,
    /// Some list gave a size.
    pub has_sizes: bool,
    /// Some list gave no size for a process that could be the program's.
    pub lacks_sizes: bool,
    /// The card once grew by more than its lists did.
    pub outgrew_lists: bool,
    /// The recording has holes in the place of this GPU's figures.
    pub has_figureless_readings: bool,
    /// The card was in use at the start, and no list has said by whom yet.
    pub awaits_baseline_list: bool,
    /// How many members were listed on it, and have been forgotten since.
    pub forgotten_members: u32,
    /// The least that the card has held beyond its listed processes.
    least_unlisted: Option<Bytes>,
}

impl GpuScan {
    pub fn new(gpu: usize) -> Self {
        Self { identity: Identity { gpu, index: gpu as u32, ..Identity::default() }, ..Self::default() }
    }

    pub fn reading(&mut self, used: Bytes, free: Option<Bytes>, stage: Stage) {
        self.wddm.reading(used, free, stage);
        if !self.has_lists && (stage == Stage::Baseline || !self.has_readings) {
            let is_bare = used <= BARE_CARD;
            self.awaits_baseline_list = !is_bare;
            self.least_unlisted = is_bare.then_some(used);
        }
        self.has_readings = true;
    }

    pub fn list(&mut self, list: &ProcessList, stage: Stage) {
        self.wddm.list(list, self.identity.total, stage);
        self.has_lists = true;
        self.awaits_baseline_list = false;
        self.has_sizes |= list.entries.iter().any(|entry| entry.bytes.is_some());
        self.lacks_sizes |= list.entries.iter().any(|entry| entry.bytes.is_none() && entry.owner != Owner::Other);
        let Some(card) = list.card() else { return };
        let unlisted = card - list.total();
        match (stage, self.least_unlisted) {
            (Stage::Stopped, _) => {}
            (Stage::Running, Some(least)) => {
                self.outgrew_lists |= unlisted > least + BARE_CARD;
                self.least_unlisted = Some(least.min(unlisted));
            }
            _ => self.least_unlisted = Some(unlisted),
        }
    }

    pub fn lists_failed(&self) -> bool {
        self.faults.iter().any(|fault| fault.source == Source::List)
    }

    /// Whether its card and its lists answered throughout.
    pub fn always_answered(&self) -> bool {
        !self.lists_failed() && !self.faults.iter().any(stops_readings)
    }

    /// The first failure of a source that `method` rests on.
    pub fn interruption(&self, method: Option<Method>) -> Option<&Fault> {
        let uses_lists = method.is_some_and(Method::uses_lists);
        self.faults.iter().find(|fault| stops_readings(fault) || (uses_lists && fault.source == Source::List))
    }
}

fn stops_readings(fault: &Fault) -> bool {
    match (fault.source, fault.cause) {
        // While any call hangs, the card is not read either.
        (_, Cause::Hung) => true,
        (Source::Card, Cause::Unsupported) | (Source::Sensors | Source::List, _) => false,
        _ => true,
    }
}
