//! The card's memory and its process lists.

use std::sync::atomic::Ordering::SeqCst;

use vramark_sim::config::Unit;
use vramark_sim::pause;
use vramark_sim::steering::{Fault, Pids};

use crate::entry::*;

/// Added to a local PID to give its number on the host. No local PID is as high.
const HOST_OFFSET: u32 = 5_000_000;

/// As the newer call gives it.
pub struct Memory {
    pub total: u64,
    pub reserved: u64,
    pub free: u64,
    #[allow(dead_code, reason = "driver 470 has no call that gives it")]
    pub used: u64,
}

pub fn read(gpu: &Gpu) -> Result<Memory, Code> {
    if gpu.unit().unified {
        return Err(NOT_SUPPORTED);
    } else if !gpu.config.instances(gpu.number).is_empty() {
        return Err(NO_PERMISSION);
    }
    let free = gpu.machine.free(&gpu.config, gpu.number);
    gpu.machine.shared.card_reads.fetch_add(1, SeqCst);
    let Unit { total, reserved, .. } = *gpu.unit();
    let used = total - reserved - free;
    Ok(match gpu.config.steering.hami_limit {
        Some(limit) => Memory { total: limit, reserved, free: limit.saturating_sub(used), used },
        None => Memory { total, reserved, free, used },
    })
}

/// Each process with its size and its GPU instance.
fn entries(gpu: &Gpu, kind: &str) -> Vec<(u32, u64, u32)> {
    let config = &gpu.config;
    let offset = if config.steering.pids == Pids::Host { HOST_OFFSET } else { 0 };
    let mut all = Vec::new();
    for unit in config.instances(gpu.number).into_iter().chain([gpu.number]) {
        let instance = config.units[unit].gpu_instance.map_or(u32::MAX, |first| first as u32);
        let made_up =
            config.units[unit].steering.processes.iter().filter(|entry| entry.lists.iter().any(|list| list == kind));
        all.extend(made_up.map(|entry| (entry.pid, entry.bytes, instance)));
        if kind == "compute" {
            gpu.machine.note_listed(unit);
        }
        let real = gpu.machine.holders(config, unit).filter(|_| kind == "compute");
        if config.steering.pids == Pids::Sandbox {
            all.extend(real.map(|(_, bytes)| bytes).reduce(|sum, bytes| sum + bytes).map(|sum| (1, sum, instance)));
        } else {
            all.extend(real.map(|(pid, bytes)| (pid + offset, bytes, instance)));
        }
    }
    all.retain(|_| config.steering.pids != Pids::Empty);
    all
}

pub unsafe fn list(gpu: &Gpu, kind: &str, words: usize, count: *mut u32, records: *mut u64) -> Outcome {
    if gpu.config.steering.pids == Pids::Unsupported {
        return Err(NOT_SUPPORTED);
    }
    gpu.hang_while(Fault::HangLists);
    pause(gpu.config.steering.list_cost * gpu.config.steering.list_snapshot);
    let entries = entries(gpu, kind);
    pause(gpu.config.steering.list_cost * (1.0 - gpu.config.steering.list_snapshot));
    gpu.machine.shared.lists.fetch_add((kind == "compute").into(), SeqCst);
    // SAFETY: the caller gives room for `*count` records.
    unsafe {
        let room = *count.as_ref().ok_or(INVALID_ARGUMENT)? as usize;
        *count = entries.len() as u32;
        if entries.len() > room {
            return Err(INSUFFICIENT_SIZE);
        }
        for (at, (pid, bytes, instance)) in entries.into_iter().enumerate() {
            let bytes = if gpu.config.steering.pids == Pids::NoMemory { u64::MAX } else { bytes };
            let instances = if instance == u32::MAX { u64::MAX } else { instance.into() };
            records.add(at * words).copy_from([pid.into(), bytes, instances, 0].as_ptr(), words);
        }
    }
    Ok(())
}

macro_rules! lists {
    ($($name:ident: $kind:literal, $words:literal;)*) => {
        device_calls! {$(
            fn $name(gpu, count: *mut u32, records: *mut u64) { list(gpu, $kind, $words, count, records) }
        )*}
    };
}

lists! {
    nvmlDeviceGetComputeRunningProcesses: "compute", 2;
    nvmlDeviceGetComputeRunningProcesses_v2: "compute", 3;
    nvmlDeviceGetGraphicsRunningProcesses: "graphics", 2;
    nvmlDeviceGetGraphicsRunningProcesses_v2: "graphics", 3;
    nvmlDeviceGetMPSComputeRunningProcesses: "mps", 2;
    nvmlDeviceGetMPSComputeRunningProcesses_v2: "mps", 3;
}

device_calls! {
    fn nvmlDeviceGetMemoryInfo(gpu, info: *mut [u64; 3]) {
        let Memory { total, reserved, free, .. } = read(gpu)?;
        // Later drivers count the reservation as used.
        let total = if gpu.config.version.starts_with("470.") { total - reserved } else { total };
        out(info, [total, free, total - free])
    }
}
