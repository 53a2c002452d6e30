//! The files in a channel's folder, as the reader and the writers both know them.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use crate::os;

/// The names of the folder and of the shared file begin with this.
pub const PREFIX: &str = "vramark-phases-";
/// A segment is full from this size on.
pub const SEGMENT_BYTES: u64 = 32 << 10;
/// Writers give up when the segments take this much room together.
pub const MAX_BACKLOG_BYTES: u64 = 8 << 20;
const SEGMENT_EXTENSION: &str = "jsonl";
const DISK_BLOCK_BYTES: u64 = 4096;

/// The environment could name any path, and only what a reader has made is ever removed.
pub fn is_made_by_a_reader(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(PREFIX))
}

pub struct Folder(pub PathBuf);

impl Folder {
    pub fn shared_file(&self) -> PathBuf {
        self.0.join(format!("{PREFIX}shared"))
    }

    /// The reader has it locked for as long as it lives. Its PID would mean nothing in another PID namespace.
    pub fn lock_file(&self) -> PathBuf {
        self.0.join("lock")
    }

    /// A writer that gives up for the backlog makes it.
    pub fn behind_file(&self) -> PathBuf {
        self.0.join("behind")
    }

    pub fn segment(&self, name: &str) -> PathBuf {
        self.0.join(format!("{name}.{SEGMENT_EXTENSION}"))
    }

    pub fn segments(&self) -> Vec<PathBuf> {
        os::paths_in(&self.0).into_iter().filter(|path| path.extension() == Some(SEGMENT_EXTENSION.as_ref())).collect()
    }

    pub fn backlog_bytes(&self) -> u64 {
        let sizes = self.segments().into_iter().filter_map(|path| Some(path.metadata().ok()?.len()));
        sizes.map(|size| size.next_multiple_of(DISK_BLOCK_BYTES)).sum()
    }

    pub fn has_reader_died(&self) -> bool {
        File::open(self.lock_file()).is_ok_and(|file| file.try_lock_shared().is_ok())
    }

    pub fn remove_segments(&self) {
        for path in self.segments() {
            let _ = fs::remove_file(path);
        }
    }
}
