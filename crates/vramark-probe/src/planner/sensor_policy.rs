//! When a GPU's sensors and its energy counter are read. The counter can cost a thousand times as much, so each has a
//! pace of its own.

use vramark_core::Nanos;

use super::step::SyncPoint;

/// Sensors are read often in a measurement's first minute, and then seldom.
const EARLY_TIME: Nanos = Nanos::secs(60);
const EARLY_SENSOR_PERIOD: Nanos = Nanos::millis(250);
const SENSOR_PERIOD: Nanos = Nanos::secs(1);
/// Between sync points, the counter serves only a result that is read early or cut short.
const ENERGY_PERIOD: Nanos = Nanos::secs(5);
/// Neither takes more than one part in so many of that time.
const PERIOD_PER_COST: f64 = 300.0;

/// The counter moves about this often.
const ENERGY_STEP: Nanos = Nanos::millis(100);
/// Sync points may come by the thousand, so it takes no more than one part in so many of their time.
const SYNC_PERIOD_PER_COST: f64 = 100.0;
/// The stop of a run must have a reading of its own, once the run is long enough to be given joules.
const LONGEST_EAGER_PERIOD: Nanos = Nanos::millis(500);

/// `cost` is that of reading every GPU, and `age` the measurement's.
pub fn sensor_period(sync: Option<SyncPoint>, cost: Nanos, age: Nanos) -> Nanos {
    if sync == Some(SyncPoint::Eager) {
        return Nanos::ZERO;
    }
    let wanted = if age < EARLY_TIME { EARLY_SENSOR_PERIOD } else { SENSOR_PERIOD };
    wanted.max(cost.times(PERIOD_PER_COST))
}

/// `cost` is that of reading every GPU.
pub fn energy_period(sync: Option<SyncPoint>, cost: Nanos) -> Nanos {
    let at_sync_points = ENERGY_STEP.max(cost.times(SYNC_PERIOD_PER_COST));
    match sync {
        None => ENERGY_PERIOD.max(cost.times(PERIOD_PER_COST)),
        Some(SyncPoint::Eager) => at_sync_points.min(LONGEST_EAGER_PERIOD),
        Some(_) => at_sync_points,
    }
}
