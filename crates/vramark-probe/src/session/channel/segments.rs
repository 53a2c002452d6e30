//! Reads the segments of all processes as one stream, in the order of their messages' dates, and removes them.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use vramark_core::Nanos;

use super::folder::{Folder, MAX_BACKLOG_BYTES, SEGMENT_BYTES};
use super::message::{Dated, SegmentCodec};

/// A segment is removed after so long without a message, since its writer may have ended.
pub const MAX_SILENCE: Nanos = Nanos::secs(1);

#[derive(Default)]
pub struct Segments {
    known: HashMap<PathBuf, Segment>,
    /// Messages that have been read and not passed on, the earliest first.
    waiting: Vec<Dated>,
    pub has_failed: bool,
}

impl Segments {
    /// The messages up to the date `until`, which must have passed. A later one waits for the next call, since the
    /// message before it may be in a segment that is made, or written to, while this call reads.
    pub fn take(&mut self, folder: &Folder, now: Nanos, until: Nanos) -> Vec<Dated> {
        // No message waits twice, whatever its writer's clock says.
        let until = self.waiting.last().map_or(until, |latest| latest.at.max(until));
        let mut messages = std::mem::take(&mut self.waiting);
        for path in folder.segments() {
            let mut segment = self.known.remove(&path).unwrap_or_else(|| Segment::new(now));
            self.has_failed |= segment.read(&path, now, &mut messages).is_err();
            let taken = path.with_extension("taken");
            if segment.is_finished(now) && fs::rename(&path, &taken).is_ok() {
                self.has_failed |= segment.read(&taken, now, &mut messages).is_err();
                let _ = fs::remove_file(&taken);
            } else {
                self.known.insert(path, segment);
            }
        }
        messages.sort_by_key(|dated| dated.at);
        self.waiting = messages.split_off(messages.partition_point(|dated| dated.at <= until));
        messages
    }
}

struct Segment {
    /// The size of the whole lines so far.
    read_bytes: u64,
    ends_within_a_line: bool,
    grew_at: Nanos,
    codec: SegmentCodec,
}

impl Segment {
    fn new(now: Nanos) -> Self {
        Self { read_bytes: 0, ends_within_a_line: false, grew_at: now, codec: SegmentCodec::default() }
    }

    fn read(&mut self, path: &Path, now: Nanos, messages: &mut Vec<Dated>) -> io::Result<()> {
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(self.read_bytes))?;
        let mut bytes = Vec::with_capacity(2 * SEGMENT_BYTES as usize);
        file.take(MAX_BACKLOG_BYTES).read_to_end(&mut bytes)?;
        for line in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.ends_within_a_line = !line.ends_with(b"\n");
            if !self.ends_within_a_line {
                self.read_bytes += line.len() as u64;
                self.grew_at = now;
                messages.extend(self.codec.decode(line));
            }
        }
        Ok(())
    }

    /// A wrong guess costs its writer only a new segment. A line is cut short where `ulimit -f` ends a segment.
    fn is_finished(&self, now: Nanos) -> bool {
        self.read_bytes >= SEGMENT_BYTES || self.ends_within_a_line || now - self.grew_at >= MAX_SILENCE
    }
}
