//! Notices a program that runs out of memory without asking for any.
//!
//! With expandable segments, PyTorch reserves addresses for a little more than the whole card. If a request is larger
//! still, it frees them unused, asks how much memory there is, and raises its error.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

#[derive(Default)]
pub struct UnusedRange {
    /// The start of the range that was reserved last, and its size once it has been freed.
    start: AtomicU64,
    freed_bytes: AtomicU64,
}

impl UnusedRange {
    pub fn reserved(&self, start: u64) {
        self.start.store(start, Relaxed);
    }

    pub fn freed(&self, start: u64, bytes: u64) {
        if self.start.swap(0, Relaxed) == start {
            self.freed_bytes.store(bytes, Relaxed);
        }
    }

    /// The program has asked for memory after all.
    pub fn clear(&self) {
        self.start.store(0, Relaxed);
        self.freed_bytes.store(0, Relaxed);
    }

    /// Whether a range larger than the card has been freed unused, with no request since.
    pub fn take_if_larger_than(&self, card: u64) -> bool {
        self.freed_bytes.swap(0, Relaxed) > card
    }
}
