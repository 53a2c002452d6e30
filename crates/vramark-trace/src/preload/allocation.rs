//! Calls that allocate or free by an address or a handle: plain, managed and array memory, and memory from pools.

use core::sync::atomic::Ordering::Relaxed;

use super::books::{Block, Key, PoolAllocation};
use super::driver::OUT_OF_MEMORY;
use super::limit::Claim;
use super::pools::is_capturing;
use super::process::Process;
use super::stacks::Freshness;
use crate::counters::{Cause, Kind};

/// What a successful call gave. Its size can differ from the one that was expected.
pub struct Allocated {
    pub handle: u64,
    pub bytes: u64,
}

impl Process {
    /// Makes a call that takes `growth` more bytes of a GPU, if the limit allows. `asked` is what the program asked for.
    pub fn grant(&self, gpu: usize, growth: u64, asked: u64, call: impl FnOnce(Claim) -> u32) -> u32 {
        self.check_near_limit(gpu, growth);
        self.grant_without_check(gpu, growth, asked, call)
    }

    fn grant_without_check(&self, gpu: usize, growth: u64, asked: u64, call: impl FnOnce(Claim) -> u32) -> u32 {
        self.unused_range.clear();
        self.tell_of_dead_processes(gpu);
        self.changing(|| {
            if self.has_pools.load(Relaxed) {
                self.refresh_pools();
            }
            match self.claim(gpu, growth).map(call) {
                None => self.refuse(gpu, asked, Cause::Limit),
                Some(OUT_OF_MEMORY) => self.refuse(gpu, asked, Cause::Driver),
                Some(0) => {
                    self.note_grant(gpu, asked);
                    0
                }
                Some(code) => code,
            }
        })
    }

    /// A call that allocates in the current context.
    pub fn allocate(&self, kind: Kind, bytes: u64, call: impl Fn() -> u32, result: impl FnOnce() -> Allocated) -> u32 {
        let Some(current) = self.current_context() else { return self.untraceable(call()) };
        // Managed memory may exceed the card.
        let growth = if kind == Kind::Managed { 0 } else { bytes };
        self.grant(current.gpu, growth, bytes, |claim| {
            let code = call();
            if code == 0 {
                let Allocated { handle, bytes } = result();
                let key = Key { kind: if kind == Kind::Managed { Kind::Plain } else { kind }, handle };
                let block = Block { gpu: current.gpu, kind, bytes, context: current.context, maker: self.maker() };
                self.add(key, block, claim);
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
        if !self.has_pools.swap(true, Relaxed) {
            self.tell_who_uses_pools();
        }
        let Some(place) = self.pool(pool).place else { return call() };
        let gpu = place.gpu;
        let allocation = PoolAllocation { pool, place, bytes, origin: self.origin(Freshness::Recent) };
        let growth = |spare: u64| if place.kind == Kind::Managed { 0 } else { bytes.saturating_sub(spare) };
        let promise_and_grant = || {
            let promised = self.promise_spare_bytes(pool, bytes);
            let code = self.grant_without_check(gpu, growth(promised), bytes, |claim| {
                let code = call();
                if code == 0 {
                    self.keep_promise(address(), allocation, promised);
                    drop(claim);
                    self.note_peak(gpu);
                }
                code
            });
            if code != 0 {
                self.withdraw_promise(pool, promised);
            }
            code
        };
        self.one_at_a_time(|| {
            // Promised bytes stay in the books through a trim, so no check of the overhead may come during a promise.
            self.check_near_limit(gpu, growth(self.books.with(|books| books.spare_bytes_of(pool))));
            self.changing(promise_and_grant)
        })
    }

    pub fn free(&self, key: Key, call: impl FnOnce() -> u32) -> u32 {
        self.check_new_peak();
        let may_be_pooled = key.kind == Kind::Plain && self.has_pools.load(Relaxed);
        if may_be_pooled && self.books.with(|books| books.pools.has_allocation(key.handle)) {
            self.one_at_a_time(|| self.changing(|| self.free_to_pool(key.handle, call)))
        } else {
            self.changing(|| self.free_block(key, call))
        }
    }

    fn free_block(&self, key: Key, call: impl FnOnce() -> u32) -> u32 {
        let block = self.books.with(|books| self.begin_free(books, key));
        let code = call();
        match block {
            Some(block) if code == 0 => self.end_free(block),
            Some(block) => self.books.with(|books| self.undo_free(books, key, block)),
            None => self.refresh_pools(),
        }
        code
    }
}
