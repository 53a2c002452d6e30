//! Reads the status of every GPU.

use std::sync::Arc;
use std::time::SystemTime;

use vramark_core::recording::{Cause, Identity, Source, WddmCounters};
use vramark_core::status::{GpuStatus, ProcessStatus, Status};
use vramark_core::summary::SCHEMA;
use vramark_core::warning::{DriverWarning, GpuWarning, IMPOSSIBLE_COUNT, Warning};

use super::{Subject, Value};
use crate::gpu::{Device, Failure, ListKind, Listed, Processes};
use crate::sampler::{Question, Sampler};

pub fn status(sampler: &Arc<Sampler>) -> Status {
    let mut status = Status { schema: SCHEMA, ..Status::default() };
    let inventory = match sampler.inventory() {
        Ok(inventory) => inventory,
        Err(failure) => {
            return Status {
                warnings: vec![Warning::Driver(DriverWarning::Unusable {
                    cause: failure.cause,
                    detail: failure.detail,
                })],
                ..status
            };
        }
    };
    (status.driver_version, status.cuda_version) = (inventory.version, inventory.cuda_version);
    let mut devices = Vec::new();
    for board in &inventory.boards {
        let instances = board.instances.iter().map(|instance| (instance.identity(), Ok(instance.clone())));
        let whole = board.instances.is_empty().then(|| (board.identity(), board.device.clone()));
        for (Identity { index, uuid, name, mig, .. }, device) in instances.chain(whole) {
            let board_uuid = board.identity().uuid;
            status.gpus.push(GpuStatus { index, mig_index: mig, uuid, board_uuid, name, ..GpuStatus::default() });
            devices.push(device);
        }
    }
    let cards = sampler.ask(Question::Card, devices.iter().cloned(), read_card);
    let answering = devices.into_iter().zip(&cards).map(|(device, card)| card.clone().and(device));
    let lists = sampler.ask(Question::Processes, answering, read_processes);
    for ((gpu, card), list) in status.gpus.iter_mut().zip(cards).zip(lists) {
        let (source, failure) = match (card, list) {
            (Err(failure), _) => (Source::Card, failure),
            (Ok(card), list) => {
                let GpuStatus { index, mig_index, uuid, board_uuid, name, .. } = gpu.clone();
                *gpu = GpuStatus { index, mig_index, uuid, board_uuid, name, ..card };
                match list {
                    Ok((processes, WddmCounters { dedicated, shared, impossible, failure })) => {
                        let why = failure.as_deref().or(impossible.first().map(|_| IMPOSSIBLE_COUNT));
                        let why = why.filter(|_| processes.iter().any(|process| process.used_bytes.is_none()));
                        status.warnings.extend(why.map(|why| Warning::Gpu {
                            gpu: gpu.label(),
                            warning: GpuWarning::CountersUnusable { why: why.into() },
                        }));
                        (gpu.processes, gpu.dedicated_bytes, gpu.shared_bytes) = (Some(processes), dedicated, shared);
                        continue;
                    }
                    Err(failure) if failure.cause != Cause::Unsupported => (Source::List, failure),
                    _ => continue,
                }
            }
        };
        status.warnings.push(Warning::Driver(DriverWarning::GpuFailed {
            gpu: gpu.label(),
            source,
            cause: failure.cause,
            detail: failure.detail.clone(),
        }));
        gpu.error = (source == Source::Card).then_some(failure.detail);
    }
    status
}

fn read_card(device: &dyn Device, alive: &(dyn Fn() + Sync)) -> Result<GpuStatus, Failure> {
    let memory = match device.memory() {
        Err(failure) if failure.cause == Cause::Unsupported => None,
        memory => Some(memory?),
    };
    alive();
    let sensors = device.sensors();
    let mode = device.fields(&["compute_mode"], Subject { time: SystemTime::now(), process: None }, alive)?.pop();
    Ok(GpuStatus {
        total_bytes: memory.map(|memory| memory.total),
        reserved_bytes: memory.and_then(|memory| memory.reserved),
        used_bytes: memory.map(|memory| memory.used),
        free_bytes: memory.map(|memory| memory.free),
        utilization_percent: sensors.percent,
        temperature_celsius: sensors.celsius,
        power_watts: sensors.milliwatts.map(|milliwatts| f64::from(milliwatts) / 1e3),
        compute_mode: if let Some(Ok(Value::Text(mode))) = mode { Some(mode) } else { None },
        ..GpuStatus::default()
    })
}

fn read_processes(
    device: &dyn Device,
    alive: &(dyn Fn() + Sync),
) -> Result<(Vec<ProcessStatus>, WddmCounters), Failure> {
    // Each list is slow, so they are taken side by side.
    let (compute, others) = std::thread::scope(|scope| {
        let start =
            |kind| std::thread::Builder::new().spawn_scoped(scope, move || device.processes(kind).inspect(|_| alive()));
        let others = [ListKind::Graphics, ListKind::Mps].map(start);
        let compute = device.processes(ListKind::Compute).inspect(|_| alive());
        let others = others.into_iter().flatten().flat_map(|thread| thread.join()).flatten();
        (compute, others.flat_map(|found| found.listed).collect())
    });
    let Processes { listed, beyond, counters } = compute?;
    let mut all = [listed, beyond, others].concat();
    all.sort_by_key(|process| (process.pid, std::cmp::Reverse(process.bytes)));
    all.dedup_by_key(|process| process.pid);
    all.sort_by_key(|process| std::cmp::Reverse(process.bytes));
    let named = |Listed { pid, bytes, shared }| ProcessStatus {
        pid,
        name: crate::os::program(pid),
        used_bytes: bytes,
        shared_bytes: shared,
    };
    Ok((all.into_iter().map(named).collect(), counters.unwrap_or_default()))
}
