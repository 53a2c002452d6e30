//! Finds the stacks of one process that keep more allocations from step to step.
//!
//! Time is counted in allocations, so a loop that fills the card in a moment is seen like one that takes a day. A
//! stack *rises* when it has more allocations alive than ever before. It has gone *round* a loop if another stack's
//! memory was freed since its last rise. The rest is to tell a loop over steps from one over a model's layers.

use std::cmp::Reverse;

use foldhash::HashMap;
use vramark_core::Bytes;
use vramark_core::recording::{Holding, Pile};

use super::stacks::{Activity, StackId};

/// The most that are kept, and the fewest allocations that make one.
pub const MAX_PILES: usize = 64;
const FEWEST_ALLOCATIONS: u64 = 4;
/// One pass through a model, outside the functions that are known to be one, allocates up to so often for each weight.
const ALLOCATIONS_PER_WEIGHT: u64 = 4;
/// A step of real work keeps at most one in so many of its allocations. Setting up weights keeps more.
const ALLOCATIONS_PER_KEPT: u64 = 8;

/// The process at one moment.
#[derive(Clone, Copy, Default)]
struct Moment {
    time: u64,
    alive: u64,
}

#[derive(Default)]
struct Growth {
    allocations: u64,
    bytes: u64,
    /// What the stack had before the frees that came last, and when those were.
    before_frees: Moment,
    last_allocation: u64,
    most_allocations: u64,
    bytes_at_last_rise: u64,
    /// Just before the first rise, when the model's weights were alive already.
    start: Moment,
    last_rise: Moment,
    rounds: u64,
    /// Those in which the program also allocated outside its model.
    outer_rounds: u64,
}

impl Growth {
    fn span(&self) -> u64 {
        self.last_rise.time - self.start.time
    }

    /// The rounds that cannot have been layers. A model has fewer layers than weights.
    fn steps(&self) -> u64 {
        let weights = self.start.alive;
        if self.most_allocations > 2 * weights && self.outer_rounds < FEWEST_ALLOCATIONS {
            self.rounds
        } else if self.most_allocations > weights || self.span() > ALLOCATIONS_PER_WEIGHT * weights {
            self.outer_rounds
        } else {
            0
        }
    }

    /// It rose within the last three rounds, or the last tenth of its time.
    fn is_still_rising(&self, now: u64) -> bool {
        let rounds = if self.steps() > 0 { self.steps() } else { self.most_allocations };
        now - self.last_rise.time <= (3 * self.span().div_ceil(rounds)).max(self.span() / 10)
    }

    /// It rose until its loop of work ended, and is still held. The last frees do not count, since an exit frees all.
    fn outlives_its_loop(&self, now: u64) -> bool {
        let held = if self.before_frees.time == now { self.before_frees.alive } else { self.allocations };
        let kept_by_all = self.last_rise.alive.saturating_sub(self.start.alive).max(self.steps());
        self.last_allocation == self.last_rise.time
            && held == self.most_allocations
            && self.steps() > 0
            && kept_by_all * ALLOCATIONS_PER_KEPT <= self.span()
    }
}

/// When memory was last freed, by the two stacks that did so last.
#[derive(Default)]
struct LastFrees {
    stack: StackId,
    by_that_stack: u64,
    by_another: u64,
}

impl LastFrees {
    fn note(&mut self, stack: StackId, time: u64) {
        if stack != self.stack {
            self.by_another = self.by_that_stack;
            self.stack = stack;
        }
        self.by_that_stack = time;
    }

    fn by_any_but(&self, stack: StackId) -> u64 {
        if stack == self.stack { self.by_another } else { self.by_that_stack }
    }
}

#[derive(Default)]
pub struct Piles {
    now: Moment,
    last_outside_model: u64,
    last_frees: LastFrees,
    by_stack: HashMap<StackId, Growth>,
}

impl Piles {
    pub fn add(&mut self, stack: StackId, bytes: u64, activity: Activity) {
        let before = self.now;
        self.now = Moment { time: before.time + 1, alive: before.alive + 1 };
        if activity == Activity::Other {
            self.last_outside_model = self.now.time;
        }
        let growth = self.by_stack.entry(stack).or_insert_with(|| Growth { start: before, ..Growth::default() });
        let has_given_most_back = growth.allocations < growth.most_allocations.div_ceil(2);
        if has_given_most_back {
            growth.rounds = 0;
            growth.outer_rounds = 0;
            growth.start = Moment { time: growth.last_rise.time, alive: before.alive };
        }
        growth.allocations += 1;
        growth.bytes = growth.bytes.saturating_add(bytes);
        growth.last_allocation = self.now.time;
        if growth.allocations <= growth.most_allocations {
            return;
        }
        if growth.most_allocations > 0 && self.last_frees.by_any_but(stack) >= growth.last_rise.time {
            let was_outside = self.last_outside_model > growth.last_rise.time;
            growth.outer_rounds += u64::from(was_outside);
            // Weights that are being loaded have no earlier ones to be counted against.
            growth.rounds += u64::from(was_outside || activity != Activity::Loading);
        }
        growth.most_allocations = growth.allocations;
        growth.bytes_at_last_rise = growth.bytes;
        growth.last_rise = self.now;
    }

    pub fn remove(&mut self, stack: StackId, bytes: u64) {
        self.now.alive = self.now.alive.saturating_sub(1);
        self.last_frees.note(stack, self.now.time);
        let Some(growth) = self.by_stack.get_mut(&stack) else { return };
        if growth.before_frees.time != self.now.time {
            growth.before_frees = Moment { time: self.now.time, alive: growth.allocations };
        }
        growth.allocations = growth.allocations.saturating_sub(1);
        growth.bytes = growth.bytes.saturating_sub(bytes);
    }

    /// The largest, from the one that rose last. A cache that has filled up, and weights that are in use, are none.
    pub fn found(&self) -> Vec<Pile> {
        let now = self.now.time;
        let is_pile = |growth: &Growth| {
            growth.most_allocations >= FEWEST_ALLOCATIONS
                && (growth.is_still_rising(now) || growth.outlives_its_loop(now))
        };
        let mut piles: Vec<_> = self.by_stack.iter().filter(|(_, growth)| is_pile(growth)).collect();
        piles.sort_by_key(|&(stack, growth)| (Reverse(growth.bytes_at_last_rise), stack));
        piles.truncate(MAX_PILES);
        piles.sort_by_key(|(_, growth)| Reverse(growth.last_rise.time));
        let pile = |(&stack, growth): (&StackId, &Growth)| Pile {
            holding: Holding { stack, bytes: Bytes(growth.bytes_at_last_rise), allocations: growth.most_allocations },
            steps: growth.steps(),
        };
        piles.into_iter().map(pile).collect()
    }
}
