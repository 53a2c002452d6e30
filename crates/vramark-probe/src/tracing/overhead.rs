//! What the driver shows beyond the traced bytes: the context, kernels and rounding, which no hook sees.

use std::collections::HashSet;
use std::sync::atomic::Ordering::SeqCst;

use vramark_core::recording::{BARE_CARD, LARGEST_CONTEXT, Owner, ProcessList};
use vramark_core::{Bytes, Nanos};
use vramark_trace::counters::Counters;

use super::listings::{Explained, Listings, Process, Size};
use super::views::View;

/// How long a process must have been quiet to be compared with a list that is at odds with the card.
const SETTLING: Nanos = Nanos::millis(100);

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

/// The most that a busy process has had on the card, short of late overhead. A call in progress may not be counted yet.
fn most_ever(counters: &Counters, gpu: usize, slot: usize) -> Option<Bytes> {
    let is_in_a_call = counters.ended[slot].load(SeqCst) != counters.begun[slot].load(SeqCst);
    if is_in_a_call {
        return None;
    }
    let (gpu, cell) = (&counters.gpus[gpu], &counters.gpus[gpu].cells[slot]);
    Some(Bytes(cell.peak.load(SeqCst) + cell.taken_back.load(SeqCst) + gpu.managed_peak.load(SeqCst)))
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
        cell.measured.store(overhead.0, SeqCst);
        true
    }

    /// Compares the counters with the list. A quiet process has its overhead corrected. What else the counters cannot
    /// explain raises the upper bound. `paused` has the slots whose processes are waiting for this. `quiet_time` says for
    /// how long a process had stood still when the list began, and is `None` if it has moved since.
    pub fn follow(
        &mut self,
        counters: &Counters,
        gpu: usize,
        view: &View,
        paused: &[usize],
        quiet_time: impl Fn(usize) -> Option<Nanos>,
    ) {
        let Some(list) = &view.list else { return };
        self.listings.forget_unlisted(view);
        let settling = if self.agrees_with_card(list) { Nanos::ZERO } else { SETTLING };
        let is_quiet = |slot: usize| quiet_time(slot).is_some_and(|time| time >= settling || paused.contains(&slot));
        for slot in counters.slots().filter(|&slot| counters.has_context(gpu, slot) && is_quiet(slot)) {
            let process = process(counters, gpu, slot);
            if paused.contains(&slot) {
                self.listings.identify(&process, view);
            }
            // It is asked again, since it may have moved while its counters were read.
            if is_quiet(slot) {
                self.correct(counters, gpu, &process, view);
            }
        }
        let mut processes = Vec::new();
        for slot in counters.slots() {
            let process = process(counters, gpu, slot);
            let bytes =
                if is_quiet(slot) { Some(process.held + process.overhead) } else { most_ever(counters, gpu, slot) };
            if counters.has_context(gpu, slot) {
                processes.push(Explained { process, bytes });
            }
        }
        let unexplained = self.listings.unexplained(&processes, view);
        if unexplained > Bytes::ZERO {
            self.raise_bound(counters, gpu, unexplained);
        }
    }

    /// What listed processes of the tree hold that the tracer has never seen. One that has moved may be making a context.
    pub fn escaped(&self, counters: &Counters, gpu: usize, view: &View, has_moved: impl Fn(usize) -> bool) -> Bytes {
        let is_making_a_context = |pid: u32| {
            let slot = counters.slots().find(|&slot| counters.pids[slot].load(SeqCst) == u64::from(pid));
            slot.is_some_and(|slot| counters.has_context(gpu, slot) || has_moved(slot))
        };
        let untraced = view.entries().iter().filter(|entry| {
            entry.owner == Owner::Tree && !self.welcomed.contains(&entry.pid) && !is_making_a_context(entry.pid)
        });
        untraced.filter_map(|entry| entry.bytes).map(|bytes| bytes - LARGEST_CONTEXT).sum()
    }

    /// A change that came and went inside the list leaves it at odds with the card.
    fn agrees_with_card(&self, list: &ProcessList) -> bool {
        let Some(card) = list.card() else { return false };
        self.remainder
            .is_none_or(|usual| card + BARE_CARD >= list.total() + usual && card <= list.total() + usual + BARE_CARD)
    }

    /// Sets the overhead of a process that has stood still since before the list.
    fn correct(&mut self, counters: &Counters, gpu: usize, process: &Process, view: &View) {
        let cell = &counters.gpus[gpu].cells[process.slot];
        let Some(overhead) = self.listed_overhead(process, cell.contexts.load(SeqCst), view) else { return };
        let stored = cell.overhead.compare_exchange(process.overhead.0, overhead.0, SeqCst, SeqCst).is_ok();
        if stored && overhead > process.overhead {
            cell.peak.fetch_max((process.held + overhead).0, SeqCst);
            counters.gpus[gpu].total_peak.fetch_max(counters.sums(gpu).total, SeqCst);
            self.raise_bound(counters, gpu, Bytes::ZERO);
        }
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

    /// `unexplained` may be overhead too, but has not been charged to any process.
    fn raise_bound(&mut self, counters: &Counters, gpu: usize, unexplained: Bytes) {
        let (sums, peak) = (counters.sums(gpu), Bytes(counters.gpus[gpu].peak.load(SeqCst)));
        self.total_at_most = self.total_at_most.max(peak + Bytes(sums.total - sums.held) + unexplained);
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use vramark_core::recording::{Entry, Record};

    use super::super::files::CountersFile;
    use super::super::views::Views;
    use super::*;

    /// One process, which holds 1,000 MiB beside a context of 300 and has held no more.
    fn one_process() -> CountersFile {
        let file = CountersFile::create(u64::MAX).unwrap();
        let (counters, gpu) = (file.counters(), &file.counters().gpus[0]);
        counters.slots_used.store(1, SeqCst);
        counters.pids[0].store(10, SeqCst);
        gpu.peak.store(Bytes::mib(1000).0, SeqCst);
        gpu.cells[0].contexts.store(1, SeqCst);
        gpu.cells[0].held.store(Bytes::mib(1000).0, SeqCst);
        gpu.cells[0].overhead.store(Bytes::mib(300).0, SeqCst);
        gpu.cells[0].peak.store(Bytes::mib(1300).0, SeqCst);
        file
    }

    /// Follows a list that shows 2,200 MiB for it while the card moves. Returns its overhead and the bound, in MiB.
    fn follow(file: &CountersFile, paused: &[usize], quiet_time: Option<Nanos>) -> (u64, u64) {
        let entries = vec![Entry { pid: 10, bytes: Some(Bytes::mib(2200)), shared: None, owner: Owner::Tree }];
        let list = ProcessList { t: Nanos::ZERO, gpu: 0, before: None, after: None, entries, counters: None };
        let mut views = Views::default();
        views.observe(&Record::List(list), 1);
        let mut overheads = Overheads::default();
        overheads.follow(file.counters(), 0, &views.gpus[&0], paused, |_| quiet_time);
        (file.counters().gpus[0].cells[0].overhead.load(SeqCst) >> 20, overheads.total_at_most.0 >> 20)
    }

    #[test]
    fn a_process_that_is_paused_or_has_settled_is_charged() {
        assert_eq!(follow(&one_process(), &[0], Some(Nanos::ZERO)), (1200, 2200));
        assert_eq!(follow(&one_process(), &[], Some(SETTLING)), (1200, 2200));
    }

    #[test]
    fn a_busy_process_above_its_peak_only_raises_the_bound() {
        assert_eq!(follow(&one_process(), &[], None), (300, 2200));
        assert_eq!(follow(&one_process(), &[], Some(Nanos::ZERO)), (300, 2200));
    }

    #[test]
    fn a_call_in_progress_may_explain_any_size() {
        let file = one_process();
        file.counters().begun[0].store(1, SeqCst);
        assert_eq!(follow(&file, &[], None), (300, 0));
    }

    #[test]
    fn a_graph_that_was_taken_back_is_no_overhead() {
        let file = one_process();
        file.counters().gpus[0].cells[0].taken_back.store(Bytes::mib(900).0, SeqCst);
        assert_eq!(follow(&file, &[], None), (300, 0));
    }
}
