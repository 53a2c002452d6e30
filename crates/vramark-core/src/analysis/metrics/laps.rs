//! How a benchmark's memory grows from call to call.

use serde::{Deserialize, Serialize};

use super::torch::TorchTotals;
use crate::Bytes;

/// The most that PyTorch's cache takes for one small tensor.
const SEGMENT: Bytes = Bytes::mib(32);

/// A pause between timed calls.
#[derive(Clone, Serialize, Deserialize)]
pub struct Lap {
    /// How many had been made.
    pub calls: u64,
    /// What the program then held on all GPUs together.
    pub held: Option<Bytes>,
    pub torch: TorchTotals,
}

impl Lap {
    /// In bytes: the growth of PyTorch's tensors, which its cache hides, and of all that is outside that cache.
    fn growth_since(&self, earlier: &Self) -> Option<f64> {
        let change = |from: Bytes, to: Bytes| to.0 as f64 - from.0 as f64;
        let tensors = change(earlier.torch.allocated, self.torch.allocated);
        let cache = change(earlier.torch.reserved, self.torch.reserved);
        let outside = change(earlier.held?, self.held?) - cache;
        if cache <= 0.0 {
            return Some(outside + tensors);
        }
        // A cache grows in segments, so somewhat ahead of its tensors. Beyond that, it is itself what piles up.
        let is_cache_piling_up = tensors <= 0.0 || cache > 2.0 * tensors + SEGMENT.0 as f64;
        // Beside a neighbour, the driver's figure can lag behind a growing cache.
        Some(outside.max(0.0) + if is_cache_piling_up { cache } else { tensors })
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Laps(Vec<Lap>);

impl Laps {
    pub fn push(&mut self, lap: Lap) {
        self.0.push(lap);
    }

    /// In bytes.
    pub fn growth_per_call(&self) -> Option<f64> {
        let [first, .., last] = self.0.as_slice() else { return None };
        if last.calls <= first.calls {
            return None;
        }
        Some(last.growth_since(first)? / (last.calls - first.calls) as f64)
    }

    /// The growth per call, if memory rose at least twice, and in all laps but one at most.
    pub fn steady_growth_per_call(&self) -> Option<Bytes> {
        let growth = self.growth_per_call()?;
        let steps = self.0.windows(2);
        let rises = steps.clone().filter(|step| step[1].growth_since(&step[0]) > Some(0.0)).count();
        (growth > 0.0 && rises >= 2 && rises + 1 >= steps.len()).then_some(Bytes(growth as u64))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn growth(from: [u64; 3], to: [u64; 3]) -> Option<f64> {
        let lap = |[held, reserved, allocated]: [u64; 3]| Lap {
            calls: 0,
            held: Some(Bytes(held)),
            torch: TorchTotals { allocated: Bytes(allocated), reserved: Bytes(reserved) },
        };
        lap(to).growth_since(&lap(from))
    }

    #[test]
    fn tensors_count_once_whether_or_not_the_cache_grows_for_them() {
        assert_eq!(growth([1300, 1000, 100], [1300, 1000, 180]), Some(80.0));
        assert_eq!(growth([1300, 1000, 990], [1400, 1100, 1070]), Some(80.0));
        assert_eq!(growth([1300, 1000, 990], [1300, 1100, 1070]), Some(80.0));
    }

    #[test]
    fn a_cache_that_grows_by_itself_counts() {
        assert_eq!(growth([1300, 1000, 100], [1900, 1600, 100]), Some(600.0));
        assert_eq!(growth([300, 0, 0], [300 + (1 << 30), 1 << 30, 512]), Some(f64::from(1 << 30)));
    }

    #[test]
    fn memory_outside_pytorch_adds_to_that() {
        assert_eq!(growth([1300, 1000, 100], [1350, 1000, 180]), Some(130.0));
        assert_eq!(growth([300, 0, 0], [250, 0, 0]), Some(-50.0));
    }
}
