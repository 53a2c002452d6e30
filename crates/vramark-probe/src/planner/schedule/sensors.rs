//! Which GPU is due to have its sensors or its energy counter read.

use vramark_core::Nanos;

use super::Planner;
use crate::planner::sensor_policy::{energy_period, sensor_period};
use crate::planner::step::Call;
use crate::planner::time_budget::Priority;
use crate::planner::watched::Dated;

/// Sensors that cost less than this need not wait for a slow list's debt to be paid.
const CHEAP_SENSORS: Nanos = Nanos::micros(200);

impl Planner {
    /// With the period at which they are read.
    pub(super) fn gpu_with_sensors_due(&self, now: Nanos) -> Option<(usize, Nanos)> {
        self.gpus.iter().enumerate().find_map(|(number, gpu)| {
            let cost = gpu.history(Call::Sensors).charged.unwrap_or_default();
            let period = sensor_period(self.sync, self.on_every_gpu(cost), now - self.peaks_reset_at);
            let is_affordable = cost < CHEAP_SENSORS || self.can_afford(Priority::High, now);
            let is_due = is_affordable && gpu.allows(Call::Sensors, now) && self.is_due(gpu.sensors, period, now);
            is_due.then_some((number, period))
        })
    }

    /// Its own pace keeps the counter cheap, and a list at the stop must not cost a run its joules. So it does not wait
    /// for the budget.
    pub(super) fn gpu_with_energy_due(&self, now: Nanos) -> Option<(usize, Nanos)> {
        self.gpus.iter().enumerate().find_map(|(number, gpu)| {
            let cost = gpu.history(Call::Energy).charged.unwrap_or_default();
            let period = energy_period(self.sync, self.on_every_gpu(cost));
            (gpu.allows(Call::Energy, now) && self.is_due(gpu.energy, period, now)).then_some((number, period))
        })
    }

    fn on_every_gpu(&self, cost: Nanos) -> Nanos {
        cost.times(self.gpus.len() as f64)
    }

    /// Nothing is read twice after one round.
    fn is_due<T>(&self, last: Option<Dated<T>>, period: Nanos, now: Nanos) -> bool {
        last.is_none_or(|last| last.t < self.last_round_at && now >= last.t + period)
    }
}
