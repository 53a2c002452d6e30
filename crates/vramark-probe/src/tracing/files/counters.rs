//! The file of counters that a traced tree shares with vramark.

use std::env;
use std::fs::{File, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::SeqCst;

use memmap2::{MmapOptions, MmapRaw};
use tempfile::TempDir;
use vramark_core::Bytes;
use vramark_trace::counters::{Counters, MAGIC, SLOTS, ring_offset};
use vramark_trace::journal::Ring;

pub struct Mapping(MmapRaw);

impl Mapping {
    fn new(file: &File, length: u64) -> io::Result<Self> {
        if file.metadata()?.len() < length {
            return Err(io::Error::other("its counters are too short"));
        }
        MmapOptions::new().len(length as usize).map_raw(file).map(Self)
    }

    pub fn open(path: &Path) -> Option<Self> {
        let mapping = Self::new(&File::options().read(true).write(true).open(path).ok()?, length(false)).ok()?;
        (mapping.counters().magic.load(SeqCst) == MAGIC).then_some(mapping)
    }

    pub fn counters(&self) -> &Counters {
        // SAFETY: the mapping lives as long as `self`, is aligned to a page and long enough, and holds only atomics.
        unsafe { &*self.0.as_ptr().cast() }
    }
}

pub struct CountersFile {
    pub path: PathBuf,
    file: File,
    mapped: Mapping,
    _folder: TempDir,
}

impl CountersFile {
    /// It is in the temporary folder, or in shared memory if that has no room.
    pub fn create(limit: u64, keeps_journals: bool) -> io::Result<Self> {
        let create_in = |parent: &Path| Self::create_in(parent, limit, keeps_journals);
        create_in(&env::temp_dir()).or_else(|_| create_in(Path::new("/dev/shm"))).map_err(|error| {
            let size = Bytes(length(keeps_journals));
            let remedy = "set TMPDIR to a folder with room, or raise `ulimit -f`";
            io::Error::other(format!("its counters, a file of {size}, could not be made ({error}); {remedy}"))
        })
    }

    fn create_in(parent: &Path, limit: u64, keeps_journals: bool) -> io::Result<Self> {
        let private = Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix("vramark-").permissions(private).tempdir_in(parent)?;
        let path = std::path::absolute(folder.path().join("counters"))?;
        let file = File::options().read(true).write(true).create_new(true).open(&path)?;
        file.set_permissions(Permissions::from_mode(0o600))?;
        // SAFETY: the descriptor is open. With its space taken in advance, a full disk cannot crash a traced program.
        if let code @ 1.. = unsafe { libc::posix_fallocate(file.as_raw_fd(), 0, size_of::<Counters>() as i64) } {
            return Err(io::Error::from_raw_os_error(code));
        }
        file.set_len(length(keeps_journals))?;
        let created = Self { path, mapped: Mapping::new(&file, length(keeps_journals))?, file, _folder: folder };
        // Older gVisor has no such locks, and no process could take a slot.
        if !created.set_lock(0, libc::F_UNLCK) {
            return Err(io::Error::other("this system has no open file description locks"));
        }
        created.counters().limit.store(limit, SeqCst);
        created.counters().keeps_journals.store(keeps_journals.into(), SeqCst);
        created.counters().magic.store(MAGIC, SeqCst);
        Ok(created)
    }

    pub fn counters(&self) -> &Counters {
        self.mapped.counters()
    }

    /// Only a file that keeps journals has them.
    pub fn ring(&self, slot: usize) -> &Ring {
        assert!(ring_offset(slot + 1) <= self.mapped.0.len());
        // SAFETY: it is within the mapping, which lives as long as `self`, is aligned, and holds only atomics.
        unsafe { &*self.mapped.0.as_ptr().add(ring_offset(slot)).cast() }
    }

    /// Clears a slot if its process has gone, as its free lock shows.
    pub fn reclaim_slot(&self, slot: usize) {
        if self.set_lock(slot, libc::F_WRLCK) {
            self.counters().clear(slot);
            self.set_lock(slot, libc::F_UNLCK);
        }
    }

    fn set_lock(&self, slot: usize, kind: i32) -> bool {
        let lock = libc::flock { l_type: kind as _, l_whence: 0, l_start: slot as _, l_len: 1, l_pid: 0 };
        // SAFETY: the command only reads a `flock`.
        unsafe { libc::fcntl(self.file.as_raw_fd(), libc::F_OFD_SETLK, &lock) == 0 }
    }
}

impl Drop for CountersFile {
    fn drop(&mut self) {
        self.counters().stop_answering();
    }
}

/// The rings take no space until a process claims its own.
fn length(keeps_journals: bool) -> u64 {
    (if keeps_journals { ring_offset(SLOTS) } else { size_of::<Counters>() }) as u64
}
