//! Times the driver's calls.

use std::sync::Arc;

use serde::Serialize;
use vramark_core::Nanos;
use vramark_core::recording::Sensors;
use vramark_probe::gpu::{Device, ListKind};
use vramark_probe::now;
use vramark_probe::sampler::{Question, Sampler};

use super::check::Check;
use crate::waiting::User;

const CALLS: usize = 5;

/// The median time of one call, on the slowest GPU.
#[derive(Serialize)]
pub struct Costs {
    card_seconds: Option<f64>,
    list_seconds: Option<f64>,
    sensors_seconds: Option<f64>,
    energy_seconds: Option<f64>,
}

impl Costs {
    pub fn measure(sampler: &Arc<Sampler>) -> Self {
        Self {
            card_seconds: slowest(sampler, Question::Card, |device| device.memory().is_ok()),
            list_seconds: slowest(sampler, Question::Processes, |device| device.processes(ListKind::Compute).is_ok()),
            sensors_seconds: slowest(sampler, Question::Card, |device| device.sensors() != Sensors::default()),
            energy_seconds: slowest(sampler, Question::Card, |device| device.energy().is_some()),
        }
    }

    /// `None` if no call works.
    pub fn check(&self) -> Option<Check> {
        let costs = [
            ("a card's memory", self.card_seconds),
            ("a process list", self.list_seconds),
            ("the sensors", self.sensors_seconds),
            ("energy", self.energy_seconds),
        ];
        let in_words = |(what, seconds): (&str, Option<f64>)| Some(format!("{what} {}", Nanos::from_seconds(seconds?)));
        let known: Vec<String> = costs.into_iter().filter_map(in_words).collect();
        (!known.is_empty()).then(|| Check::ok("costs", known.join(", ")))
    }
}

/// `call` returns whether it worked.
fn slowest(sampler: &Arc<Sampler>, question: Question, call: fn(&dyn Device) -> bool) -> Option<f64> {
    let mut slowest = None;
    // One GPU at a time, since calls share locks.
    for board in sampler.boards(&User) {
        let device = board.instances.first().cloned().map_or(board.device, Ok);
        let mut answers = sampler.ask(&User, question, [device], move |device| Ok(median_time(device, call)));
        if let Some(Ok(median)) = answers.pop() {
            slowest = slowest.max(median);
        }
    }
    slowest.map(Nanos::seconds)
}

fn median_time(device: &dyn Device, call: fn(&dyn Device) -> bool) -> Option<Nanos> {
    let mut times = Vec::new();
    for _ in 0..CALLS {
        let start = now();
        if !call(device) {
            break;
        }
        times.push(now() - start);
    }
    times.sort();
    times.get(CALLS / 2).copied()
}
