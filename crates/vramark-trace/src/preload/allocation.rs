//! Calls that allocate or free by an address or a handle: plain, managed and array memory, and memory from pools.

use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::books::{Block, Key, Place, PoolAllocation};
use super::driver::OUT_OF_MEMORY;
use super::pools::is_capturing;
use super::process::Process;
use crate::counters::{Cause, Kind};

/// What a successful call gave. Its size can differ from the one that was expected.
pub struct Allocated {
    pub handle: u64,
    pub bytes: u64,
}

impl Process {
    /// Makes a call that takes `growth` more bytes of a GPU, if the limit allows. `asked` is what the program asked for.
    pub fn grant(&self, gpu: usize, growth: u64, asked: u64, call: impl FnOnce() -> u32) -> u32 {
        self.unused_range.clear();
        self.check_near_limit(gpu, growth);
        self.changing(|| {
            if self.has_pools.load(Relaxed) {
                self.refresh_pools();
            }
            let code = if growth == 0 { Some(call()) } else { self.within_limit(gpu, growth, call) };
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

    /// A call that allocates in the current context.
    pub fn allocate(&self, kind: Kind, bytes: u64, call: impl Fn() -> u32, result: impl FnOnce() -> Allocated) -> u32 {
        let Some(current) = self.current_context() else { return self.untraceable(call()) };
        // Managed memory may exceed the card.
        let growth = if kind == Kind::Managed { 0 } else { bytes };
        self.grant(current.gpu, growth, bytes, || {
            let code = call();
            if code == 0 {
                let Allocated { handle, bytes } = result();
                let key = Key { kind: if kind == Kind::Managed { Kind::Plain } else { kind }, handle };
                self.add(key, Block { gpu: current.gpu, kind, bytes, context: current.context });
            }
            code
        })
    }

    /// Without `pool`, it allocates from the current pool of the stream's device.
    pub fn allocate_from_pool(
        &self,
        pool: Option<usize>,
        stream: usize,
        bytes: u64,
        call: impl Fn() -> u32,
        address: impl FnOnce() -> u64,
    ) -> u32 {
        if is_capturing(stream) {
            return call();
        }
        let Some(pool) = pool.or_else(|| self.current_pool(stream)) else { return self.untraceable(call()) };
        self.has_pools.store(true, Relaxed);
        let Some(Place { gpu, kind }) = self.pool(pool).place else { return call() };
        let allocate = || {
            let code = call();
            if code == 0 {
                self.books.with(|books| books.pools.add_allocation(address(), PoolAllocation { pool, bytes }));
                self.refresh_pools();
                self.note_peak(gpu);
            }
            code
        };
        self.one_at_a_time(|| {
            let growth = if kind == Kind::Managed { 0 } else { bytes.saturating_sub(self.spare_bytes(pool)) };
            self.grant(gpu, growth, bytes, allocate)
        })
    }

    pub fn free(&self, key: Key, call: impl FnOnce() -> u32) -> u32 {
        self.check_new_peak();
        if self.has_pools.load(Relaxed) && self.books.with(|books| books.pools.has_allocation(key.handle)) {
            self.one_at_a_time(|| self.remove(key, call))
        } else {
            self.remove(key, call)
        }
    }

    fn remove(&self, key: Key, call: impl FnOnce() -> u32) -> u32 {
        self.changing(|| {
            let mut from_pool = None;
            let block = self.books.with(|books| {
                let block = self.begin_free(books, key);
                if block.is_none() && key.kind == Kind::Plain {
                    from_pool = books.pools.take_allocation(key.handle);
                }
                block
            });
            let code = call();
            if code != 0 {
                // Nothing was freed, so it goes back into the books.
                self.books.with(|books| {
                    if block.is_some() {
                        self.enter(books, key, block);
                    }
                    if let Some(allocation) = from_pool {
                        books.pools.add_allocation(key.handle, allocation);
                    }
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
