//! Carries blocks from any process of a tree to the `vramark run` around it. `docs/formats.md` has the protocol.
//!
//! It is a file that writers append to, so they never wait, whatever has become of the reader.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::{SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use vramark_core::Nanos;
use vramark_core::recording::{BlockPeaks, Caller, Record};

use crate::sampler::Tap;
use crate::{launcher, now, os};

const VARIABLE: &str = "VRAMARK_CHANNEL";
/// The newest version that is read. A later reader reads every earlier one, and a later writer can write them.
const VERSION: u32 = 1;
const MAX_LINE_BYTES: u64 = 1 << 20;
const MAX_OPEN: usize = 100_000;
const PERIOD: Nanos = Nanos::millis(20);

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

fn unix_time() -> Nanos {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().into()
}

pub struct Writer {
    path: PathBuf,
    reader: u32,
    sent: AtomicU32,
    abandoned: AtomicBool,
}

impl Writer {
    /// The channel that this process's environment names, if any.
    pub fn find() -> Option<Self> {
        let value = std::env::var(VARIABLE).ok()?;
        let mut parts = value.splitn(3, ':');
        let (_version, reader): (u32, u32) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
        // Opening a pipe could wait for ever.
        let path = Some(PathBuf::from(parts.next()?)).filter(|path| path.is_file())?;
        Some(Self { path, reader, sent: AtomicU32::new(0), abandoned: AtomicBool::new(false) })
    }

    pub fn is_open(&self) -> bool {
        !self.abandoned.load(Relaxed)
    }

    /// Each process numbers its own blocks.
    fn unique(id: u64) -> u64 {
        u64::from(std::process::id()) << 31 | id & 0x7fff_ffff
    }

    pub fn enter(&self, id: u64, parent: Option<u64>, name: String) {
        let caller = Caller { pid: std::process::id(), place: launcher::own_place() };
        self.send(Message::Enter {
            id: Self::unique(id),
            parent: parent.map(Self::unique),
            name,
            caller,
            unix_ns: unix_time(),
        });
    }

    pub fn leave(&self, id: u64, ns: Nanos, out_of_memory: bool, found: BlockPeaks) {
        self.send(Message::Leave { id: Self::unique(id), ns, out_of_memory, found: Box::new(found) });
    }

    /// The file is opened anew each time, as programs close descriptors that they do not know.
    fn send(&self, message: Message) {
        // A reader that was killed leaves the file behind, which must not grow for ever.
        let orphaned =
            self.sent.fetch_add(1, Relaxed) % 1024 == 1023 && os::process(self.reader).is_none_or(|it| it.dead);
        let append = || {
            let line = [&b"\n"[..], &serde_json::to_vec(&Line { version: VERSION, message })?, b"\n"].concat();
            File::options().append(true).open(&self.path)?.write_all(&line)
        };
        if orphaned || (self.is_open() && append().is_err_and(|error| error.kind() == io::ErrorKind::NotFound)) {
            self.abandoned.store(true, Relaxed);
        }
    }
}

pub struct Reader(Mutex<Option<Reading>>);

struct Reading {
    file: BufReader<NamedTempFile>,
    line: Vec<u8>,
    /// When each open block began.
    open: HashMap<u64, Nanos>,
}

impl Reader {
    pub fn open_for(command: &mut Command) -> io::Result<Arc<Self>> {
        let file = tempfile::Builder::new().prefix("vramark-phases-").tempfile()?;
        let path = std::path::absolute(file.path())?;
        command.env(VARIABLE, format!("{VERSION}:{}:{}", std::process::id(), path.display()));
        Ok(Arc::new(Self(Mutex::new(Some(Reading {
            file: BufReader::new(file),
            line: Vec::new(),
            open: HashMap::new(),
        })))))
    }

    /// Passes blocks on until the channel is closed. Should that fail to start, closing it passes them all on.
    pub fn follow(self: &Arc<Self>, tap: Tap) {
        let reader = self.clone();
        let _ = crate::spawn("vramark-phases", move || {
            loop {
                std::thread::sleep(PERIOD.into());
                let Some(reading) = &mut *reader.0.lock() else { return };
                reading.drain(&tap);
            }
        });
    }

    /// Passes on what is left, and removes the file.
    pub fn close(&self, tap: &Tap) {
        self.0.lock().take().into_iter().for_each(|mut reading| reading.drain(tap));
    }
}

impl Reading {
    /// It reads only what was there when it began, so that no writer can keep it.
    fn drain(&mut self, tap: &Tap) {
        let end = self.file.get_ref().as_file().metadata().map_or(0, |file| file.len());
        let behind = io::Seek::stream_position(&mut self.file).map_or(0, |position| end.saturating_sub(position));
        let mut rest = self.file.by_ref().take(behind);
        while rest.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut self.line).is_ok_and(|count| count > 0) {
            if !self.line.ends_with(b"\n") && (self.line.len() as u64) < MAX_LINE_BYTES {
                continue;
            }
            match serde_json::from_slice(&self.line) {
                Ok(Line { version: ..=VERSION, message: Message::Enter { id, parent, name, caller, unix_ns } })
                    if self.open.len() < MAX_OPEN =>
                {
                    let t = now() - (unix_time() - unix_ns);
                    self.open.insert(id, t);
                    tap.write(&Record::Enter { t, id, parent, name, caller: Some(caller) });
                }
                Ok(Line { version: ..=VERSION, message: Message::Leave { id, ns, out_of_memory, found } }) => {
                    let leave = |since: Nanos| Record::Leave { t: since + ns, id, out_of_memory, found: Some(found) };
                    self.open.remove(&id).map(leave).inspect(|record| tap.write(record));
                }
                _ => {}
            }
            self.line.clear();
        }
    }
}
