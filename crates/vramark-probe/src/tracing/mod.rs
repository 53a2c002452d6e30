//! vramark's side of allocation tracing: it has a command preload the tracer, and turns the counters into records.

#[cfg_attr(not(target_os = "linux"), path = "absent.rs")]
mod files;
mod listings;
mod overhead;
mod own;
mod views;

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::io;
use std::ops::Range;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use parking_lot::Mutex;
use vramark_core::recording::{Allocation, Record, Refusal, RefusedBy, Traced, uuid_text};
use vramark_core::{Bytes, Nanos};
use vramark_trace::counters::{Cause, Counters, KINDS, REFUSALS, SLOTS, TROUBLES, VARIABLE};

use self::files::CountersFile;
use self::overhead::Overheads;
pub use self::own::OwnTrace;
use self::views::{View, Views};
use crate::now;
use crate::sampler::{Edge, Tap};

pub const NEEDS: &str = "--trace, --limit and fit need Linux with glibc, on x86-64 or 64-bit Arm; WSL2 is one";

pub fn is_available() -> bool {
    !vramark_trace::LIBRARY.is_empty()
}

pub struct Tracer {
    library: PathBuf,
    file: CountersFile,
    limited: bool,
    views: Mutex<Views>,
    told: Mutex<Told>,
}

/// A living process on one GPU.
#[derive(PartialEq, Eq, Hash)]
struct Member {
    gpu: usize,
    slot: usize,
    pid: u64,
}

/// A slot's count of changes, and when that count was first seen.
#[derive(Clone, Copy, Default)]
struct Changes {
    count: u64,
    since: Nanos,
}

impl Changes {
    /// For how long the slot's process had stood still at a time. `None` if it has moved since.
    fn quiet_time(self, counters: &Counters, slot: usize, at: Nanos) -> Option<Nanos> {
        let (begun, ended) = (counters.begun[slot].load(SeqCst), counters.ended[slot].load(SeqCst));
        (begun == ended && begun + ended == self.count && self.since <= at).then(|| at - self.since)
    }
}

/// What has been recorded so far.
#[derive(Default)]
struct Told {
    gpus: HashMap<usize, (Traced, Overheads)>,
    peaks: HashMap<Member, u64>,
    /// For each GPU, the peaks of the processes that have ended, added up.
    departed: HashMap<usize, Bytes>,
    /// When the last poll ended, and how long processes have stood still for checks, at the most.
    polled: Nanos,
    paused: Nanos,
    changes: Vec<Changes>,
    /// What the card held besides traced allocations when a process's overhead was last checked against a list.
    checked_at: HashMap<Member, Bytes>,
    ranked: HashSet<u32>,
    refusals: usize,
    troubles: u64,
}

fn uuid_of(gpu: &vramark_trace::counters::Gpu) -> String {
    let halves = gpu.uuid.each_ref().map(|half| half.load(SeqCst).to_ne_bytes());
    uuid_text(std::array::from_fn(|at| halves[at / 8][at % 8]))
}

impl Tracer {
    pub fn new(limit: Option<Bytes>) -> io::Result<Arc<Self>> {
        let (library, file) = (files::library()?, CountersFile::create(limit.map_or(u64::MAX, |limit| limit.0))?);
        file.counters().answering.store(1, SeqCst);
        let told = Told { changes: vec![Changes::default(); SLOTS], polled: now(), ..Told::default() };
        Ok(Arc::new(Self { library, file, limited: limit.is_some(), views: Mutex::default(), told: Mutex::new(told) }))
    }

    pub fn preload_into(&self, command: &mut Command) {
        // It goes last, as sanitisers insist on being first.
        let mut preload =
            std::env::var_os("LD_PRELOAD").filter(|list| !list.is_empty()).map_or(OsString::new(), |mut list| {
                list.push(":");
                list
            });
        preload.push(&self.library);
        command.env("LD_PRELOAD", preload).env(&*VARIABLE.to_string_lossy(), &self.file.path);
    }

    /// Removes the counters' file now, as the polling thread may outlive the caller's use for it.
    pub fn close(&self) {
        self.file.counters().answering.store(0, SeqCst);
        self.file.path.parent().map(std::fs::remove_dir_all);
    }

    /// How much of the command's time went on waiting for checks of its overhead.
    pub fn paused(&self) -> Nanos {
        self.told.lock().paused
    }

    /// Whether a request was refused, and none as large was granted after it, as one is when a cache makes room.
    pub fn went_without(&self) -> bool {
        let mut gpus = self.file.counters().gpus.iter().take_while(|gpu| gpu.key.load(SeqCst) != 0);
        gpus.any(|gpu| gpu.unmet.load(SeqCst) != 0)
    }

    /// Takes the sampler's records.
    pub fn observe(&self, record: &Record) {
        let mut views = self.views.lock();
        views.observe(record, self.file.counters().readings.fetch_add(1, SeqCst) + 1);
    }

    /// Polls for as long as anybody else has the tracer.
    pub fn follow(self: &Arc<Self>, tap: Tap) -> io::Result<()> {
        let tracer = Arc::downgrade(self);
        let work = move || {
            while tracer.upgrade().map(|tracer| tracer.poll(&tap)).is_some() {
                std::thread::sleep(Nanos::millis(1).into());
            }
        };
        crate::spawn("vramark-trace", work).map(drop)
    }

    /// The sampler's number for one of the counters' GPUs, and its view of that.
    fn view(&self, gpu: usize) -> Option<(usize, View)> {
        let uuid = uuid_of(&self.file.counters().gpus[gpu]);
        let views = self.views.lock();
        let found = views
            .gpus
            .iter()
            .find(|(_, view)| view.uuid.as_ref().is_some_and(|own| own.to_lowercase().ends_with(&uuid)));
        found.map(|(&number, view)| (number, view.clone()))
    }

    /// Records what has changed, and measures the overhead of the processes that wait for it.
    pub fn poll(&self, tap: &Tap) {
        let (counters, told) = (self.file.counters(), &mut *self.told.lock());
        let unchecked: Vec<usize> =
            counters.slots().filter(|&slot| counters.unchecked[slot].load(SeqCst) != 0).collect();
        for slot in counters.slots() {
            let count = counters.begun[slot].load(SeqCst) + counters.ended[slot].load(SeqCst);
            if told.changes[slot].count != count {
                told.changes[slot] = Changes { count, since: now() };
            }
        }
        let gpus = 0..counters.gpus.iter().take_while(|gpu| gpu.key.load(SeqCst) != 0).count();
        let peaks: Vec<_> = gpus.clone().map(|gpu| self.new_process_peaks(gpu, told)).collect();
        // Where the driver lists another namespace's PIDs, only the tracer knows the members.
        for &(pid, _) in peaks.iter().flatten().filter(|&&(pid, _)| told.ranked.insert(pid)) {
            crate::launcher::place_of(pid).inspect(|&place| tap.write(&Record::Rank { pid, place }));
        }
        counters.slots().filter(|&slot| counters.pids[slot].load(SeqCst) != 0).for_each(|slot| self.file.bury(slot));
        self.note_departures(told);
        if !unchecked.is_empty() {
            self.look_for_late_overhead(gpus.clone(), &unchecked, told, tap);
        }
        for (gpu, peaks) in gpus.zip(peaks) {
            self.welcome_contexts(gpu, told, tap);
            self.record_gpu(gpu, peaks, &unchecked, told, tap);
        }
        if !unchecked.is_empty() {
            told.paused = told.paused + (now() - told.polled);
        }
        told.polled = now();
        for slot in unchecked {
            counters.unchecked[slot].store(0, SeqCst);
        }
        self.record_refusals(told, tap);
        let troubles = counters.troubles.load(SeqCst);
        let new = troubles & !std::mem::replace(&mut told.troubles, troubles);
        for (_, detail) in TROUBLES.iter().enumerate().filter(|(bit, _)| new >> bit & 1 != 0) {
            tap.write(&Record::TracerFailed { detail: (*detail).into() });
        }
    }

    fn record_refusals(&self, told: &mut Told, tap: &Tap) {
        let counters = self.file.counters();
        let count = (counters.refused.load(SeqCst) as usize).min(REFUSALS);
        for noted in counters.refusals[told.refusals..count].iter().take_while(|noted| noted.pid.load(SeqCst) != 0) {
            told.refusals += 1;
            let Some((gpu, _)) = self.view(noted.gpu.load(SeqCst) as usize % counters.gpus.len()) else { continue };
            let [bytes, held_bytes] = [&noted.bytes, &noted.held].map(|word| Bytes(word.load(SeqCst)));
            let (t, pid, cause) = (now(), noted.pid.load(SeqCst) as u32, Cause::of(noted));
            let by = match cause {
                Cause::Limit | Cause::LimitAfterwards => RefusedBy::Limit,
                Cause::GaveUp if bytes.0 == counters.limit.load(SeqCst) => RefusedBy::Limit,
                Cause::GaveUp | Cause::Driver => RefusedBy::Driver,
            };
            tap.write(&if cause == Cause::GaveUp {
                Record::GaveUp { t, gpu, pid, held_bytes, by }
            } else {
                let refusal = Refusal { bytes, held_bytes, pid, by };
                Record::Refused { t, gpu, refusal, taken_back: cause == Cause::LimitAfterwards }
            });
        }
    }

    /// What a card holds besides traced allocations.
    fn rest_of_card(&self, gpu: usize) -> Option<Bytes> {
        Some(self.view(gpu)?.1.card? - Bytes(self.file.counters().sums(gpu).held))
    }

    /// The processes among `slots` that have a context on a GPU.
    fn members(&self, gpu: usize, slots: &[usize]) -> Vec<Member> {
        let counters = self.file.counters();
        let with_context = slots.iter().filter(|&&slot| counters.has_context(gpu, slot));
        with_context.map(|&slot| Member { gpu, slot, pid: counters.pids[slot].load(SeqCst) }).collect()
    }

    /// Reads the cards while processes stand still. A list is taken only of a card that has moved for no traced reason
    /// since one of them was last checked.
    fn look_for_late_overhead(&self, gpus: Range<usize>, paused: &[usize], told: &mut Told, tap: &Tap) {
        tap.look(Edge::Cards);
        let mut due = Vec::new();
        for gpu in gpus {
            let Some((number, _)) = self.view(gpu) else { continue };
            let rest = self.rest_of_card(gpu);
            for member in self.members(gpu, paused) {
                if rest.is_none() || told.checked_at.get(&member) != rest.as_ref() {
                    tap.doubt_list(number);
                    due.push((member, number, rest));
                }
            }
        }
        if due.is_empty() {
            return;
        }
        let asked = now();
        tap.look(if self.limited { Edge::Last } else { Edge::Eager });
        for (member, number, rest) in due {
            // The pacing may not have allowed a list, and the process's other threads may have gone on.
            let is_listed = tap.list_began(number).is_some_and(|began| began >= asked);
            let is_quiet = told.changes[member.slot].quiet_time(self.file.counters(), member.slot, asked).is_some();
            if is_listed
                && is_quiet
                && let Some(rest) = rest
            {
                told.checked_at.insert(member, rest);
            }
        }
    }

    fn new_process_peaks(&self, gpu: usize, told: &mut Told) -> Vec<(u32, Bytes)> {
        let (counters, mut new) = (self.file.counters(), Vec::new());
        for slot in counters.slots() {
            let (pid, peak) = (counters.pids[slot].load(SeqCst), counters.gpus[gpu].cells[slot].peak.load(SeqCst));
            if pid != 0 && peak != 0 && told.peaks.insert(Member { gpu, slot, pid }, peak) != Some(peak) {
                new.push((pid as u32, Bytes(peak)));
            }
        }
        new
    }

    fn note_departures(&self, told: &mut Told) {
        let has_ended = |member: &Member| self.file.counters().pids[member.slot].load(SeqCst) != member.pid;
        told.checked_at.retain(|member, _| !has_ended(member));
        for (member, peak) in told.peaks.extract_if(|member, _| has_ended(member)) {
            let departed = told.departed.entry(member.gpu).or_default();
            *departed = *departed + Bytes(peak);
        }
    }

    fn welcome_contexts(&self, gpu: usize, told: &mut Told, tap: &Tap) {
        let (counters, overheads) = (self.file.counters(), &mut told.gpus.entry(gpu).or_default().1);
        let waiting: Vec<usize> =
            counters.slots().filter(|&slot| counters.gpus[gpu].cells[slot].unmeasured.load(SeqCst) != 0).collect();

        if !waiting.is_empty() {
            // Once one context has been measured, its size can stand in for a list that the pacing does not allow.
            tap.look(if overheads.usual.is_some() { Edge::Eager } else { Edge::Last });
        }
        for slot in waiting {
            let view = self.view(gpu);
            let measured = view.as_ref().is_some_and(|(_, view)| overheads.welcome(counters, gpu, slot, view));
            // A GPU that was left out with --gpu matters only to a limit.
            if !measured && (view.is_some() || self.limited || self.views.lock().gpus.is_empty()) {
                counters.report(vramark_trace::counters::Trouble::NoAnswer);
            }
            counters.gpus[gpu].cells[slot].unmeasured.store(0, SeqCst);
        }
    }

    /// Compares the counters with a list that is new, or for which a process waits. Returns what has escaped tracing.
    fn follow_overheads(
        &self,
        gpu: usize,
        number: usize,
        paused: &[usize],
        told: &mut Told,
        tap: &Tap,
    ) -> Option<Bytes> {
        let (counters, overheads) = (self.file.counters(), &mut told.gpus.entry(gpu).or_default().1);
        let began = tap.list_began(number)?;
        if overheads.followed.replace(began) == Some(began) && paused.is_empty() {
            return None;
        }
        // Taken after `began`, so that its list is no older than that.
        let (_, view) = self.view(gpu)?;
        let quiet_time = |slot: usize| told.changes[slot].quiet_time(counters, slot, began);
        overheads.follow(counters, gpu, &view, paused, quiet_time);
        Some(overheads.escaped(counters, gpu, &view, |slot| quiet_time(slot).is_none()))
    }

    /// `paused` has the slots that have stood still since the card was last read.
    fn record_gpu(&self, index: usize, processes: Vec<(u32, Bytes)>, paused: &[usize], told: &mut Told, tap: &Tap) {
        let (counters, Some((number, _))) = (self.file.counters(), self.view(index)) else { return };
        let escaped = self.follow_overheads(index, number, paused, told, tap).unwrap_or_default();
        let (gpu, (last, overheads)) = (&counters.gpus[index], told.gpus.entry(index).or_default());
        let [peak, total_peak, managed_peak] =
            [&gpu.peak, &gpu.total_peak, &gpu.managed_peak].map(|word| Bytes(word.load(SeqCst)));
        // An allocation is in the sum a moment before it is in the peak.
        let total = Bytes(counters.sums(index).total).min(total_peak);
        let recent = Bytes(gpu.recent_total.swap(0, SeqCst)).max(total).min(total_peak);
        let largest = gpu
            .largest_at_peak
            .iter()
            .map(|[pid, size]| (pid.load(SeqCst), size.load(SeqCst)))
            .take_while(|&(_, size)| size != 0);
        let allocation = |(pid, size): (u64, u64)| Allocation {
            bytes: Bytes(size >> 3),
            kind: KINDS[size as usize % 8 % KINDS.len()].into(),
            pid: pid as u32,
        };
        let mut new = Traced {
            t: last.t,
            gpu: number,
            total,
            recent,
            peak,
            total_peak,
            total_at_most: overheads.total_at_most,
            managed_peak,
            escaped,
            departed: Some(told.departed.get(&index).copied().unwrap_or_default()),
            largest: largest.map(allocation).collect(),
            processes,
        };
        if new != *last {
            new.t = now();
            let before = std::mem::replace(last, Traced { processes: Vec::new(), ..new.clone() });
            if new.largest == before.largest {
                new.largest.clear();
            }
            tap.write(&Record::Traced(Box::new(new)));
        }
    }
}
