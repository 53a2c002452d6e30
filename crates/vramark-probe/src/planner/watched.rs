//! All that the planner knows of one GPU, and the records that tell of changes to it.

use vramark_core::recording::{
    BARE_CARD, Cause, Entry, Fault, Identity, ProcessList, Record, Sensors, Source, nearly_full,
};
use vramark_core::{Bytes, Nanos};

use super::list_policy::ListPolicy;
use super::step::Call;
use crate::gpu::{Failure, ListKind, Memory};

const NEVER: Nanos = Nanos(u64::MAX);
/// How long after a failure that may pass a call is tried again.
const RETRY_DELAY: Nanos = Nanos::millis(100);
/// How often the graphics and MPS lists are fetched where no card reading can show that they have changed.
const OTHER_LISTS_PERIOD: Nanos = Nanos::secs(1);

/// A reading, and when it was taken.
#[derive(Clone, Copy)]
pub struct Dated<T> {
    pub t: Nanos,
    pub value: T,
}

#[derive(Default)]
pub struct WatchedGpu {
    pub identity: Identity,
    pub policy: ListPolicy,
    /// The latest of each reading.
    pub memory: Option<Dated<Memory>>,
    pub sensors: Option<Dated<Sensors>>,
    list: Option<ProcessList>,
    pub list_began: Option<Nanos>,
    /// Since the list that was last recorded.
    card_has_changed: bool,
    /// The processes that only the graphics and MPS lists had, and when those were last fetched.
    pub other_entries: Vec<Entry>,
    pub other_lists_at: Option<Nanos>,
    /// What the card held beyond all its processes at the last list that it stood still for.
    unlisted: Option<i128>,
    /// For each call, by [`call_index`], the time before which it is not made.
    not_before: [Nanos; 5],
    /// Failures that still hold.
    faults: Vec<Fault>,
}

fn call_index(call: Call) -> usize {
    match call {
        Call::Card => 0,
        Call::Sensors => 1,
        Call::List(kind) => 2 + kind as usize,
    }
}

fn source(call: Call) -> Source {
    match call {
        Call::Card => Source::Card,
        Call::Sensors => Source::Sensors,
        Call::List(_) => Source::List,
    }
}

/// It is negative where the processes add up to more than the card.
fn unlisted(card: Bytes, list: &ProcessList) -> i128 {
    i128::from(card.0) - i128::from(list.total().0)
}

impl WatchedGpu {
    pub fn new(identity: Identity) -> Self {
        Self { identity, ..Self::default() }
    }

    pub fn used(&self) -> Option<Bytes> {
        self.memory.map(|memory| memory.value.used)
    }

    /// Whether only a list would show growth, which on a full card goes to system memory.
    pub fn may_be_spilling(&self) -> bool {
        self.list.as_ref().is_some_and(ProcessList::is_counted)
            && self.memory.is_some_and(|memory| nearly_full(memory.value.used, memory.value.free))
    }

    pub fn allows(&self, call: Call, now: Nanos) -> bool {
        now >= self.not_before[call_index(call)]
    }

    /// Everything that a new recording must know.
    pub fn snapshot(&self, last_sync: Nanos) -> Vec<Record> {
        let gpu = self.identity.gpu;
        let mut records = vec![Record::Gpu(self.identity.clone())];
        // An old list is safe to give only with a card reading, which shows whether it still holds.
        if let Some(list) = &self.list
            && (self.memory.is_some() || list.t >= last_sync)
        {
            records.push(Record::List(list.clone()));
        }
        if let Some(Dated { t, value }) = self.memory {
            records.push(Record::Card { t, gpu, used: value.used, free: Some(value.free) });
        }
        if let Some(Dated { t, value }) = self.sensors {
            records.push(Record::Sensors { t, gpu, values: value });
        }
        records.extend(self.faults.iter().cloned().map(Record::Fault));
        records
    }

    pub fn observe_card(&mut self, t: Nanos, memory: Memory, out: &mut Vec<Record>) {
        self.faults.retain(|fault| fault.source != Source::Card);
        if self.identity.total != Some(memory.total) {
            self.identity.total = Some(memory.total);
            self.identity.reserved = memory.reserved;
            out.push(Record::Gpu(self.identity.clone()));
        }
        if self.used() != Some(memory.used) {
            self.card_has_changed = true;
            out.push(Record::Card { t, gpu: self.identity.gpu, used: memory.used, free: Some(memory.free) });
        }
        self.policy.observe_card(memory.used);
        self.memory = Some(Dated { t, value: memory });
    }

    pub fn observe_sensors(&mut self, t: Nanos, values: Sensors, out: &mut Vec<Record>) {
        self.sensors = Some(Dated { t, value: values });
        if values != Sensors::default() {
            out.push(Record::Sensors { t, gpu: self.identity.gpu, values });
        }
    }

    /// Whether `list` leaves as much of the card unlisted as the last full one did. Then the graphics and MPS lists
    /// have nothing new to say.
    pub fn is_explained_by(&self, list: &ProcessList) -> bool {
        let (Some(before), Some(after)) = (list.before, list.after) else {
            let is_recent = self.other_lists_at.is_some_and(|at| list.t < at + OTHER_LISTS_PERIOD);
            return is_recent && self.other_entries.is_empty();
        };
        let least = unlisted(before.min(after), list);
        let most = unlisted(before.max(after), list);
        match self.unlisted {
            Some(usual) => (least..=most).contains(&usual),
            None if list.entries.is_empty() => before.min(after) <= self.identity.most_when_bare(),
            None => least <= i128::from(BARE_CARD.0),
        }
    }

    /// A list that says nothing new is not recorded.
    pub fn observe_list(&mut self, list: ProcessList, card_changed_meanwhile: bool, out: &mut Vec<Record>) {
        self.faults.retain(|fault| fault.source != Source::List);
        if let Some(card) = list.card() {
            self.unlisted = Some(unlisted(card, &list));
        }
        let is_repeat = self.list.take().is_some_and(|last| list == ProcessList { t: list.t, ..last });
        if self.card_has_changed || !is_repeat {
            out.push(Record::List(list.clone()));
        }
        self.card_has_changed = card_changed_meanwhile;
        self.list = Some(list);
    }

    pub fn could_not_open(&mut self, t: Nanos, failure: Failure, out: &mut Vec<Record>) {
        self.not_before.fill(NEVER);
        self.record_fault(t, Source::Open, failure, out);
    }

    pub fn call_failed(&mut self, t: Nanos, call: Call, failure: Failure, out: &mut Vec<Record>) {
        match (call, failure.cause) {
            (_, Cause::Lost) | (Call::Card, Cause::Hung) => self.not_before.fill(NEVER),
            (_, Cause::Failed) => self.not_before[call_index(call)] = t + RETRY_DELAY,
            _ => self.not_before[call_index(call)] = NEVER,
        }
        if call == Call::Card && failure.cause != Cause::Unsupported {
            self.memory = None;
        }
        // Most GPUs have nothing in these two lists, and the card shows it if they do.
        let is_dispensable = matches!(call, Call::List(ListKind::Graphics | ListKind::Mps));
        if !is_dispensable || matches!(failure.cause, Cause::Lost | Cause::Hung) {
            self.record_fault(t, source(call), failure, out);
        }
    }

    fn record_fault(&mut self, t: Nanos, source: Source, failure: Failure, out: &mut Vec<Record>) {
        let Failure { cause, detail, .. } = failure;
        if !self.faults.iter().any(|known| known.source == source && known.cause == cause) {
            let fault = Fault { t, gpu: Some(self.identity.gpu), source, cause, detail };
            out.push(Record::Fault(fault.clone()));
            self.faults.push(fault);
        }
    }

    /// Allows a call that had hung again, from a time on. A hung card reading had stopped all the others too.
    pub fn allow_again(&mut self, call: Call, from: Nanos) {
        match call {
            Call::Card => self.not_before.fill(from),
            _ => self.not_before[call_index(call)] = from,
        }
    }
}
