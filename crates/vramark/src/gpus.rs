//! The GPUs as they are now.

use vramark_core::status::{GpuStatus, ProcessStatus};
use vramark_probe::query;

use crate::figures::count;
use crate::process::{Caller, this_process};
use crate::{Error, ErrorKind};

/// A GPU, or a MIG instance, at one moment.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Gpu {
    /// nvidia-smi's number for it. CUDA may number it differently, so match a CUDA device by its UUID.
    pub index: u32,
    /// Its number on that GPU, if it is a MIG instance.
    pub mig_index: Option<u32>,
    /// Its lasting identifier, which `CUDA_VISIBLE_DEVICES` accepts.
    pub uuid: Option<String>,
    /// The product's name.
    pub name: Option<String>,
    /// The card's size.
    pub total_bytes: Option<u64>,
    /// What the driver keeps for itself.
    pub reserved_bytes: Option<u64>,
    /// What all processes hold.
    pub used_bytes: Option<u64>,
    /// What can still be had.
    pub free_bytes: Option<u64>,
    /// The share of recent time in which a kernel ran.
    pub utilization_percent: Option<u32>,
    /// The core's temperature.
    pub temperature_celsius: Option<u32>,
    /// The board's power.
    pub power_watts: Option<f64>,
    /// The processes on it, the largest first, unless they could not be listed.
    pub processes: Option<Vec<GpuProcess>>,
    /// Why it could not be read.
    pub error: Option<String>,
}

/// A process on a GPU. If it cannot be seen from here, as in another container, it has only a PID and a size.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct GpuProcess {
    /// Its number, as the driver gives it.
    pub pid: u32,
    /// Its program.
    pub name: Option<String>,
    /// The GPU memory that it holds.
    pub used_bytes: Option<u64>,
    /// Who started it.
    pub user: Option<String>,
    /// Its program and its arguments, with what looks like a secret masked.
    pub command: Option<Vec<String>>,
    /// How long ago it started.
    pub age_seconds: Option<f64>,
}

/// The GPUs, in nvidia-smi's order. A machine without NVIDIA's driver has none. It does not start CUDA.
///
/// ```
/// for gpu in vramark::gpus()? {
///     println!("GPU {} has {:?} bytes free", gpu.index, gpu.free_bytes);
/// }
/// # Ok::<(), vramark::Error>(())
/// ```
///
/// # Errors
/// [`ErrorKind::Driver`] if there is a driver and it is broken. One GPU that fails only has its [`Gpu::error`].
pub fn gpus() -> Result<Vec<Gpu>, Error> {
    let sampler = &this_process().sampler;
    if let Some(problem) = query::driver_problem(sampler, &Caller) {
        return Err(Error::new(ErrorKind::Driver, problem));
    }
    Ok(query::status(sampler, &Caller).gpus.into_iter().map(Gpu::of).collect())
}

impl Gpu {
    fn of(gpu: GpuStatus) -> Self {
        Self {
            index: gpu.index,
            mig_index: gpu.mig_index,
            uuid: gpu.uuid,
            name: gpu.name,
            total_bytes: count(gpu.total_bytes),
            reserved_bytes: count(gpu.reserved_bytes),
            used_bytes: count(gpu.used_bytes),
            free_bytes: count(gpu.free_bytes),
            utilization_percent: gpu.utilization_percent,
            temperature_celsius: gpu.temperature_celsius,
            power_watts: gpu.power_watts,
            processes: gpu.processes.map(|all| all.into_iter().map(GpuProcess::of).collect()),
            error: gpu.error,
        }
    }
}

impl GpuProcess {
    fn of(process: ProcessStatus) -> Self {
        Self {
            pid: process.pid,
            name: process.name,
            used_bytes: count(process.used_bytes),
            user: process.origin.user,
            command: process.origin.command,
            age_seconds: process.origin.age_seconds,
        }
    }
}
