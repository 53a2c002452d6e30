//! The source lines that held a GPU's memory.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Bytes;
use crate::recording::{Fingerprint, Frame};
use crate::words::file_name;

/// Without a `file`, it is memory that no line of the user's asked for, and `function` is the nearest that is known.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Line {
    pub file: Option<String>,
    pub line: Option<u32>,
    pub function: Option<String>,
    pub bytes: Bytes,
    pub allocations: u64,
    /// The part that other threads allocated while the main thread stood at this line.
    pub borrowed_bytes: Bytes,
    pub fingerprint: Option<Fingerprint>,
}

impl Line {
    /// Each place once, the largest first.
    pub fn merged(all: impl Iterator<Item = Self>) -> Vec<Self> {
        let mut by_place: BTreeMap<_, Self> = BTreeMap::new();
        for line in all {
            let place = (line.file.clone(), line.line, line.function.clone());
            by_place.entry(place).and_modify(|known| known.add(&line)).or_insert(line);
        }
        let mut lines = Vec::from_iter(by_place.into_values());
        lines.sort_by_key(|line| Reverse(line.bytes));
        lines
    }

    fn add(&mut self, other: &Self) {
        self.bytes = self.bytes + other.bytes;
        self.allocations = self.allocations.saturating_add(other.allocations);
        self.borrowed_bytes = self.borrowed_bytes + other.borrowed_bytes;
    }

    pub fn is_at(&self, other: &Self) -> bool {
        self.file == other.file && self.line == other.line && self.function == other.function
    }

    /// Like `train.py:12 in forward`.
    pub fn place(&self) -> String {
        match (self.file.as_deref().zip(self.line), &self.function) {
            (Some((file, line)), Some(function)) if function != "<module>" => {
                format!("{}:{line} in {function}", file_name(file))
            }
            (Some((file, line)), _) => format!("{}:{line}", file_name(file)),
            (None, Some(function)) => format!("the function {function}"),
            (None, None) => "code without frames".into(),
        }
    }
}

/// A line whose allocations piled up. Its figures are those of the pile.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LeakingLine {
    #[serde(flatten)]
    pub line: Line,
    /// `None` where it grew with time, and no steps could be told apart.
    pub steps: Option<u64>,
}

/// One stack's part of a peak. JSON has only the lines, so a saved result has none of these.
#[derive(Clone, Debug)]
pub struct HeldStack {
    /// From the outermost inwards.
    pub frames: Vec<Arc<Frame>>,
    pub bytes: Bytes,
}
