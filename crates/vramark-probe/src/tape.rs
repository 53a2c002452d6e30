//! A recording while it is being made: in memory, and in a nameless temporary file once it is long.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use vramark_core::Nanos;
use vramark_core::analysis::{Analysis, analyse};
use vramark_core::input::{ReadError, Reader};
use vramark_core::recording::{Header, Kind, Record, write_line};

use crate::sampler::Sink;

const CHUNK: usize = 1 << 20;

#[derive(Default)]
struct Spool {
    file: Option<File>,
    /// How much of the recording is in the file. The rest is in `tail`.
    spilled: u64,
    tail: Vec<u8>,
    /// How long the tail was when a spill last failed.
    failed_at: usize,
}

impl Spool {
    fn spill(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        file.seek(SeekFrom::Start(self.spilled))?;
        file.write_all(&self.tail)?;
        self.spilled += self.tail.len() as u64;
        self.tail.clear();
        Ok(())
    }
}

/// Clones share the recording, and each reads it from a position of its own.
#[derive(Clone)]
pub struct Tape {
    spool: Arc<Mutex<Spool>>,
    position: u64,
}

/// A header for a recording that starts here and now.
pub fn header(kind: Kind, interval: Nanos) -> Header {
    static HOST: std::sync::LazyLock<Option<String>> = std::sync::LazyLock::new(crate::os::host_name);
    let started = SystemTime::now().duration_since(UNIX_EPOCH).ok().map(|since| since.as_millis() as f64 / 1e3);
    Header {
        host: HOST.clone(),
        place: crate::launcher::own_place(),
        started_unix_seconds: started,
        ..Header::new(kind, interval)
    }
}

impl Tape {
    pub fn new(header: &Header) -> Self {
        let mut spool = Spool::default();
        write_line(&mut spool.tail, header).expect("writing to memory cannot fail");
        Self { spool: Arc::new(Mutex::new(spool)), position: 0 }
    }

    pub fn append(&self, record: &Record) {
        let mut spool = self.spool.lock();
        write_line(&mut spool.tail, record).expect("writing to memory cannot fail");
        // Where the disk is full the recording stays in memory, so nothing is lost.
        if spool.tail.len() >= spool.failed_at + CHUNK {
            spool.failed_at = if spool.spill().is_ok() { 0 } else { spool.tail.len() };
        }
    }

    pub fn analyse(&self) -> Result<Analysis, ReadError> {
        analyse(&mut Reader::new(self.clone()), None)
    }
}

impl Sink for Tape {
    fn record(&mut self, record: &Record) {
        self.append(record);
    }
}

impl Read for Tape {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let spool = &mut *self.spool.lock();
        let count = match &mut spool.file {
            Some(file) if self.position < spool.spilled => {
                file.seek(SeekFrom::Start(self.position))?;
                file.take(spool.spilled - self.position).read(buffer)?
            }
            _ => spool.tail.get((self.position - spool.spilled) as usize..).unwrap_or_default().read(buffer)?,
        };
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for Tape {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let SeekFrom::Start(position) = to else { return Err(io::ErrorKind::Unsupported.into()) };
        self.position = position;
        Ok(position)
    }
}

#[cfg(test)]
mod tests {
    use vramark_core::input::Replay;

    use super::*;

    #[test]
    fn a_spilled_tape_reads_back_whole_and_in_order() {
        let tape = Tape::new(&header(Kind::Block, Nanos(1)));
        (0..100_000).for_each(|t| tape.append(&Record::Start { t: Nanos(t) }));
        assert!(tape.spool.lock().spilled > 0);
        let mut times = Vec::new();
        Reader::new(tape).replay(&mut |record| times.extend(record.time())).unwrap();
        assert!(times.into_iter().eq((0..100_000).map(Nanos)));
    }
}
