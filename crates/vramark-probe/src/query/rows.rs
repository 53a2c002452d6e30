//! Reads nvidia-smi's fields.

use std::sync::Arc;
use std::time::SystemTime;

use crate::gpu::{Device, Failure, ListKind, Listed, Row, Subject};
use crate::nvml::field::Field;
use crate::sampler::{Board, Question, Sampler, Waiter};

fn names(fields: &[&Field]) -> Vec<&'static str> {
    fields.iter().map(|field| field.name()).collect()
}

/// A row for each of `boards`, or why there is none.
pub fn gpu_rows(
    sampler: &Arc<Sampler>,
    waiter: &dyn Waiter,
    boards: &[Board],
    fields: &[&'static Field],
) -> Vec<Result<Row, Failure>> {
    let fields = names(fields);
    let subject = Subject { time: SystemTime::now(), process: None };
    let devices = boards.iter().map(|board| board.device.clone());
    sampler.ask(waiter, Question::Card, devices, move |device| device.fields(&fields, subject))
}

/// A row for each compute process on each of `boards`.
pub fn app_rows(
    sampler: &Arc<Sampler>,
    waiter: &dyn Waiter,
    boards: &[Board],
    fields: &[&'static Field],
) -> Vec<Result<Vec<Row>, Failure>> {
    let fields = names(fields);
    let time = SystemTime::now();
    sampler.ask(waiter, Question::Processes, boards.iter().map(|board| board.device.clone()), move |device| {
        let row = |process| device.fields(&fields, Subject { time, process: Some(process) });
        compute_processes(device)?.into_iter().map(row).collect()
    })
}

/// Under MIG the GPU's own list may be refused, while those of its instances are not.
fn compute_processes(device: &dyn Device) -> Result<Vec<Listed>, Failure> {
    let failure = match device.processes(ListKind::Compute) {
        Ok(found) => return Ok(found.listed),
        Err(failure) => failure,
    };
    let instances = device.instances();
    if instances.is_empty() {
        return Err(failure);
    }
    let mut all = Vec::new();
    for instance in instances {
        all.extend(instance.processes(ListKind::Compute)?.listed);
    }
    Ok(all)
}
