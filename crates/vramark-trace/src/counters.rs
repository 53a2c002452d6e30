//! The file that a traced tree and vramark all map. Its fields are atomics, so a killed process blocks no other.
//!
//! A process owns a slot for as long as it holds the lock on that byte of the file. The kernel drops the lock at any
//! exit or exec. Whoever gets the lock of an abandoned slot clears it.

use core::ffi::CStr;
use core::ops::Range;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use crate::journal::{Cursors, RING_BYTES};

/// Names the file.
pub const VARIABLE: &CStr = c"VRAMARK_TRACE";
/// Changes with the layout.
pub const MAGIC: u64 = u64::from_le_bytes(*b"vramark7");

pub const GPUS: usize = 64;
/// Eight GPUs, each with seven compute instances, and some to spare.
pub const ALIASES: usize = 128;
pub const SLOTS: usize = 256;
pub const LARGEST: usize = 6;
pub const REFUSALS: usize = 256;

pub const KINDS: [&str; 6] = ["plain", "array", "virtual", "pool", "graph", "managed"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Plain,
    Array,
    Virtual,
    Pool,
    Graph,
    Managed,
}

/// Each is a bit of [`Counters::troubles`].
pub const TROUBLES: [&str; 5] = [
    "more than 256 processes used CUDA at once",
    "a GPU could not be identified",
    "a context's size was not measured in time",
    "a process could not keep its counters",
    "a request was refused because another process stood still in the middle of an allocation or a free",
];

#[derive(Clone, Copy)]
pub enum Trouble {
    NoSlot,
    UnknownGpu,
    NoAnswer,
    NoState,
    StuckClaim,
}

/// Why a process did not get memory.
#[derive(Clone, Copy, PartialEq)]
pub enum Cause {
    Driver,
    Limit,
    /// The limit, for a context or a graph. Its size shows only once it is on the card, so it was there for a moment.
    LimitAfterwards,
    /// The process did not ask, having seen that the card is too small. The bytes are the size that it saw.
    GaveUp,
}

impl Cause {
    pub fn of(refusal: &Refusal) -> Self {
        let number = refusal.cause.load(SeqCst);
        [Self::Limit, Self::LimitAfterwards, Self::GaveUp]
            .into_iter()
            .find(|&cause| cause as u64 == number)
            .unwrap_or(Self::Driver)
    }
}

/// What one process has on one GPU.
#[repr(C, align(128))]
pub struct Cell {
    pub held: AtomicU64,
    /// What the driver shows beyond that: the context, kernels and rounding. vramark corrects it at quiet moments.
    pub overhead: AtomicU64,
    /// The overhead with a new context, as vramark has measured it. It counts only once it is known to fit the limit.
    pub measured: AtomicU64,
    /// The largest context or graph that the limit refused after it had been on the card.
    pub taken_back: AtomicU64,
    /// What is not `held` yet, although the driver may have given it.
    pub claimed: AtomicU64,
    /// What is no longer `held`, although the driver may not have freed it yet.
    pub freeing: AtomicU64,
    /// The parts of `held` and of `overhead` that a call under way may have given back already.
    pub held_in_doubt: AtomicU64,
    pub overhead_in_doubt: AtomicU64,
    /// Rises whenever less is sure to be held.
    pub falls: AtomicU64,
    pub managed: AtomicU64,
    /// The highest of `held` and `overhead` together.
    pub peak: AtomicU64,
    /// The highest of `held`, and of it with `overhead`, since a measured block in that process last began or ended.
    pub recent: [AtomicU64; 2],
    /// The highest of [`Counters::overlap`] for this process alone, in the same stretch.
    pub recent_overlap: AtomicU64,
    pub contexts: AtomicU64,
    /// A new context waits until vramark has measured it, and set this back to 0.
    pub unmeasured: AtomicU64,
    /// [`Counters::readings`] just before the latest context was made; 0 if that was not seen.
    pub since: AtomicU64,
    /// The number of its last refusal, until it is granted anything; then 0.
    pub refusal: AtomicU64,
    /// The largest allocations, each as its size times 8 plus its kind, in falling order up to a 0.
    pub largest: [AtomicU64; LARGEST],
}

#[repr(C)]
pub struct Gpu {
    /// A hash of the UUID, by which the place is claimed; 0 while it is free.
    pub key: AtomicU64,
    pub uuid: [AtomicU64; 2],
    /// Peaks of the tree: of what it allocated, of that with its overhead, and of managed memory.
    pub peak: AtomicU64,
    pub total_peak: AtomicU64,
    pub managed_peak: AtomicU64,
    /// The highest of [`Counters::overlap`], if that has been above `total_peak`.
    pub overlap_peak: AtomicU64,
    /// The highest total since vramark last looked.
    pub recent_total: AtomicU64,
    /// When that was reached, on the system's monotonic clock.
    pub recent_at: AtomicU64,
    /// The size of the last request that was refused, until one as large is granted; then 0.
    pub unmet: AtomicU64,
    /// Each as a PID, and an entry of [`Cell::largest`].
    pub largest_at_peak: [[AtomicU64; 2]; LARGEST],
    pub cells: [Cell; SLOTS],
}

/// A MIG compute instance, and the one that stands for all that share its memory.
#[repr(C)]
pub struct Alias {
    pub uuid: [AtomicU64; 2],
    pub counted_as: [AtomicU64; 2],
}

#[repr(C)]
pub struct Refusal {
    pub gpu: AtomicU64,
    pub bytes: AtomicU64,
    pub held: AtomicU64,
    pub cause: AtomicU64,
    pub pid: AtomicU64,
    /// On the system's monotonic clock.
    pub at: AtomicU64,
    /// Refusals are numbered from 1. This is written last.
    pub number: AtomicU64,
    /// The same number, once the process has been granted memory on that GPU again.
    pub survived: AtomicU64,
}

#[repr(C)]
pub struct Counters {
    pub magic: AtomicU64,
    /// The most that the tree may hold on each GPU; `u64::MAX` for no limit.
    pub limit: AtomicU64,
    /// Whether vramark is there to measure contexts.
    pub answering: AtomicU64,
    /// How many readings vramark has had from the driver. It tells what was on a card before a context was.
    pub readings: AtomicU64,
    pub troubles: AtomicU64,
    /// No slot from this one on has been used.
    pub slots_used: AtomicU64,
    /// Each slot's process, or 0.
    pub pids: [AtomicU64; SLOTS],
    /// Rises at the start and at the end of each of a slot's changes.
    pub begun: [AtomicU64; SLOTS],
    pub ended: [AtomicU64; SLOTS],
    /// A process that wants its overhead checked waits until vramark has done so, and set this back to 0.
    pub unchecked: [AtomicU64; SLOTS],
    pub refused: AtomicU64,
    /// The latest ones.
    refusals: [Refusal; REFUSALS],
    pub aliases_used: AtomicU64,
    pub aliases: [Alias; ALIASES],
    pub gpus: [Gpu; GPUS],
    /// Whether vramark reads journals. The file then goes on with their rings.
    pub keeps_journals: AtomicU64,
    /// How many processes could not keep theirs.
    pub journals_lost: AtomicU64,
    /// The number of the tree's next entry, in whichever journal.
    pub entries: AtomicU64,
    pub cursors: [Cursors; SLOTS],
}

/// Where in the file a slot's ring starts. It is a multiple of any size of page.
pub const fn ring_offset(slot: usize) -> usize {
    size_of::<Counters>().next_multiple_of(RING_BYTES) + slot * RING_BYTES
}

/// The tree's sums on one GPU.
#[derive(Clone, Copy, Default)]
pub struct Sums {
    pub held: u64,
    /// With the overhead.
    pub total: u64,
    pub managed: u64,
}

#[inline]
fn falls_of(cells: &[Cell]) -> u64 {
    cells.iter().map(|cell| cell.falls.load(SeqCst)).fold(0, u64::wrapping_add)
}

/// How often [`Counters::sure_sums`] reads the cells before it gives up.
const MAX_READS: usize = 100;

impl Counters {
    /// Where the refusal with this number is kept, until a later one takes its place.
    pub fn refusal(&self, number: u64) -> &Refusal {
        &self.refusals[number as usize % REFUSALS]
    }

    pub fn slots(&self) -> Range<usize> {
        0..(self.slots_used.load(SeqCst) as usize).min(SLOTS)
    }

    /// The UUID under which a device's memory is counted.
    pub fn counted_as(&self, uuid: [u64; 2]) -> [u64; 2] {
        let read = |halves: &[AtomicU64; 2]| halves.each_ref().map(|half| half.load(SeqCst));
        let mut aliases = self.aliases.iter().take(self.aliases_used.load(SeqCst) as usize);
        aliases.find(|alias| read(&alias.uuid) == uuid).map_or(uuid, |alias| read(&alias.counted_as))
    }

    /// Only vramark calls it, and from one thread at a time.
    pub fn add_alias(&self, uuid: [u64; 2], counted_as: [u64; 2]) {
        if self.counted_as(uuid) == counted_as {
            return;
        }
        let Some(alias) = self.aliases.get(self.aliases_used.load(SeqCst) as usize) else {
            return self.report(Trouble::UnknownGpu);
        };
        for half in 0..2 {
            alias.uuid[half].store(uuid[half], SeqCst);
            alias.counted_as[half].store(counted_as[half], SeqCst);
        }
        self.aliases_used.fetch_add(1, SeqCst);
    }

    pub fn has_context(&self, gpu: usize, slot: usize) -> bool {
        self.gpus[gpu].cells[slot].contexts.load(SeqCst) > 0
    }

    pub fn sums(&self, gpu: usize) -> Sums {
        let mut sums = Sums::default();
        for cell in &self.gpus[gpu].cells[self.slots()] {
            let held = cell.held.load(SeqCst);
            sums.held = sums.held.saturating_add(held);
            sums.total = sums.total.saturating_add(held).saturating_add(cell.overhead.load(Relaxed));
            sums.managed = sums.managed.saturating_add(cell.managed.load(Relaxed));
        }
        sums
    }

    /// It differs from an earlier value if any process has fallen since.
    pub fn falls(&self, gpu: usize) -> u64 {
        falls_of(&self.gpus[gpu].cells[self.slots()])
    }

    /// What some slots' processes are sure to have held at one moment. `None` if they never stood still for long enough.
    ///
    /// The cells are read one by one. If one fell meanwhile, the same bytes may have been read in two of them.
    #[inline]
    pub fn sure_sums(&self, gpu: usize, slots: Range<usize>) -> Option<Sums> {
        let cells = &self.gpus[gpu].cells[slots];
        for _ in 0..MAX_READS {
            let falls = falls_of(cells);
            let mut sums = Sums::default();
            for cell in cells {
                let held = cell.held.load(SeqCst).saturating_sub(cell.held_in_doubt.load(SeqCst));
                let overhead = cell.overhead.load(SeqCst).saturating_sub(cell.overhead_in_doubt.load(SeqCst));
                sums.held = sums.held.saturating_add(held);
                sums.total = sums.total.saturating_add(held).saturating_add(overhead);
                sums.managed = sums.managed.saturating_add(cell.managed.load(SeqCst));
            }
            if falls == falls_of(cells) {
                return Some(sums);
            }
        }
        None
    }

    /// The most that some slots' processes may have now: their total, with all that is being allocated or freed.
    #[inline]
    pub fn overlap(&self, gpu: usize, slots: Range<usize>) -> u64 {
        let mut most = 0u64;
        for cell in &self.gpus[gpu].cells[slots] {
            // Bytes are claimed, then held, then being freed. Read in that order, none can be missed in between.
            for word in [&cell.claimed, &cell.held, &cell.overhead, &cell.freeing] {
                most = most.saturating_add(word.load(SeqCst));
            }
        }
        most
    }

    /// The caller must hold the slot's lock.
    pub fn clear(&self, slot: usize) {
        for gpu in self.gpus.iter().take_while(|gpu| gpu.key.load(SeqCst) != 0) {
            let Cell {
                held,
                overhead,
                measured,
                taken_back,
                claimed,
                freeing,
                held_in_doubt,
                overhead_in_doubt,
                falls,
                managed,
                peak,
                recent,
                recent_overlap,
                contexts,
                unmeasured,
                since,
                refusal,
                largest,
            } = &gpu.cells[slot];
            // `contexts` goes first, so that a reader who finds it set afterwards has read nothing half cleared.
            let words =
                [contexts, held, overhead, measured, taken_back, claimed, freeing, managed, peak, unmeasured, since];
            for word in words.into_iter().chain(largest).chain(recent) {
                word.store(0, SeqCst);
            }
            falls.fetch_add(1, SeqCst);
            for word in [held_in_doubt, overhead_in_doubt, recent_overlap, refusal] {
                word.store(0, SeqCst);
            }
        }
        self.ended[slot].store(self.begun[slot].load(SeqCst), SeqCst);
        self.unchecked[slot].store(0, SeqCst);
        if self.pids[slot].swap(0, SeqCst) != 0 {
            self.cursors[slot].ended_at.store(self.entries.fetch_add(1, SeqCst), SeqCst);
        }
    }

    /// From here on, no process waits for vramark.
    pub fn stop_answering(&self) {
        self.answering.store(0, SeqCst);
        self.keeps_journals.store(0, SeqCst);
    }

    pub fn report(&self, trouble: Trouble) {
        self.troubles.fetch_or(1 << trouble as u8, SeqCst);
    }
}
