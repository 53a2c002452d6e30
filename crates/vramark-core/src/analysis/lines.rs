//! Turns the stacks that held memory into source lines.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Bytes;
use crate::recording::{Frame, Holders, Holding, LinesGap, MAX_DEPTH, MAX_GPUS, MAX_STACKS, Record, Stack};
use crate::summary::{HeldStack, Line};

// More than vramark writes, in which one native frame can stand for several inlined ones.
const MAX_FRAMES: usize = 1 << 18;
const LONGEST_STACK: usize = 8 * MAX_DEPTH;
const MAX_HOLDERS: usize = 4 * MAX_GPUS;
const MAX_GAPS: usize = 8;

/// What a recording says of lines, as the first pass gathers it.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RecordedLines {
    frames: BTreeMap<u32, Arc<Frame>>,
    stacks: BTreeMap<u32, Stack>,
    /// The latest for each GPU and rank.
    holders: Vec<Holders>,
    pub gaps: BTreeSet<LinesGap>,
}

impl RecordedLines {
    pub fn observe(&mut self, record: &Record) {
        match record {
            Record::Frame { id, frame } if self.frames.len() < MAX_FRAMES => {
                self.frames.insert(*id, Arc::new(Frame::clone(frame)));
            }
            Record::Stack { id, stack } if self.stacks.len() < MAX_STACKS && stack.frames.len() <= LONGEST_STACK => {
                self.stacks.insert(*id, stack.clone());
            }
            Record::Holders(new) if new.holdings().count() <= 4 * MAX_STACKS => {
                self.holders.retain(|old| (old.gpu, old.rank) != (new.gpu, new.rank));
                self.holders.truncate(MAX_HOLDERS);
                self.holders.push(Holders::clone(new));
            }
            Record::LinesGap(gap) if self.gaps.len() < MAX_GAPS => {
                self.gaps.insert(gap.clone());
            }
            _ => {}
        }
    }

    pub fn is_empty(&self) -> bool {
        self.frames.is_empty() && self.stacks.is_empty() && self.holders.is_empty() && self.gaps.is_empty()
    }

    pub fn holders(&self, gpu: usize, rank: Option<u32>) -> Option<&Holders> {
        self.holders.iter().find(|holders| holders.gpu == gpu && holders.rank == rank)
    }

    /// A damaged recording may lack a stack or some of its frames.
    fn frames_of(&self, holding: &Holding) -> impl DoubleEndedIterator<Item = &Arc<Frame>> {
        let ids = self.stacks.get(&holding.stack).into_iter().flat_map(|stack| &stack.frames);
        ids.filter_map(|id| self.frames.get(id))
    }

    pub fn stacks(&self, holdings: &[Holding]) -> Vec<HeldStack> {
        let held =
            |holding: &Holding| HeldStack { frames: self.frames_of(holding).cloned().collect(), bytes: holding.bytes };
        holdings.iter().map(held).collect()
    }

    /// The innermost line of the user's own code, or else the function that is nearest to being one.
    pub fn line(&self, holding: &Holding) -> Line {
        let innermost = |test: fn(&Frame) -> bool| self.frames_of(holding).rfind(|frame| test(frame));
        let is_borrowed = self.stacks.get(&holding.stack).is_some_and(|stack| stack.borrowed);
        let mut line = Line {
            bytes: holding.bytes,
            allocations: holding.allocations,
            borrowed_bytes: if is_borrowed { holding.bytes } else { Bytes::ZERO },
            ..Line::default()
        };
        if let Some(frame) = innermost(|frame| frame.own && frame.line.is_some()) {
            line.file = frame.file.clone();
            line.line = frame.line;
            line.function = Some(frame.function.clone());
            line.fingerprint = frame.fingerprint;
        } else if let Some(frame) = innermost(|frame| frame.own).or_else(|| innermost(|frame| frame.file.is_some())) {
            line.function = Some(frame.function.clone());
        }
        line
    }

    /// Each line once, the largest first.
    pub fn lines(&self, holdings: &[Holding]) -> Vec<Line> {
        Line::merged(holdings.iter().map(|holding| self.line(holding)))
    }
}
