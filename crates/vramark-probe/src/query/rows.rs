//! Reads nvidia-smi's fields.

use std::sync::Arc;
use std::time::SystemTime;

use crate::gpu::{Device, Failure, ListKind, Listed, Row, Subject};
use crate::nvml::field::Field;
use crate::sampler::{Board, Question, Sampler};

fn names(fields: &[&Field]) -> Vec<&'static str> {
    fields.iter().map(|field| field.name()).collect()
}

/// A row for each of `boards`, or why there is none.
pub fn gpu_rows(sampler: &Arc<Sampler>, boards: &[Board], fields: &[&'static Field]) -> Vec<Result<Row, Failure>> {
    let fields = names(fields);
    let subject = Subject { time: SystemTime::now(), process: None };
    let devices = boards.iter().map(|board| board.device.clone());
    sampler.ask(Question::Card, devices, move |device, alive| device.fields(&fields, subject, alive))
}

/// A row for each compute process on each of `boards`.
pub fn app_rows(sampler: &Arc<Sampler>, boards: &[Board], fields: &[&'static Field]) -> Vec<Result<Vec<Row>, Failure>> {
    let fields = names(fields);
    let time = SystemTime::now();
    sampler.ask(Question::Processes, boards.iter().map(|board| board.device.clone()), move |device, alive| {
        let row = |process| device.fields(&fields, Subject { time, process: Some(process) }, alive);
        compute_processes(device, alive)?.into_iter().map(row).collect()
    })
}

/// Under MIG the GPU's own list may be refused, while those of its instances are not.
fn compute_processes(device: &dyn Device, alive: &dyn Fn()) -> Result<Vec<Listed>, Failure> {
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
        alive();
        all.extend(instance.processes(ListKind::Compute)?.listed);
    }
    Ok(all)
}
