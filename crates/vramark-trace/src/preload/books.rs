//! This process's blocks of memory, the tree's peaks, and its limit.

use alloc::collections::BTreeMap;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::contexts::Contexts;
use super::driver::OUT_OF_MEMORY;
use super::largest::Smaller;
use super::pools::Pools;
use super::process::Process;
use super::sys;
use super::virtual_memory::Virtual;
use crate::counters::{Cause, Kind, LARGEST};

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
        old.inspect(|block| self.count(books, block, false));
        new.inspect(|block| self.count(books, block, true));
        old
    }

    /// Only the lock's holder writes the cell's words, so they need no atomic arithmetic.
    #[inline]
    fn count(&self, books: &mut Books, &Block { gpu, kind, bytes, .. }: &Block, added: bool) {
        let cell = self.cell(gpu);
        let word = if kind == Kind::Managed { &cell.managed } else { &cell.held };
        word.store(word.load(Relaxed).wrapping_add(if added { bytes } else { bytes.wrapping_neg() }), Relaxed);
        let size = bytes << 3 | kind as u64;
        match added {
            _ if kind == Kind::Managed || bytes == 0 => {}
            true => books.smaller.add(gpu, &cell.largest, size),
            false => books.smaller.remove(gpu, &cell.largest, size),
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

    pub fn is_limited(&self) -> bool {
        self.limit != u64::MAX
    }

    /// Whether the tree is within its limit with `more` bytes, counting the grants that are outstanding.
    pub fn has_room(&self, gpu: usize, more: u64) -> bool {
        let fits = || {
            let sums = self.counters.sums(gpu);
            sums.total.saturating_add(sums.pending).saturating_add(more) <= self.limit
        };
        !self.is_limited() || fits() || {
            self.bury_the_dead(gpu);
            fits()
        }
    }

    /// Notes a refusal, and returns the code for it.
    pub fn refuse(&self, gpu: usize, bytes: u64, cause: Cause) -> u32 {
        self.counters.gpus[gpu].unmet.store(bytes, SeqCst);
        if let Some(refusal) = self.counters.refusals.get(self.counters.refused.fetch_add(1, SeqCst) as usize) {
            refusal.gpu.store(gpu as u64, SeqCst);
            refusal.bytes.store(bytes, SeqCst);
            refusal.held.store(self.counters.sums(gpu).total, SeqCst);
            refusal.cause.store(cause as u64, SeqCst);
            refusal.pid.store(sys::getpid() as u64, SeqCst);
        }
        OUT_OF_MEMORY
    }

    /// Makes a call that takes `growth` more bytes of a GPU, if the limit allows. `asked` is what the program asked for.
    pub fn grant(&self, gpu: usize, growth: u64, asked: u64, call: impl FnOnce() -> u32) -> u32 {
        self.unused_range.forget();
        self.check_near_limit(gpu, growth);
        self.changing(|| {
            if self.has_pools.load(Relaxed) {
                self.refresh_pools();
            }
            let limited = self.is_limited() && growth > 0;
            // Capped, so that absurd sizes cannot wrap the sum.
            let (pending, growth) = (&self.cell(gpu).pending, growth.min(1 << 56));
            if limited {
                pending.fetch_add(growth, SeqCst);
            }
            let code = (!limited || self.has_room(gpu, 0)).then(call);
            if limited {
                pending.fetch_sub(growth, SeqCst);
            }
            match code {
                None => self.refuse(gpu, asked, Cause::Limit),
                Some(OUT_OF_MEMORY) => self.refuse(gpu, asked, Cause::Driver),
                Some(code) => {
                    let unmet = &self.counters.gpus[gpu].unmet;
                    if code == 0 && (1..=asked).contains(&unmet.load(Relaxed)) {
                        unmet.store(0, SeqCst);
                    }
                    code
                }
            }
        })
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

    /// The block leaves the books first: once the driver has freed it, another thread may get the same address.
    pub fn free(&self, key: Key, call: impl FnOnce() -> u32) -> u32 {
        self.check_new_peak();
        self.changing(|| {
            let (block, piece) = self.books.with(|books| match self.enter(books, key, None) {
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
            code
        })
    }
}
