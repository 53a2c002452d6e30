//! The stacks that this process has told vramark of, so that each is told once.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;

use crate::journal::{Event, Frame, STACK_NUMBERS};
use crate::ownership;
use crate::preload::journal::Journal;
use crate::preload::sys::Lock;

#[derive(Clone, Copy)]
pub struct Known {
    pub number: u32,
    pub has_users_code: bool,
}

#[derive(Default)]
struct Numbers {
    by_hash: BTreeMap<u64, Known>,
    last: u32,
}

pub struct KnownStacks(Lock<Numbers>);

impl KnownStacks {
    pub fn new() -> Self {
        Self(Lock::new(Numbers::default()))
    }

    #[inline]
    pub fn find(&self, hash: u64) -> Option<Known> {
        self.0.with(|numbers| numbers.by_hash.get(&hash).copied())
    }

    #[inline]
    pub fn find_or_tell(&self, journal: &Journal, hash: u64, frames: impl FnOnce() -> Vec<Frame>) -> Known {
        self.find(hash).unwrap_or_else(|| self.tell(journal, hash, frames()))
    }

    #[cold]
    pub fn tell(&self, journal: &Journal, hash: u64, frames: Vec<Frame>) -> Known {
        let has_users_code = ownership::of_stack(&frames).contains(&true);
        self.0.with(|numbers| {
            // All are forgotten twice in a round of numbers, so none is reused while an event with it is under way.
            if numbers.last % (STACK_NUMBERS / 2) == 0 {
                numbers.by_hash.clear();
            }
            numbers.last = numbers.last % STACK_NUMBERS + 1;
            for frame in frames {
                journal.write(&Event::Frame(frame));
            }
            journal.write(&Event::Stack { number: numbers.last });
            let known = Known { number: numbers.last, has_users_code };
            numbers.by_hash.insert(hash, known);
            known
        })
    }
}
