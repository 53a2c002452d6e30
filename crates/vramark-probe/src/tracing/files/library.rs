//! Where the library that programs preload is kept. It stays there: a daemon of the tree may start programs long after
//! vramark has ended.

use std::env;
use std::ffi::CString;
use std::fs::{self, DirBuilder, Permissions};
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use vramark_trace::LIBRARY;

use crate::tracing::availability::{NEEDS, is_available};

const WRITABLE_BY_OTHERS: u32 = 0o022;
const SEARCHABLE_BY_ALL: u32 = 0o011;
const ROOT: u32 = 0;
/// For a root whose own folder is closed to others. The second serves where the first is read-only.
const ROOTS_OPEN_FOLDERS: [&str; 2] = ["/var/cache/vramark", "/tmp/vramark-0"];

/// Unpacks the library, and returns its name for `LD_PRELOAD`.
///
/// The loader complains in any child that cannot read it, and root's children may become any user.
pub fn unpack_library() -> io::Result<PathBuf> {
    if !is_available() {
        return Err(io::Error::other(NEEDS));
    }
    // SAFETY: it cannot fail, and touches no memory.
    let user = unsafe { libc::geteuid() };
    let own = unpack_into_own_folder(user)?;
    if user == ROOT && !is_reachable_by_all(&own) {
        let open = ROOTS_OPEN_FOLDERS.iter().find_map(|folder| unpack_into(Path::new(folder), user).ok());
        return Ok(open.unwrap_or(own));
    }
    Ok(own)
}

fn unpack_into_own_folder(user: u32) -> io::Result<PathBuf> {
    let from =
        |variable, rest| Some(PathBuf::from(env::var_os(variable)?).join(rest)).filter(|path| path.is_absolute());
    let cache = from("XDG_CACHE_HOME", "vramark").or_else(|| from("HOME", ".cache/vramark"));
    let temporary = std::path::absolute(env::temp_dir().join(format!("vramark-{user}"))).ok();
    let mut reasons = Vec::new();
    for folder in [cache, from("XDG_RUNTIME_DIR", "vramark"), temporary].into_iter().flatten() {
        match unpack_into(&folder, user) {
            Ok(path) => return Ok(path),
            Err(error) => reasons.push(format!("{}: {error}", folder.display())),
        }
    }
    Err(io::Error::other(format!(
        "its library has no place ({}); set XDG_CACHE_HOME to a folder of your own",
        reasons.join("; ")
    )))
}

fn is_reachable_by_all(file: &Path) -> bool {
    let is_open =
        |folder: &Path| fs::metadata(folder).is_ok_and(|it| it.mode() & SEARCHABLE_BY_ALL == SEARCHABLE_BY_ALL);
    let is_path_open = |path: &Path| path.ancestors().skip(1).all(is_open);
    is_path_open(file) && file.canonicalize().is_ok_and(|real| is_path_open(&real))
}

fn unpack_into(folder: &Path, user: u32) -> io::Result<PathBuf> {
    prepare(folder, user)?;
    let mut hasher = DefaultHasher::new();
    hasher.write(LIBRARY);
    let name = format!("trace-{:016x}.so", hasher.finish());
    let file = folder.join(&name);
    if fs::read(&file).ok().as_deref() != Some(LIBRARY) {
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        draft.write_all(LIBRARY)?;
        draft.as_file().set_permissions(Permissions::from_mode(0o644))?;
        draft.persist(&file)?;
    }
    // AddressSanitizer's shared runtime stops unless the first library was loaded by a name with "libasan.so" in it,
    // and its static one stops if a mapped file has such a name. A link satisfies both. The check guards the functions
    // that it replaces, of which this library has only `_exit`, and passes that on.
    let link = file.with_extension("not-libasan.so");
    match symlink(&name, &link) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
        _ => Ok(link),
    }
}

/// Makes a folder that everybody can read, only `user` can change, and libraries can be loaded from.
fn prepare(folder: &Path, user: u32) -> io::Result<()> {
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
    if found.mode() & SEARCHABLE_BY_ALL != SEARCHABLE_BY_ALL {
        fs::set_permissions(folder, Permissions::from_mode(0o755))?;
    }
    Ok(())
}
