//! The tracer's two files: the library that programs preload, and the counters that they share with vramark.

use std::env;
use std::ffi::CString;
use std::fs::{self, DirBuilder, File, Permissions};
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::SeqCst;

use memmap2::{MmapOptions, MmapRaw};
use tempfile::TempDir;
use vramark_trace::LIBRARY;
use vramark_trace::counters::{Counters, MAGIC};

use super::availability::{NEEDS, is_available};

const WRITABLE_BY_OTHERS: u32 = 0o022;

/// Unpacks the library, and leaves it there: a daemon of the tree may start programs long after vramark has ended.
pub fn library() -> io::Result<PathBuf> {
    if !is_available() {
        return Err(io::Error::other(NEEDS));
    }
    // SAFETY: it cannot fail, and touches no memory.
    let user = unsafe { libc::geteuid() };
    let from =
        |variable, rest| Some(PathBuf::from(env::var_os(variable)?).join(rest)).filter(|path| path.is_absolute());
    let cache = from("XDG_CACHE_HOME", "vramark").or_else(|| from("HOME", ".cache/vramark"));
    let temporary = std::path::absolute(env::temp_dir().join(format!("vramark-{user}"))).ok();
    let mut reasons = Vec::new();
    for folder in [cache, from("XDG_RUNTIME_DIR", "vramark"), temporary].into_iter().flatten() {
        match unpack(&folder, user) {
            Ok(path) => return Ok(path),
            Err(error) => reasons.push(format!("{}: {error}", folder.display())),
        }
    }
    Err(io::Error::other(format!(
        "its library has no place ({}); set XDG_CACHE_HOME to a folder of your own",
        reasons.join("; ")
    )))
}

fn unpack(folder: &Path, user: u32) -> io::Result<PathBuf> {
    if folder.as_os_str().as_bytes().iter().any(|byte| b" :$".contains(byte)) {
        return Err(io::Error::other("LD_PRELOAD cannot name a path with a space, a colon or a dollar sign"));
    }
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let found = fs::symlink_metadata(folder)?;
    if !found.is_dir() || found.uid() != user || found.mode() & WRITABLE_BY_OTHERS != 0 {
        return Err(io::Error::other("others could change what is in it"));
    }
    let name = CString::new(folder.as_os_str().as_bytes())?;
    // SAFETY: the name is a C string, and `statvfs` is plain data.
    let forbidden = unsafe {
        let mut system: libc::statvfs = std::mem::zeroed();
        libc::statvfs(name.as_ptr(), &mut system) == 0 && system.f_flag & libc::ST_NOEXEC != 0
    };
    if forbidden {
        return Err(io::Error::other("it is mounted noexec"));
    }
    let mut hasher = DefaultHasher::new();
    hasher.write(LIBRARY);
    let path = folder.join(format!("trace-{:016x}.so", hasher.finish()));
    if fs::read(&path).ok().as_deref() != Some(LIBRARY) {
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        draft.write_all(LIBRARY)?;
        draft.persist(&path)?;
    }
    Ok(path)
}

pub struct Mapping(MmapRaw);

impl Mapping {
    fn new(file: &File) -> io::Result<Self> {
        if file.metadata()?.len() < size_of::<Counters>() as u64 {
            return Err(io::Error::other("its counters are too short"));
        }
        MmapOptions::new().len(size_of::<Counters>()).map_raw(file).map(Self)
    }

    pub fn open(path: &Path) -> Option<Self> {
        let mapping = Self::new(&File::options().read(true).write(true).open(path).ok()?).ok()?;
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
    pub fn create(limit: u64) -> io::Result<Self> {
        let folder =
            tempfile::Builder::new().prefix("vramark-").permissions(Permissions::from_mode(0o700)).tempdir()?;
        let path = std::path::absolute(folder.path().join("counters"))?;
        let file = File::options().read(true).write(true).create_new(true).open(&path)?;
        file.set_permissions(Permissions::from_mode(0o600))?;
        // SAFETY: the descriptor is open. With its space taken in advance, a full disk cannot crash a traced program.
        if let code @ 1.. = unsafe { libc::posix_fallocate(file.as_raw_fd(), 0, size_of::<Counters>() as i64) } {
            return Err(io::Error::from_raw_os_error(code));
        }
        let created = Self { path, mapped: Mapping::new(&file)?, file, _folder: folder };
        // Older gVisor has no such locks, and no process could take a slot.
        if !created.set_lock(0, libc::F_UNLCK) {
            return Err(io::Error::other("this system has no open file description locks"));
        }
        created.counters().limit.store(limit, SeqCst);
        created.counters().magic.store(MAGIC, SeqCst);
        Ok(created)
    }

    pub fn counters(&self) -> &Counters {
        self.mapped.counters()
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
        self.counters().answering.store(0, SeqCst);
    }
}
