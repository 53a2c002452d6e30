//! Finding GPUs and MIG instances, and saying which they are.

use std::ffi::{CStr, c_char};

use vramark_sim::config::Config;
use vramark_sim::steering::Fault;

use crate::entry::*;

fn handle(config: &Config, number: Option<usize>) -> Result<usize, Code> {
    match config.units[number.ok_or(NOT_FOUND)?].steering.fault {
        Some(Fault::Lost) => Err(GPU_IS_LOST),
        Some(Fault::NoPermission) => Err(NO_PERMISSION),
        _ => Ok(HANDLES + number.ok_or(NOT_FOUND)?),
    }
}

#[repr(C)]
pub struct PciInfo {
    legacy_id: [u8; 16],
    domain_bus_device: [u32; 3],
    device_and_subsystem_ids: [u32; 2],
    id: [u8; 32],
}

fn padded<const N: usize>(text: String) -> [u8; N] {
    std::array::from_fn(|at| text.as_bytes().get(at).copied().unwrap_or(0))
}

system_calls! {
    fn nvmlSystemGetDriverVersion(config, text: *mut u8, room: u32) {
        out_text(text, room, &config.version)
    }
    fn nvmlSystemGetNVMLVersion(config, text: *mut u8, room: u32) {
        out_text(text, room, format!("13.{}", config.version))
    }
    fn nvmlSystemGetCudaDriverVersion(_config, version: *mut i32) {
        out(version, 13000)
    }
    fn nvmlSystemGetCudaDriverVersion_v2(_config, version: *mut i32) {
        out(version, 13000)
    }
    fn nvmlDeviceGetCount_v2(config, count: *mut u32) {
        out(count, config.gpus() as u32)
    }
    fn nvmlDeviceGetHandleByIndex_v2(config, index: u32, device: *mut usize) {
        let number = Some(index as usize).filter(|&number| number < config.gpus()).ok_or(INVALID_ARGUMENT)?;
        out(device, handle(&config, Some(number))?)
    }
    fn nvmlDeviceGetHandleByPciBusId_v2(config, id: *const c_char, device: *mut usize) {
        let id = CStr::from_ptr(id).to_string_lossy();
        let bus = id.rsplit(':').nth(1).and_then(|bus| u32::from_str_radix(bus, 16).ok());
        out(device, handle(&config, (0..config.gpus()).find(|&gpu| Some(config.pci_bus(gpu)) == bus))?)
    }
    fn nvmlDeviceGetHandleByUUID(config, uuid: *const c_char, device: *mut usize) {
        let uuid = CStr::from_ptr(uuid).to_string_lossy();
        out(device, handle(&config, config.units.iter().position(|unit| unit.uuid == uuid))?)
    }
}

device_calls! {
    fn nvmlDeviceGetName(gpu, text: *mut u8, room: u32) {
        out_text(text, room, &gpu.unit().name)
    }
    fn nvmlDeviceGetUUID(gpu, text: *mut u8, room: u32) {
        out_text(text, room, &gpu.unit().uuid)
    }
    fn nvmlDeviceGetIndex(gpu, index: *mut u32) {
        let siblings = gpu.unit().parent.map(|parent| gpu.config.instances(parent));
        out(index, siblings.map_or(gpu.number, |all| gpu.number - all[0]) as u32)
    }
    fn nvmlDeviceGetPciInfo_v3(gpu, info: *mut PciInfo) {
        let bus = gpu.config.pci_bus(gpu.number);
        let (legacy_id, id) = (padded(format!("0000:{bus:02X}:00.0")), padded(format!("00000000:{bus:02X}:00.0")));
        let device_and_subsystem_ids = [gpu.value("pci_device_id")? as u32, gpu.value("pci_subsystem_id")? as u32];
        out(info, PciInfo { legacy_id, domain_bus_device: [0, bus, 0], device_and_subsystem_ids, id })
    }
    fn nvmlDeviceGetNvLinkRemoteDeviceType(_gpu, _link: u32, _kind: usize) {
        Err(NOT_SUPPORTED)
    }
    fn nvmlDeviceGetNvLinkRemotePciInfo_v2(_gpu, _link: u32, _info: usize) {
        Err(NOT_SUPPORTED)
    }
    fn nvmlDeviceGetMigMode(gpu, current: *mut u32, pending: *mut u32) {
        if gpu.config.instances(gpu.number).is_empty() {
            return Err(NOT_SUPPORTED);
        }
        out(current, 1).and(out(pending, 1))
    }
    fn nvmlDeviceGetMaxMigDeviceCount(gpu, count: *mut u32) {
        out(count, if gpu.config.instances(gpu.number).is_empty() { 0 } else { 7 })
    }
    fn nvmlDeviceGetMigDeviceHandleByIndex(gpu, index: u32, instance: *mut usize) {
        out(instance, handle(&gpu.config, gpu.config.instances(gpu.number).get(index as usize).copied())?)
    }
    fn nvmlDeviceGetGpuInstanceId(gpu, id: *mut u32) {
        out(id, gpu.unit().gpu_instance.ok_or(NOT_SUPPORTED)? as u32)
    }
    fn nvmlDeviceIsMigDeviceHandle(gpu, answer: *mut u32) {
        out(answer, gpu.unit().parent.is_some().into())
    }
    fn nvmlDeviceGetDeviceHandleFromMigDeviceHandle(gpu, parent: *mut usize) {
        out(parent, HANDLES + gpu.unit().parent.ok_or(NOT_SUPPORTED)?)
    }
}
