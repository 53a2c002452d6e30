//! The main thread's stack, for threads that work on its behalf, as autograd's do.
//!
//! It may be running, so it is read through the kernel. That is slow beside the making of a tensor, so for tensors
//! a look is good for a moment, and a position stands for the frames that were read there for a while longer.

use alloc::collections::BTreeMap;

use super::interpreter::Python;
use super::known::{Known, KnownStacks};
use super::memory::Copied;
use super::python::PythonStack;
use crate::preload::journal::Journal;
use crate::preload::sys;

/// Less time than a thread needs to be woken, to run some Python, and to hand over work again.
const LOOK_LASTS_NS: u64 = 40_000;
const POSITIONS_LAST_NS: u64 = 20_000_000;

/// Whether an answer from a moment ago will do.
#[derive(Clone, Copy, PartialEq)]
pub enum Freshness {
    Now,
    Recent,
}

#[derive(Default)]
pub struct MainThread {
    state: Option<usize>,
    last_seen: Option<Known>,
    looked_at: u64,
    by_position: BTreeMap<u64, Known>,
    positions_since: u64,
}

impl MainThread {
    pub fn state(&mut self, python: &Python) -> Option<usize> {
        self.state = self.state.or_else(|| python.main_thread());
        self.state
    }

    /// `None` if it has no frames, or does not stand still. Then it is not waiting for this work.
    pub fn stack(
        &mut self,
        python: &Python,
        freshness: Freshness,
        known: &KnownStacks,
        journal: &Journal,
    ) -> Option<Known> {
        let now = sys::now_ns();
        if freshness == Freshness::Recent && now.wrapping_sub(self.looked_at) < LOOK_LASTS_NS {
            return self.last_seen;
        }
        if freshness == Freshness::Now || now.wrapping_sub(self.positions_since) > POSITIONS_LAST_NS {
            self.by_position.clear();
            self.positions_since = now;
        }
        self.last_seen = self.look(python, known, journal);
        self.looked_at = now;
        self.last_seen
    }

    fn look(&mut self, python: &Python, known: &KnownStacks, journal: &Journal) -> Option<Known> {
        let thread = self.state(python)?;
        let afresh = || PythonStack { python, memory: Copied::default(), thread };
        let stack = afresh();
        let position = stack.position()?;
        if let Some(&found) = self.by_position.get(&position) {
            return Some(found);
        }
        let stood_still = || afresh().position() == Some(position);
        let hash = stack.hash().filter(|_| stood_still())?;
        let found = match known.find(hash) {
            Some(found) => found,
            None => {
                let frames = stack.frames();
                // The names could have been freed meanwhile, and their memory reused.
                if afresh().hash() != Some(hash) {
                    return None;
                }
                known.tell(journal, hash, frames)
            }
        };
        self.by_position.insert(position, found);
        Some(found)
    }
}
