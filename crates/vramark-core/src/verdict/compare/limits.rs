//! How much worse a result may get.

use std::fmt;
use std::str::FromStr;

use serde::Serialize;

use crate::{Bounds, Bytes, Verdict};

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Limits {
    #[serde(rename = "max_growth")]
    pub growth: Option<Growth>,
    #[serde(rename = "max_host_growth")]
    pub host_growth: Option<Growth>,
    #[serde(rename = "max_slowdown_percent")]
    pub slowdown: Option<Percent>,
}

impl Limits {
    pub fn are_absent(&self) -> bool {
        self.growth.is_none() && self.host_growth.is_none() && self.slowdown.is_none()
    }
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Percent(pub f64);

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Growth {
    Percent(Percent),
    Bytes(Bytes),
}

impl FromStr for Percent {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = text.trim().strip_suffix('%').and_then(|number| number.trim().parse().ok());
        match number {
            Some(number) if (0.0..f64::INFINITY).contains(&number) => Ok(Self(number)),
            _ => Err(format!("{text:?} is not a percentage: write it like 10%")),
        }
    }
}

impl FromStr for Growth {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match (text.parse(), text.parse()) {
            (Ok(percent), _) => Ok(Self::Percent(percent)),
            (_, Ok(bytes)) => Ok(Self::Bytes(bytes)),
            _ => Err(format!("{text:?} is neither a percentage nor a size: write it like 10% or 256MiB")),
        }
    }
}

impl fmt::Display for Percent {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}%", self.0)
    }
}

impl fmt::Display for Growth {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Percent(percent) => percent.fmt(f),
            Self::Bytes(bytes) => bytes.fmt(f),
        }
    }
}

impl Growth {
    /// The most that is allowed after a peak of `before`.
    pub(super) fn allowance(self, before: Bounds) -> Bounds {
        Bounds { at_least: self.above(before.at_least), at_most: self.above(before.at_most) }
    }

    fn above(self, before: Bytes) -> Bytes {
        match self {
            Self::Percent(Percent(percent)) => before + Bytes((before.0 as f64 * percent / 100.0).round() as u64),
            Self::Bytes(bytes) => before + bytes,
        }
    }
}

impl Percent {
    pub(super) fn judge_slowdown(self, seconds_before: f64, seconds_after: f64) -> Verdict {
        const ROUNDING: f64 = 1e-12;
        let allowed = seconds_before * self.0 / 100.0 + ROUNDING;
        if seconds_after - seconds_before > allowed { Verdict::Fail } else { Verdict::Pass }
    }
}
