//! Reads the packed parts of the shared counters.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use vramark_core::recording::{Allocation, uuid_bytes, uuid_text};
use vramark_core::{Bytes, Nanos};
use vramark_trace::counters::{Counters, Gpu, KINDS};

use crate::clock::{now, origin};

pub fn bytes(word: &AtomicU64) -> Bytes {
    Bytes(word.load(SeqCst))
}

/// Reads a running maximum, and starts it again.
pub fn take_bytes(word: &AtomicU64) -> Bytes {
    Bytes(word.swap(0, SeqCst))
}

/// A time that a process has noted, which can only be `after` the one given.
pub fn moment(word: &AtomicU64, after: Nanos) -> Nanos {
    believable(Nanos(word.load(SeqCst)) - origin(), after, now())
}

/// A time that cannot be true counts as now. It may be from another time namespace, or be the last rise's, since a
/// process notes a rise first and then its time.
fn believable(noted: Nanos, after: Nanos, now: Nanos) -> Nanos {
    if after < noted && noted < now { noted } else { now }
}

/// The GPUs that a traced process has used.
pub fn gpus(counters: &Counters) -> Range<usize> {
    0..counters.gpus.iter().take_while(|gpu| gpu.key.load(SeqCst) != 0).count()
}

pub fn slot_of(counters: &Counters, pid: u32) -> Option<usize> {
    counters.slots().find(|&slot| counters.pids[slot].load(SeqCst) == u64::from(pid))
}

/// As CUDA gives it.
pub fn uuid(gpu: &Gpu) -> String {
    let halves = gpu.uuid.each_ref().map(|half| half.load(SeqCst).to_ne_bytes());
    uuid_text(std::array::from_fn(|at| halves[at / 8][at % 8]))
}

/// One of NVML's UUIDs as the counters have it.
pub fn uuid_words(text: &str) -> Option<[u64; 2]> {
    let bytes = uuid_bytes(text)?;
    Some([0, 8].map(|start| u64::from_ne_bytes(std::array::from_fn(|at| bytes[start + at]))))
}

pub fn largest_at_peak(gpu: &Gpu) -> Vec<Allocation> {
    let mut largest = Vec::new();
    for [pid, size_and_kind] in &gpu.largest_at_peak {
        let pid = pid.load(SeqCst) as u32;
        let size_and_kind = size_and_kind.load(SeqCst);
        if size_and_kind == 0 {
            break;
        }
        // The program could write anything here, so the kind is kept within its table.
        let kind = KINDS[(size_and_kind % 8) as usize % KINDS.len()];
        largest.push(Allocation { bytes: Bytes(size_and_kind / 8), kind: kind.into(), pid });
    }
    largest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_noted_time_holds_however_late_it_is_read_unless_it_cannot_be_true() {
        let read_after_a_minute = |noted| believable(Nanos::secs(noted), Nanos::secs(2), Nanos::secs(60));
        assert_eq!([3, 59].map(read_after_a_minute), [3, 59].map(Nanos::secs));
        assert_eq!([0, 1, 61].map(read_after_a_minute), [Nanos::secs(60); 3]);
    }
}
