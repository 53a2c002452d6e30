//! Enters blocks in the books and the shared counters together, and raises the peaks.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::books::{Block, Books, Key};
use super::process::Process;
use crate::counters::{Gpu, Kind, LARGEST};

/// One of the tree's largest blocks. They are ordered by size first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Largest {
    size_and_kind: u64,
    pid: u64,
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
        word.store(word.load(Relaxed).wrapping_sub(from).wrapping_add(to), Relaxed);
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

    pub fn add(&self, key: Key, block: Block) {
        self.books.with(|books| self.enter(books, key, Some(block)));
        self.note_peak(block.gpu);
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
        let total = cell.held.load(Relaxed).saturating_add(cell.overhead.load(Relaxed));
        if total > cell.peak.load(Relaxed) {
            self.checks.has_new_peak.store(true, Relaxed);
        }
        let [recent_held, recent_total] = &cell.recent;
        raise(&cell.peak, total);
        raise(recent_held, cell.held.load(Relaxed));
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
        let sums = self.counters.sums(gpu);
        let is_new_peak = sums.held > tree.peak.load(SeqCst);
        tree.peak.fetch_max(sums.held, SeqCst);
        tree.total_peak.fetch_max(sums.total, SeqCst);
        tree.managed_peak.fetch_max(sums.managed, SeqCst);
        tree.recent_total.fetch_max(sums.total, SeqCst);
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
