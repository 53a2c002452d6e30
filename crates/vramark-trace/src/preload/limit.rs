//! The limit that a tree's processes share on each GPU.
//!
//! There is no lock, since its holder could be stopped. A thread posts a claim for its bytes, and goes ahead only if all
//! claims fit beside what is held. A claim may yet fail, or be counted as held already, so others wait for it to end.

use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::driver::OUT_OF_MEMORY;
use super::process::Process;
use super::sys;
use crate::counters::Cause;

/// The longest that a request waits for other claims, in steps of 200 µs.
const PATIENCE: u32 = 10_000;

impl Process {
    pub fn is_limited(&self) -> bool {
        self.limit != u64::MAX
    }

    fn fits(&self, gpu: usize, more: u64) -> bool {
        self.counters.sums(gpu).total.saturating_add(more) <= self.limit
    }

    /// Returns whether there is room for `growth`. If so, its claim stands, and the caller must end it.
    fn claim(&self, gpu: usize, growth: u64) -> bool {
        let own = &self.cell(gpu).claimed;
        for _ in 0..PATIENCE {
            if !self.fits(gpu, growth) {
                self.bury_the_dead(gpu);
                if !self.fits(gpu, growth) {
                    return false;
                }
            }
            own.fetch_add(growth, SeqCst);
            // Claims are read first. One ends only after its bytes are held, so they cannot be missed in between.
            let claimed = self.counters.claimed(gpu);
            if self.fits(gpu, claimed) {
                return true;
            }
            own.fetch_sub(growth, SeqCst);
            self.bury_the_dead(gpu);
            sys::usleep(200);
        }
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
}
