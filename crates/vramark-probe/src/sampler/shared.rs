//! The sampler's locks and signals.

use parking_lot::{Condvar, Mutex};

use super::state::State;
use crate::gpu::Selection;
use crate::host::HostMeter;
use crate::tree::{ExitWatch, Root, Tree};

pub struct Sampler {
    pub(super) state: Mutex<State>,
    pub(super) wake_driver_thread: Condvar,
    pub(super) wake_host_thread: Condvar,
    /// Wakes the callers who wait for any of the threads.
    pub(super) wake_callers: Condvar,
    pub(super) selection: Selection,
    pub(super) root: Root,
    pub tree: Mutex<Tree>,
    pub(super) exits: Mutex<ExitWatch>,
    pub(super) host: Mutex<HostMeter>,
}

impl Sampler {
    pub(crate) fn has_selection(&self) -> bool {
        !self.selection.0.is_empty()
    }

    pub(super) fn without_driver(root: Root, selection: Selection) -> Self {
        Self {
            state: Mutex::default(),
            wake_driver_thread: Condvar::new(),
            wake_host_thread: Condvar::new(),
            wake_callers: Condvar::new(),
            selection,
            root,
            tree: Mutex::new(Tree::new(root)),
            exits: Mutex::default(),
            host: Mutex::default(),
        }
    }
}
