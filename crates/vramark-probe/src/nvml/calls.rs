//! A GPU's handles, and the calls on it that differ between old drivers and new ones.

use std::sync::OnceLock;

use nvml_wrapper_sys::bindings::*;
use vramark_core::Bytes;
use vramark_core::recording::{Cause, ComputeInstance, Identity, omits_reserved};

use super::library::{Code, Nvml, blank, call, get, get_text, struct_version};
use crate::gpu::{Failure, Memory};

/// A GPU, or a MIG GPU instance.
pub struct NvmlGpu {
    pub nvml: Nvml,
    pub handle: nvmlDevice_t,
    /// Those of the identity's siblings, each of which lists its own processes.
    pub sibling_handles: Vec<nvmlDevice_t>,
    /// The physical GPU, which has the sensors.
    pub board: nvmlDevice_t,
    pub identity: Identity,
    first_answer: OnceLock<FirstAnswer>,
}

/// The two memory calls count the reservation differently, so all readings are given as the first one was.
enum FirstAnswer {
    /// `apart` is the part of the total that is neither used nor free. Under HAMi that is not `reserved`, but nothing.
    Newer {
        reserved: Option<Bytes>,
        apart: Bytes,
    },
    Older,
}

// SAFETY: handles are opaque tokens that stay valid while NVML is initialised, and NVML is thread-safe.
unsafe impl Send for NvmlGpu {}
// SAFETY: as above.
unsafe impl Sync for NvmlGpu {}

impl NvmlGpu {
    pub fn new(nvml: Nvml, handle: nvmlDevice_t, board: nvmlDevice_t, index: u32, mig: Option<u32>) -> Self {
        let uuid = get_text!(nvml, nvmlDeviceGetUUID(handle)).ok();
        let name = get_text!(nvml, nvmlDeviceGetName(handle)).ok();
        let omits_reserved = nvml.version.as_deref().is_some_and(omits_reserved);
        let identity =
            Identity { index, uuid, name, mig, omits_reserved, wsl: crate::os::is_wsl(), ..Identity::default() };
        Self { nvml, handle, sibling_handles: Vec::new(), board, identity, first_answer: OnceLock::new() }
    }

    /// One for each GPU instance, with the first of its compute instances standing for it.
    pub fn gpu_instances(&self) -> Vec<Self> {
        let mut found: Vec<(Option<u32>, Self)> = Vec::new();
        for slot in 0..get!(self.nvml, nvmlDeviceGetMaxMigDeviceCount(self.handle)).unwrap_or(0) {
            let Ok(handle) = get!(self.nvml, nvmlDeviceGetMigDeviceHandleByIndex(self.handle, slot)) else { continue };
            let device = Self::new(self.nvml.clone(), handle, self.handle, self.identity.index, Some(slot));
            let id = get!(self.nvml, nvmlDeviceGetGpuInstanceId(handle)).ok();
            match found.iter_mut().find(|(known, _)| id.is_some() && *known == id) {
                Some((_, first)) => {
                    let Identity { mig, uuid, name, .. } = device.identity;
                    first.identity.siblings.push(ComputeInstance { mig, uuid, name });
                    first.sibling_handles.push(handle);
                }
                None => found.push((id, device)),
            }
        }
        found.into_iter().map(|(_, instance)| instance).collect()
    }

    pub fn read_memory(&self) -> Result<Memory, Failure> {
        if !matches!(self.first_answer.get(), Some(FirstAnswer::Older)) {
            match self.read_by_newer_call() {
                Ok(memory) => {
                    let apart = memory.total - memory.used - memory.free;
                    self.first_answer.get_or_init(|| FirstAnswer::Newer { reserved: memory.reserved, apart });
                    return Ok(memory);
                }
                Err(failure) if failure.cause == Cause::Lost => return Err(failure),
                // Driver 470 lacks it, and WSL's 516.59 answers "unknown error".
                Err(_) => {}
            }
        }
        let old = get!(self.nvml, nvmlDeviceGetMemoryInfo(self.handle))?;
        let memory = Memory { total: Bytes(old.total), used: Bytes(old.used), free: Bytes(old.free), reserved: None };
        Ok(match *self.first_answer.get_or_init(|| FirstAnswer::Older) {
            FirstAnswer::Newer { reserved, apart } => Memory { used: memory.used - apart, reserved, ..memory },
            FirstAnswer::Older => memory,
        })
    }

    fn read_by_newer_call(&self) -> Result<Memory, Failure> {
        let mut new = nvmlMemory_v2_t { version: struct_version::<nvmlMemory_v2_t>(2), ..blank() };
        call!(self.nvml, nvmlDeviceGetMemoryInfo_v2(self.handle, &mut new))?;
        let reserved = Some(Bytes(new.reserved));
        Ok(Memory { total: Bytes(new.total), used: Bytes(new.used), free: Bytes(new.free), reserved })
    }

    pub fn slowdown_reasons(&self) -> Result<u64, Code> {
        match get!(self.nvml, nvmlDeviceGetCurrentClocksEventReasons(self.board)) {
            Err(code) if code.too_new() => get!(self.nvml, nvmlDeviceGetCurrentClocksThrottleReasons(self.board)),
            result => result,
        }
    }

    pub fn temperature(&self) -> Result<u32, Code> {
        let sensor = nvmlTemperatureSensors_enum_NVML_TEMPERATURE_GPU;
        let mut reading =
            nvmlTemperature_t { version: struct_version::<nvmlTemperature_t>(1), sensorType: sensor, ..blank() };
        match call!(self.nvml, nvmlDeviceGetTemperatureV(self.board, &mut reading)) {
            Err(code) if code.too_new() => get!(self.nvml, nvmlDeviceGetTemperature(self.board, sensor)),
            result => result.map(|()| reading.temperature.max(0) as u32),
        }
    }
}
