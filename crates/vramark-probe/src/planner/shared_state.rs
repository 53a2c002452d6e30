//! What the samplers of one tree share: one account of time in the driver, and each GPU's latest answers.
//!
//! It is all atomics, so it can be a mapped file, and nobody ever waits for a process that was stopped or killed.
//! Its times are on the system's clock. All zeroes is a valid start.

use std::array::from_fn;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::fence;

use vramark_core::Nanos;

use super::time_budget::Account;
use super::watched::Dated;

const GPUS: usize = 64;
/// A longer list is not shared.
pub const MAX_ENTRIES: usize = 48;

#[repr(C)]
pub struct SharedState {
    pub(super) account: Account,
    /// How many processes with blocks have ever joined, and when the last did.
    pub(super) joined: AtomicU64,
    pub(super) last_joined_at: AtomicU64,
    pub(super) gpus: [SharedGpu; GPUS],
}

impl Default for SharedState {
    fn default() -> Self {
        Self {
            account: Account::default(),
            joined: 0.into(),
            last_joined_at: 0.into(),
            gpus: from_fn(|_| SharedGpu::default()),
        }
    }
}

impl AsRef<Self> for SharedState {
    fn as_ref(&self) -> &Self {
        self
    }
}

impl SharedState {
    /// Finds or takes the place of the GPU with this UUID.
    pub(super) fn place_of(&self, uuid: &str) -> Option<usize> {
        // FNV-1a, since every build must get the same.
        let hash = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        let key = uuid.bytes().fold(0xcbf2_9ce4_8422_2325, hash) | 1;
        self.gpus
            .iter()
            .position(|gpu| gpu.key.compare_exchange(0, key, SeqCst, SeqCst).err().is_none_or(|it| it == key))
    }
}

/// `peers` says what the words mean.
#[derive(Default)]
#[repr(C)]
pub struct SharedGpu {
    key: AtomicU64,
    /// When the last reading began that differed from the one before.
    pub changed_at: AtomicU64,
    pub card: Latest<2>,
    pub sensors: Latest<4>,
    pub energy: Latest<1>,
    pub list: Latest<{ 2 + 2 * MAX_ENTRIES }>,
}

/// An answer under a sequence lock. Where two meet, one gives up: any sampler can ask the driver instead.
#[repr(C)]
pub struct Latest<const WORDS: usize> {
    /// It is odd during a write, and 0 before the first.
    version: AtomicU64,
    t: AtomicU64,
    words: [AtomicU64; WORDS],
}

impl<const WORDS: usize> Default for Latest<WORDS> {
    fn default() -> Self {
        Self { version: 0.into(), t: 0.into(), words: from_fn(|_| 0.into()) }
    }
}

impl<const WORDS: usize> Latest<WORDS> {
    /// An answer never replaces a newer one.
    pub fn write(&self, t: Nanos, words: [u64; WORDS]) {
        let version = self.version.fetch_or(1, SeqCst);
        if version % 2 == 1 {
            return;
        }
        fence(Release);
        if t.0 >= self.t.load(Relaxed) {
            self.t.store(t.0, Relaxed);
            for (place, word) in self.words.iter().zip(words) {
                place.store(word, Relaxed);
            }
        }
        self.version.store(version.wrapping_add(2), Release);
    }

    /// It costs less than a read.
    pub fn is_newer_than(&self, t: Nanos) -> bool {
        self.t.load(Relaxed) > t.0
    }

    pub fn read(&self) -> Option<Dated<[u64; WORDS]>> {
        let version = self.version.load(Acquire);
        let answer = Dated { t: Nanos(self.t.load(Relaxed)), value: from_fn(|at| self.words[at].load(Relaxed)) };
        fence(Acquire);
        (version != 0 && version.is_multiple_of(2) && self.version.load(Relaxed) == version).then_some(answer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_writer_that_was_preempted_does_not_bring_back_an_old_answer() {
        let latest = Latest::<1>::default();
        latest.write(Nanos(2), [20]);
        latest.write(Nanos(1), [10]);
        assert_eq!(latest.read().map(|answer| answer.value), Some([20]));
    }

    #[test]
    fn a_writer_that_was_killed_holds_nobody_up_and_shows_nothing() {
        let latest = Latest::<1>::default();
        latest.write(Nanos(1), [10]);
        latest.version.fetch_or(1, SeqCst);
        latest.write(Nanos(2), [20]);
        assert!(latest.read().is_none());
    }
}
