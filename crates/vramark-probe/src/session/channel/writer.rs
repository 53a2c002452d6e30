//! The end of the channel that a process's blocks write to.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::SystemTime;

use parking_lot::Mutex;
use vramark_core::Nanos;
use vramark_core::recording::{BlockPeaks, Caller};

use super::VARIABLE;
use super::folder::{Folder, MAX_BACKLOG_BYTES, SEGMENT_BYTES, is_made_by_a_reader};
use super::message::{Dated, Enter, Leave, Message, SegmentCodec};
use crate::clock::{unix_origin, unix_time};
use crate::{launcher, os};

/// How often a message is tried again after a failed write. Under `ulimit -f`, a new segment has room for it.
const MAX_RETRIES: u32 = 2;
const MESSAGES_PER_PID_CHECK: u64 = 1024;

pub struct Writer {
    shared_file: PathBuf,
    route: Mutex<Route>,
    is_open: AtomicBool,
}

enum Route {
    /// To a reader of version 1.
    SharedFile {
        reader_pid: u32,
        sent: u64,
    },
    Segments(Outbox),
}

/// Each process numbers its own blocks, so the PID goes above the number's low 31 bits.
fn unique_in_tree(id: u64) -> u64 {
    (u64::from(process::id()) << 31) | (id & 0x7fff_ffff)
}

/// The file is opened anew each time, as programs close descriptors that they do not know.
fn append(path: &Path, line: &[u8]) -> io::Result<()> {
    os::without_file_size_signal(|| File::options().append(true).open(path)?.write_all(line))
}

impl Writer {
    /// The channel that this process's environment names, if any.
    pub fn find() -> Option<Self> {
        Self::at(&std::env::var(VARIABLE).ok()?)
    }

    pub(super) fn at(address: &str) -> Option<Self> {
        let mut parts = address.splitn(3, ':');
        let version: u32 = parts.next()?.parse().ok()?;
        let reader_pid = parts.next()?.parse().ok()?;
        let shared_file = PathBuf::from(parts.next()?);
        // Opening a pipe could wait for ever.
        if !shared_file.is_file() {
            return None;
        }
        let route = match shared_file.parent() {
            Some(folder) if version >= 2 && is_made_by_a_reader(folder) => Route::Segments(Outbox::new(folder)),
            _ => Route::SharedFile { reader_pid, sent: 0 },
        };
        Some(Self { shared_file, route: Mutex::new(route), is_open: AtomicBool::new(true) })
    }

    /// False once it has given up.
    pub fn is_open(&self) -> bool {
        self.is_open.load(Relaxed)
    }

    /// `began` is on this process's clock.
    pub fn enter(&self, id: u64, parent: Option<u64>, name: String, began: Nanos) {
        self.send(Message::Enter(Enter {
            id: unique_in_tree(id),
            parent: parent.map(unique_in_tree),
            name,
            caller: Caller { pid: process::id(), place: launcher::own_place() },
            unix_ns: unix_origin() + began,
        }));
    }

    pub fn leave(&self, id: u64, length: Nanos, out_of_memory: bool, peaks: BlockPeaks) {
        self.send(Message::Leave(Leave { id: unique_in_tree(id), ns: length, out_of_memory, found: Box::new(peaks) }));
    }

    fn send(&self, message: Message) {
        let mut route = self.route.lock();
        if !self.is_open() {
            return;
        }
        let result = match &mut *route {
            Route::Segments(outbox) => outbox.send(message),
            Route::SharedFile { reader_pid, sent } => {
                *sent += 1;
                // A reader that was killed leaves the file behind, which must not grow for ever.
                if sent.is_multiple_of(MESSAGES_PER_PID_CHECK) && os::process(*reader_pid).is_none_or(|it| it.dead) {
                    Err(io::Error::other("the reader has died"))
                } else {
                    append(&self.shared_file, message.into_shared_line().as_bytes())
                }
            }
        };
        if result.is_err() {
            self.is_open.store(false, Relaxed);
            if is_made_by_a_reader(&self.shared_file) {
                let _ = fs::remove_file(&self.shared_file);
            }
        }
    }
}

struct Segment {
    path: PathBuf,
    size: u64,
    codec: SegmentCodec,
}

impl Segment {
    /// After an error the reader may have the message or not. It takes a repeated one only once.
    fn append(&mut self, dated: &Dated) -> io::Result<()> {
        let line = self.codec.encode(dated);
        append(&self.path, &line)?;
        self.size += line.len() as u64;
        // The reader renames a segment before its last read, so that read is still to come if the name is there.
        fs::metadata(&self.path).map(drop)
    }
}

/// One process's segments.
struct Outbox {
    folder: Folder,
    /// The one that takes the next message, unless it is full or has failed.
    segment: Option<Segment>,
    segments_made: u64,
    last_at: Nanos,
}

impl Outbox {
    fn new(folder: &Path) -> Self {
        Self { folder: Folder(folder.into()), segment: None, segments_made: 0, last_at: Nanos::ZERO }
    }

    fn send(&mut self, message: Message) -> io::Result<()> {
        self.last_at = unix_time().unwrap_or_default().max(self.last_at + Nanos(1));
        let dated = Dated { at: self.last_at, message };
        let result = self.append_to_some_segment(&dated);
        // The program needs the room more.
        if let Err(error) = &result
            && matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
        {
            self.folder.remove_segments();
        }
        result
    }

    fn append_to_some_segment(&mut self, dated: &Dated) -> io::Result<()> {
        let mut retries = 0;
        loop {
            let mut segment = match self.segment.take() {
                Some(segment) if segment.size < SEGMENT_BYTES => segment,
                _ => self.new_segment()?,
            };
            match segment.append(dated) {
                Ok(()) => {
                    self.segment = Some(segment);
                    return Ok(());
                }
                // The reader has taken it, which is no failure.
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(_) if retries < MAX_RETRIES => retries += 1,
                Err(error) => return Err(error),
            }
        }
    }

    /// It fails once another writer has given up.
    fn touch_shared_file(&self) -> io::Result<()> {
        let mut file = File::options().append(true).open(self.folder.shared_file())?;
        // The reader looks for no segments while this file is empty.
        if file.metadata()?.len() == 0 {
            os::without_file_size_signal(|| file.write_all(b"\n"))?;
        }
        // A new date keeps cleaners of old temporary files away from it.
        let _ = file.set_modified(SystemTime::now());
        Ok(())
    }

    fn new_segment(&mut self) -> io::Result<Segment> {
        if self.folder.has_reader_died() {
            fs::remove_dir_all(&self.folder.0)?;
            return Err(io::Error::other("the reader has died"));
        }
        self.touch_shared_file()?;
        if self.folder.backlog_bytes() >= MAX_BACKLOG_BYTES {
            File::create(self.folder.behind_file())?;
            return Err(io::Error::other("the reader is too far behind"));
        }
        self.segments_made += 1;
        let path = self.folder.segment(&format!("{}-{}-{}", process::id(), self.last_at.0, self.segments_made));
        File::create_new(&path)?;
        Ok(Segment { path, size: 0, codec: SegmentCodec::default() })
    }
}
