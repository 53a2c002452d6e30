//! Unix's names for open descriptors: `/dev/stdout`, `/dev/fd/3`, `/proc/1/fd/1`, and links to them.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, FromRawFd, RawFd};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

/// As many symbolic links as Linux follows.
const MAX_LINKS: usize = 40;

pub struct Descriptor {
    path: PathBuf,
    /// `None` if it is another process's.
    own_number: Option<RawFd>,
}

impl Descriptor {
    pub fn named_by(path: &Path) -> Option<Self> {
        let mut path = std::path::absolute(path).ok()?;
        for _ in 0..MAX_LINKS {
            let folder = path.parent()?.canonicalize().ok()?;
            let is_dev_fd = folder == Path::new("/dev/fd");
            if is_dev_fd || (folder.starts_with("/proc") && folder.ends_with("fd")) {
                let number = path.file_name()?.to_str()?.parse().ok()?;
                let is_own = is_dev_fd || fs::canonicalize("/proc/self").is_ok_and(|own| folder.starts_with(own));
                return Some(Self { path, own_number: is_own.then_some(number) });
            }
            path = folder.join(fs::read_link(&path).ok()?);
        }
        None
    }

    pub fn is_stdout(&self) -> bool {
        self.own_number == Some(libc::STDOUT_FILENO)
    }

    /// Fails unless it is open, and open for writing.
    pub fn check(&self) -> io::Result<()> {
        let Some(number) = self.own_number else { return fs::metadata(&self.path).map(drop) };
        // SAFETY: it only asks for a descriptor's flags.
        match unsafe { libc::fcntl(number, libc::F_GETFL) } {
            -1 => Err(io::Error::other("that descriptor is not open")),
            flags if flags & libc::O_ACCMODE == libc::O_RDONLY => Err(io::Error::other("it is open only for reading")),
            _ => Ok(()),
        }
    }

    /// A copy of a descriptor shares its position, so what the command and the shell write stays in order. A pipe or
    /// a terminal has no position, and is opened anew, since the command may have made the original non-blocking.
    pub fn open(&self) -> io::Result<File> {
        self.check()?;
        let kind = fs::metadata(&self.path)?.file_type();
        match self.own_number {
            Some(number) if !kind.is_fifo() && !kind.is_char_device() => duplicate(number),
            _ => File::options().append(true).open(&self.path),
        }
    }
}

fn duplicate(number: RawFd) -> io::Result<File> {
    // SAFETY: the call touches no memory.
    match unsafe { libc::fcntl(number, libc::F_DUPFD_CLOEXEC, 3) } {
        -1 => Err(io::Error::last_os_error()),
        // SAFETY: the copy is open, and nobody else has it.
        copy => Ok(unsafe { File::from_raw_fd(copy) }),
    }
}

/// Copies of standard output and standard error, if they are open.
pub fn standard_outputs() -> impl Iterator<Item = File> {
    let copies = [io::stdout().as_fd().try_clone_to_owned(), io::stderr().as_fd().try_clone_to_owned()];
    copies.into_iter().flatten().map(File::from)
}
