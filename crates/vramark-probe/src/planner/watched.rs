//! All that the planner knows of one GPU, and the records that tell of changes to it.

use vramark_core::recording::{
    BARE_CARD, Cause, Entry, Fault, Identity, ProcessList, Record, Sensors, Source, nearly_full,
};
use vramark_core::{Bytes, Nanos};

use super::Call;
use super::interest::Interest;
use crate::gpu::{Failure, ListKind, Memory};

pub const NEVER: Nanos = Nanos(u64::MAX);

#[derive(Default)]
pub struct Watched {
    pub identity: Identity,
    pub interest: Interest,
    /// The latest of each reading, and its time.
    pub memory: Option<(Nanos, Memory)>,
    pub sensors: Option<(Nanos, Sensors)>,
    list: Option<ProcessList>,
    pub list_began: Option<Nanos>,
    /// The card has changed since the list that was last recorded.
    changed: bool,
    /// The graphics and MPS entries when they were last fetched, and what the card then held beyond all entries.
    pub extras: Vec<Entry>,
    pub extras_at: Option<Nanos>,
    remainder: Option<i128>,
    /// For each call, the time before which it is not made.
    rests_until: [Nanos; 5],
    /// Failures that still hold.
    faults: Vec<Fault>,
}

fn slot(call: Call) -> usize {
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

impl Watched {
    pub fn new(identity: Identity) -> Self {
        Self { identity, ..Self::default() }
    }

    pub fn used(&self) -> Option<Bytes> {
        self.memory.map(|(_, memory)| memory.used)
    }

    /// Whether only a list would show growth, which on a full card goes to system memory.
    pub fn may_be_spilling(&self) -> bool {
        self.list.as_ref().is_some_and(ProcessList::is_counted)
            && self.memory.is_some_and(|(_, memory)| nearly_full(memory.used, memory.free))
    }

    pub fn allows(&self, call: Call, now: Nanos) -> bool {
        now >= self.rests_until[slot(call)]
    }

    /// Everything that a new recording must know.
    /// A list from before `since` is left out unless a card reading can contradict it.
    pub fn snapshot(&self, since: Nanos) -> impl Iterator<Item = Record> {
        let gpu = self.identity.gpu;
        let card = self.memory.map(|(t, memory)| Record::Card { t, gpu, used: memory.used, free: Some(memory.free) });
        let sensors = self.sensors.map(|(t, values)| Record::Sensors { t, gpu, values });
        let list = self.list.clone().filter(|list| card.is_some() || list.t >= since).map(Record::List);
        let readings = [Some(Record::Gpu(self.identity.clone())), list, card, sensors];
        readings.into_iter().flatten().chain(self.faults.iter().cloned().map(Record::Fault))
    }

    pub fn card(&mut self, t: Nanos, memory: Memory, out: &mut Vec<Record>) {
        self.faults.retain(|fault| fault.source != Source::Card);
        if self.identity.total != Some(memory.total) {
            (self.identity.total, self.identity.reserved) = (Some(memory.total), memory.reserved);
            out.push(Record::Gpu(self.identity.clone()));
        }
        if self.used() != Some(memory.used) {
            self.changed = true;
            out.push(Record::Card { t, gpu: self.identity.gpu, used: memory.used, free: Some(memory.free) });
        }
        self.interest.card(memory.used);
        self.memory = Some((t, memory));
    }

    /// Whether `list` leaves as much of the card unexplained as the last full one did. Then the graphics and MPS
    /// lists have nothing new to say.
    pub fn is_explained_by(&self, list: &ProcessList) -> bool {
        let (Some(before), Some(after)) = (list.before, list.after) else {
            // With no card to check against, they are fetched once a second, unless they have entries.
            return self.extras.is_empty() && self.extras_at.is_some_and(|at| list.t < at + Nanos::secs(1));
        };
        let beyond = |card: Bytes| i128::from(card.0) - i128::from(list.total().0);
        let range = beyond(before.min(after))..=beyond(before.max(after));
        match self.remainder {
            Some(remainder) => range.contains(&remainder),
            None if list.entries.is_empty() => before.min(after) <= self.identity.most_when_bare(),
            None => *range.start() <= i128::from(BARE_CARD.0),
        }
    }

    /// `moved` says that the card changed while the list was made.
    pub fn listed(&mut self, list: ProcessList, moved: bool, out: &mut Vec<Record>) {
        self.faults.retain(|fault| fault.source != Source::List);
        if let Some(card) = list.card() {
            self.remainder = Some(i128::from(card.0) - i128::from(list.total().0));
        }
        let same = |last: &ProcessList| {
            (last.before, last.after, &last.entries, &last.counters)
                == (list.before, list.after, &list.entries, &list.counters)
        };
        if std::mem::replace(&mut self.changed, moved) || !self.list.as_ref().is_some_and(same) {
            out.push(Record::List(list.clone()));
        }
        self.list = Some(list);
    }

    /// `call` is `None` when the GPU could not be opened.
    pub fn failed(&mut self, t: Nanos, call: Option<Call>, failure: Failure, out: &mut Vec<Record>) {
        let Failure { cause, detail } = failure;
        match (call, cause) {
            (None, _) | (_, Cause::Lost) | (Some(Call::Card), Cause::Hung) => self.rests_until = [NEVER; 5],
            (Some(call), Cause::Failed) => self.rests_until[slot(call)] = t + Nanos::millis(100),
            (Some(call), _) => self.rests_until[slot(call)] = NEVER,
        }
        let source = call.map_or(Source::Open, source);
        // Most GPUs have nothing in these two lists, and the card shows it if they do.
        let minor = matches!(call, Some(Call::List(ListKind::Graphics | ListKind::Mps)))
            && !matches!(cause, Cause::Lost | Cause::Hung);
        if call == Some(Call::Card) && cause != Cause::Unsupported {
            self.memory = None;
        }
        if !minor && !self.faults.iter().any(|known| (known.source, known.cause) == (source, cause)) {
            let fault = Fault { t, gpu: Some(self.identity.gpu), source, cause, detail };
            out.push(Record::Fault(fault.clone()));
            self.faults.push(fault);
        }
    }

    /// A call that was given up on has returned after all.
    pub fn retry(&mut self, call: Call, at: Nanos) {
        match call {
            Call::Card => self.rests_until = [at; 5],
            _ => self.rests_until[slot(call)] = at,
        }
    }
}
