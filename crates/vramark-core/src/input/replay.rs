//! What the analysis reads: any source of records that can be read twice.

use std::collections::BTreeMap;
use std::io;

use serde::{Deserialize, Serialize};

use super::log_clock::LogClock;
use crate::Nanos;
use crate::recording::{Header, Record, VERSION};
use crate::warning::Warning;

/// The longest line that is read.
pub const MAX_LINE_BYTES: usize = 4 << 20;

/// A recording that can be read from its start more than once, as attribution needs hindsight.
pub trait Replay {
    /// Hands over every record in order.
    fn replay(&mut self, each: &mut dyn FnMut(Record)) -> Result<Replayed, ReadError>;
}

/// What a source knows once it has been read to its end.
pub struct Replayed {
    pub header: Header,
    pub clock: Clock,
    /// Lines that could not be read, apart from a cut last one.
    pub damaged_lines: u64,
    /// What the user should know of how the source was read.
    pub warnings: Vec<Warning>,
    /// By their numbers in the records. Only a log has any.
    pub logged_gpus: BTreeMap<usize, LoggedGpu>,
}

/// What the times of a GPU's rows show, beyond its records.
pub struct LoggedGpu {
    pub gaps: Vec<Gap>,
    pub clock: LogClock,
}

/// A stretch without readings.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gap {
    pub from: Nanos,
    pub to: Nanos,
}

impl Gap {
    pub fn length(self) -> Nanos {
        self.to - self.from
    }

    /// `longest` has the longest first, and keeps no more than `most`.
    pub fn keep_among(self, longest: &mut Vec<Self>, most: usize) {
        longest.insert(longest.partition_point(|known| known.length() >= self.length()), self);
        longest.truncate(most);
    }
}

impl Replayed {
    /// A source with nothing wrong with it.
    pub fn whole(header: Header) -> Self {
        Self { header, clock: Clock::Shared, damaged_lines: 0, warnings: Vec::new(), logged_gpus: BTreeMap::new() }
    }
}

/// What the records' times are worth.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Clock {
    /// All records are in the order of one clock.
    Shared,
    /// Each GPU's records are in order, but those of different GPUs are not.
    PerGpu,
    /// The times are made up, and give only the order.
    OrderOnly,
}

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    Io(#[from] io::Error),
    /// An importer's own error.
    #[error(transparent)]
    Foreign(Box<dyn std::error::Error + Send + Sync>),
    #[error("it is empty; make a recording with `vramark run -o FILE -- COMMAND`")]
    Empty,
    #[error("it is compressed; unpack it first")]
    Compressed,
    #[error("its format is version {0}, and this vramark reads up to version {VERSION}; upgrade vramark")]
    Newer(u64),
    #[error("its first line is damaged ({0}); use an unedited copy")]
    Header(serde_json::Error),
    #[error("its checkpoint, the line that sums up its older part, is damaged; use an unedited copy")]
    Checkpoint,
    #[error("line {0} starts a second recording; keep each recording in a file of its own")]
    Second(u64),
    #[error("line {line} is past a limit of the format: {limit}")]
    Limit { line: u64, limit: String },
}

impl ReadError {
    /// For a line of more than [`MAX_LINE_BYTES`].
    pub fn long_line(line: u64) -> Self {
        Self::Limit { line, limit: "4 MiB in a line".into() }
    }
}

impl Replay for (Header, Vec<Record>) {
    fn replay(&mut self, each: &mut dyn FnMut(Record)) -> Result<Replayed, ReadError> {
        let (header, records) = self;
        records.iter().cloned().for_each(each);
        Ok(Replayed::whole(header.clone()))
    }
}
