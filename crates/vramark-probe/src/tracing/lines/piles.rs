//! Finds the stacks of one process that keep more allocations from step to step.
//!
//! Time is counted in allocations, so a loop that fills the card in a moment is seen like one that takes a day. A
//! stack's *rise* takes it to more allocations than it ever had. That is a *step* if, since the rise before, another
//! stack's memory was freed and the program was outside its model. Loading weights frees nothing, and a pass through
//! the layers stays inside.

use std::cmp::Reverse;

use foldhash::HashMap;
use vramark_core::Bytes;
use vramark_core::recording::{Holding, Pile};

use super::stacks::StackId;

/// The most that are kept, and the fewest allocations that make one.
pub const MAX_PILES: usize = 64;
const FEWEST_ALLOCATIONS: u64 = 4;

#[derive(Default)]
struct Growth {
    allocations: u64,
    bytes: u64,
    most_allocations: u64,
    bytes_at_last_rise: u64,
    first_rise: u64,
    last_rise: u64,
    steps: u64,
}

impl Growth {
    /// A pile that the program has long outlived was a model being loaded, or a cache that filled up.
    fn goes_on(&self, now: u64) -> bool {
        let span = self.last_rise - self.first_rise;
        let rounds = if self.steps > 0 { self.steps } else { self.most_allocations };
        now - self.last_rise <= (3 * span.div_ceil(rounds)).max(span / 10)
    }
}

#[derive(Default)]
pub struct Piles {
    now: u64,
    last_outside_model: u64,
    last_free: u64,
    last_freed_stack: StackId,
    /// The last free of any stack but that one.
    last_other_free: u64,
    by_stack: HashMap<StackId, Growth>,
}

impl Piles {
    pub fn add(&mut self, stack: StackId, bytes: u64, is_inside_model: bool) {
        self.now += 1;
        if !is_inside_model {
            self.last_outside_model = self.now;
        }
        let growth = self.by_stack.entry(stack).or_default();
        // It has given most of them back, and starts again.
        if growth.allocations <= growth.most_allocations / 2 {
            growth.steps = 0;
            growth.first_rise = growth.last_rise;
        }
        growth.allocations += 1;
        growth.bytes = growth.bytes.saturating_add(bytes);
        if growth.allocations <= growth.most_allocations {
            return;
        }
        let last_other_free = if self.last_freed_stack == stack { self.last_other_free } else { self.last_free };
        if growth.most_allocations == 0 {
            growth.first_rise = self.now;
        } else if last_other_free >= growth.last_rise && self.last_outside_model > growth.last_rise {
            growth.steps += 1;
        }
        growth.most_allocations = growth.allocations;
        growth.bytes_at_last_rise = growth.bytes;
        growth.last_rise = self.now;
    }

    pub fn remove(&mut self, stack: StackId, bytes: u64) {
        if stack != self.last_freed_stack {
            self.last_other_free = self.last_free;
            self.last_freed_stack = stack;
        }
        self.last_free = self.now;
        if let Some(growth) = self.by_stack.get_mut(&stack) {
            growth.allocations = growth.allocations.saturating_sub(1);
            growth.bytes = growth.bytes.saturating_sub(bytes);
        }
    }

    /// The largest that are still growing, from the one that grew last. Frees change nothing, since an exit frees all.
    pub fn growing(&self) -> Vec<Pile> {
        let is_pile = |growth: &Growth| growth.most_allocations >= FEWEST_ALLOCATIONS && growth.goes_on(self.now);
        let mut piles: Vec<_> = self.by_stack.iter().filter(|(_, growth)| is_pile(growth)).collect();
        piles.sort_by_key(|&(stack, growth)| (Reverse(growth.bytes_at_last_rise), stack));
        piles.truncate(MAX_PILES);
        piles.sort_by_key(|(_, growth)| Reverse(growth.last_rise));
        let pile = |(&stack, growth): (&StackId, &Growth)| Pile {
            holding: Holding { stack, bytes: Bytes(growth.bytes_at_last_rise), allocations: growth.most_allocations },
            steps: growth.steps,
        };
        piles.into_iter().map(pile).collect()
    }
}
