//! Starts the driver and opens each GPU on a thread of its own, so that a slow or hanging one hides no other.

use std::sync::Arc;

use parking_lot::MutexGuard;
use vramark_core::recording::{Cause, Fault, MAX_GPUS, Record, Source};

use super::inventory::{Board, Inventory};
use super::shared::Sampler;
use super::state::State;
use crate::gpu::{Driver, Failure, OPEN_TIMEOUT, Selection};
use crate::nvml::Nvml;
use crate::tree::Root;
use crate::{now, os, spawn, wddm};

/// A recording must have room for each GPU's MIG instances, of which there can be seven.
const MAX_BOARDS: u32 = MAX_GPUS as u32 / 8;

#[derive(Debug, thiserror::Error)]
#[error("--gpu {choice}: there is no such GPU among the {count} here; `vramark` lists them")]
pub struct NoSuchGpu {
    choice: String,
    count: u32,
}

/// Loads and starts this machine's driver.
fn load_driver() -> Result<Arc<dyn Driver>, Failure> {
    let load_nvml = || -> Result<Arc<dyn Driver>, Failure> { Ok(Arc::new(Nvml::load()?)) };
    match os::GPU_COUNTERS {
        Some(start_counters) => wddm::with_counters(start_counters, load_nvml),
        None => load_nvml(),
    }
}

impl State {
    fn driver_answered(&mut self, inventory: Result<Inventory, Failure>) {
        let record = match &inventory {
            Ok(inventory) => Record::Driver { version: inventory.version.clone().unwrap_or_default() },
            Err(Failure { cause, detail, .. }) => {
                self.opening.deadline = None;
                Record::Fault(Fault {
                    t: now(),
                    gpu: None,
                    source: Source::Open,
                    cause: *cause,
                    detail: detail.clone(),
                })
            }
        };
        self.publish(&record);
        self.opening.record = Some(record);
        self.opening.inventory = Some(inventory);
    }

    /// Watches what is selected of a board, the first of that under `placeholder`'s number if there is one.
    /// Returns the number under which the board was recorded as unusable, if it was.
    fn add_board(&mut self, board: Board, selection: &Selection, mut placeholder: Option<usize>) -> Option<usize> {
        if let Some(Ok(inventory)) = &mut self.opening.inventory {
            inventory.add_or_replace(board.clone());
        }
        let identity = board.identity();
        let is_selected = selection.includes(&identity);
        match board.device {
            Ok(whole) => {
                let devices = if board.instances.is_empty() { vec![whole] } else { board.instances };
                for device in devices {
                    if is_selected || selection.includes(&device.identity()) {
                        let gpu = self.planner.add(device.identity(), placeholder.take());
                        self.devices.insert(gpu, device);
                    }
                }
                None
            }
            Err(failure) if is_selected => {
                let gpu = self.planner.add(identity, placeholder);
                self.planner.could_not_open(gpu, now(), failure);
                Some(gpu)
            }
            Err(_) => None,
        }
    }

    fn give_up_on_pending_boards(&mut self, selection: &Selection) {
        for index in Vec::from_iter(self.opening.pending.keys().copied()) {
            let board = Board { index, device: Err(Failure::hung(OPEN_TIMEOUT)), instances: Vec::new() };
            let placeholder = self.add_board(board, selection, None);
            self.opening.pending.insert(index, placeholder);
        }
        self.publish_planners_records();
    }
}

impl Sampler {
    /// Starts the driver in the background. `root` says whose processes are measured.
    pub fn new(root: Root, selection: Selection) -> Arc<Self> {
        let sampler = Arc::new(Self::without_driver(root, selection));
        sampler.state.lock().opening.deadline = Some(now() + OPEN_TIMEOUT);
        let opener = sampler.clone();
        let open = move || {
            if let Err(failure) = opener.open_driver() {
                opener.driver_failed(failure);
            }
        };
        if let Err(error) = spawn("vramark-open", open) {
            sampler.driver_failed(Failure::new(Cause::Failed, error));
        }
        sampler
    }

    /// For questions about every GPU, with no program in mind.
    pub fn of_all_gpus() -> Arc<Self> {
        Self::new(Root::Nobody, Selection::default())
    }

    pub fn inventory(&self) -> Result<Inventory, Failure> {
        let mut state = self.state.lock();
        self.await_opening(&mut state);
        state.opening.inventory.clone().unwrap_or_else(|| Err(Failure::hung(OPEN_TIMEOUT)))
    }

    /// There are none without a driver.
    pub fn boards(&self) -> Vec<Board> {
        self.inventory().map(|inventory| inventory.boards).unwrap_or_default()
    }

    /// Fails if the driver works, and lacks one of the selected GPUs.
    pub fn check_selection(&self) -> Result<(), NoSuchGpu> {
        let Ok(Inventory { boards, count, .. }) = self.inventory() else { return Ok(()) };
        let instances = boards.iter().flat_map(|board| &board.instances).map(|instance| instance.identity());
        let found: Vec<_> = boards.iter().map(Board::identity).chain(instances).collect();
        match self.selection.unmatched(&found) {
            Some(choice) => Err(NoSuchGpu { choice: choice.into(), count }),
            None => Ok(()),
        }
    }

    /// Waits until everything is open or the deadline has passed. What opens later is watched from then on.
    pub(super) fn await_opening(&self, state: &mut MutexGuard<State>) {
        while let Some(deadline) = state.opening.deadline {
            if state.opening.inventory.is_some() && state.opening.pending.is_empty() {
                state.opening.deadline = None;
            } else if now() < deadline {
                self.wake_callers.wait_for(state, (deadline - now()).into());
            } else if state.opening.inventory.is_none() {
                state.driver_answered(Err(Failure::hung(OPEN_TIMEOUT)));
            } else {
                state.give_up_on_pending_boards(&self.selection);
                state.opening.deadline = None;
            }
        }
    }

    fn driver_failed(&self, failure: Failure) {
        self.state.lock().driver_answered(Err(failure));
        self.wake_callers.notify_all();
    }

    fn open_driver(self: &Arc<Self>) -> Result<(), Failure> {
        let driver = load_driver()?;
        let count = driver.count()?.min(MAX_BOARDS);
        if count == 0 {
            return Err(Failure::new(Cause::NoGpus, "it counts 0"));
        }
        let indexes: Vec<u32> = (0..count).filter(|&index| self.selection.may_include(index)).collect();
        let inventory =
            Inventory { version: driver.version(), cuda_version: driver.cuda_version(), count, boards: Vec::new() };
        let mut state = self.state.lock();
        state.driver_answered(Ok(inventory));
        state.opening.pending = indexes.iter().map(|&index| (index, None)).collect();
        drop(state);
        self.wake_callers.notify_all();

        // This thread has nothing else to do, so it takes the first.
        let Some((&first, others)) = indexes.split_first() else { return Ok(()) };
        for &index in others {
            let sampler = self.clone();
            let driver = driver.clone();
            spawn("vramark-open", move || sampler.open_board(&*driver, index))
                .map_err(|error| Failure::new(Cause::Failed, error))?;
        }
        self.open_board(&*driver, first);
        Ok(())
    }

    fn open_board(self: &Arc<Self>, driver: &dyn Driver, index: u32) {
        let device = driver.open(index);
        let instances = device.as_ref().map(|device| device.instances()).unwrap_or_default();
        let mut state = self.state.lock();
        let placeholder = state.opening.pending.remove(&index).flatten();
        state.add_board(Board { index, device, instances }, &self.selection, placeholder);
        state.publish_planners_records();
        if !state.subscribers.is_empty() {
            self.ensure_threads(&mut state);
        }
        self.wake_callers.notify_all();
    }
}
