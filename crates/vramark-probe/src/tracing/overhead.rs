//! What the driver shows beyond the traced bytes: the context, kernels and rounding, which no hook sees.

use std::collections::HashSet;
use std::sync::atomic::Ordering::SeqCst;

use vramark_core::recording::{BARE_CARD, LARGEST_CONTEXT, Owner};
use vramark_core::{Bytes, Nanos};
use vramark_trace::counters::Counters;

use super::listings::{Listings, Process, Size};
use super::views::View;

/// One GPU's measuring.
#[derive(Default)]
pub struct Overheads {
    listings: Listings,
    /// The size of the last context that was measured.
    pub usual: Option<Bytes>,
    /// Overhead that is found late may have been there at the peak of what was allocated. This is the two together.
    pub total_at_most: Bytes,
    /// The processes that the tracer has seen make a context.
    welcomed: HashSet<u32>,
    remainder: Option<Bytes>,
    /// When the last list that was followed began.
    pub followed: Option<Nanos>,
}

fn process(counters: &Counters, gpu: usize, slot: usize) -> Process {
    let cell = &counters.gpus[gpu].cells[slot];
    Process {
        slot,
        pid: counters.pids[slot].load(SeqCst),
        since: cell.since.load(SeqCst),
        held: Bytes(cell.held.load(SeqCst)),
        overhead: Bytes(cell.overhead.load(SeqCst)),
    }
}

impl Overheads {
    /// Measures a new context while its process stands still. Returns false if the driver has shown nothing of it.
    pub fn welcome(&mut self, counters: &Counters, gpu: usize, slot: usize, view: &View) -> bool {
        let cell = &counters.gpus[gpu].cells[slot];
        let process = process(counters, gpu, slot);
        let known = process.overhead;
        self.welcomed.insert(process.pid as u32);
        // Only the first context is sure of a list of its own. An older list serves if the card has not moved since.
        let mut listed = None;
        if self.usual.is_none() || view.list_is_current() {
            self.listings.identify_new_context(&process, view);
            let overhead = self.listings.size(&process, view).map(|size| size.at_least() - process.held);
            listed = overhead.filter(|&overhead| overhead > known);
        }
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
    /// `paused` has the slots whose processes are waiting for this. `quiet_before_list` says for how long a process had
    /// stood still when the list began, and is `None` if it has moved since.
    pub fn follow(
        &mut self,
        counters: &Counters,
        gpu: usize,
        view: &View,
        paused: &[usize],
        quiet_before_list: impl Fn(usize) -> Option<Nanos>,
    ) -> Option<Bytes> {
        let list = view.list.as_ref()?;
        self.listings.forget_unlisted(view);
        // A change that came and went inside the list leaves it at odds with the card.
        let steady = |card: Bytes| {
            self.remainder.is_none_or(|usual| {
                card + BARE_CARD >= list.total() + usual && card <= list.total() + usual + BARE_CARD
            })
        };
        let margin = if list.card().is_some_and(steady) { Nanos::ZERO } else { Nanos::millis(100) };
        let cells = &counters.gpus[gpu].cells;
        let with_contexts = || counters.slots().filter(|&slot| cells[slot].contexts.load(SeqCst) > 0);
        for slot in with_contexts() {
            let (cell, process) = (&cells[slot], process(counters, gpu, slot));
            let margin = if paused.contains(&slot) && view.list_is_current() { Nanos::ZERO } else { margin };
            let is_quiet =
                || quiet_before_list(slot).is_some_and(|quiet| quiet >= margin) && cell.unmeasured.load(SeqCst) == 0;
            if !is_quiet() {
                continue;
            }
            if paused.contains(&slot) {
                self.listings.identify(&process, view);
            }
            let Some(overhead) = self.listed_overhead(&process, cell.contexts.load(SeqCst), view) else { continue };
            let before = process.overhead;
            let stored = is_quiet() && cell.overhead.compare_exchange(before.0, overhead.0, SeqCst, SeqCst).is_ok();
            // An unchanged overhead is in the peak already, unless its context is about to be refused.
            if stored && overhead > before {
                cell.peak.fetch_max((process.held + overhead).0, SeqCst);
                counters.gpus[gpu].total_peak.fetch_max(counters.sums(gpu).total, SeqCst);
                self.raise_bound(counters, gpu, Bytes::ZERO);
            }
        }
        let processes: Vec<Process> = with_contexts().map(|slot| process(counters, gpu, slot)).collect();
        if view.list_is_current() && processes.iter().all(|process| quiet_before_list(process.slot).is_some()) {
            let uncharged = self.listings.uncharged(&processes, view);
            if uncharged > Bytes::ZERO {
                self.raise_bound(counters, gpu, uncharged);
            }
        }
        let is_making_a_context = |pid: u32| {
            let slot = counters.slots().find(|&slot| counters.pids[slot].load(SeqCst) == u64::from(pid));
            slot.is_some_and(|slot| {
                counters.gpus[gpu].cells[slot].contexts.load(SeqCst) > 0 || quiet_before_list(slot).is_none()
            })
        };
        let untraced = list.entries.iter().filter(|entry| {
            entry.owner == Owner::Tree && !self.welcomed.contains(&entry.pid) && !is_making_a_context(entry.pid)
        });
        Some(untraced.filter_map(|entry| entry.bytes).map(|bytes| bytes - LARGEST_CONTEXT).sum())
    }

    /// The overhead that a process is sure to have, by the list.
    fn listed_overhead(&self, process: &Process, contexts: u64, view: &View) -> Option<Bytes> {
        Some(match self.listings.size(process, view)? {
            Size::Exact(bytes) => bytes - process.held,
            Size::AtLeast(bytes) => {
                let of_new_contexts = self.usual.unwrap_or_default().times(contexts as f64);
                (bytes - process.held).max(process.overhead.min(of_new_contexts))
            }
        })
    }

    /// `uncharged` may be overhead too, but is not known to be any one process's.
    fn raise_bound(&mut self, counters: &Counters, gpu: usize, uncharged: Bytes) {
        let (sums, peak) = (counters.sums(gpu), Bytes(counters.gpus[gpu].peak.load(SeqCst)));
        self.total_at_most = self.total_at_most.max(peak + Bytes(sums.total - sums.held) + uncharged);
    }
}
