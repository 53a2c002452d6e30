//! Turns a monitor's rows into each GPU's figures over time.

use std::collections::BTreeSet;

use vramark_core::Bytes;
use vramark_core::report::build::PEAK_FIELD;
use vramark_core::report::trend::{Trend, Unit};

use super::monitor::Tick;
use crate::gpu::Value;
use crate::nvml::field::Field;

/// `fields` are those of the ticks' rows. The ones that are no quantities, such as names, are left out.
pub fn trends(fields: &[&Field], ticks: &[Tick]) -> Vec<Trend> {
    let start = ticks.first().map(|first| first.t).unwrap_or_default();
    let gpus: BTreeSet<u32> = ticks.iter().map(|tick| tick.index).collect();
    let mut trends = Vec::new();
    for gpu in gpus {
        let trend = |field, unit, value: &dyn Fn(&Tick) -> Option<u64>| {
            let own = ticks.iter().filter(|tick| tick.index == gpu);
            Trend { gpu, field, unit, values: own.map(|tick| (tick.t - start, value(tick))).collect() }
        };
        trends.push(trend(PEAK_FIELD, Unit::Bytes, &|tick| Some(Bytes::mib(tick.peak_in_mib?).0)));
        for (position, field) in fields.iter().enumerate() {
            if let Some(unit) = unit_of(field) {
                trends.push(trend(field.name(), unit, &|tick| amount(tick, position, unit)));
            }
        }
    }
    trends
}

fn unit_of(field: &Field) -> Option<Unit> {
    match field.unit {
        "MiB" => Some(Unit::Bytes),
        "%" => Some(Unit::Percent),
        "" if field.name().starts_with("temperature.") => Some(Unit::Other("°C")),
        "" => None,
        unit => Some(Unit::Other(unit)),
    }
}

fn amount(tick: &Tick, position: usize, unit: Unit) -> Option<u64> {
    let number = match tick.row.as_ref().ok()?[position] {
        Ok(Value::Whole(number)) => number.try_into().ok()?,
        Ok(Value::Real(number)) => number.round() as u64,
        _ => return None,
    };
    Some(if unit == Unit::Bytes { Bytes::mib(number).0 } else { number })
}
