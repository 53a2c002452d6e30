//! What was found when the driver was started.

use std::sync::Arc;

use vramark_core::recording::Identity;

use crate::gpu::{Device, Failure};

/// A physical GPU.
#[derive(Clone)]
pub struct Board {
    pub index: u32,
    pub device: Result<Arc<dyn Device>, Failure>,
    pub instances: Vec<Arc<dyn Device>>,
}

impl Board {
    pub fn identity(&self) -> Identity {
        match &self.device {
            Ok(device) => device.identity(),
            Err(_) => Identity { index: self.index, ..Identity::default() },
        }
    }
}

#[derive(Clone)]
pub struct Inventory {
    pub version: Option<String>,
    pub cuda_version: Option<String>,
    pub count: u32,
    /// Those that the selection may include, by index.
    pub boards: Vec<Board>,
}

impl Inventory {
    /// Of the GPUs and of their MIG instances.
    pub(super) fn identities(&self) -> Vec<Identity> {
        let instances = self.boards.iter().flat_map(|board| &board.instances).map(|instance| instance.identity());
        self.boards.iter().map(Board::identity).chain(instances).collect()
    }

    pub(super) fn add_or_replace(&mut self, board: Board) {
        match self.boards.binary_search_by_key(&board.index, |known| known.index) {
            Ok(at) => self.boards[at] = board,
            Err(at) => self.boards.insert(at, board),
        }
    }
}
