//! The limit that a tree's processes share on each GPU.
//!
//! There is no lock, since its holder could be stopped. A thread posts a claim for its bytes, and goes ahead only if all
//! claims fit beside what is held. Another's claim is no reason to refuse: its call may fail, and for a moment its bytes
//! are both claimed and held. So a request that would fit but for other claims, or for frees under way, waits for them.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::books::{Block, Books, Key};
use super::driver::OUT_OF_MEMORY;
use super::process::Process;
use super::sys;
use crate::counters::{Cause, Kind, Trouble};
use crate::journal::Event;

/// More than any GPU has, and little enough that claims never add up to an overflow.
const LARGEST_CLAIM: u64 = 1 << 48;

/// Bytes that a thread is about to get. Drop it once they are in the books, and before their lock is given up.
pub struct Claim<'a> {
    claimed: &'a AtomicU64,
    bytes: u64,
}

impl Drop for Claim<'_> {
    #[inline]
    fn drop(&mut self) {
        self.claimed.fetch_sub(self.bytes, SeqCst);
    }
}

impl Process {
    /// Whether `more` would not fit even if every other claim came to nothing.
    fn is_too_much(&self, gpu: usize, more: u64) -> bool {
        let is_over = || self.counters.sums(gpu).total.saturating_add(more) > self.limit;
        if !is_over() {
            return false;
        }
        self.clear_dead_slots(gpu);
        // If a process freed something meanwhile, its bytes may have been read twice.
        let falls = self.counters.falls(gpu);
        is_over() && falls == self.counters.falls(gpu)
    }

    #[inline]
    fn post_claim(&self, gpu: usize, bytes: u64) -> Claim<'_> {
        let claim = Claim { claimed: &self.cell(gpu).claimed, bytes: bytes.min(LARGEST_CLAIM) };
        claim.claimed.fetch_add(claim.bytes, SeqCst);
        claim
    }

    /// `None` if the limit has no room for `growth` more bytes. What adds nothing is never refused.
    #[inline]
    pub fn claim(&self, gpu: usize, growth: u64) -> Option<Claim<'_>> {
        if !self.is_limited() || growth == 0 {
            return Some(self.post_claim(gpu, growth));
        }
        let fits = |more: u64| self.counters.overlap(gpu, self.counters.slots()).saturating_add(more) <= self.limit;
        for _ in 0..sys::MAX_WAIT_STEPS {
            // A claim that is posted in vain would count as overlap, so it is tried only if it seems to fit.
            if fits(growth) {
                let claim = self.post_claim(gpu, growth);
                if fits(0) {
                    return Some(claim);
                }
            } else if self.is_too_much(gpu, growth) {
                return None;
            }
            self.clear_dead_slots(gpu);
            sys::usleep(200);
        }
        self.counters.report(Trouble::StuckClaim);
        None
    }

    /// Enters a block that the driver has given, in the place of the claim for it.
    #[inline]
    pub fn add(&self, key: Key, block: Block, claim: Claim) {
        self.books.with(|books| {
            self.enter(books, key, Some(block));
            drop(claim);
        });
        self.note_peak(block.gpu);
    }

    /// Takes a block out of the books before the driver frees it, since another thread may then get the same address.
    /// Its room under the limit stays taken until [`Self::end_free`].
    pub fn begin_free(&self, books: &mut Books, key: Key) -> Option<Block> {
        if let Some(block) = books.blocks.get(&key)
            && block.kind != Kind::Managed
        {
            self.cell(block.gpu).freeing.fetch_add(block.bytes, SeqCst);
        }
        self.enter(books, key, None)
    }

    pub fn end_free(&self, block: Block) {
        if block.kind != Kind::Managed {
            self.note_overlap(block.gpu);
            self.cell(block.gpu).freeing.fetch_sub(block.bytes, SeqCst);
        }
    }

    /// In the place of [`Self::end_free`], where the driver has freed nothing.
    pub fn undo_free(&self, books: &mut Books, key: Key, block: Block) {
        self.enter(books, key, Some(block));
        if block.kind != Kind::Managed {
            self.cell(block.gpu).freeing.fetch_sub(block.bytes, SeqCst);
        }
    }

    /// Under a limit, one thread at a time works out what a pool adds. Two would count on the same spare bytes.
    pub fn one_at_a_time<T>(&self, work: impl FnOnce() -> T) -> T {
        if self.is_limited() { self.pool_growth_lock.with(|()| work()) } else { work() }
    }

    /// Notes a refusal, and returns the code for it.
    pub fn refuse(&self, gpu: usize, bytes: u64, cause: Cause) -> u32 {
        self.tell(&Event::Refused { gpu: gpu as u8 });
        self.counters.gpus[gpu].unmet.store(bytes, SeqCst);
        if cause == Cause::LimitAfterwards {
            self.cell(gpu).taken_back.fetch_max(bytes, SeqCst);
        }
        let number = self.counters.refused.fetch_add(1, SeqCst) + 1;
        let refusal = self.counters.refusal(number);
        refusal.gpu.store(gpu as u64, SeqCst);
        refusal.bytes.store(bytes, SeqCst);
        refusal.held.store(self.counters.sums(gpu).total, SeqCst);
        refusal.cause.store(cause as u64, SeqCst);
        refusal.pid.store(sys::getpid() as u64, SeqCst);
        refusal.at.store(sys::now_ns(), SeqCst);
        refusal.number.store(number, SeqCst);
        self.cell(gpu).refusal.store(number, SeqCst);
        OUT_OF_MEMORY
    }

    /// Notes that a request for `bytes` was met, which shows that the process has got over its last refusal.
    #[inline]
    pub fn note_grant(&self, gpu: usize, bytes: u64) {
        let unmet = &self.counters.gpus[gpu].unmet;
        if (1..=bytes).contains(&unmet.load(Relaxed)) {
            unmet.store(0, SeqCst);
        }
        let refusal = &self.cell(gpu).refusal;
        if let number @ 1.. = refusal.load(Relaxed) {
            refusal.store(0, SeqCst);
            self.counters.refusal(number).survived.store(number, SeqCst);
        }
    }
}
