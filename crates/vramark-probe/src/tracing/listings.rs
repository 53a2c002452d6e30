//! Which entry of the driver's list is which traced process.
//!
//! In a container the driver lists the host's PIDs, so a process is known only as an entry that came after it began to
//! make its context. Several may have come together. They all stay its candidates until sizes tell them apart, since a
//! wrong guess would charge it another's memory as overhead.

use std::collections::{BTreeMap, HashMap};

use vramark_core::Bytes;
use vramark_core::recording::{Entry, LARGEST_CONTEXT, Owner};

use super::views::View;

/// A traced process on one GPU, as the counters have it.
#[derive(Clone, Copy)]
pub struct Process {
    pub slot: usize,
    pub pid: u64,
    /// The number of the last reading before it made its context.
    pub since: u64,
    pub held: Bytes,
    pub overhead: Bytes,
}

/// A process, and the most that the counters can explain of its entry. That is unknown during a call of the driver.
pub struct Explained {
    pub process: Process,
    pub bytes: Option<Bytes>,
}

/// The driver's figure for a process.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Size {
    Exact(Bytes),
    /// The smallest of its candidates.
    AtLeast(Bytes),
}

impl Size {
    pub fn at_least(self) -> Bytes {
        match self {
            Self::Exact(bytes) | Self::AtLeast(bytes) => bytes,
        }
    }
}

#[derive(PartialEq, Eq, Hash)]
struct Key {
    slot: usize,
    pid: u64,
}

impl Process {
    fn key(&self) -> Key {
        Key { slot: self.slot, pid: self.pid }
    }

    /// Its entry where the driver lists this namespace's PIDs.
    fn own_entry<'a>(&self, view: &'a View) -> Option<&'a Entry> {
        view.entries().iter().find(|entry| u64::from(entry.pid) == self.pid && entry.owner == Owner::Tree)
    }
}

#[derive(Default)]
pub struct Listings {
    /// For each process, the listed PIDs of which one is its own. A dead one's stay for as long as they are listed.
    candidates: HashMap<Key, Vec<u32>>,
}

impl Listings {
    /// Narrows down a process's candidates. The process must be waiting for us: a dying one may have left the list.
    pub fn identify(&mut self, process: &Process, view: &View) {
        self.narrow(process, view, |bytes| bytes >= process.held);
    }

    /// The same, for a process whose context has not had the time to grow.
    pub fn identify_new_context(&mut self, process: &Process, view: &View) {
        let most = process.held + process.overhead + LARGEST_CONTEXT;
        self.narrow(process, view, |bytes| bytes >= process.held && bytes <= most);
    }

    /// `None` unless the process's own entry is sure to be in the list.
    pub fn size(&self, process: &Process, view: &View) -> Option<Size> {
        if let Some(own) = process.own_entry(view) {
            return own.bytes.map(Size::Exact);
        }
        let mut sizes = Vec::new();
        for &pid in self.candidates.get(&process.key())? {
            if !self.is_anothers(pid, process) {
                sizes.push(view.entries().iter().find(|entry| entry.pid == pid)?.bytes?);
            }
        }
        match sizes[..] {
            [bytes] => Some(Size::Exact(bytes)),
            _ => sizes.into_iter().min().map(Size::AtLeast),
        }
    }

    /// What the list shows for these processes beyond what the counters explain.
    pub fn unexplained(&self, processes: &[Explained], view: &View) -> Bytes {
        let mut unexplained = Bytes::ZERO;
        let mut unidentified = Vec::new();
        for each in processes {
            if let Some(Size::Exact(listed)) = self.size(&each.process, view) {
                unexplained = unexplained + each.bytes.map_or(Bytes::ZERO, |bytes| listed - bytes);
            } else if !self.possible_entries(&each.process, view).is_empty() {
                unidentified.push(each);
            }
        }
        unexplained + self.unexplained_among(&unidentified, view).unwrap_or_default()
    }

    /// The same for processes that cannot be told apart. Each has one entry, so at the worst they have the largest ones.
    fn unexplained_among(&self, processes: &[&Explained], view: &View) -> Option<Bytes> {
        let explained: Bytes = processes.iter().map(|each| each.bytes).sum::<Option<_>>()?;
        let entries = processes.iter().flat_map(|each| self.possible_entries(&each.process, view));
        let sizes: BTreeMap<u32, Bytes> = entries.filter_map(|entry| Some((entry.pid, entry.bytes?))).collect();
        let mut sizes: Vec<Bytes> = sizes.into_values().collect();
        sizes.sort();
        Some(sizes.into_iter().rev().take(processes.len()).sum::<Bytes>() - explained)
    }

    pub fn forget_unlisted(&mut self, view: &View) {
        self.candidates.retain(|_, pids| view.entries().iter().any(|entry| pids.contains(&entry.pid)));
    }

    /// Keeps the candidates whose sizes fit. If none does, sizes tell nothing, and all stay.
    fn narrow(&mut self, process: &Process, view: &View, fits: impl Fn(Bytes) -> bool) {
        let mut entries = self.possible_entries(process, view);
        if entries.iter().any(|entry| entry.bytes.is_some_and(&fits)) {
            entries.retain(|entry| entry.bytes.is_none_or(&fits));
        }
        if entries.is_empty() {
            self.candidates.remove(&process.key());
        } else {
            self.candidates.insert(process.key(), entries.iter().map(|entry| entry.pid).collect());
        }
    }

    /// The process's candidates that are still listed, or else every entry that came after it began to make its context.
    fn possible_entries<'a>(&self, process: &Process, view: &'a View) -> Vec<&'a Entry> {
        if let Some(own) = process.own_entry(view) {
            return vec![own];
        }
        let unclaimed = || view.entries().iter().filter(|entry| !self.is_anothers(entry.pid, process));
        if let Some(pids) = self.candidates.get(&process.key()) {
            let still_listed: Vec<&Entry> = unclaimed().filter(|entry| pids.contains(&entry.pid)).collect();
            if !still_listed.is_empty() {
                return still_listed;
            }
        }
        let is_local = |entry: &Entry| entry.owner.is_matched();
        unclaimed().filter(|entry| !is_local(entry) && view.is_new(entry, process.since)).collect()
    }

    /// Whether a listed PID is the only candidate of some other process.
    fn is_anothers(&self, pid: u32, process: &Process) -> bool {
        self.candidates.iter().any(|(key, pids)| *pids == [pid] && *key != process.key())
    }
}

#[cfg(test)]
mod tests {
    use vramark_core::Nanos;
    use vramark_core::recording::{ProcessList, Record};

    use super::super::views::Views;
    use super::*;

    /// Lists of host PIDs with their sizes in MiB, as readings 1, 2 and so on. Returns the view after the last.
    fn view(lists: &[&[(u32, u64)]]) -> View {
        let mut views = Views::default();
        for (list, reading) in lists.iter().zip(1..) {
            let entry = |&(pid, mib)| Entry { pid, bytes: Some(Bytes::mib(mib)), shared: None, owner: Owner::Foreign };
            let entries = list.iter().map(entry).collect();
            let list = ProcessList { t: Nanos::ZERO, gpu: 0, before: None, after: None, entries, counters: None };
            views.observe(&Record::List(list), reading);
        }
        views.gpus[&0].clone()
    }

    fn worker(slot: usize, held: u64) -> Process {
        Process { slot, pid: 10 + slot as u64, since: 0, held: Bytes::mib(held), overhead: Bytes::mib(300) }
    }

    /// A worker that has stood still.
    fn quiet(slot: usize, held: u64) -> Explained {
        Explained { process: worker(slot, held), bytes: Some(Bytes::mib(held + 300)) }
    }

    fn in_a_call(slot: usize) -> Explained {
        Explained { process: worker(slot, 0), bytes: None }
    }

    /// Two workers whose contexts came in one list, as 71 and 72.
    fn started_together() -> Listings {
        let mut listings = Listings::default();
        for slot in 0..2 {
            listings.identify_new_context(&worker(slot, 0), &view(&[&[(71, 300), (72, 300)]]));
        }
        listings
    }

    #[test]
    fn an_entry_that_was_there_before_the_context_is_no_candidate() {
        let view = view(&[&[(70, 100)], &[(70, 100), (71, 300)]]);
        let process = Process { since: 1, ..worker(0, 0) };
        let mut listings = Listings::default();
        assert_eq!(listings.size(&process, &view), None);
        listings.identify_new_context(&process, &view);
        assert_eq!(listings.size(&process, &view), Some(Size::Exact(Bytes::mib(300))));
    }

    #[test]
    fn a_large_neighbour_that_came_with_the_context_is_no_candidate() {
        let view = view(&[&[(70, 8000), (71, 300)]]);
        let mut listings = Listings::default();
        listings.identify_new_context(&worker(0, 0), &view);
        assert_eq!(listings.size(&worker(0, 0), &view), Some(Size::Exact(Bytes::mib(300))));
        assert_eq!(listings.unexplained(&[quiet(0, 0)], &view), Bytes::ZERO);
    }

    #[test]
    fn a_context_has_no_ceiling() {
        let view = view(&[&[(71, 2000)]]);
        let mut listings = Listings::default();
        listings.identify_new_context(&worker(0, 0), &view);
        assert_eq!(listings.size(&worker(0, 0), &view), Some(Size::Exact(Bytes::mib(2000))));
    }

    #[test]
    fn a_worker_is_not_charged_what_its_sibling_allocated() {
        for list in [[(71, 556), (72, 300)], [(71, 300), (72, 556)]] {
            let (mut listings, view) = (started_together(), view(&[&list]));
            listings.identify(&worker(1, 0), &view);
            assert_eq!(listings.size(&worker(1, 0), &view), Some(Size::AtLeast(Bytes::mib(300))));
            assert_eq!(listings.unexplained(&[quiet(0, 256), quiet(1, 0)], &view), Bytes::ZERO);
        }
    }

    #[test]
    fn a_worker_that_outgrows_its_sibling_tells_both_apart() {
        let (mut listings, view) = (started_together(), view(&[&[(71, 450), (72, 4396)]]));
        listings.identify(&worker(0, 4096), &view);
        assert_eq!(listings.size(&worker(0, 4096), &view), Some(Size::Exact(Bytes::mib(4396))));
        assert_eq!(listings.size(&worker(1, 0), &view), Some(Size::Exact(Bytes::mib(450))));
    }

    #[test]
    fn growth_that_may_be_either_workers_is_counted_once() {
        let view = view(&[&[(71, 1324), (72, 2224)]]);
        assert_eq!(started_together().unexplained(&[quiet(0, 1024), quiet(1, 1024)], &view), Bytes::mib(900));
    }

    #[test]
    fn growth_may_be_what_either_worker_is_allocating() {
        let view = view(&[&[(71, 1324), (72, 2224)]]);
        assert_eq!(started_together().unexplained(&[quiet(0, 1024), in_a_call(1)], &view), Bytes::ZERO);
    }

    #[test]
    fn a_call_of_a_worker_that_is_known_hides_nothing_of_the_others() {
        let mut listings = started_together();
        listings.identify_new_context(&Process { since: 1, ..worker(2, 0) }, &view(&[&[], &[(73, 300)]]));
        let view = view(&[&[(71, 1324), (72, 2224), (73, 8000)]]);
        assert_eq!(listings.unexplained(&[quiet(0, 1024), quiet(1, 1024), in_a_call(2)], &view), Bytes::mib(900));
        assert_eq!(listings.unexplained(&[quiet(2, 7000)], &view), Bytes::mib(700));
    }

    #[test]
    fn a_dead_sibling_that_lingers_is_not_counted() {
        let view = view(&[&[(71, 1324), (72, 1324)]]);
        assert_eq!(started_together().unexplained(&[quiet(0, 1024)], &view), Bytes::ZERO);
    }

    #[test]
    fn the_last_candidate_is_a_workers_own_only_if_it_is_still_alive() {
        let (mut listings, view) = (started_together(), view(&[&[(72, 556)]]));
        assert_eq!(listings.size(&worker(0, 0), &view), None);
        listings.identify(&worker(1, 256), &view);
        assert_eq!(listings.size(&worker(1, 256), &view), Some(Size::Exact(Bytes::mib(556))));
        assert_eq!(listings.size(&worker(0, 0), &view), None);
    }
}
