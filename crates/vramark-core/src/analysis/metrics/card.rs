//! The figures that describe a whole card, whoever uses it.

use serde::{Deserialize, Serialize};

use crate::analysis::attribution::Stage;
use crate::recording::Sensors;
use crate::{Bytes, Nanos};

/// The reasons for lower clocks that cost a busy program speed: NVML's bits, and nvidia-smi's names.
const THROTTLES: [(u64, &str); 5] = [
    (0x4, "sw_power_cap"),
    (0x8, "hw_slowdown"),
    (0x20, "sw_thermal_slowdown"),
    (0x40, "hw_thermal_slowdown"),
    (0x80, "hw_power_brake_slowdown"),
];
/// From this utilisation on, a card is busy.
const BUSY_PERCENT: u32 = 10;
/// Sensors are read once a second, unless that costs the driver too much.
const SPARSE_READINGS: Nanos = Nanos::millis(1500);
/// The energy counter moves only about every 100 ms.
const SHORTEST_FOR_ENERGY: Nanos = Nanos::secs(1);

/// A mean over time of readings that each describe the stretch before them.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Mean {
    sum: f64,
    weight: f64,
}

impl Mean {
    fn add(&mut self, value: Option<u32>, over: Nanos) {
        if let Some(value) = value {
            let weight = over.0.max(1) as f64;
            self.sum += f64::from(value) * weight;
            self.weight += weight;
        }
    }

    /// To three decimals.
    fn value(&self) -> Option<f64> {
        (self.weight > 0.0).then(|| (self.sum / self.weight * 1e3).round() / 1e3)
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct EnergyReading {
    t: Nanos,
    millijoules: u64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Card {
    pub peak: Option<Bytes>,
    pub least_free: Option<Bytes>,
    pub peak_celsius: Option<u32>,
    pub was_busy_before_the_start: bool,
    sensors_read_at: Nanos,
    longest_between_readings: Nanos,
    percent: Mean,
    milliwatts: Mean,
    slowdown_bits: Option<u64>,
    latest_energy: Option<EnergyReading>,
    /// How much the energy counter has risen, and over how long.
    millijoules: u64,
    counted_time: Nanos,
    /// So it is an older recording, which keeps the joules that it was saved with, however short it is.
    has_energy_among_sensors: bool,
}

impl Card {
    pub fn memory(&mut self, used: Bytes, free: Option<Bytes>, stage: Stage) {
        match stage {
            Stage::Baseline => {
                self.peak = Some(used);
                self.least_free = free;
            }
            Stage::Running => {
                self.peak = self.peak.max(Some(used));
                self.least_free = [self.least_free, free].into_iter().flatten().min();
            }
            Stage::Stopped => {}
        }
    }

    /// `start` is the measurement's.
    pub fn sensors(&mut self, t: Nanos, values: &Sensors, stage: Stage, start: Nanos) {
        if let Some(millijoules) = values.millijoules {
            self.has_energy_among_sensors = true;
            self.energy(t, millijoules, stage);
        }
        match stage {
            Stage::Baseline => self.was_busy_before_the_start = values.percent >= Some(BUSY_PERCENT),
            Stage::Running => {
                let over = t - self.sensors_read_at.max(start);
                self.longest_between_readings = self.longest_between_readings.max(over);
                self.percent.add(values.percent, over);
                self.milliwatts.add(values.milliwatts, over);
                self.peak_celsius = self.peak_celsius.max(values.celsius);
                if let Some(bits) = values.slowdown {
                    *self.slowdown_bits.get_or_insert(0) |= bits;
                }
            }
            Stage::Stopped => {}
        }
        self.sensors_read_at = t;
    }

    pub fn energy(&mut self, t: Nanos, millijoules: u64, stage: Stage) {
        let before = self.latest_energy.replace(EnergyReading { t, millijoules });
        // A counter that fell was reset.
        if stage == Stage::Running
            && let Some(before) = before
            && let Some(rise) = millijoules.checked_sub(before.millijoules)
        {
            self.millijoules = self.millijoules.saturating_add(rise);
            self.counted_time = self.counted_time + (t - before.t);
        }
    }

    pub fn was_busy(&self) -> bool {
        self.was_busy_before_the_start || self.mean_percent() >= Some(BUSY_PERCENT.into())
    }

    pub fn mean_percent(&self) -> Option<f64> {
        self.percent.value()
    }

    /// Where readings of power are far apart, the energy counter stands in, since it misses nothing between them.
    pub fn mean_watts(&self, length: Nanos) -> Option<f64> {
        let milliwatts = if self.longest_between_readings > SPARSE_READINGS && self.joules(length).is_some() {
            self.millijoules as f64 / self.counted_time.seconds()
        } else {
            self.milliwatts.value()?
        };
        Some(milliwatts.round() / 1e3)
    }

    pub fn throttle_reasons(&self) -> Option<Vec<String>> {
        let bits = self.slowdown_bits?;
        Some(THROTTLES.iter().filter(|(bit, _)| bits & bit != 0).map(|&(_, name)| name.into()).collect())
    }

    /// The counter is read near the start and the stop, not at them. A rough fit is scaled; a poor one says nothing.
    pub fn joules(&self, length: Nanos) -> Option<f64> {
        let joules = self.millijoules as f64 / 1e3;
        let share_counted = self.counted_time.seconds() / length.seconds();
        let is_too_short = length < SHORTEST_FOR_ENERGY && !self.has_energy_among_sensors;
        match share_counted {
            _ if self.millijoules == 0 || is_too_short => None,
            0.9..1.1 => Some(joules),
            0.5..2.0 => Some(joules / share_counted),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// At 100 W.
    fn joules_over(length: Nanos) -> Option<f64> {
        let mut card = Card::default();
        card.energy(Nanos::ZERO, 5000, Stage::Baseline);
        card.energy(length, 5000 + length.0 / 10_000, Stage::Running);
        card.joules(length)
    }

    #[test]
    fn there_are_no_joules_for_less_than_a_second() {
        assert_eq!([999, 1000].map(Nanos::millis).map(joules_over), [None, Some(100.0)]);
    }
}
