//! The limit that a tree's processes share on each GPU.
//!
//! There is no lock, since its holder could be stopped. A thread posts a claim for its bytes, and goes ahead only if all
//! claims fit beside what is held. Another's claim is no reason to refuse: its call may fail, and for a moment its bytes
//! are both claimed and held. So a request that would fit but for other claims, or for frees under way, waits for them.

use core::sync::atomic::Ordering::SeqCst;

use super::books::{Block, Books, Key};
use super::driver::OUT_OF_MEMORY;
use super::process::Process;
use super::sys;
use crate::counters::{Cause, Kind, Trouble};

/// The longest that a request waits for other claims, in steps of 200 µs. Unlike a clock, steps stop during Ctrl-Z.
const MAX_WAIT_STEPS: u32 = 10_000;

impl Process {
    fn fits(&self, gpu: usize, more: u64) -> bool {
        self.counters.sums(gpu).total.saturating_add(more) <= self.limit
    }

    /// Returns whether there is room for `growth`. If so, its claim stands, and the caller must end it.
    fn claim(&self, gpu: usize, growth: u64) -> bool {
        let own = &self.cell(gpu).claimed;
        for _ in 0..MAX_WAIT_STEPS {
            if !self.fits(gpu, growth) {
                self.clear_dead_slots(gpu);
                if !self.fits(gpu, growth) {
                    return false;
                }
            }
            own.fetch_add(growth, SeqCst);
            // Bytes are claimed, then held, then being freed. Read in that order, none can be missed in between.
            let claimed = self.counters.claimed(gpu);
            let total = self.counters.sums(gpu).total;
            let freeing = self.counters.freeing(gpu);
            if claimed.saturating_add(total).saturating_add(freeing) <= self.limit {
                return true;
            }
            own.fetch_sub(growth, SeqCst);
            self.clear_dead_slots(gpu);
            sys::usleep(200);
        }
        self.counters.report(Trouble::StuckClaim);
        false
    }

    /// Runs `take` if the limit has room for `growth` more bytes. `take` must enter in the books what it gets.
    pub fn within_limit<T>(&self, gpu: usize, growth: u64, take: impl FnOnce() -> T) -> Option<T> {
        if !self.is_limited() {
            return Some(take());
        }
        if !self.claim(gpu, growth) {
            return None;
        }
        let result = take();
        self.cell(gpu).claimed.fetch_sub(growth, SeqCst);
        Some(result)
    }

    /// Takes a block out of the books before the driver frees it, since another thread may then get the same address.
    /// Its room under the limit stays taken until [`Self::end_free`].
    pub fn begin_free(&self, books: &mut Books, key: Key) -> Option<Block> {
        if self.is_limited()
            && let Some(block) = books.blocks.get(&key)
            && block.kind != Kind::Managed
        {
            self.cell(block.gpu).freeing.fetch_add(block.bytes, SeqCst);
        }
        self.enter(books, key, None)
    }

    pub fn end_free(&self, block: Block) {
        if self.is_limited() && block.kind != Kind::Managed {
            self.cell(block.gpu).freeing.fetch_sub(block.bytes, SeqCst);
        }
    }

    /// Under a limit, one thread at a time works out what a pool or a graph adds. Two would count on the same spare bytes.
    pub fn one_at_a_time<T>(&self, work: impl FnOnce() -> T) -> T {
        if self.is_limited() { self.pool_growth_lock.with(|()| work()) } else { work() }
    }

    /// Notes a refusal, and returns the code for it.
    pub fn refuse(&self, gpu: usize, bytes: u64, cause: Cause) -> u32 {
        self.counters.gpus[gpu].unmet.store(bytes, SeqCst);
        if cause == Cause::LimitAfterwards {
            self.cell(gpu).taken_back.fetch_max(bytes, SeqCst);
        }
        if let Some(refusal) = self.counters.refusals.get(self.counters.refused.fetch_add(1, SeqCst) as usize) {
            refusal.gpu.store(gpu as u64, SeqCst);
            refusal.bytes.store(bytes, SeqCst);
            refusal.held.store(self.counters.sums(gpu).total, SeqCst);
            refusal.cause.store(cause as u64, SeqCst);
            refusal.pid.store(sys::getpid() as u64, SeqCst);
        }
        OUT_OF_MEMORY
    }
}
