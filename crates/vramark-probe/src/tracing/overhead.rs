//! What the driver shows beyond the traced bytes: the context, kernels and rounding, which no hook sees.

use std::collections::HashMap;
use std::sync::atomic::Ordering::SeqCst;

use vramark_core::recording::{BARE_CARD, LARGEST_CONTEXT, Owner, ProcessList};
use vramark_core::{Bytes, Nanos};
use vramark_trace::counters::Counters;

use super::listings::{Explained, Listings, Process, Size};
use super::read;
use super::views::View;
use crate::now;
use crate::tree::REMEMBER_DEAD_FOR;

/// How long a process must have been quiet to be compared with a list that is at odds with the card.
const SETTLING_TIME: Nanos = Nanos::millis(100);

/// What is known of the overheads on one GPU.
#[derive(Default)]
pub struct Overheads {
    listings: Listings,
    /// The size of the last context that was measured.
    pub last_context: Option<Bytes>,
    /// Overhead that is found late may have been there at the peak of what was allocated. This is the two together.
    pub total_at_most: Bytes,
    /// The processes that the tracer has seen make a context, each with when it was last known to be alive or listed.
    pids_with_contexts: HashMap<u32, Nanos>,
    /// What the card held beyond all its processes when a context was last measured.
    usually_unlisted: Option<Bytes>,
    /// When the last list that was compared with the counters began.
    pub last_list_began: Option<Nanos>,
}

fn process(counters: &Counters, gpu: usize, slot: usize) -> Process {
    let cell = &counters.gpus[gpu].cells[slot];
    Process {
        slot,
        pid: counters.pids[slot].load(SeqCst),
        since: cell.since.load(SeqCst),
        held: read::bytes(&cell.held),
        overhead: read::bytes(&cell.overhead),
    }
}

/// The most that a busy process has had on the card, short of late overhead. A call in progress may not be counted yet.
fn most_ever(counters: &Counters, gpu: usize, slot: usize) -> Option<Bytes> {
    let is_in_a_call = counters.ended[slot].load(SeqCst) != counters.begun[slot].load(SeqCst);
    if is_in_a_call {
        return None;
    }
    let gpu = &counters.gpus[gpu];
    let cell = &gpu.cells[slot];
    Some(Bytes(cell.peak.load(SeqCst) + cell.taken_back.load(SeqCst) + gpu.managed_peak.load(SeqCst)))
}

/// A new context's size by the card's growth, which contexts that were made together share.
fn share_of_growth(counters: &Counters, gpu: usize, view: &View) -> Option<Bytes> {
    let waiting = counters.gpus[gpu].cells[counters.slots()].iter().filter(|cell| cell.unmeasured.load(SeqCst) != 0);
    let began: Vec<u64> = waiting.map(|cell| cell.since.load(SeqCst)).collect();
    let growth = view.growth(*began.iter().min()?)?;
    Some(Bytes(growth.0 / began.len() as u64))
}

impl Overheads {
    /// Measures a new context while its process stands still. Returns false if the driver has shown nothing of it.
    pub fn measure_new_context(&mut self, counters: &Counters, gpu: usize, slot: usize, view: &View) -> bool {
        let process = process(counters, gpu, slot);
        self.note_context(process.pid as u32, counters, view, now());
        let listed = self.listed_context(&process, view);
        let Some(context) = listed.or(self.last_context).or_else(|| share_of_growth(counters, gpu, view)) else {
            return false;
        };
        self.last_context = Some(context);
        if let Some(list) = &view.list
            && let Some(card) = list.card()
        {
            self.usually_unlisted = Some(card - list.total());
        }
        counters.gpus[gpu].cells[slot].measured.store((process.overhead + context).0, SeqCst);
        true
    }

    /// Also forgets the processes that are long gone, so that a week of short ones does not add up.
    fn note_context(&mut self, pid: u32, counters: &Counters, view: &View, t: Nanos) {
        self.pids_with_contexts.retain(|&known, last_seen| {
            if read::slot_of(counters, known).is_some() || view.entries().iter().any(|entry| entry.pid == known) {
                *last_seen = t;
            }
            t < *last_seen + REMEMBER_DEAD_FOR
        });
        self.pids_with_contexts.insert(pid, t);
    }

    /// What the list shows for a process beyond all that it was known to have.
    fn listed_context(&mut self, process: &Process, view: &View) -> Option<Bytes> {
        // Only the first context is sure of a list of its own. An older list serves if the card has not changed since.
        if self.last_context.is_some() && !view.list_is_current() {
            return None;
        }
        self.listings.identify_new_context(process, view);
        let context = self.listings.size(process, view)?.at_least() - process.held - process.overhead;
        (context > Bytes::ZERO).then_some(context)
    }

    /// Compares the counters with the list. A quiet process has its overhead corrected. What else the counters cannot
    /// explain raises the upper bound. `paused` has the slots whose processes are waiting for this. `quiet_time` says for
    /// how long a process had stood still when the list began, and is `None` if it has moved since.
    pub fn compare_with_list(
        &mut self,
        counters: &Counters,
        gpu: usize,
        view: &View,
        paused: &[usize],
        quiet_time: impl Fn(usize) -> Option<Nanos>,
    ) {
        let Some(list) = &view.list else { return };
        self.listings.forget_unlisted(view);
        let settling = if self.agrees_with_card(list) { Nanos::ZERO } else { SETTLING_TIME };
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
            read::slot_of(counters, pid).is_some_and(|slot| counters.has_context(gpu, slot) || has_moved(slot))
        };
        let untraced = view.entries().iter().filter(|entry| {
            entry.owner == Owner::Tree
                && !self.pids_with_contexts.contains_key(&entry.pid)
                && !is_making_a_context(entry.pid)
        });
        untraced.filter_map(|entry| entry.bytes).map(|bytes| bytes - LARGEST_CONTEXT).sum()
    }

    /// A change that came and went inside the list leaves it at odds with the card.
    fn agrees_with_card(&self, list: &ProcessList) -> bool {
        let Some(card) = list.card() else { return false };
        self.usually_unlisted.is_none_or(|unlisted| card.0.abs_diff((list.total() + unlisted).0) <= BARE_CARD.0)
    }

    /// Sets the overhead of a process that has stood still since before the list.
    fn correct(&mut self, counters: &Counters, gpu: usize, process: &Process, view: &View) {
        let cell = &counters.gpus[gpu].cells[process.slot];
        let Some(overhead) = self.listed_overhead(process, cell.contexts.load(SeqCst), view) else { return };
        let stored = cell.overhead.compare_exchange(process.overhead.0, overhead.0, SeqCst, SeqCst).is_ok();
        if stored && overhead > process.overhead {
            cell.peak.fetch_max((process.held + overhead).0, SeqCst);
            if let Some(sums) = counters.sure_sums(gpu, counters.slots()) {
                counters.gpus[gpu].total_peak.fetch_max(sums.total, SeqCst);
            }
            self.raise_bound(counters, gpu, Bytes::ZERO);
        }
    }

    /// The overhead that a process is sure to have, by the list.
    fn listed_overhead(&self, process: &Process, contexts: u64, view: &View) -> Option<Bytes> {
        Some(match self.listings.size(process, view)? {
            Size::Exact(bytes) => bytes - process.held,
            Size::AtLeast(bytes) => {
                let of_new_contexts = self.last_context.unwrap_or_default().times(contexts as f64);
                (bytes - process.held).max(process.overhead.min(of_new_contexts))
            }
        })
    }

    /// `unexplained` may be overhead too, but has not been charged to any process.
    fn raise_bound(&mut self, counters: &Counters, gpu: usize, unexplained: Bytes) {
        let sums = counters.sums(gpu);
        let peak = read::bytes(&counters.gpus[gpu].peak);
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
        let file = CountersFile::create(u64::MAX, false).unwrap();
        let counters = file.counters();
        let gpu = &counters.gpus[0];
        counters.slots_used.store(1, SeqCst);
        counters.pids[0].store(10, SeqCst);
        gpu.peak.store(Bytes::mib(1000).0, SeqCst);
        gpu.cells[0].contexts.store(1, SeqCst);
        gpu.cells[0].held.store(Bytes::mib(1000).0, SeqCst);
        gpu.cells[0].overhead.store(Bytes::mib(300).0, SeqCst);
        gpu.cells[0].peak.store(Bytes::mib(1300).0, SeqCst);
        file
    }

    /// Compares it with a list that shows 2,200 MiB for it while the card moves. Returns its overhead and the bound, in MiB.
    fn compare(file: &CountersFile, paused: &[usize], quiet_time: Option<Nanos>) -> (u64, u64) {
        let entries = vec![Entry { pid: 10, bytes: Some(Bytes::mib(2200)), shared: None, owner: Owner::Tree }];
        let list = ProcessList { t: Nanos::ZERO, gpu: 0, before: None, after: None, entries, counters: None };
        let mut views = Views::default();
        views.observe(&Record::List(list), 1);
        let mut overheads = Overheads::default();
        overheads.compare_with_list(file.counters(), 0, &views.gpus[&0], paused, |_| quiet_time);
        (file.counters().gpus[0].cells[0].overhead.load(SeqCst) >> 20, overheads.total_at_most.0 >> 20)
    }

    #[test]
    fn a_process_that_is_paused_or_has_settled_is_charged() {
        assert_eq!(compare(&one_process(), &[0], Some(Nanos::ZERO)), (1200, 2200));
        assert_eq!(compare(&one_process(), &[], Some(SETTLING_TIME)), (1200, 2200));
    }

    #[test]
    fn a_busy_process_above_its_peak_only_raises_the_bound() {
        assert_eq!(compare(&one_process(), &[], None), (300, 2200));
        assert_eq!(compare(&one_process(), &[], Some(Nanos::ZERO)), (300, 2200));
    }

    #[test]
    fn only_the_living_and_the_lately_dead_are_remembered() {
        let (file, mut overheads) = (one_process(), Overheads::default());
        for second in 10..10_000 {
            overheads.note_context(second as u32, file.counters(), &View::default(), Nanos::secs(second));
        }
        assert!(overheads.pids_with_contexts.contains_key(&10) && overheads.pids_with_contexts.contains_key(&9990));
        assert_eq!(overheads.pids_with_contexts.len(), 31);
    }

    #[test]
    fn a_call_in_progress_may_explain_any_size() {
        let file = one_process();
        file.counters().begun[0].store(1, SeqCst);
        assert_eq!(compare(&file, &[], None), (300, 0));
    }

    #[test]
    fn a_graph_that_was_taken_back_is_no_overhead() {
        let file = one_process();
        file.counters().gpus[0].cells[0].taken_back.store(Bytes::mib(900).0, SeqCst);
        assert_eq!(compare(&file, &[], None), (300, 0));
    }
}
