//! What vramark needs of a GPU vendor's driver. Any of these calls may fail, or never return.

use std::sync::Arc;
use std::time::SystemTime;

use vramark_core::recording::{Cause, Fault, Identity, Sensors, Source, WddmCounters};
use vramark_core::warning::{DriverWarning, Warning};
use vramark_core::{Bytes, Nanos};

#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub cause: Cause,
    pub detail: String,
    /// The call is unsupported because the driver has withdrawn it.
    pub is_deprecated: bool,
}

impl Failure {
    pub fn new(cause: Cause, detail: impl ToString) -> Self {
        Self { cause, detail: detail.to_string(), is_deprecated: false }
    }

    pub fn hung(after: Nanos) -> Self {
        Self::new(Cause::Hung, format!("no answer in {after}"))
    }

    /// A start that was not waited for.
    pub fn slow(after: Nanos) -> Self {
        Self { cause: Cause::Slow, ..Self::hung(after) }
    }

    /// Without `gpu` it concerns the driver as a whole.
    pub fn into_fault(self, t: Nanos, gpu: Option<usize>, source: Source) -> Fault {
        Fault { t, gpu, source, cause: self.cause, detail: self.detail }
    }

    /// The warning for a driver that could not be started.
    pub fn of_driver(&self) -> Warning {
        Warning::Driver(DriverWarning::Unusable { cause: self.cause, detail: self.detail.clone() })
    }

    /// The warning for a call on one GPU, which is given by its label.
    pub fn of_gpu(&self, gpu: String, source: Source) -> Warning {
        Warning::Driver(DriverWarning::GpuFailed { gpu, source, cause: self.cause, detail: self.detail.clone() })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Memory {
    pub total: Bytes,
    pub used: Bytes,
    pub free: Bytes,
    /// Unknown where only the driver's older call answers.
    pub reserved: Option<Bytes>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ListKind {
    Compute,
    Graphics,
    Mps,
}

/// A process as the driver lists it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Listed {
    pub pid: u32,
    pub bytes: Option<Bytes>,
    /// System memory that it holds through the GPU, on Windows.
    pub shared: Option<Bytes>,
}

#[derive(Clone, Debug, Default)]
pub struct Processes {
    /// Those in the list that was asked for.
    pub listed: Vec<Listed>,
    /// Those that only Windows's performance counters show.
    pub only_counted: Vec<Listed>,
    /// What else the counters said.
    pub counters: Option<WddmCounters>,
}

impl From<Vec<Listed>> for Processes {
    fn from(listed: Vec<Listed>) -> Self {
        Self { listed, ..Self::default() }
    }
}

/// Windows gives no domain, and NVML no function.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PciAddress {
    pub bus: u32,
    pub device: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Whole(i128),
    /// Printed with two decimals.
    Real(f64),
    Text(String),
    /// With the word for it.
    Flag(bool, &'static str),
    Time(SystemTime),
}

/// One value for each field asked for.
pub type Row = Vec<Result<Value, Failure>>;

/// What a row is about, beside its GPU.
#[derive(Clone, Copy)]
pub struct Subject {
    pub time: SystemTime,
    pub process: Option<Listed>,
}

pub trait Driver: Send + Sync {
    fn version(&self) -> Option<String>;
    /// The newest CUDA that it runs.
    fn cuda_version(&self) -> Option<String>;
    fn count(&self) -> Result<u32, Failure>;
    fn open(&self, index: u32) -> Result<Arc<dyn Device>, Failure>;
}

/// A GPU, or a MIG instance.
pub trait Device: Send + Sync {
    /// Its index, UUID and name, as found when it was opened.
    fn identity(&self) -> Identity;
    fn pci_address(&self) -> Option<PciAddress>;
    /// Whether it is known to be in TCC mode, where the driver manages its memory and Windows does not.
    fn bypasses_wddm(&self) -> bool;
    /// Its MIG GPU instances. Where there are any, programs run on them and not on the GPU itself.
    fn instances(&self) -> Vec<Arc<dyn Device>>;
    fn memory(&self) -> Result<Memory, Failure>;
    fn processes(&self, kind: ListKind) -> Result<Processes, Failure>;
    fn sensors(&self) -> Sensors;
    /// The energy counter, in millijoules.
    fn energy(&self) -> Option<u64>;
    /// A row of a query, for fields by nvidia-smi's names.
    fn fields(&self, names: &[&str], subject: Subject) -> Result<Row, Failure>;
    /// Returns once the system's counters have started or failed to, if its lists get their sizes from those.
    fn await_counters(&self) {}
}

/// The GPUs that a user asked for, by index or by the start of a UUID. Empty means all.
#[derive(Clone, Debug, Default)]
pub struct Selection(pub Vec<String>);

impl Selection {
    fn matches(choice: &str, gpu: &Identity) -> bool {
        let is_named = |uuid: &str| uuid.to_lowercase().starts_with(&choice.to_lowercase());
        let is_start_of_uuid = choice.len() > "GPU-".len() && gpu.uuids().any(is_named);
        choice.parse() == Ok(gpu.index) || is_start_of_uuid
    }

    pub fn includes(&self, gpu: &Identity) -> bool {
        self.0.is_empty() || self.0.iter().any(|choice| Self::matches(choice, gpu))
    }

    /// Whether the GPU must be opened to tell. Opening one can take seconds.
    pub fn may_include(&self, index: u32) -> bool {
        self.0.is_empty() || self.0.iter().any(|choice| choice.parse::<u32>().ok().is_none_or(|chosen| chosen == index))
    }

    /// The first choice that names none of `gpus`.
    pub fn unmatched(&self, gpus: &[Identity]) -> Option<&str> {
        self.0.iter().map(String::as_str).find(|choice| !gpus.iter().any(|gpu| Self::matches(choice, gpu)))
    }
}
