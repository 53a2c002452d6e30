//! Reads nvidia-smi's CSV logs as recordings of whole cards. `docs/logs.md` says what is accepted.
//!
//! `dialect` studies the first lines once. The log then goes from `lines` through `rows` to `ticks`.

mod cells;
mod clock;
mod columns;
mod dialect;
mod error;
mod gpus;
mod lines;
mod remarks;
mod rows;
mod ticks;
mod time;

use std::io::{Read, Seek, SeekFrom};

pub use error::LogError;

use self::dialect::Dialect;
use self::ticks::Ticks;
use crate::Nanos;
use crate::input::{ReadError, Replay, Replayed};
use crate::recording::{Header, Kind, Record};

/// The most columns in a line. With every field, nvidia-smi writes about 250.
const MAX_COLUMNS: usize = 4096;
/// The most processes in one tick.
const MAX_PROCESSES: usize = 50_000;

pub struct Log<R> {
    source: R,
    /// The length when it was opened. Replays stop there, so a growing file reads the same each time.
    length: u64,
    dialect: Dialect,
    pub name: Option<String>,
}

impl<R: Read + Seek> Log<R> {
    /// `columns` lists the fields of a log without a header, with commas between them.
    pub fn open(mut source: R, columns: Option<&str>) -> Result<Self, ReadError> {
        let length = source.seek(SeekFrom::End(0))?;
        let dialect = Dialect::of(&mut source, length, columns)?;
        Ok(Self { source, length, dialect, name: None })
    }
}

impl<R: Read + Seek> Replay for Log<R> {
    fn replay(&mut self, each: &mut dyn FnMut(Record)) -> Result<Replayed, ReadError> {
        let mut ticks = Ticks::new(&self.dialect, each);
        lines::each_line(&mut self.source, self.length, |line| ticks.line(line).map(|()| true))?;
        let remarks = ticks.finish();
        remarks.records().into_iter().for_each(each);
        let header = Header { name: self.name.clone(), ..Header::new(Kind::Device, Nanos::ZERO) };
        Ok(Replayed { header, clock: remarks.clock(), damaged_lines: 0, warnings: remarks.warnings() })
    }
}
