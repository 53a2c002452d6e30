//! The main thread's stack, for threads that work on its behalf, as autograd's do.
//!
//! It may be running, so it is read through the kernel. That is slow beside the making of a tensor, so it is read
//! again only if it has run since. And for tensors, a position stands for a while for the frames that were read there.

use alloc::collections::BTreeMap;

use super::interpreter::{Python, Thread};
use super::known::{Known, KnownStacks};
use super::memory::Copied;
use super::python::PythonStack;
use crate::preload::journal::Journal;
use crate::preload::sys;

const POSITIONS_LAST_NS: u64 = 20_000_000;

/// Whether the frames that were at the same addresses a moment ago will do.
#[derive(Clone, Copy, PartialEq)]
pub enum Freshness {
    Now,
    Recent,
}

#[derive(Default)]
pub struct MainThread {
    thread: Option<Thread>,
    last_seen: Option<Known>,
    /// The thread's, when it was last seen.
    processor_time: Option<u64>,
    by_position: BTreeMap<u64, Known>,
    positions_since: u64,
}

impl MainThread {
    pub fn thread(&mut self, python: &Python) -> Option<Thread> {
        self.thread = self.thread.or_else(|| python.main_thread());
        self.thread
    }

    /// `None` if it has no frames, or does not stand still. Then it is not waiting for this work.
    pub fn stack(
        &mut self,
        python: &Python,
        freshness: Freshness,
        known: &KnownStacks,
        journal: &Journal,
    ) -> Option<Known> {
        let Thread { state, id } = self.thread(python)?;
        let processor_time = sys::processor_time_ns(id);
        if processor_time.is_some() && processor_time == self.processor_time {
            return self.last_seen;
        }
        let now = sys::now_ns();
        if freshness == Freshness::Now || now.wrapping_sub(self.positions_since) > POSITIONS_LAST_NS {
            self.by_position.clear();
            self.positions_since = now;
        }
        self.last_seen = self.look(python, state, known, journal);
        self.processor_time = processor_time;
        self.last_seen
    }

    fn look(&mut self, python: &Python, thread: usize, known: &KnownStacks, journal: &Journal) -> Option<Known> {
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
