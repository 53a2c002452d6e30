//! Enters blocks in the books and the shared counters together, and raises the peaks.
//!
//! The driver takes or frees memory at some moment inside a call, and other threads go on meanwhile. So the peaks have
//! only what is sure to have been held together, and what calls under way may add to that is noted apart, as *overlap*.

use core::ops::Range;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Relaxed, Release, SeqCst};

use super::books::{Block, Books, Key};
use super::process::Process;
use super::sys;
use crate::counters::{Cell, Gpu, Kind, LARGEST, Sums};

/// One of the tree's largest blocks. They are ordered by size first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Largest {
    size_and_kind: u64,
    pid: u64,
}

/// Bytes that a call under way may have given back already.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct InDoubt {
    pub held: u64,
    pub overhead: u64,
}

/// Like the cell's other words, it is written with the books' lock held.
#[inline]
fn note_fall(cell: &Cell) {
    cell.falls.store(cell.falls.load(Relaxed).wrapping_add(1), Release);
}

/// The plain load spares most calls an atomic write.
#[inline]
fn raise(peak: &AtomicU64, now: u64) {
    if now > peak.load(Relaxed) {
        peak.fetch_max(now, Relaxed);
    }
}

impl Process {
    /// Replaces what is under `key`, and returns what was there. Call it with the books' lock held.
    #[inline]
    pub fn enter(&self, books: &mut Books, key: Key, new: Option<Block>) -> Option<Block> {
        let old = match new {
            Some(block) => books.blocks.insert(key, block),
            None => books.blocks.remove(&key),
        };
        self.tell_of_block(key, old, new);
        match (old, new) {
            // In one step, or another process could see a pool's memory as free while the pool changes its size.
            (Some(old), Some(new)) if old.gpu == new.gpu && old.kind == new.kind => {
                self.resize(books, &new, old.bytes, new.bytes);
            }
            _ => {
                if let Some(old) = old {
                    self.resize(books, &old, old.bytes, 0);
                }
                if let Some(new) = new {
                    self.resize(books, &new, 0, new.bytes);
                }
            }
        }
        old
    }

    /// Only the lock's holder writes the cell's words, so they need no atomic arithmetic.
    #[inline]
    fn resize(&self, books: &mut Books, &Block { gpu, kind, .. }: &Block, from: u64, to: u64) {
        let cell = self.cell(gpu);
        let word = if kind == Kind::Managed { &cell.managed } else { &cell.held };
        word.store(word.load(Relaxed).wrapping_sub(from).wrapping_add(to), Release);
        if to < from {
            note_fall(cell);
        }
        if kind == Kind::Managed {
            return;
        }
        if from != 0 {
            books.smaller.remove(gpu, &cell.largest, from << 3 | kind as u64);
        }
        if to != 0 {
            books.smaller.add(gpu, &cell.largest, to << 3 | kind as u64);
        }
    }

    /// Replaces one share of what is in doubt on a GPU by another. The books are only proof that their lock is held.
    pub fn change_doubt(&self, _: &mut Books, gpu: usize, from: InDoubt, to: InDoubt) {
        let cell = self.cell(gpu);
        // Before, since less doubt may go with less that is held. And after, since more doubt is itself a fall.
        note_fall(cell);
        cell.held_in_doubt.fetch_add(to.held.wrapping_sub(from.held), SeqCst);
        cell.overhead_in_doubt.fetch_add(to.overhead.wrapping_sub(from.overhead), SeqCst);
        note_fall(cell);
    }

    /// Runs `work`, which may give back so much, and which enters in the books what it did.
    pub fn with_doubt<T>(&self, gpu: usize, doubt: InDoubt, work: impl FnOnce() -> T) -> T {
        self.books.with(|books| self.change_doubt(books, gpu, InDoubt::default(), doubt));
        let result = work();
        self.books.with(|books| self.change_doubt(books, gpu, doubt, InDoubt::default()));
        self.note_peak(gpu);
        result
    }

    /// Call it just before bytes that the driver has freed leave the counters: no later peak will have them.
    #[inline]
    pub fn note_overlap(&self, gpu: usize) {
        let tree = &self.counters.gpus[gpu];
        let cell = self.cell(gpu);
        let [_, recent_total] = &cell.recent;
        // Under a limit, a claim beyond it is taken back before the driver is asked.
        let overlap = |slots| self.counters.overlap(gpu, slots).min(self.limit);
        let is_above = |bytes: u64, peaks: [&AtomicU64; 2]| peaks.iter().all(|peak| bytes > peak.load(Relaxed));
        // With the books' lock, none of this process's blocks is read both as held and as being allocated or freed.
        if is_above(overlap(self.own_slot()), [recent_total, &cell.recent_overlap]) {
            raise(&cell.recent_overlap, self.books.with(|_| overlap(self.own_slot())));
        }
        if is_above(overlap(self.counters.slots()), [&tree.total_peak, &tree.overlap_peak]) {
            self.clear_dead_slots(gpu);
            raise(&tree.overlap_peak, self.books.with(|_| overlap(self.counters.slots())));
        }
    }

    fn own_slot(&self) -> Range<usize> {
        self.slot..self.slot + 1
    }

    pub fn note_peak(&self, gpu: usize) {
        self.raise_own_peaks(gpu);
        // Of two processes that allocate at once, one must see both.
        core::sync::atomic::fence(SeqCst);
        self.raise_tree_peaks(gpu);
    }

    #[inline]
    fn raise_own_peaks(&self, gpu: usize) {
        let cell = self.cell(gpu);
        let Some(Sums { held, total, .. }) = self.counters.sure_sums(gpu, self.own_slot()) else { return };
        if total > cell.peak.load(Relaxed) {
            self.checks.has_new_peak.store(true, Relaxed);
        }
        let [recent_held, recent_total] = &cell.recent;
        raise(&cell.peak, total);
        raise(recent_held, held);
        raise(recent_total, total);
    }

    #[inline]
    fn raise_tree_peaks(&self, gpu: usize) {
        let tree = &self.counters.gpus[gpu];
        let sums = self.counters.sums(gpu);
        let is_any_higher = sums.held > tree.peak.load(Relaxed)
            || sums.total > tree.total_peak.load(Relaxed)
            || sums.managed > tree.managed_peak.load(Relaxed)
            || sums.total > tree.recent_total.load(Relaxed);
        if !is_any_higher {
            return;
        }
        // What a dead process left in the counters must not count towards a peak.
        self.clear_dead_slots(gpu);
        let Some(sums) = self.counters.sure_sums(gpu, self.counters.slots()) else { return };
        let is_new_peak = sums.held > tree.peak.load(SeqCst);
        tree.peak.fetch_max(sums.held, SeqCst);
        tree.total_peak.fetch_max(sums.total, SeqCst);
        tree.managed_peak.fetch_max(sums.managed, SeqCst);
        if tree.recent_total.fetch_max(sums.total, SeqCst) < sums.total {
            tree.recent_at.store(sys::now_ns(), Relaxed);
        }
        if is_new_peak {
            self.note_largest_at_peak(tree);
        }
    }

    #[inline]
    fn note_largest_at_peak(&self, tree: &Gpu) {
        // Each candidate goes into the spare last place, and is sorted in from there.
        let mut largest = [Largest::default(); LARGEST + 1];
        for slot in self.counters.slots() {
            let entries = tree.cells[slot].largest.iter().map(|word| word.load(Relaxed));
            for size_and_kind in entries.take_while(|&entry| entry != 0) {
                largest[LARGEST] = Largest { size_and_kind, pid: self.counters.pids[slot].load(Relaxed) };
                largest.sort_unstable_by(|a, b| b.cmp(a));
            }
        }
        for ([pid, size_and_kind], block) in tree.largest_at_peak.iter().zip(largest) {
            size_and_kind.store(block.size_and_kind, Relaxed);
            pid.store(block.pid, Relaxed);
        }
    }
}
