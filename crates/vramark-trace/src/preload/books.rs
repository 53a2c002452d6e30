//! This process's blocks of memory, and the tree's peaks.

use alloc::collections::BTreeMap;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::contexts::Contexts;
use super::largest::Smaller;
use super::pools::Pools;
use super::process::Process;
use super::virtual_memory::Virtual;
use crate::counters::{Kind, LARGEST};

/// A kind, and the address or handle that the driver gave. Managed memory is found under `Plain`, as it is freed alike.
pub type Key = (Kind, u64);

#[derive(Clone, Copy)]
pub struct Block {
    pub gpu: usize,
    pub kind: Kind,
    pub bytes: u64,
    /// The context that takes it along when it goes, or 0.
    pub context: usize,
}

#[derive(Default)]
pub struct Books {
    pub blocks: BTreeMap<Key, Block>,
    smaller: Smaller,
    pub contexts: Contexts,
    pub pools: Pools,
    pub mapped: Virtual,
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

    pub fn note_peak(&self, index: usize) {
        let own = self.cell(index);
        let total = own.held.load(Relaxed).saturating_add(own.overhead.load(Relaxed));
        if total > own.peak.load(Relaxed) {
            self.checks.has_new_peak.store(true, Relaxed);
        }
        for (peak, now) in [(&own.peak, total), (&own.recent[0], own.held.load(Relaxed)), (&own.recent[1], total)] {
            if now > peak.load(Relaxed) {
                peak.fetch_max(now, Relaxed);
            }
        }
        // Of two processes that allocate at once, one must see both.
        core::sync::atomic::fence(SeqCst);
        let (gpu, mut sums) = (&self.counters.gpus[index], self.counters.sums(index));
        let peaks = [&gpu.peak, &gpu.total_peak, &gpu.managed_peak, &gpu.recent_total];
        if peaks
            .iter()
            .zip([sums.held, sums.total, sums.managed, sums.total])
            .all(|(peak, now)| now <= peak.load(Relaxed))
        {
            return;
        }
        self.bury_the_dead(index);
        sums = self.counters.sums(index);
        let is_new = sums.held > gpu.peak.load(SeqCst);
        peaks
            .iter()
            .zip([sums.held, sums.total, sums.managed, sums.total])
            .for_each(|(peak, now)| _ = peak.fetch_max(now, SeqCst));
        if is_new {
            let mut largest = [(0, 0); LARGEST + 1];
            for slot in self.counters.slots() {
                for size in gpu.cells[slot].largest.iter().map(|word| word.load(Relaxed)).take_while(|&size| size != 0)
                {
                    largest[LARGEST] = (size, self.counters.pids[slot].load(Relaxed));
                    largest.sort_unstable_by(|a, b| b.cmp(a));
                }
            }
            for ([pid, size], entry) in gpu.largest_at_peak.iter().zip(largest) {
                size.store(entry.0, Relaxed);
                pid.store(entry.1, Relaxed);
            }
        }
    }

    /// A call that allocates in the current context. `made` gives its handle and its true size once it has succeeded.
    pub fn allocate(&self, kind: Kind, bytes: u64, call: impl Fn() -> u32, made: impl FnOnce() -> (u64, u64)) -> u32 {
        let Some((context, gpu)) = self.current_context() else { return self.untraceable(call()) };
        // Managed memory may exceed the card.
        self.grant(gpu, if kind == Kind::Managed { 0 } else { bytes }, bytes, || {
            let code = call();
            if code == 0 {
                let (handle, bytes) = made();
                self.add(
                    (if kind == Kind::Managed { Kind::Plain } else { kind }, handle),
                    Block { gpu, kind, bytes, context },
                );
            }
            code
        })
    }

    pub fn free(&self, key: Key, call: impl FnOnce() -> u32) -> u32 {
        self.check_new_peak();
        if self.has_pools.load(Relaxed) && self.books.with(|books| books.pools.has_piece(key.1)) {
            self.one_at_a_time(|| self.remove(key, call))
        } else {
            self.remove(key, call)
        }
    }

    fn remove(&self, key: Key, call: impl FnOnce() -> u32) -> u32 {
        self.changing(|| {
            let (block, piece) = self.books.with(|books| match self.begin_free(books, key) {
                None if key.0 == Kind::Plain => (None, books.pools.take_piece(key.1)),
                block => (block, None),
            });
            let code = call();
            if code != 0 {
                self.books.with(|books| {
                    block.map(|block| self.enter(books, key, Some(block)));
                    piece.into_iter().for_each(|piece| books.pools.put_piece(key.1, piece));
                });
            } else if block.is_none() {
                self.refresh_pools();
            }
            if let Some(block) = block {
                self.end_free(block);
            }
            code
        })
    }
}
