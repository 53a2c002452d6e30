//! Reads the status of every GPU.

use std::cmp::Reverse;
use std::sync::Arc;
use std::thread::ScopedJoinHandle;
use std::time::SystemTime;

use vramark_core::recording::{Cause, Identity, Sensors, Source, WddmCounters};
use vramark_core::status::{GpuStatus, ProcessStatus, Status};
use vramark_core::summary::SCHEMA;
use vramark_core::warning::{GpuWarning, IMPOSSIBLE_COUNT, Warning};

use crate::gpu::{Device, Failure, ListKind, Listed, Memory, Processes, Subject, Value};
use crate::sampler::{Board, Question, Sampler, Waiter};
use crate::{os, tree};

struct CardReading {
    /// `None` where the GPU has no memory of its own.
    memory: Option<Memory>,
    sensors: Sensors,
    compute_mode: Option<String>,
}

struct ListReading {
    processes: Vec<ProcessStatus>,
    counters: WddmCounters,
}

pub fn status(sampler: &Arc<Sampler>, waiter: &dyn Waiter) -> Status {
    let inventory = match sampler.inventory(waiter) {
        Ok(inventory) => inventory,
        Err(failure) => return Status { schema: SCHEMA, warnings: vec![failure.of_driver()], ..Status::default() },
    };
    let mut gpus = Vec::new();
    let mut devices = Vec::new();
    for board in &inventory.boards {
        if board.instances.is_empty() {
            gpus.push(unread(board.identity(), board));
            devices.push(board.device.clone());
        }
        for instance in &board.instances {
            gpus.push(unread(instance.identity(), board));
            devices.push(Ok(instance.clone()));
        }
    }
    let cards = sampler.ask(waiter, Question::Card, devices.clone(), read_card);
    let answering = devices.into_iter().zip(&cards).map(|(device, card)| match card {
        Ok(_) => device,
        Err(failure) => Err(failure.clone()),
    });
    let lists = sampler.ask(waiter, Question::Processes, answering, read_processes);

    let mut warnings = Vec::new();
    for ((gpu, card), list) in gpus.iter_mut().zip(cards).zip(lists) {
        match card {
            Ok(card) => {
                fill_in_card(gpu, card);
                warnings.extend(fill_in_processes(gpu, list));
            }
            Err(failure) => {
                warnings.push(failure.of_gpu(gpu.label(), Source::Card));
                gpu.error = Some(failure.detail);
            }
        }
    }
    Status { schema: SCHEMA, driver_version: inventory.version, cuda_version: inventory.cuda_version, gpus, warnings }
}

/// Why there are no GPUs, if the driver is broken. A machine that just has none has no problem.
pub fn driver_problem(sampler: &Sampler, waiter: &dyn Waiter) -> Option<String> {
    let failure = sampler.inventory(waiter).err()?;
    match failure.cause {
        Cause::NoLibrary | Cause::NoGpus | Cause::DriverNotLoaded => None,
        _ => Some(failure.of_driver().message()),
    }
}

fn unread(identity: Identity, board: &Board) -> GpuStatus {
    let Identity { index, uuid, name, mig, siblings, .. } = identity;
    let sibling_uuids = siblings.into_iter().filter_map(|sibling| sibling.uuid).collect();
    GpuStatus {
        index,
        mig_index: mig,
        uuid,
        board_uuid: board.identity().uuid,
        sibling_uuids,
        name,
        ..GpuStatus::default()
    }
}

fn fill_in_card(gpu: &mut GpuStatus, card: CardReading) {
    if let Some(memory) = card.memory {
        gpu.total_bytes = Some(memory.total);
        gpu.reserved_bytes = memory.reserved;
        gpu.used_bytes = Some(memory.used);
        gpu.free_bytes = Some(memory.free);
    }
    gpu.utilization_percent = card.sensors.percent;
    gpu.temperature_celsius = card.sensors.celsius;
    gpu.power_watts = card.sensors.milliwatts.map(|milliwatts| f64::from(milliwatts) / 1e3);
    gpu.compute_mode = card.compute_mode;
}

/// Returns why processes or their sizes are missing, if that is worth a warning.
fn fill_in_processes(gpu: &mut GpuStatus, list: Result<ListReading, Failure>) -> Option<Warning> {
    let ListReading { processes, counters } = match list {
        Ok(list) => list,
        Err(failure) if failure.cause == Cause::Unsupported => return None,
        Err(failure) => return Some(failure.of_gpu(gpu.label(), Source::List)),
    };
    let has_all_sizes = processes.iter().all(|process| process.used_bytes.is_some());
    gpu.processes = Some(processes);
    gpu.dedicated_bytes = counters.dedicated;
    gpu.shared_bytes = counters.shared;
    let why = match counters.failure {
        _ if has_all_sizes => return None,
        Some(failure) => failure,
        None if counters.impossible.is_empty() => return None,
        None => IMPOSSIBLE_COUNT.into(),
    };
    Some(Warning::Gpu { gpu: gpu.label(), warning: GpuWarning::CountersUnusable { why } })
}

fn read_card(device: &dyn Device) -> Result<CardReading, Failure> {
    let memory = match device.memory() {
        Err(failure) if failure.cause == Cause::Unsupported => None,
        memory => Some(memory?),
    };
    let sensors = device.sensors();
    let subject = Subject { time: SystemTime::now(), process: None };
    let compute_mode = match device.fields(&["compute_mode"], subject)?.pop() {
        Some(Ok(Value::Text(mode))) => Some(mode),
        _ => None,
    };
    Ok(CardReading { memory, sensors, compute_mode })
}

fn read_processes(device: &dyn Device) -> Result<ListReading, Failure> {
    let listed_by =
        |thread: std::io::Result<ScopedJoinHandle<Result<Processes, Failure>>>| match thread.map(|it| it.join()) {
            Ok(Ok(Ok(found))) => found.listed,
            _ => Vec::new(),
        };
    // Each list is slow, so they are taken side by side. Only the compute list's failure matters.
    let (compute, [graphics, mps]) = std::thread::scope(|scope| {
        let start = |kind| std::thread::Builder::new().spawn_scoped(scope, move || device.processes(kind));
        let threads = [ListKind::Graphics, ListKind::Mps].map(start);
        (device.processes(ListKind::Compute), threads.map(listed_by))
    });
    let Processes { listed, only_counted, counters } = compute?;
    let compute = [listed, mps].concat();
    let graphics = [only_counted, graphics].concat();
    let is_among = |all: &[Listed], pid| all.iter().any(|process| process.pid == pid);

    let mut processes = Vec::new();
    for &Listed { pid, bytes, shared } in compute.iter().chain(&graphics) {
        let local = tree::local_process(pid);
        processes.push(ProcessStatus {
            pid: local.unwrap_or(pid),
            name: local.and_then(os::program),
            used_bytes: bytes,
            shared_bytes: shared,
            origin: local.map(os::origin).unwrap_or_default(),
            does_compute: is_among(&compute, pid),
            does_graphics: is_among(&graphics, pid),
        });
    }
    processes.sort_by_key(|process| (process.pid, Reverse(process.used_bytes)));
    processes.dedup_by_key(|process| process.pid);
    processes.sort_by_key(|process| Reverse(process.used_bytes));
    Ok(ListReading { processes, counters: counters.unwrap_or_default() })
}
