//! Sizes and times: their arithmetic, and how people write them.

use std::fmt;
use std::iter::Sum;
use std::ops::RangeInclusive;
use std::ops::{Add, Sub};
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Arithmetic saturates, so that no figure in a damaged recording can cause a panic.
macro_rules! quantity {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(pub u64);

        impl $name {
            pub const ZERO: Self = Self(0);

            pub fn times(self, factor: f64) -> Self {
                Self((self.0 as f64 * factor) as u64)
            }
        }

        impl Add for $name {
            type Output = Self;
            fn add(self, other: Self) -> Self {
                Self(self.0.saturating_add(other.0))
            }
        }

        impl Sub for $name {
            type Output = Self;
            fn sub(self, other: Self) -> Self {
                Self(self.0.saturating_sub(other.0))
            }
        }

        impl Sum for $name {
            fn sum<I: Iterator<Item = Self>>(items: I) -> Self {
                items.fold(Self::ZERO, Add::add)
            }
        }
    };
}

quantity! {
    /// An amount of memory.
    Bytes
}
quantity! {
    /// A length of time, or a moment on a recording's monotonic clock.
    Nanos
}

#[derive(Debug, thiserror::Error, PartialEq)]
pub enum UnitError {
    #[error("{0:?} has no unit: write it like 8GiB or 512MiB")]
    BareSize(String),
    #[error("{0:?} is not a size: write it like 8GiB, 7.5G or 512M")]
    Size(String),
    #[error("{0:?} is not a time above zero with a unit: write it like 500us, 1ms, 0.5s or 2m")]
    Time(String),
    #[error("an interval must lie between 100us and 1h")]
    Interval,
}

/// The intervals at which a measurement can sample.
pub const INTERVALS: RangeInclusive<Nanos> = Nanos::micros(100)..=Nanos::secs(3600);

pub fn checked_interval(interval: Nanos) -> Result<Nanos, UnitError> {
    INTERVALS.contains(&interval).then_some(interval).ok_or(UnitError::Interval)
}

/// Splits `7.5 GiB` into 7.5 and `gib`.
fn number_and_unit(text: &str) -> Option<(f64, String)> {
    let text = text.trim();
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    Some((number.parse().ok()?, unit.trim().to_lowercase()))
}

fn whole(value: f64) -> Option<u64> {
    (value < i64::MAX as f64).then(|| value.round() as u64)
}

impl Bytes {
    pub const fn mib(count: u64) -> Self {
        Self(count << 20)
    }
}

impl FromStr for Bytes {
    type Err = UnitError;

    /// Every spelling is binary, since an "8 GB" card holds 8 GiB.
    fn from_str(text: &str) -> Result<Self, UnitError> {
        let wrong = || UnitError::Size(text.into());
        let (number, unit) = number_and_unit(text).ok_or_else(wrong)?;
        let power = match unit.as_str() {
            "" => return Err(UnitError::BareSize(text.into())),
            "b" => 0,
            "k" | "kb" | "ki" | "kib" => 1,
            "m" | "mb" | "mi" | "mib" => 2,
            "g" | "gb" | "gi" | "gib" => 3,
            "t" | "tb" | "ti" | "tib" => 4,
            _ => return Err(wrong()),
        };
        whole(number * 1024f64.powi(power)).map(Self).ok_or_else(wrong)
    }
}

/// Three significant digits, or the whole number where that is longer.
pub fn three_digits(value: f64) -> String {
    let decimals = match value {
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    format!("{value:.decimals$}")
}

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.0 < 1024 {
            return f.pad(&format!("{} B", self.0));
        }
        let mut value = self.0 as f64 / 1024.0;
        let mut unit = "KiB";
        for larger in ["MiB", "GiB", "TiB"] {
            if value >= 1023.5 {
                value /= 1024.0;
                unit = larger;
            }
        }
        f.pad(&format!("{} {unit}", three_digits(value)))
    }
}

impl Nanos {
    pub const fn micros(count: u64) -> Self {
        Self(count * 1_000)
    }

    pub const fn millis(count: u64) -> Self {
        Self(count * 1_000_000)
    }

    pub const fn secs(count: u64) -> Self {
        Self(count * 1_000_000_000)
    }

    pub fn from_seconds(seconds: f64) -> Self {
        Self((seconds * 1e9).round() as u64)
    }

    /// The first multiple of `step` that is above this. Loops that wait for it keep to a grid, and do not drift.
    pub fn next_multiple_of(self, step: Self) -> Self {
        Self((self.0 / step.0.max(1) + 1).saturating_mul(step.0))
    }

    pub fn seconds(self) -> f64 {
        self.0 as f64 / 1e9
    }
}

impl From<Duration> for Nanos {
    fn from(duration: Duration) -> Self {
        Self(duration.as_nanos().try_into().unwrap_or(u64::MAX))
    }
}

impl From<Nanos> for Duration {
    fn from(nanos: Nanos) -> Self {
        Duration::from_nanos(nanos.0)
    }
}

impl FromStr for Nanos {
    type Err = UnitError;

    fn from_str(text: &str) -> Result<Self, UnitError> {
        let wrong = || UnitError::Time(text.into());
        let (number, unit) = number_and_unit(text).ok_or_else(wrong)?;
        let scale = match unit.as_str() {
            "us" | "µs" | "μs" => 1e3,
            "ms" => 1e6,
            "s" | "sec" => 1e9,
            "m" | "min" => 60e9,
            "h" => 3600e9,
            _ => return Err(wrong()),
        };
        whole(number * scale).filter(|&nanos| nanos > 0).map(Self).ok_or_else(wrong)
    }
}

impl fmt::Display for Nanos {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let seconds = self.seconds().round() as u64;
        f.pad(&match self.0 {
            0..1_000 => format!("{} ns", self.0),
            1_000..999_500 => format!("{} µs", three_digits(self.0 as f64 / 1e3)),
            999_500..999_500_000 => format!("{} ms", three_digits(self.0 as f64 / 1e6)),
            _ if seconds < 120 => format!("{} s", three_digits(self.seconds())),
            _ if seconds < 3600 => format!("{} min {:02} s", seconds / 60, seconds % 60),
            _ => format!("{} h {:02} min", seconds / 3600, seconds / 60 % 60),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_binary_however_spelt() {
        for text in ["8G", "8gb", "8 GiB", "8192M", " 8Gi ", "8388608kB"] {
            assert_eq!(text.parse(), Ok(Bytes::mib(8192)), "{text}");
        }
        assert_eq!("7.5G".parse(), Ok(Bytes::mib(7680)));
    }

    #[test]
    fn bad_sizes_and_times_are_refused() {
        assert_eq!("8".parse::<Bytes>(), Err(UnitError::BareSize("8".into())));
        for text in ["", "G", "-1G", "1,5G", "1.2.3G", "nanG", "infG", "8 gigs", "99999999999T", "1e3M"] {
            assert!(text.parse::<Bytes>().is_err(), "{text}");
        }
        for text in ["", "5", "0ms", "-1s", "1 day", "99999999999h"] {
            assert!(text.parse::<Nanos>().is_err(), "{text}");
        }
    }

    #[test]
    fn times_parse() {
        let parsed = ["500us", "1ms", "0.5s", "2m"].map(|text| text.parse::<Nanos>().unwrap());
        assert_eq!(parsed, [Nanos::micros(500), Nanos::millis(1), Nanos::millis(500), Nanos::secs(120)]);
    }

    #[test]
    fn figures_print_with_three_digits() {
        let sizes = [Bytes(0), Bytes::mib(707), Bytes::mib(7485), Bytes::mib(24576), Bytes((1 << 30) - 1)];
        assert_eq!(sizes.map(|size| size.to_string()), ["0 B", "707 MiB", "7.31 GiB", "24.0 GiB", "1.00 GiB"]);
        let times = [Nanos::micros(1060), Nanos(999_999_999), Nanos::millis(12_400), Nanos::secs(7380)];
        assert_eq!(times.map(|time| time.to_string()), ["1.06 ms", "1.00 s", "12.4 s", "2 h 03 min"]);
    }
}
