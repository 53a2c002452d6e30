//! The two calls by which PyTorch's allocators report to its profiler. They cross from `libc10_cuda.so` to `libc10.so`,
//! so they can be intercepted. Each is always passed on, or the profiler would lose its memory events.

use super::elf;
use super::process::{self, Process};
use super::stacks::Freshness;
use crate::journal::Event;

const CUDA: i8 = 1;

/// `c10::Device`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Device {
    kind: i8,
    index: i8,
}

#[inline]
fn process_with_journal(device: Device) -> Option<&'static Process> {
    if device.kind == CUDA { process::joined().filter(|process| process.journal.is_some()) } else { None }
}

/// `c10::reportMemoryUsageToProfiler`. The size is negative for a tensor that is freed.
#[unsafe(export_name = "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE")]
pub extern "C" fn report_tensor(address: u64, size: i64, allocated: u64, reserved: u64, device: Device) {
    if let Some(process) = process_with_journal(device) {
        if size < 0 {
            process.tell(&Event::TensorFreed { address });
        } else if let Some(gpu) = process.gpu_of(device.index.into()) {
            let origin = process.origin(Freshness::Recent);
            process.tell(&Event::Tensor { address, gpu: gpu as u8, bytes: size as u64, origin, reserved });
        }
    }
    // Python loads `libc10.so` locally, where `RTLD_NEXT` does not look.
    dynamic!(elf::next_function, c"_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"(
        address => u64, size => i64, allocated => u64, reserved => u64, device => Device
    ) -> ());
}

/// `c10::reportOutOfMemoryToProfiler`. Under a memory fraction, PyTorch refuses without asking the driver.
#[unsafe(export_name = "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE")]
pub extern "C" fn report_out_of_memory(size: i64, allocated: u64, reserved: u64, device: Device) {
    if let Some(process) = process_with_journal(device)
        && let Some(gpu) = process.gpu_of(device.index.into())
    {
        process.tell(&Event::RefusedByTorch { gpu: gpu as u8, bytes: size as u64 });
    }
    dynamic!(elf::next_function, c"_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE"(
        size => i64, allocated => u64, reserved => u64, device => Device
    ) -> ());
}
