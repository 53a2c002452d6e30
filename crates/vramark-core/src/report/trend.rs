//! One figure over time, as a monitor has taken it.

use crate::analysis::Series;
use crate::{Bytes, Nanos};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unit {
    Bytes,
    Percent,
    /// Such as `W` or `MHz`.
    Other(&'static str),
}

impl Unit {
    pub fn show(self, value: u64) -> String {
        match self {
            Self::Bytes => Bytes(value).to_string(),
            Self::Percent => format!("{value}%"),
            Self::Other(unit) => format!("{value} {unit}"),
        }
    }
}

pub struct Trend {
    pub gpu: u32,
    /// nvidia-smi's name for it.
    pub field: &'static str,
    pub unit: Unit,
    /// Each with its time since the first row.
    pub values: Vec<(Nanos, Option<u64>)>,
}

impl Trend {
    pub fn known(&self) -> impl Iterator<Item = u64> {
        self.values.iter().filter_map(|&(_, value)| value)
    }

    pub fn length(&self) -> Nanos {
        self.values.last().map_or(Nanos::ZERO, |&(t, _)| t)
    }

    /// A value stands for the time since the one before it, as a peak does.
    pub fn series(&self, length: Nanos) -> Series {
        let mut series = Series::new(length);
        let mut since = Nanos::ZERO;
        for &(t, value) in &self.values {
            series.set(since, value);
            since = t;
        }
        series
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_drawn_before_its_row_and_an_unknown_one_is_a_gap() {
        let values = [(0, Some(1)), (10, Some(9)), (20, None), (30, Some(2))].map(|(t, value)| (Nanos::secs(t), value));
        let trend = Trend { gpu: 0, field: "memory.peak", unit: Unit::Bytes, values: values.into() };
        let series = trend.series(trend.length());
        assert_eq!([5, 15, 25].map(|t| series.at(Nanos::secs(t))), [Some(9), None, Some(2)]);
    }
}
