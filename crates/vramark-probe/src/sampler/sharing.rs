//! The file through which the samplers of a tree share their answers and their time: see `planner/peers.rs`.
//!
//! A process keeps it mapped, and holds no descriptor. One that cannot use it samples on its own.

use std::fs::File;
use std::io::{self, Write};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use memmap2::{MmapOptions, MmapRaw};
use tempfile::TempPath;

use super::shared::Sampler;
use crate::planner::{Peers, Role, SharedState};
use crate::{clock, now, os};

/// Names the file.
const VARIABLE: &str = "VRAMARK_SAMPLERS";
/// Changes with the layout, and with what its words mean.
const MAGIC: u64 = u64::from_le_bytes(*b"vrampee1");

#[repr(C)]
struct Contents {
    magic: AtomicU64,
    /// A process in other ones has another clock, or is shown other PIDs by the driver.
    namespaces: AtomicU64,
    state: SharedState,
}

struct Mapping(MmapRaw);

impl Mapping {
    fn new(file: &File) -> io::Result<Self> {
        if file.metadata()?.len() != size_of::<Contents>() as u64 {
            return Err(io::ErrorKind::InvalidData.into());
        }
        MmapOptions::new().map_raw(file).map(Self)
    }

    fn contents(&self) -> &Contents {
        // SAFETY: the mapping lives as long as `self`, is aligned to a page and long enough, and holds only atomics.
        unsafe { &*self.0.as_ptr().cast() }
    }
}

impl AsRef<SharedState> for Mapping {
    fn as_ref(&self) -> &SharedState {
        &self.contents().state
    }
}

/// Dropping it removes the file. Those who have it mapped go on sharing.
pub struct SharedFile {
    sampler: Arc<Sampler>,
    _path: TempPath,
}

impl Drop for SharedFile {
    fn drop(&mut self) {
        // Windows does not remove a file that is mapped.
        self.sampler.state.lock().planner.set_peers(Peers::default());
    }
}

impl Sampler {
    /// Makes the file, and names it in `command`'s environment. Call it before the first subscription.
    pub(crate) fn share_with(self: &Arc<Self>, command: &mut Command) -> io::Result<SharedFile> {
        let mut file = tempfile::Builder::new().prefix("vramark-samplers-").tempfile()?;
        // With its space taken in advance, a full disk cannot crash whoever writes to the mapping.
        os::without_file_size_signal(|| file.write_all(&vec![0; size_of::<Contents>()]))?;
        let mapping = Mapping::new(file.as_file())?;
        mapping.contents().namespaces.store(os::namespaces(), SeqCst);
        mapping.contents().magic.store(MAGIC, SeqCst);
        command.env(VARIABLE, std::path::absolute(file.path())?);
        self.state.lock().planner.set_peers(Peers::new(Role::Run, Arc::new(mapping), clock::origin()));
        Ok(SharedFile { sampler: self.clone(), _path: file.into_temp_path() })
    }

    /// Joins the samplers of the `vramark run` around this process, if there is one.
    pub(crate) fn join_run(&self) {
        let Some(path) = std::env::var_os(VARIABLE) else { return };
        let file = File::options().read(true).write(true).open(path);
        let Ok(mapping) = file.and_then(|file| Mapping::new(&file)) else { return };
        let Contents { magic, namespaces, .. } = mapping.contents();
        if magic.load(SeqCst) == MAGIC && namespaces.load(SeqCst) == os::namespaces() {
            let peers = Peers::new(Role::Blocks, Arc::new(mapping), clock::origin());
            peers.announce(now());
            self.state.lock().planner.set_peers(peers);
        }
    }
}
