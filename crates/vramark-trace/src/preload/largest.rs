//! Keeps a process's largest sizes on a GPU in the shared counters, in falling order, with zeroes after them.

use alloc::collections::BTreeMap;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use crate::counters::LARGEST;

/// The sizes that have no place among the largest, by GPU, and how many there are of each.
#[derive(Default)]
pub struct Smaller(BTreeMap<SizeOnGpu, u64>);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct SizeOnGpu {
    gpu: usize,
    size: u64,
}

impl Smaller {
    #[inline]
    pub fn add(&mut self, gpu: usize, largest: &[AtomicU64; LARGEST], mut size: u64) {
        for word in largest {
            let there = word.load(Relaxed);
            if size > there {
                word.store(size, Relaxed);
                size = there;
            }
            if size == 0 {
                return;
            }
        }
        *self.0.entry(SizeOnGpu { gpu, size }).or_default() += 1;
    }

    #[inline]
    pub fn remove(&mut self, gpu: usize, largest: &[AtomicU64; LARGEST], size: u64) {
        let Some(place) = largest.iter().position(|word| word.load(Relaxed) == size) else {
            return self.take(SizeOnGpu { gpu, size });
        };
        for pair in largest[place..].windows(2) {
            let next = pair[1].load(Relaxed);
            pair[0].store(next, Relaxed);
            if next == 0 {
                return;
            }
        }
        let on_this_gpu = SizeOnGpu { gpu, size: 0 }..SizeOnGpu { gpu: gpu + 1, size: 0 };
        let next = self.0.range(on_this_gpu).next_back().map(|(&key, _)| key);
        if let Some(next) = next {
            self.take(next);
        }
        largest[LARGEST - 1].store(next.map_or(0, |next| next.size), Relaxed);
    }

    fn take(&mut self, key: SizeOnGpu) {
        if let Some(count @ 2..) = self.0.remove(&key) {
            self.0.insert(key, count - 1);
        }
    }
}
