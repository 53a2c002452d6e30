//! A GPU's handles, and the calls on it that differ between old drivers and new ones.

use nvml_wrapper_sys::bindings::*;
use vramark_core::Bytes;
use vramark_core::recording::Identity;

use super::library::{Code, Nvml, blank, call, get, get_text, struct_version};
use crate::gpu::{Failure, Memory};

/// A GPU or a MIG instance.
pub struct NvmlGpu {
    pub nvml: Nvml,
    pub handle: nvmlDevice_t,
    /// The physical GPU, which has the sensors.
    pub board: nvmlDevice_t,
    pub identity: Identity,
}

// SAFETY: handles are opaque tokens that stay valid while NVML is initialised, and NVML is thread-safe.
unsafe impl Send for NvmlGpu {}
// SAFETY: as above.
unsafe impl Sync for NvmlGpu {}

impl NvmlGpu {
    pub fn new(nvml: Nvml, handle: nvmlDevice_t, board: nvmlDevice_t, index: u32, mig: Option<u32>) -> Self {
        let uuid = get_text!(nvml, nvmlDeviceGetUUID(handle)).ok();
        let name = get_text!(nvml, nvmlDeviceGetName(handle)).ok();
        Self {
            nvml,
            handle,
            board,
            identity: Identity { index, uuid, name, mig, wsl: crate::os::is_wsl(), ..Identity::default() },
        }
    }

    pub fn read_memory(&self) -> Result<Memory, Failure> {
        let mut new = nvmlMemory_v2_t { version: struct_version::<nvmlMemory_v2_t>(2), ..blank() };
        match call!(self.nvml, nvmlDeviceGetMemoryInfo_v2(self.handle, &mut new)) {
            Ok(()) => {
                // Some drivers' `used` includes the reservation, so it is worked out instead.
                let (total, free, reserved) = (Bytes(new.total), Bytes(new.free), Bytes(new.reserved));
                Ok(Memory { total, used: total - free - reserved, free, reserved: Some(reserved) })
            }
            Err(code) if code.too_new() => {
                let old = get!(self.nvml, nvmlDeviceGetMemoryInfo(self.handle))?;
                Ok(Memory { total: Bytes(old.total), used: Bytes(old.used), free: Bytes(old.free), reserved: None })
            }
            Err(code) => Err(code.into()),
        }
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
