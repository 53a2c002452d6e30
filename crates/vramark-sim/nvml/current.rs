//! `libnvidia-ml.so.1` of a current driver: all that driver 470 has, and the calls added since.
#![allow(non_snake_case, clippy::missing_safety_doc)]

#[macro_use]
mod entry;
mod devices;
mod memory;
mod values;

use entry::{Code, INVALID_ARGUMENT, out};
use memory::{Memory, list};

const ARGUMENT_VERSION_MISMATCH: Code = 25;

/// Drivers 535.43 to 535.86 have a fourth word in each record.
fn record_words(version: &str) -> usize {
    let minor = version.strip_prefix("535.").and_then(|rest| rest.split('.').next()?.parse().ok());
    if minor.is_some_and(|minor: u32| (43..=86).contains(&minor)) { 4 } else { 3 }
}

device_calls! {
    fn nvmlDeviceGetMemoryInfo_v2(gpu, info: *mut [u64; 5]) {
        if info.as_ref().ok_or(INVALID_ARGUMENT)?[0] as u32 != 0x0200_0028 {
            return Err(ARGUMENT_VERSION_MISMATCH);
        }
        if let code @ 1.. = gpu.config.steering.memory_v2_error {
            return Err(code);
        }
        let Memory { total, reserved, free, used } = memory::read(gpu)?;
        out(info, [0x0200_0028, total, reserved, free, used])
    }
    fn nvmlDeviceGetTemperatureV(gpu, reading: *mut [u32; 3]) {
        let [version, sensor, _] = *reading.as_ref().ok_or(INVALID_ARGUMENT)?;
        if version != 0x0100_000c {
            return Err(ARGUMENT_VERSION_MISMATCH);
        }
        out(reading, [version, sensor, gpu.value("temperature")? as u32])
    }
    fn nvmlDeviceGetDriverModel_v2(gpu, current: *mut u32, pending: *mut u32) {
        out(current, gpu.value("driver_model")? as u32).and(out(pending, gpu.value("pending_driver_model")? as u32))
    }
    fn nvmlDeviceGetCurrentClocksEventReasons(gpu, reasons: *mut u64) {
        out(reasons, gpu.value("reasons")?)
    }
    fn nvmlDeviceGetSupportedClocksEventReasons(gpu, reasons: *mut u64) {
        out(reasons, gpu.value("supported_reasons")?)
    }
    fn nvmlDeviceGetComputeRunningProcesses_v3(gpu, count: *mut u32, records: *mut u64) {
        list(gpu, "compute", record_words(&gpu.config.version), count, records)
    }
    fn nvmlDeviceGetGraphicsRunningProcesses_v3(gpu, count: *mut u32, records: *mut u64) {
        list(gpu, "graphics", record_words(&gpu.config.version), count, records)
    }
    fn nvmlDeviceGetMPSComputeRunningProcesses_v3(gpu, count: *mut u32, records: *mut u64) {
        list(gpu, "mps", record_words(&gpu.config.version), count, records)
    }
}
