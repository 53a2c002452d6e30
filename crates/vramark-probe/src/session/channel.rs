//! Carries blocks from any process of a tree to the `vramark run` around it. `docs/formats.md` has the protocol.
//!
//! It is a file that writers append to, so they never wait, whatever has become of the reader. A writer that cannot
//! append removes the file, which takes no room on a full disk, and from that the reader knows that phases are missing.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::path::PathBuf;
use std::process::{self, Command};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use vramark_core::Nanos;
use vramark_core::recording::{BlockPeaks, Caller, Record};

use crate::clock::unix_time;
use crate::sampler::SessionHandle;
use crate::{launcher, now, os, spawn};

/// Its value is `VERSION:PID:PATH`, with the reader's PID.
const VARIABLE: &str = "VRAMARK_CHANNEL";
/// The newest version that is read. A later reader reads every earlier one, and a later writer can write them.
const VERSION: u32 = 1;
const FILE_PREFIX: &str = "vramark-phases-";
const MAX_LINE_BYTES: u64 = 1 << 20;
const MAX_OPEN_BLOCKS: usize = 100_000;
const READ_PERIOD: Nanos = Nanos::millis(20);
/// A reader that was killed leaves the file behind, which must not grow for ever.
const MESSAGES_PER_READER_CHECK: u32 = 1024;

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Message {
    Enter { id: u64, parent: Option<u64>, name: String, caller: Caller, unix_ns: Nanos },
    Leave { id: u64, ns: Nanos, out_of_memory: bool, found: Box<BlockPeaks> },
}

#[derive(Serialize, Deserialize)]
struct Line {
    version: u32,
    #[serde(flatten)]
    message: Message,
}

pub struct Writer {
    path: PathBuf,
    reader_pid: u32,
    sent: AtomicU32,
    is_open: AtomicBool,
}

/// Each process numbers its own blocks, so the PID goes above the number's low 31 bits.
fn unique_in_tree(id: u64) -> u64 {
    (u64::from(process::id()) << 31) | (id & 0x7fff_ffff)
}

impl Writer {
    /// The channel that this process's environment names, if any.
    pub fn find() -> Option<Self> {
        let value = std::env::var(VARIABLE).ok()?;
        let mut parts = value.splitn(3, ':');
        let _version: u32 = parts.next()?.parse().ok()?;
        let reader_pid = parts.next()?.parse().ok()?;
        let path = PathBuf::from(parts.next()?);
        // Opening a pipe could wait for ever.
        if !path.is_file() {
            return None;
        }
        Some(Self { path, reader_pid, sent: AtomicU32::new(0), is_open: AtomicBool::new(true) })
    }

    /// False once the reader is known to have gone.
    pub fn is_open(&self) -> bool {
        self.is_open.load(Relaxed)
    }

    pub fn enter(&self, id: u64, parent: Option<u64>, name: String) {
        self.send(Message::Enter {
            id: unique_in_tree(id),
            parent: parent.map(unique_in_tree),
            name,
            caller: Caller { pid: process::id(), place: launcher::own_place() },
            unix_ns: unix_time().unwrap_or_default(),
        });
    }

    pub fn leave(&self, id: u64, length: Nanos, out_of_memory: bool, peaks: BlockPeaks) {
        self.send(Message::Leave { id: unique_in_tree(id), ns: length, out_of_memory, found: Box::new(peaks) });
    }

    fn send(&self, message: Message) {
        let count = self.sent.fetch_add(1, Relaxed).wrapping_add(1);
        if count.is_multiple_of(MESSAGES_PER_READER_CHECK) && os::process(self.reader_pid).is_none_or(|it| it.dead) {
            self.is_open.store(false, Relaxed);
        }
        if self.is_open() && self.append(message).is_err() {
            self.is_open.store(false, Relaxed);
            self.remove_file();
        }
    }

    /// The environment could name any file, and only one that a reader has made is removed.
    fn remove_file(&self) {
        if self.path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(FILE_PREFIX)) {
            let _ = fs::remove_file(&self.path);
        }
    }

    /// The file is opened anew each time, as programs close descriptors that they do not know.
    fn append(&self, message: Message) -> io::Result<()> {
        // The first line break ends whatever a dying writer has left unfinished.
        let line = format!("\n{}\n", serde_json::to_string(&Line { version: VERSION, message })?);
        os::without_file_size_signal(|| File::options().append(true).open(&self.path)?.write_all(line.as_bytes()))
    }
}

/// Turns the messages into a session's records, until it is closed or dropped.
pub struct Reader(Arc<Mutex<Option<Inbox>>>);

impl Reader {
    /// Makes a channel, and names it in `command`'s environment.
    pub fn start(command: &mut Command, session: SessionHandle) -> io::Result<Self> {
        let file = tempfile::Builder::new().prefix(FILE_PREFIX).tempfile()?;
        let path = std::path::absolute(file.path())?;
        command.env(VARIABLE, format!("{VERSION}:{}:{}", process::id(), path.display()));
        let inbox = Inbox {
            session,
            file: BufReader::new(file),
            line: Vec::new(),
            open_since: HashMap::new(),
            has_dropped_blocks: false,
        };
        let shared = Arc::new(Mutex::new(Some(inbox)));
        let reader = Self(shared.clone());
        // Without the thread, `close` passes everything on.
        let _ = spawn("vramark-phases", move || {
            loop {
                std::thread::sleep(READ_PERIOD.into());
                let Some(inbox) = &mut *shared.lock() else { return };
                inbox.drain();
            }
        });
        Ok(reader)
    }

    /// Passes on what is left, and removes the file.
    pub fn close(&self) {
        if let Some(mut inbox) = self.0.lock().take() {
            inbox.drain();
            inbox.record_loss();
        }
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.close();
    }
}

struct Inbox {
    session: SessionHandle,
    file: BufReader<NamedTempFile>,
    /// The line so far, which a writer may not have finished.
    line: Vec<u8>,
    open_since: HashMap<u64, Nanos>,
    has_dropped_blocks: bool,
}

impl Inbox {
    /// It reads only what was there when it began, so that no writer can keep it busy.
    fn drain(&mut self) {
        let mut unread = self.unread_bytes().unwrap_or(0);
        while let Ok(count @ 1..) = (&mut self.file).take(unread.min(MAX_LINE_BYTES)).read_until(b'\n', &mut self.line)
        {
            unread -= count as u64;
            if self.line.ends_with(b"\n") || self.line.len() as u64 >= MAX_LINE_BYTES {
                if let Ok(Line { version: ..=VERSION, message }) = serde_json::from_slice(&self.line) {
                    self.record(message);
                }
                self.line.clear();
            }
        }
    }

    fn record_loss(&self) {
        let detail = if !self.file.get_ref().path().is_file() {
            "their file in the temporary folder could not be written, or was removed"
        } else if self.has_dropped_blocks {
            "too many of them were running at once"
        } else {
            return;
        };
        self.session.write(&Record::PhasesLost { detail: detail.into() });
    }

    fn unread_bytes(&mut self) -> io::Result<u64> {
        let size = self.file.get_ref().as_file().metadata()?.len();
        Ok(size.saturating_sub(self.file.stream_position()?))
    }

    fn record(&mut self, message: Message) {
        match message {
            Message::Enter { .. } if self.open_since.len() >= MAX_OPEN_BLOCKS => self.has_dropped_blocks = true,
            Message::Enter { id, parent, name, caller, unix_ns } => {
                let age = unix_time().unwrap_or_default() - unix_ns;
                let t = now() - age;
                self.open_since.insert(id, t);
                self.session.write(&Record::Enter { t, id, parent, name, caller: Some(caller) });
            }
            Message::Leave { id, ns, out_of_memory, found } => {
                if let Some(since) = self.open_since.remove(&id) {
                    self.session.write(&Record::Leave { t: since + ns, id, out_of_memory, found: Some(found) });
                }
            }
        }
    }
}
