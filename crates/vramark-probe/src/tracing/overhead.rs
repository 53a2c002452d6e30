//! What the driver shows beyond the traced bytes: the context, kernels and rounding, which no hook sees.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use vramark_core::recording::{BARE_CARD, Entry, LARGEST_CONTEXT, List, Owner, Record};
use vramark_core::{Bytes, Nanos};
use vramark_trace::counters::Counters;

/// How many changes of a card are remembered: some seconds' worth, which is as long as making a context takes.
const HISTORY: usize = 8192;

/// The sampler's latest word on one GPU.
#[derive(Clone, Default)]
pub struct View {
    pub uuid: Option<String>,
    pub card: Option<Bytes>,
    list: Option<List>,
    /// These go by the numbers of the readings: the card's changes, each PID's first listing, and the command's start.
    cards: Arc<VecDeque<(u64, Bytes)>>,
    first_listed: HashMap<u32, u64>,
    start: u64,
}

impl View {
    pub fn list_is_current(&self) -> bool {
        self.card.is_some() && self.list.as_ref().and_then(List::card) == self.card
    }

    /// How much the card has grown since a reading. `None` if it has not: a neighbour's leaving has hidden the growth.
    fn growth(&self, since: u64) -> Option<Bytes> {
        let before = self.cards.iter().rfind(|&&(reading, _)| reading <= since.max(self.start))?;
        Some(self.card? - before.1).filter(|&growth| growth > Bytes::ZERO)
    }
}

#[derive(Default)]
pub struct Views {
    pub gpus: HashMap<usize, View>,
}

impl Views {
    pub fn observe(&mut self, record: &Record, reading: u64) {
        if matches!(record, Record::Start { .. }) {
            self.gpus.values_mut().for_each(|view| view.start = reading);
        }
        let Some(view) = record.gpu().map(|gpu| self.gpus.entry(gpu).or_default()) else { return };
        match record {
            Record::Gpu(identity) => view.uuid = identity.uuid.clone(),
            Record::Card { used, .. } => {
                view.card = Some(*used);
                let cards = Arc::make_mut(&mut view.cards);
                cards.drain(..cards.len().saturating_sub(HISTORY));
                cards.push_back((reading, *used));
            }
            Record::List(list) => {
                let first = |entry: &Entry| (entry.pid, *view.first_listed.get(&entry.pid).unwrap_or(&reading));
                view.first_listed = list.entries.iter().map(first).collect();
                view.list = Some(list.clone());
            }
            _ => {}
        }
    }
}

/// One GPU's measuring.
#[derive(Default)]
pub struct Overheads {
    /// For each slot, its process and the PID under which the driver lists that.
    listed_as: HashMap<usize, (u64, u32)>,
    /// The size of the last context that was measured.
    pub usual: Option<Bytes>,
    /// Overhead that is found late may have been there at the peak of what was allocated. This is the two together.
    pub total_at_most: Bytes,
    /// The processes that the tracer has seen make a context.
    welcomed: HashSet<u32>,
    remainder: Option<Bytes>,
    /// The time of the last list that was followed.
    pub checked: Option<Nanos>,
}

impl Overheads {
    fn entry<'a>(&mut self, counters: &Counters, gpu: usize, slot: usize, view: &'a View) -> Option<&'a Entry> {
        let (pid, entries) = (counters.pids[slot].load(SeqCst), &view.list.as_ref()?.entries);
        let known = self.listed_as.get(&slot).filter(|&&(owner, _)| owner == pid).map(|&(_, listed)| listed);
        // Under another namespace's PIDs, a new context is a new entry.
        let since = counters.gpus[gpu].cells[slot].since.load(SeqCst).max(view.start);
        let unclaimed = |entry: &&Entry| {
            entry.owner != Owner::Other
                && view.first_listed[&entry.pid] > since
                && self.listed_as.values().all(|&(_, listed)| listed != entry.pid)
        };
        let entry = match known {
            Some(listed) => entries.iter().find(|entry| entry.pid == listed),
            None => {
                let own = entries.iter().find(|entry| u64::from(entry.pid) == pid && entry.owner == Owner::Tree);
                own.or_else(|| {
                    entries
                        .iter()
                        .filter(unclaimed)
                        .filter(|entry| entry.owner != Owner::Tree)
                        .min_by_key(|entry| entry.bytes)
                })
            }
        }?;
        // The slot's earlier process may linger in the lists, and must stay claimed.
        if let Some(earlier) = self.listed_as.insert(slot, (pid, entry.pid)).filter(|&(owner, _)| owner != pid) {
            self.listed_as.insert(usize::MAX - earlier.1 as usize, earlier);
        }
        Some(entry)
    }

    /// Measures a new context while its process stands still. Returns false if the driver has shown nothing of it.
    pub fn welcome(&mut self, counters: &Counters, gpu: usize, slot: usize, view: &View) -> bool {
        let cell = &counters.gpus[gpu].cells[slot];
        let (held, known) = (Bytes(cell.held.load(SeqCst)), Bytes(cell.overhead.load(SeqCst)));
        self.welcomed.insert(counters.pids[slot].load(SeqCst) as u32);
        // Only the first context is sure of a list of its own. An older list serves if the card has not moved since.
        let list_serves = self.usual.is_none() || view.list_is_current();
        let listed = self
            .entry(counters, gpu, slot, view)
            .and_then(|entry| entry.bytes)
            .map(|bytes| bytes - held)
            .filter(|&bytes| bytes > known && list_serves);
        // Without a figure for the process, the card's growth serves, the first time. Contexts made together share it.
        let grown = || {
            let waiting =
                counters.gpus[gpu].cells[counters.slots()].iter().filter(|cell| cell.unmeasured.load(SeqCst) != 0);
            let began: Vec<u64> = waiting.map(|cell| cell.since.load(SeqCst)).collect();
            Some(Bytes(view.growth(*began.iter().min()?)?.0 / began.len() as u64))
        };
        let Some(overhead) = listed.or_else(|| Some(known + self.usual.or_else(grown)?)) else { return false };
        self.usual = Some(overhead - known);
        self.remainder = view.list.as_ref().and_then(|list| Some(list.card()? - list.total())).or(self.remainder);
        cell.overhead.store(overhead.0, SeqCst);
        true
    }

    /// Follows later changes, from a list during which nothing moved. Returns what processes hold that escaped tracing.
    pub fn follow(
        &mut self,
        counters: &Counters,
        gpu: usize,
        view: &View,
        quiet_since: impl Fn(usize) -> Option<Nanos>,
    ) -> Option<Bytes> {
        let list = view.list.as_ref().filter(|list| self.checked != Some(list.t))?;
        self.checked = Some(list.t);
        self.listed_as.retain(|&slot, (_, listed)| {
            slot < counters.pids.len() || list.entries.iter().any(|entry| entry.pid == *listed)
        });
        // A change that came and went inside the list leaves it at odds with the card.
        let steady = |card: Bytes| {
            self.remainder.is_none_or(|usual| {
                card + BARE_CARD >= list.total() + usual && card <= list.total() + usual + BARE_CARD
            })
        };
        let margin = if list.card().is_some_and(steady) { Nanos::ZERO } else { Nanos::millis(100) };
        for slot in counters.slots() {
            let cell = &counters.gpus[gpu].cells[slot];
            let (before, held, contexts) =
                (cell.overhead.load(SeqCst), Bytes(cell.held.load(SeqCst)), cell.contexts.load(SeqCst));
            let is_quiet =
                || quiet_since(slot).is_some_and(|since| since + margin <= list.t) && cell.unmeasured.load(SeqCst) == 0;
            let Some(bytes) =
                (contexts > 0 && is_quiet()).then(|| self.entry(counters, gpu, slot, view)?.bytes).flatten()
            else {
                continue;
            };
            let stored = is_quiet() && cell.overhead.compare_exchange(before, (bytes - held).0, SeqCst, SeqCst).is_ok();
            // An unchanged overhead is in the peak already, unless its context is about to be refused.
            if stored && (bytes - held).0 > before {
                let (sums, peak) = (counters.sums(gpu), counters.gpus[gpu].peak.load(SeqCst));
                cell.peak.fetch_max(bytes.0, SeqCst);
                counters.gpus[gpu].total_peak.fetch_max(sums.total, SeqCst);
                self.total_at_most = self.total_at_most.max(Bytes(peak) + Bytes(sums.total - sums.held));
            }
        }
        let is_making_a_context = |pid: u32| {
            let slot = counters.slots().find(|&slot| counters.pids[slot].load(SeqCst) == u64::from(pid));
            slot.is_some_and(|slot| {
                counters.gpus[gpu].cells[slot].contexts.load(SeqCst) > 0
                    || quiet_since(slot).is_none_or(|since| since > list.t)
            })
        };
        let untraced = list.entries.iter().filter(|entry| {
            entry.owner == Owner::Tree && !self.welcomed.contains(&entry.pid) && !is_making_a_context(entry.pid)
        });
        Some(untraced.filter_map(|entry| entry.bytes).map(|bytes| bytes - LARGEST_CONTEXT).sum())
    }
}
