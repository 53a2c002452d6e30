//! A recording while it is being made: in memory, and in a nameless temporary file once it is long.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::Arc;

use parking_lot::Mutex;
use vramark_core::analysis::{Analysis, analyse};
use vramark_core::input::{ReadError, Reader};
use vramark_core::recording::{Header, Record, write_line};

/// How much gathers in memory before it goes to the file.
const CHUNK_BYTES: usize = 1 << 20;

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
pub struct RecordingBuffer {
    spool: Arc<Mutex<Spool>>,
    position: u64,
}

impl RecordingBuffer {
    pub fn new(header: &Header) -> Self {
        let mut spool = Spool::default();
        write_line(&mut spool.tail, header).expect("writing to memory cannot fail");
        Self { spool: Arc::new(Mutex::new(spool)), position: 0 }
    }

    pub fn append(&self, record: &Record) {
        let mut spool = self.spool.lock();
        write_line(&mut spool.tail, record).expect("writing to memory cannot fail");
        // Where the disk is full the recording stays in memory, so nothing is lost.
        if spool.tail.len() >= spool.failed_at + CHUNK_BYTES {
            spool.failed_at = if spool.spill().is_ok() { 0 } else { spool.tail.len() };
        }
    }

    /// The size so far, in bytes.
    pub fn size(&self) -> u64 {
        let spool = self.spool.lock();
        spool.spilled + spool.tail.len() as u64
    }

    pub fn analyse(&self) -> Result<Analysis, ReadError> {
        analyse(&mut Reader::new(self.clone()), None)
    }
}

impl Read for RecordingBuffer {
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

impl Seek for RecordingBuffer {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let SeekFrom::Start(position) = to else { return Err(io::ErrorKind::Unsupported.into()) };
        self.position = position;
        Ok(position)
    }
}

#[cfg(test)]
mod tests {
    use vramark_core::Nanos;
    use vramark_core::input::Replay;
    use vramark_core::recording::Kind;

    use super::*;

    /// Appends a record for each time, and returns how much of the recording is in the file then.
    fn append(buffer: &RecordingBuffer, times: std::ops::Range<u64>) -> u64 {
        for t in times {
            buffer.append(&Record::Start { t: Nanos(t) });
        }
        buffer.spool.lock().spilled
    }

    #[test]
    fn a_recording_reads_back_whole_though_its_file_could_not_be_written_for_a_while() {
        let buffer = RecordingBuffer::new(&Header::new(Kind::Block, Nanos(1)));
        let spilled = append(&buffer, 0..50_000);
        assert!(spilled > 0);

        let other = tempfile::NamedTempFile::new().unwrap();
        let writable = buffer.spool.lock().file.replace(File::open(other.path()).unwrap());
        assert_eq!(append(&buffer, 50_000..100_000), spilled);
        buffer.spool.lock().file = writable;
        assert!(append(&buffer, 100_000..150_000) > spilled);

        let mut times = Vec::new();
        Reader::new(buffer).replay(&mut |record| times.extend(record.time())).unwrap();
        assert!(times.into_iter().eq((0..150_000).map(Nanos)));
    }
}
