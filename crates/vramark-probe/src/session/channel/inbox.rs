//! Makes a channel's folder, and turns what arrives there into records.

use std::collections::HashMap;
use std::fs::{self, File};
use std::{io, process};

use tempfile::TempDir;
use vramark_core::Nanos;
use vramark_core::recording::Record;

use super::VERSION;
use super::folder::{Folder, MAX_BACKLOG_BYTES, PREFIX};
use super::message::{Enter, Leave, Message};
use super::segments::Segments;
use super::shared_file::SharedFile;
use crate::clock::{unix_origin, unix_time};
use crate::{now, os};

/// Blocks whose processes were killed stay open for good.
pub const MAX_OPEN_BLOCKS: usize = 100_000;

pub struct Inbox {
    folder: Folder,
    shared_file: SharedFile,
    segments: Segments,
    blocks: OpenBlocks,
    // Windows removes a folder only once its files are closed, so this order matters.
    _lock: File,
    _removal: TempDir,
}

impl Inbox {
    pub fn new() -> io::Result<Self> {
        let removal = os::private_temporary_folder(PREFIX)?;
        let folder = Folder(std::path::absolute(removal.path())?);
        let lock = File::create_new(folder.lock_file())?;
        // On a file system without locks, writers take a dead reader for one that has fallen behind.
        let _ = lock.try_lock();
        Ok(Self {
            shared_file: SharedFile::create(&folder.shared_file())?,
            folder,
            segments: Segments::default(),
            blocks: OpenBlocks::default(),
            _lock: lock,
            _removal: removal,
        })
    }

    /// The variable's value, by which writers find it.
    pub fn address(&self) -> String {
        format!("{VERSION}:{}:{}", process::id(), self.folder.shared_file().display())
    }

    /// Whether any process has had a block. It costs less than a drain.
    pub fn is_in_use(&self) -> bool {
        !self.shared_file.is_empty()
    }

    pub fn drain(&mut self, write: &mut impl FnMut(Record)) {
        self.drain_until(unix_time().unwrap_or_default(), write);
    }

    /// Passes on what is left, and removes the folder.
    pub fn close(mut self, write: &mut impl FnMut(Record)) {
        self.drain_until(Nanos(u64::MAX), write);
        // Windows may show a removed file until it is closed.
        drop(self.shared_file);
        // Without this file, writers that live on make no more segments, which would keep the folder.
        let is_intact = fs::remove_file(self.folder.shared_file()).is_ok();
        let detail = if self.folder.behind_file().exists() {
            format!("vramark was stopped or too slow, and {} MiB of them were waiting", MAX_BACKLOG_BYTES >> 20)
        } else if !is_intact || self.segments.has_failed {
            "their files in the temporary folder could not be written, or were removed".into()
        } else if self.blocks.has_dropped_some {
            "too many of them were running at once".into()
        } else {
            return;
        };
        write(Record::PhasesLost { detail });
    }

    fn drain_until(&mut self, until: Nanos, write: &mut impl FnMut(Record)) {
        let from_segments = self.segments.take(&self.folder, now(), until);
        let mut pass_on = |message| {
            if let Some(record) = self.blocks.record(message) {
                write(record);
            }
        };
        // After an error, the next call goes on from the same place.
        let _ = self.shared_file.read(&mut pass_on);
        for dated in from_segments {
            pass_on(dated.message);
        }
    }
}

struct OpenBlock {
    /// With the ID, this tells a repeated message from the block of a new process that has the same PID.
    unix_ns: Nanos,
    entered: Nanos,
}

#[derive(Default)]
pub struct OpenBlocks {
    by_id: HashMap<u64, OpenBlock>,
    pub has_dropped_some: bool,
}

impl OpenBlocks {
    /// `None` for a message that is repeated, or past the limit.
    pub fn record(&mut self, message: Message) -> Option<Record> {
        match message {
            Message::Enter(Enter { id, parent, name, caller, unix_ns }) => {
                if self.by_id.get(&id).is_some_and(|open| open.unix_ns == unix_ns) {
                    return None;
                }
                if self.by_id.len() >= MAX_OPEN_BLOCKS {
                    self.has_dropped_some = true;
                    return None;
                }
                // The system's clock may have been set back since.
                let t = (unix_ns - unix_origin()).min(now());
                self.by_id.insert(id, OpenBlock { unix_ns, entered: t });
                Some(Record::Enter { t, id, parent, name, caller: Some(caller) })
            }
            Message::Leave(Leave { id, ns, out_of_memory, found }) => {
                let open = self.by_id.remove(&id)?;
                Some(Record::Leave { t: open.entered + ns, id, out_of_memory, found: Some(found) })
            }
        }
    }
}
