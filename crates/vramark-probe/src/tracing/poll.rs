//! One look at the counters: it serves the processes that wait for vramark, and records what has changed.

use std::ops::Range;
use std::sync::atomic::Ordering::SeqCst;

use parking_lot::Mutex;
use vramark_core::Bytes;
use vramark_core::recording::{Record, Traced};
use vramark_trace::counters::{Counters, TROUBLES, Trouble};

use super::files::CountersFile;
use super::history::{History, ProcessOnGpu};
use super::read;
use super::views::{View, Views};
use crate::planner::SyncPoint;
use crate::sampler::SessionHandle;
use crate::{launcher, now};

pub struct Poll<'a> {
    pub counters: &'a Counters,
    /// The sampler writes to them meanwhile, so they are never kept locked.
    pub views: &'a Mutex<Views>,
    pub is_limited: bool,
    pub history: &'a mut History,
    pub session: &'a SessionHandle,
}

/// A paused process whose overhead is to be checked against a new list.
struct DueCheck {
    process: ProcessOnGpu,
    number: usize,
    /// What its card holds besides traced allocations.
    untraced: Option<Bytes>,
}

impl Poll<'_> {
    pub fn run(mut self, file: &CountersFile) {
        let counters = self.counters;
        // These stand still until their flags are cleared.
        let paused: Vec<usize> = counters.slots().filter(|&slot| counters.unchecked[slot].load(SeqCst) != 0).collect();
        for slot in counters.slots() {
            self.history.changes[slot].update(counters, slot);
        }
        let gpus = read::gpus(counters);
        // A dead process's last peak must be read before its slot is cleared.
        let peaks: Vec<_> = gpus.clone().map(|gpu| self.new_process_peaks(gpu)).collect();
        for &(pid, _) in peaks.iter().flatten() {
            self.record_rank(pid);
        }
        for slot in counters.slots().filter(|&slot| counters.pids[slot].load(SeqCst) != 0) {
            file.reclaim_slot(slot);
        }
        self.history.note_departures(counters);

        if !paused.is_empty() {
            self.sample_for_late_overhead(gpus.clone(), &paused);
        }
        for (gpu, peaks) in gpus.zip(peaks) {
            self.measure_new_contexts(gpu);
            self.record_gpu(gpu, peaks, &paused);
        }
        self.release(&paused);
        self.record_refusals();
        self.record_troubles();
    }

    /// The sampler's number for one of the counters' GPUs, and its view of that.
    fn view(&self, gpu: usize) -> Option<(usize, View)> {
        let of_cuda = read::uuid(&self.counters.gpus[gpu]);
        self.views.lock().find(&of_cuda).map(|(number, view)| (number, view.clone()))
    }

    /// The PID and the peak of each process whose peak has changed.
    fn new_process_peaks(&mut self, gpu: usize) -> Vec<(u32, Bytes)> {
        let mut new = Vec::new();
        for slot in self.counters.slots() {
            let pid = self.counters.pids[slot].load(SeqCst);
            let peak = read::bytes(&self.counters.gpus[gpu].cells[slot].peak);
            if pid == 0 || peak == Bytes::ZERO {
                continue;
            }
            let before = self.history.peaks.insert(ProcessOnGpu { gpu, slot, pid }, peak);
            if before != Some(peak) {
                new.push((pid as u32, peak));
            }
        }
        new
    }

    /// Where the driver lists another namespace's PIDs, only the tracer knows the tree's processes.
    fn record_rank(&mut self, pid: u32) {
        if self.history.ranked_pids.insert(pid)
            && let Some(place) = launcher::place_of(pid)
        {
            self.session.write(&Record::Rank { pid, place });
        }
    }

    /// Reads the cards while processes stand still, and lists those that need it.
    fn sample_for_late_overhead(&mut self, gpus: Range<usize>, paused: &[usize]) {
        self.session.sync(SyncPoint::CardsOnly);
        let due: Vec<DueCheck> = gpus.flat_map(|gpu| self.due_checks(gpu, paused)).collect();
        if due.is_empty() {
            return;
        }
        for check in &due {
            self.session.invalidate_list(check.number);
        }
        let asked_at = now();
        self.session.sync(if self.is_limited { SyncPoint::LastChance } else { SyncPoint::Eager });
        for DueCheck { process, number, untraced } in due {
            // The pacing may not have allowed a list, and the process's other threads may have gone on.
            let is_listed = self.session.list_began(number).is_some_and(|began| began >= asked_at);
            let quiet_time = self.history.changes[process.slot].quiet_time(self.counters, process.slot, asked_at);
            if is_listed
                && quiet_time.is_some()
                && let Some(untraced) = untraced
            {
                self.history.untraced_at_last_check.insert(process, untraced);
            }
        }
    }

    /// A process needs no check if its card has changed only for traced reasons since its last one.
    fn due_checks(&self, gpu: usize, paused: &[usize]) -> Vec<DueCheck> {
        let Some((number, view)) = self.view(gpu) else { return Vec::new() };
        let untraced = view.card.map(|card| card - Bytes(self.counters.sums(gpu).held));
        let mut due = Vec::new();
        for &slot in paused.iter().filter(|&&slot| self.counters.has_context(gpu, slot)) {
            let process = ProcessOnGpu { gpu, slot, pid: self.counters.pids[slot].load(SeqCst) };
            if untraced.is_none() || self.history.untraced_at_last_check.get(&process) != untraced.as_ref() {
                due.push(DueCheck { process, number, untraced });
            }
        }
        due
    }

    fn measure_new_contexts(&mut self, gpu: usize) {
        let counters = self.counters;
        let cells = &counters.gpus[gpu].cells;
        let waiting: Vec<usize> = counters.slots().filter(|&slot| cells[slot].unmeasured.load(SeqCst) != 0).collect();
        if waiting.is_empty() {
            return;
        }
        // Once one context has been measured, its size can stand in for a list that the pacing does not allow.
        let is_size_known = self.history.gpus.entry(gpu).or_default().overheads.last_context.is_some();
        self.session.sync(if is_size_known { SyncPoint::Eager } else { SyncPoint::LastChance });
        for slot in waiting {
            let is_trouble = match self.view(gpu) {
                Some((_, view)) => {
                    let overheads = &mut self.history.gpus.entry(gpu).or_default().overheads;
                    !overheads.measure_new_context(counters, gpu, slot, &view)
                }
                // A GPU that was left out with --gpu matters only to a limit.
                None => self.is_limited || self.views.lock().gpus.is_empty(),
            };
            if is_trouble {
                counters.report(Trouble::NoAnswer);
            }
            cells[slot].unmeasured.store(0, SeqCst);
        }
    }

    /// Compares the counters with a list that is new, or for which a process waits. Returns what has escaped tracing.
    fn compare_with_list(&mut self, gpu: usize, number: usize, paused: &[usize]) -> Option<Bytes> {
        let began = self.session.list_began(number)?;
        let last_compared = self.history.gpus.entry(gpu).or_default().overheads.last_list_began.replace(began);
        if last_compared == Some(began) && paused.is_empty() {
            return None;
        }
        // Taken after `began`, so that its list is no older than that.
        let (_, view) = self.view(gpu)?;
        let History { gpus, changes, .. } = &mut *self.history;
        let overheads = &mut gpus.entry(gpu).or_default().overheads;
        let quiet_time = |slot: usize| changes[slot].quiet_time(self.counters, slot, began);
        overheads.compare_with_list(self.counters, gpu, &view, paused, quiet_time);
        Some(overheads.escaped(self.counters, gpu, &view, |slot| quiet_time(slot).is_none()))
    }

    fn record_gpu(&mut self, gpu: usize, processes: Vec<(u32, Bytes)>, paused: &[usize]) {
        let Some((number, View { identity, .. })) = self.view(gpu) else { return };
        let escaped = self.compare_with_list(gpu, number, paused).unwrap_or_default();
        let counted = &self.counters.gpus[gpu];
        let history = self.history.gpus.entry(gpu).or_default();
        let peak = read::bytes(&counted.peak);
        let total_peak = read::bytes(&counted.total_peak);
        // An allocation is in the sum a moment before it is in the peak.
        let total = Bytes(self.counters.sums(gpu).total).min(total_peak);
        // It has requests under way that the driver went on to refuse, which may be larger than the card.
        let overlap = read::bytes(&counted.overlap_peak).min(identity.total.unwrap_or(Bytes(u64::MAX)));
        // In this order, every rise is later than the `recent_since` that it is checked against.
        let previous_look = std::mem::replace(&mut history.recent_since, now());
        let recent = read::take_bytes(&counted.recent_total);
        let recent_at = read::moment(&counted.recent_at, previous_look);
        let mut record = Traced {
            t: history.last_record.t,
            gpu: number,
            total,
            recent: recent.max(total).min(total_peak),
            peak,
            total_peak,
            total_at_most: history.overheads.total_at_most,
            overlap_peak: (overlap > total_peak).then_some(overlap),
            managed_peak: read::bytes(&counted.managed_peak),
            escaped,
            departed: Some(history.departed),
            largest: read::largest_at_peak(counted),
            processes,
        };
        if record == history.last_record {
            return;
        }
        // A rise is dated by the process itself, since this poll may come after its phase has ended.
        let has_risen = recent >= total && recent > history.last_record.total;
        record.t = if has_risen { recent_at.max(history.last_record.t) } else { now() };
        let has_same_largest = record.largest == history.last_record.largest;
        history.last_record = Traced { processes: Vec::new(), ..record.clone() };
        if has_same_largest {
            record.largest.clear();
        }
        self.session.write(&Record::Traced(Box::new(record)));
    }

    /// Lets the paused processes go on. Each may have waited since the last poll ended.
    fn release(&mut self, paused: &[usize]) {
        if !paused.is_empty() {
            self.history.time_paused = self.history.time_paused + (now() - self.history.last_poll_ended);
        }
        self.history.last_poll_ended = now();
        for &slot in paused {
            self.counters.unchecked[slot].store(0, SeqCst);
        }
    }

    fn record_refusals(&mut self) {
        let Self { counters, views, .. } = *self;
        let number_of = |gpu: usize| Some(views.lock().find(&read::uuid(counters.gpus.get(gpu)?))?.0);
        for record in self.history.refusals.news(counters, number_of) {
            self.session.write(&record);
        }
    }

    fn record_troubles(&mut self) {
        let troubles = self.counters.troubles.load(SeqCst);
        let new = troubles & !self.history.troubles;
        self.history.troubles = troubles;
        for (bit, &detail) in TROUBLES.iter().enumerate() {
            if new & (1 << bit) != 0 {
                self.session.write(&Record::TracerFailed { detail: detail.into() });
            }
        }
    }
}
