//! Opens a file that a user has named for a result. A stream is only ever added to, however it is named.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::Path;

use same_file::Handle;

use crate::os;

pub enum Opened {
    /// A regular file, whose contents the result is to replace. They are still there.
    Replaceable(File),
    /// A pipe, a device, or a file that a descriptor already leads to. It must not be emptied or sought in.
    Stream(File),
}

/// Creates the file if need be. For a pipe, it waits for a reader.
pub fn open(path: &Path) -> io::Result<Opened> {
    if let Some(descriptor) = os::Descriptor::named_by(path) {
        return descriptor.open().map(Opened::Stream);
    }
    for stream in os::standard_outputs() {
        if is_same_file(path, &stream) {
            return Ok(Opened::Stream(stream));
        }
    }
    let file = File::options().write(true).create(true).truncate(false).open(path)?;
    let is_regular = file.metadata().is_ok_and(|found| found.is_file());
    Ok(if is_regular { Opened::Replaceable(file) } else { Opened::Stream(file) })
}

/// Opens the file, and empties it unless it is a stream.
pub fn create(path: &Path) -> io::Result<File> {
    match open(path)? {
        Opened::Replaceable(file) => file.set_len(0).map(|()| file),
        Opened::Stream(stream) => Ok(stream),
    }
}

/// What is equal for all the names of a regular file. `None` for anything else, which opening could disturb.
pub fn identity(path: &Path) -> Option<Handle> {
    if fs::metadata(path).ok()?.is_file() { Handle::from_path(path).ok() } else { None }
}

/// Marks a file as being written. Returns false if another vramark has done so.
pub fn claim(file: &File) -> bool {
    // Where locks are more than advice, one would keep readers from a growing recording.
    !(cfg!(unix) && matches!(file.try_lock(), Err(TryLockError::WouldBlock)))
}

pub(crate) fn is_same_file(path: &Path, file: &File) -> bool {
    identity(path).is_some_and(|named| file.try_clone().and_then(Handle::from_file).is_ok_and(|open| open == named))
}
