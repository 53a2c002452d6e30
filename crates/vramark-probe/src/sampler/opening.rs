//! Starts the driver and opens each GPU on a thread of its own, so that a slow or hanging one hides no other.

use std::sync::Arc;

use parking_lot::MutexGuard;
use vramark_core::recording::{Cause, Fault, MAX_GPUS, Record, Source};

use super::inventory::{Board, Inventory};
use super::patience::{Interrupted, Patience, Progress, Waiter};
use super::shared::Sampler;
use super::state::{Opening, State};
use crate::gpu::{Driver, Failure, Selection};
use crate::nvml::Nvml;
use crate::tree::Root;
use crate::{now, os, spawn, wddm};

/// A recording must have room for each GPU's MIG instances, of which there can be seven.
const MAX_BOARDS: u32 = MAX_GPUS as u32 / 8;

const NOTE: &str = "waiting up to a minute for the driver to start. On Linux, persistence mode (sudo nvidia-smi -pm 1) \
                    keeps it started.";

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

impl Opening {
    /// `None` once there is nothing more to wait for.
    fn progress(&self) -> Option<Progress> {
        let awaits_the_system = match &self.inventory {
            None => true,
            Some(Ok(_)) => self.awaiting_counters > 0,
            Some(Err(_)) => return None,
        };
        let last_answer_at = if awaits_the_system { None } else { self.last_opened_at };
        let is_done = !awaits_the_system && self.pending.is_empty();
        (!is_done).then_some(Progress { began: self.began, last_answer_at, silent_gpus: self.pending.len() })
    }

    /// What has been found so far, with whatever has yet to answer as hung.
    fn inventory_so_far(&self) -> Result<Inventory, Failure> {
        let hung = || Failure::hung(now() - self.began);
        let mut inventory = self.inventory.clone().ok_or_else(hung)??;
        for &index in self.pending.keys() {
            inventory.add_or_replace(Board { index, device: Err(hung()), instances: Vec::new() });
        }
        Ok(inventory)
    }

    /// Whether it is not yet known which GPUs are to be watched: a UUID shows only when its GPU is open.
    fn lacks_the_selection(&self, selection: &Selection) -> bool {
        match self.inventory_so_far() {
            Ok(inventory) => !self.pending.is_empty() && selection.unmatched(&inventory.identities()).is_some(),
            Err(_) => self.inventory.is_none(),
        }
    }
}

impl State {
    fn driver_answered(&mut self, inventory: Result<Inventory, Failure>) {
        let record = match &inventory {
            Ok(inventory) => Record::Driver { version: inventory.version.clone().unwrap_or_default() },
            Err(failure) => Record::Fault(failure.clone().into_fault(now(), None, Source::Open)),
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
                let is_late = placeholder.is_some();
                for device in devices {
                    if is_selected || selection.includes(&device.identity()) {
                        let gpu = self.planner.add(device.identity(), placeholder.take());
                        self.devices.insert(gpu, device.clone());
                        // The placeholder's fault covers only the first of a GPU's MIG instances.
                        if is_late && device.identity().mig.is_some() {
                            let slow = Failure::slow(now() - self.opening.began);
                            self.planner.records.push(Record::Fault(slow.into_fault(now(), Some(gpu), Source::Open)));
                        }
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

    /// Gives each GPU that is still being opened a place in the recordings, as slow. It is watched once it is open.
    pub(super) fn add_placeholders(&mut self, selection: &Selection) {
        for (index, placeholder) in self.opening.pending.clone() {
            if placeholder.is_none() {
                let slow = Failure::slow(now() - self.opening.began);
                let placeholder =
                    self.add_board(Board { index, device: Err(slow), instances: Vec::new() }, selection, None);
                self.opening.pending.insert(index, placeholder);
            }
        }
        self.publish_planners_records();
    }

    /// For a measurement that starts without the driver.
    pub(super) fn slow_start(&self, selection: &Selection) -> Option<Fault> {
        let slow = || Failure::slow(now() - self.opening.began).into_fault(now(), None, Source::Open);
        (self.opening.progress().is_some() && self.opening.lacks_the_selection(selection)).then(slow)
    }

    /// For a measurement that ends: what has still not started.
    pub(super) fn hung_starts(&mut self, selection: &Selection) -> Vec<Fault> {
        self.add_placeholders(selection);
        let hung = |gpu| Failure::hung(now() - self.opening.began).into_fault(now(), gpu, Source::Open);
        let mut faults: Vec<Fault> = self.opening.pending.values().flatten().map(|&gpu| hung(Some(gpu))).collect();
        if self.slow_start(selection).is_some() {
            faults.push(hung(None));
        }
        faults
    }
}

impl Sampler {
    /// Starts the driver in the background. `root` says whose processes are measured.
    pub fn new(root: Root, selection: Selection) -> Arc<Self> {
        let sampler = Arc::new(Self::without_driver(root, selection));
        sampler.state.lock().opening.began = now();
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

    /// Waits for the driver and the GPUs to start. The time counts from the sampler's own start, so a hang is waited
    /// for only once. What opens later is watched from then on.
    pub fn await_start(&self, patience: Patience, waiter: &dyn Waiter) -> Result<(), Interrupted> {
        let mut state = self.state.lock();
        let asked_at = now();
        self.wait_for_driver(&mut state, patience, waiter, NOTE, |state| state.opening.progress())?;
        if patience == Patience::Brief {
            state.opening.time_held = now() - asked_at;
        }
        Ok(())
    }

    pub fn inventory(&self, waiter: &dyn Waiter) -> Result<Inventory, Failure> {
        // The waiter knows if it was interrupted.
        _ = self.await_start(Patience::Full, waiter);
        self.state.lock().opening.inventory_so_far()
    }

    /// There are none without a driver.
    pub fn boards(&self, waiter: &dyn Waiter) -> Vec<Board> {
        self.inventory(waiter).map(|inventory| inventory.boards).unwrap_or_default()
    }

    /// Fails if every GPU is open, and one of those selected is not among them.
    pub fn check_selection(&self) -> Result<(), NoSuchGpu> {
        let state = self.state.lock();
        let Ok(inventory) = state.opening.inventory_so_far() else { return Ok(()) };
        match self.selection.unmatched(&inventory.identities()) {
            Some(choice) if state.opening.pending.is_empty() => {
                Err(NoSuchGpu { choice: choice.into(), count: inventory.count })
            }
            _ => Ok(()),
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
        state.add_board(Board { index, device: device.clone(), instances }, &self.selection, placeholder);
        state.publish_planners_records();
        if !state.subscribers.is_empty() {
            self.ensure_threads(&mut state);
        }
        if let Ok(device) = device {
            state.opening.last_opened_at = Some(now());
            state.opening.awaiting_counters += 1;
            MutexGuard::unlocked(&mut state, || device.await_counters());
            state.opening.awaiting_counters -= 1;
        }
        self.wake_callers.notify_all();
    }
}
