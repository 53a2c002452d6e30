//! Wraps a driver, so that its process lists get their sizes from the counters.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use vramark_core::recording::{Identity, Sensors, WddmCounters};

use super::adapters::Adapters;
use crate::gpu::{Device, Driver, Failure, ListKind, Memory, PciAddress, Processes, Row, Subject};
use crate::os::gpu_counters::{Luid, Started};
use crate::spawn;

/// The driver that `load_driver` gives, with the counters behind its process lists. They start beside it.
pub fn with_counters(
    start_counters: fn() -> Started,
    load_driver: impl FnOnce() -> Result<Arc<dyn Driver>, Failure>,
) -> Result<Arc<dyn Driver>, Failure> {
    let counters = Arc::new(OnceLock::new());
    let shared = counters.clone();
    let start = move || _ = shared.set(start_counters());
    if let Err(error) = spawn("vramark-counters", start) {
        _ = counters.set(Err(error.to_string()));
    }
    let driver = load_driver()?;
    Ok(Arc::new(WddmDriver { driver, counters }))
}

struct WddmDriver {
    driver: Arc<dyn Driver>,
    counters: Arc<OnceLock<Started>>,
}

impl Driver for WddmDriver {
    fn version(&self) -> Option<String> {
        self.driver.version()
    }

    fn cuda_version(&self) -> Option<String> {
        self.driver.cuda_version()
    }

    fn count(&self) -> Result<u32, Failure> {
        self.driver.count()
    }

    fn open(&self, index: u32) -> Result<Arc<dyn Device>, Failure> {
        let device = self.driver.open(index)?;
        if device.bypasses_wddm() {
            return Ok(device);
        }
        Ok(Arc::new(WddmDevice {
            address: device.pci_address(),
            device,
            counters: self.counters.clone(),
            is_only_gpu: self.count() == Ok(1),
            adapter: Mutex::default(),
        }))
    }
}

struct WddmDevice {
    device: Arc<dyn Device>,
    counters: Arc<OnceLock<Started>>,
    address: Option<PciAddress>,
    is_only_gpu: bool,
    /// The latest match. A driver that restarts gets a new LUID.
    adapter: Mutex<Option<Luid>>,
}

impl WddmDevice {
    fn with_sizes(&self, found: &Processes) -> Result<Processes, String> {
        let counters = self.counters.get().ok_or("they were slow to start")?.as_ref()?;
        let adapters = Adapters::parse(&counters.collect()?);
        let known = self.adapter.lock().filter(|&luid| adapters.has(luid));
        let luid = match known {
            Some(luid) => luid,
            None => adapters.find(self.address, self.is_only_gpu, &found.listed, |luid| counters.address(luid))?,
        };
        *self.adapter.lock() = Some(luid);
        let card = self.device.memory().map_err(|failure| format!("the card's size is unknown: {}", failure.detail))?;
        Ok(adapters.fill(luid, &found.listed, card.total))
    }
}

impl Device for WddmDevice {
    fn identity(&self) -> Identity {
        self.device.identity()
    }

    fn pci_address(&self) -> Option<PciAddress> {
        self.address
    }

    fn bypasses_wddm(&self) -> bool {
        false
    }

    fn instances(&self) -> Vec<Arc<dyn Device>> {
        self.device.instances()
    }

    fn memory(&self) -> Result<Memory, Failure> {
        self.device.memory()
    }

    /// The counters do not tell kinds of process apart, so they all come with the compute list.
    fn processes(&self, kind: ListKind) -> Result<Processes, Failure> {
        let found = self.device.processes(kind)?;
        if kind != ListKind::Compute || found.listed.iter().any(|process| process.bytes.is_some()) {
            return Ok(found);
        }
        let failed = |failure| Some(WddmCounters { failure: Some(failure), ..WddmCounters::default() });
        Ok(self.with_sizes(&found).unwrap_or_else(|failure| Processes { counters: failed(failure), ..found }))
    }

    fn sensors(&self) -> Sensors {
        self.device.sensors()
    }

    fn energy(&self) -> Option<u64> {
        self.device.energy()
    }

    fn fields(&self, names: &[&str], subject: Subject) -> Result<Row, Failure> {
        self.device.fields(names, subject)
    }

    fn await_counters(&self) {
        self.counters.wait();
    }
}
