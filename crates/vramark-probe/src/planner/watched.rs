//! All that the planner knows of one GPU, and the records that tell of changes to it.

use vramark_core::recording::{
    BARE_CARD, Cause, Entry, Fault, Identity, ProcessList, Record, Sensors, Source, USUAL_LAG, nearly_full,
};
use vramark_core::{Bytes, Nanos};

use super::charge::charge;
use super::extremes::RecentExtremes;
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

/// What is known of one kind of call on one GPU.
#[derive(Default)]
pub struct CallHistory {
    not_before: Nanos,
    /// It was set aside, and has not returned yet.
    is_late: bool,
    /// How long the last one took, and what it was charged.
    pub took: Nanos,
    pub charged: Option<Nanos>,
}

#[derive(Default)]
pub struct WatchedGpu {
    pub identity: Identity,
    /// Where its answers are shared, if they are.
    pub place: Option<usize>,
    pub policy: ListPolicy,
    extremes: RecentExtremes,
    /// The latest of each reading.
    pub memory: Option<Dated<Memory>>,
    pub sensors: Option<Dated<Sensors>>,
    pub energy: Option<Dated<Option<u64>>>,
    pub reading_began: Option<Nanos>,
    /// What the latest reading cost whichever sampler made it, and whether it has come since the last whole sample.
    pub reading_cost: Nanos,
    pub has_new_reading: bool,
    pub list: Option<ProcessList>,
    pub list_began: Option<Nanos>,
    /// Since the list that was last recorded.
    card_has_changed: bool,
    /// The processes that only the graphics and MPS lists had, and when those were last fetched.
    pub other_entries: Vec<Entry>,
    pub other_lists_at: Option<Nanos>,
    /// The last list that the card stood still for. Only such a one shows what the card holds beyond its processes.
    steady_list: Option<ProcessList>,
    /// By [`call_index`].
    calls: [CallHistory; 6],
    /// A stall has kept it from being sampled, and it has not been sampled since.
    pub is_unwatched: bool,
    /// Failures that still hold.
    faults: Vec<Fault>,
}

fn call_index(call: Call) -> usize {
    match call {
        Call::Card => 0,
        Call::Sensors => 1,
        Call::Energy => 2,
        Call::List(kind) => 3 + kind as usize,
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

    /// Where a card cannot be read, its lists are the samples. `None` if neither is to be had.
    pub fn sampled_at(&self) -> Option<Nanos> {
        let has_lists = self.history(Call::List(ListKind::Compute)).not_before != NEVER;
        match self.memory {
            Some(memory) => Some(memory.t),
            None => self.list_began.filter(|_| has_lists),
        }
    }

    /// Whether only a list would show growth, which on a full card goes to system memory.
    pub fn may_be_spilling(&self) -> bool {
        self.list.as_ref().is_some_and(ProcessList::is_counted)
            && self.memory.is_some_and(|memory| nearly_full(memory.value.used, memory.value.free))
    }

    pub fn history(&self, call: Call) -> &CallHistory {
        &self.calls[call_index(call)]
    }

    /// A late card reading holds up every call, and a late list every list.
    pub fn allows(&self, call: Call, now: Nanos) -> bool {
        let is_late = |call| self.history(call).is_late;
        let lists = [ListKind::Compute, ListKind::Graphics, ListKind::Mps].map(Call::List);
        let is_held_up =
            is_late(call) || is_late(Call::Card) || (lists.contains(&call) && lists.into_iter().any(is_late));
        !is_held_up && now >= self.history(call).not_before
    }

    /// Notes that a call has returned, and gives the part of its time that is charged.
    pub fn call_returned(&mut self, call: Call, time: Nanos) -> Nanos {
        let history = &mut self.calls[call_index(call)];
        let charged = charge(call, time, history.charged);
        history.is_late = false;
        history.took = time;
        history.charged = Some(charged);
        if call == Call::Card {
            self.reading_cost = charged;
        }
        charged
    }

    pub fn set_aside(&mut self, call: Call) {
        self.calls[call_index(call)].is_late = true;
        match call {
            Call::Card => self.forget_card(),
            Call::List(_) => {
                self.policy.invalidate();
                self.is_unwatched |= self.memory.is_none();
            }
            Call::Sensors | Call::Energy => {}
        }
    }

    /// The last reading may no longer hold, so the next one is recorded and listed even if it is the same.
    pub fn forget_card(&mut self) {
        self.memory = None;
        self.is_unwatched = true;
        self.policy.invalidate();
    }

    /// Everything that a new recording must know.
    pub fn snapshot(&self, last_sync: Nanos, is_list_void: bool) -> Vec<Record> {
        let gpu = self.identity.gpu;
        let mut records = vec![Record::Gpu(self.identity.clone())];
        // An old list is safe to give only with a card reading, which shows whether it still holds.
        if let Some(list) = &self.list
            && (self.memory.is_some() || list.t >= last_sync)
        {
            records.extend(self.steady_list_before(list).cloned().map(Record::List));
            records.push(Record::List(list.clone()));
            if is_list_void {
                let others_at_least = Some(self.extremes.others_at_least() - BARE_CARD);
                records.push(Record::Unread { gpu, since: Nanos::ZERO, others_at_least });
            } else if self.policy.is_stale() && self.policy.have_neighbours_moved_lately() {
                records.push(Record::Unread { gpu, since: list.t, others_at_least: None });
            }
        }
        if let Some(Dated { t, value }) = self.memory {
            records.push(Record::Card { t, gpu, used: value.used, free: Some(value.free) });
        }
        if let Some(Dated { t, value }) = self.sensors {
            records.push(Record::Sensors { t, gpu, values: value });
        }
        if let Some(Dated { t, value: Some(millijoules) }) = self.energy {
            records.push(Record::Energy { t, gpu, millijoules });
        }
        records.extend(self.faults.iter().cloned().map(Record::Fault));
        records
    }

    /// The list that shows the driver's own share, where the `latest` cannot. One with other processes would tell of
    /// comings and goings that a new recording has no evidence on.
    fn steady_list_before(&self, latest: &ProcessList) -> Option<&ProcessList> {
        let processes = |list: &ProcessList| list.entries.iter().map(|it| (it.pid, it.owner)).collect::<Vec<_>>();
        self.steady_list.as_ref().filter(|steady| latest.card().is_none() && processes(steady) == processes(latest))
    }

    /// The reading was made between `began` and `t`.
    pub fn observe_card(&mut self, t: Nanos, began: Nanos, memory: Memory, out: &mut Vec<Record>) {
        self.faults.retain(|fault| fault.source != Source::Card);
        if self.identity.total != Some(memory.total) {
            self.identity.total = Some(memory.total);
            self.identity.reserved = memory.reserved;
            out.push(Record::Gpu(self.identity.clone()));
        }
        let last_reading_began = self.reading_began.replace(began);
        if self.used() != Some(memory.used) {
            if let Some(since) = last_reading_began.filter(|&since| t > since + USUAL_LAG) {
                out.push(Record::Unread { gpu: self.identity.gpu, since, others_at_least: None });
            }
            self.card_has_changed = true;
            out.push(Record::Card { t, gpu: self.identity.gpu, used: memory.used, free: Some(memory.free) });
        }
        self.policy.observe_card(memory.used);
        self.extremes.observe_card(t, memory.used);
        self.has_new_reading = true;
        self.memory = Some(Dated { t, value: memory });
        self.is_unwatched = false;
    }

    pub fn observe_sensors(&mut self, t: Nanos, values: Sensors, out: &mut Vec<Record>) {
        self.sensors = Some(Dated { t, value: values });
        if values != Sensors::default() {
            out.push(Record::Sensors { t, gpu: self.identity.gpu, values });
        }
    }

    pub fn observe_energy(&mut self, t: Nanos, millijoules: Option<u64>, out: &mut Vec<Record>) {
        self.energy = Some(Dated { t, value: millijoules });
        if let Some(millijoules) = millijoules {
            out.push(Record::Energy { t, gpu: self.identity.gpu, millijoules });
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
        match self.steady_list.as_ref().and_then(|steady| Some(unlisted(steady.card()?, steady))) {
            Some(usual) => (least..=most).contains(&usual),
            None if list.entries.is_empty() => before.min(after) <= self.identity.most_when_bare(),
            None => least <= i128::from(BARE_CARD.0),
        }
    }

    /// A list that says nothing new is not recorded.
    pub fn observe_list(&mut self, list: ProcessList, card_changed_meanwhile: bool, out: &mut Vec<Record>) {
        self.faults.retain(|fault| fault.source != Source::List);
        self.extremes.observe_list(&list);
        if list.card().is_some() {
            self.steady_list = Some(list.clone());
        }
        let is_repeat = self.list.take().is_some_and(|last| list == ProcessList { t: list.t, ..last });
        if self.card_has_changed || !is_repeat {
            out.push(Record::List(list.clone()));
        }
        self.card_has_changed = card_changed_meanwhile;
        // The reading after it is no change, but shows that the spike is over.
        if list.caught_a_spike()
            && let Some(Dated { t, value }) = self.memory
        {
            out.push(Record::Card { t: t.max(list.t), gpu: list.gpu, used: value.used, free: Some(value.free) });
            self.card_has_changed = true;
        }
        self.list = Some(list);
        self.is_unwatched = false;
    }

    pub fn could_not_open(&mut self, t: Nanos, failure: Failure, out: &mut Vec<Record>) {
        self.stop_all_calls();
        self.record_fault(t, Source::Open, failure, out);
    }

    fn stop_all_calls(&mut self) {
        for history in &mut self.calls {
            history.not_before = NEVER;
        }
    }

    pub fn call_failed(&mut self, t: Nanos, call: Call, failure: Failure, out: &mut Vec<Record>) {
        match failure.cause {
            Cause::Lost => self.stop_all_calls(),
            Cause::Failed => self.calls[call_index(call)].not_before = t + RETRY_DELAY,
            _ => self.calls[call_index(call)].not_before = NEVER,
        }
        if call == Call::Card && failure.cause != Cause::Unsupported {
            self.memory = None;
        }
        // From here on a fault tells why it is not sampled.
        self.is_unwatched = false;
        // Most GPUs have nothing in these two lists, and the card shows it if they do.
        let is_dispensable = matches!(call, Call::List(ListKind::Graphics | ListKind::Mps));
        if !is_dispensable || failure.cause == Cause::Lost {
            self.record_fault(t, call.source(), failure, out);
        }
    }

    fn record_fault(&mut self, t: Nanos, source: Source, failure: Failure, out: &mut Vec<Record>) {
        if !self.faults.iter().any(|known| known.source == source && known.cause == failure.cause) {
            let fault = failure.into_fault(t, Some(self.identity.gpu), source);
            out.push(Record::Fault(fault.clone()));
            self.faults.push(fault);
        }
    }
}
