//! Under Windows's display driver model (WDDM), NVML lists processes without sizes. The performance counters behind
//! Task Manager have them. They are read within the list call, so they are paced and watched for hangs as it is.

mod reading;

use std::sync::{Arc, OnceLock, mpsc};

use parking_lot::Mutex;
use vramark_core::Nanos;
use vramark_core::recording::{Identity, Sensors, WddmCounters};

use self::reading::Adapters;
use crate::gpu::{Device, Driver, Failure, ListKind, Memory, PciAddress, Processes};
use crate::gpu::{Row, Subject};
use crate::now;

/// The counters start beside the driver, and leave half of its time for opening the GPUs.
const START_PATIENCE: Nanos = Nanos::millis(1500);

/// What Windows knows an adapter by until it restarts: the high half, then the low.
pub type Luid = (u32, u32);

/// Each instance's name and value. A value that was not valid is `None`.
pub type Instances = Vec<(String, Option<i64>)>;

/// One collection of the counters. Each pair is dedicated memory, then shared.
#[derive(Clone, Default)]
pub struct Collection {
    pub processes: [Instances; 2],
    pub adapters: [Instances; 2],
}

pub trait Counters: Send + Sync {
    fn collect(&self) -> Result<Collection, String>;
    fn address(&self, adapter: Luid) -> Option<PciAddress>;
}

/// The counters, or why there are none.
pub type Started = Result<Box<dyn Counters>, String>;

/// The driver that `load` gives, with the counters that `start` gives behind its process lists.
pub fn beside(
    start: fn() -> Started,
    load: impl FnOnce() -> Result<Arc<dyn Driver>, Failure>,
) -> Result<Arc<dyn Driver>, Failure> {
    let (counters, deadline) = (Arc::new(OnceLock::new()), now() + START_PATIENCE);
    let (own, (done, waiting)) = (counters.clone(), mpsc::channel());
    if let Err(error) = crate::spawn("vramark-counters", move || _ = done.send(own.set(start()).is_ok())) {
        _ = counters.set(Err(error.to_string()));
    }
    let driver = load()?;
    _ = waiting.recv_timeout((deadline - now()).into());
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
        let (counters, only) = (self.counters.clone(), self.count() == Ok(1));
        Ok(Arc::new(WddmDevice { address: device.pci_address(), device, counters, only, adapter: Mutex::default() }))
    }
}

struct WddmDevice {
    device: Arc<dyn Device>,
    counters: Arc<OnceLock<Started>>,
    address: Option<PciAddress>,
    /// The driver has no other GPU.
    only: bool,
    /// The latest match. A driver that restarts gets a new LUID.
    adapter: Mutex<Option<Luid>>,
}

impl WddmDevice {
    fn count(&self, found: &Processes) -> Result<Processes, String> {
        let counters = self.counters.get().ok_or("they were slow to start")?.as_ref()?;
        let adapters = Adapters::parse(&counters.collect()?);
        let known = self.adapter.lock().filter(|&luid| adapters.has(luid));
        let luid = match known {
            Some(luid) => luid,
            None => adapters.find(self.address, self.only, &found.listed, |luid| counters.address(luid))?,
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
        Ok(self.count(&found).unwrap_or_else(|failure| Processes { counters: failed(failure), ..found }))
    }

    fn sensors(&self) -> Sensors {
        self.device.sensors()
    }

    fn fields(&self, names: &[&str], subject: Subject, alive: &dyn Fn()) -> Result<Row, Failure> {
        self.device.fields(names, subject, alive)
    }
}
