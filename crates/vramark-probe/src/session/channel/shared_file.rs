//! Reads the file that all writers of version 1 append to.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use super::message::Message;
use crate::os;

const MAX_LINE_BYTES: u64 = 1 << 20;

pub struct SharedFile {
    file: BufReader<File>,
    read_bytes: u64,
    /// The line so far, which a writer may not have finished.
    line: Vec<u8>,
}

impl SharedFile {
    pub fn create(path: &Path) -> io::Result<Self> {
        Ok(Self { file: BufReader::new(File::create_new(path)?), read_bytes: 0, line: Vec::new() })
    }

    pub fn is_empty(&self) -> bool {
        self.file.get_ref().metadata().is_ok_and(|metadata| metadata.len() == 0)
    }

    /// It reads only what was there when it began, so that no writer can keep it busy.
    pub fn read(&mut self, mut take: impl FnMut(Message)) -> io::Result<()> {
        let size = self.file.get_ref().metadata()?.len();
        if size <= self.read_bytes {
            return Ok(());
        }
        loop {
            let most = (size - self.read_bytes).min(MAX_LINE_BYTES);
            let count = (&mut self.file).take(most).read_until(b'\n', &mut self.line)?;
            if count == 0 {
                break;
            }
            self.read_bytes += count as u64;
            if self.line.ends_with(b"\n") || self.line.len() as u64 >= MAX_LINE_BYTES {
                if let Some(message) = Message::from_shared_line(&self.line) {
                    take(message);
                }
                self.line.clear();
            }
        }
        // These writers would not notice that a message had gone to a file that was replaced, so it stays.
        os::free_start_of(self.file.get_ref(), self.read_bytes);
        Ok(())
    }
}
