//! Timestamps, as nvidia-smi, `date` and spreadsheets write them.

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::strtime::BrokenDownTime;

use crate::input::ClockTime;

pub const DAY: SignedDuration = SignedDuration::from_hours(24);
const HOUR: SignedDuration = SignedDuration::from_hours(1);

const NVIDIA_SMI: &str = "%Y/%m/%d %H:%M:%S%.f";
/// The digits of `20260304T101500` or `2026-03-04_10-15-00`.
const DIGITS_ONLY: &str = "%Y%m%d%H%M%S%.f";
const CLOCKS: [&str; 2] = ["%H:%M:%S%.f", "%H:%M"];
/// Digits beyond nanoseconds are dropped.
const MAX_CLOCK_BYTES: usize = "10:15:00.123456789".len();
const OFFSETS: [&str; 2] = ["%z", "%:::z"];

// Dates, once their punctuation has become spaces.
const YEAR_FIRST: [&str; 3] = ["%Y %m %d", "%Y %b %d", "%Y%m%d"];
const DAY_FIRST: [&str; 5] = ["%d %m %Y", "%d %b %Y", "%b %d %Y", "%d %b", "%b %d"];
const MONTH_FIRST: [&str; 5] = ["%m %d %Y", "%d %b %Y", "%b %d %Y", "%d %b", "%b %d"];

// How a time is shown. Where the order of day and month may be a guess, it stays as the log has it.
const SHOWN_YEAR_FIRST: &str = "%Y-%m-%d %H:%M:%S";
const SHOWN_DAY_FIRST: &str = "%d/%m/%Y %H:%M:%S";
const SHOWN_MONTH_FIRST: &str = "%m/%d/%Y %H:%M:%S";
const SHOWN_WITHOUT_YEAR: &str = "%d %b %H:%M:%S";
const SHOWN_WITHOUT_DATE: &str = "%H:%M:%S";
const SHOWN_IN_UTC: &str = "%Y-%m-%d %H:%M:%S UTC";

const UNIX_ORIGIN: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);
const SPREADSHEET_ORIGIN: DateTime = DateTime::constant(1899, 12, 30, 0, 0, 0, 0);
/// A smaller count of seconds, which would be before 2001, is taken for a stopwatch's.
const LEAST_UNIX_TIME: SignedDuration = SignedDuration::from_secs(1_000_000_000);

/// Which comes first in a date such as `03/04/2026`.
#[derive(Clone, Copy, Default)]
pub enum DateOrder {
    #[default]
    DayFirst,
    MonthFirst,
}

impl DateOrder {
    pub fn other(self) -> Self {
        match self {
            Self::DayFirst => Self::MonthFirst,
            Self::MonthFirst => Self::DayFirst,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Stamp {
    /// From an arbitrary origin.
    elapsed: SignedDuration,
    /// After how long it starts again from zero, if it has no date.
    period: Option<SignedDuration>,
    /// `None` if it is only the time elapsed.
    pub clock_time: Option<ClockTime>,
}

impl PartialEq for Stamp {
    fn eq(&self, other: &Self) -> bool {
        self.elapsed == other.elapsed && self.period == other.period
    }
}

impl Stamp {
    /// Negative if the clock went back.
    pub fn since(self, earlier: Self) -> SignedDuration {
        let step = self.elapsed.saturating_sub(earlier.elapsed);
        match self.period {
            Some(period) if step < -period / 2 => step + period,
            _ => step,
        }
    }

    /// A count since 1970 in the unit that its size implies, a spreadsheet's days, or the time elapsed.
    pub fn of_count(count: f64, decimals: usize, unit: &str) -> Option<Self> {
        let is_spreadsheet_date = unit.is_empty() && decimals > 3 && (36_526.0..73_050.0).contains(&count);
        let micros = match count {
            // These are the digits of a date and a time.
            1.9e13..2.2e13 | 1.9e16..2.2e16 | 1e19.. => return None,
            1e17.. => count / 1e3,
            1e14.. => count,
            1e11.. => count * 1e3,
            _ if unit == "ms" => count * 1e3,
            _ if unit == "min" => count * 60e6,
            _ if unit == "days" || is_spreadsheet_date => (count * 86_400e3).round() * 1e3,
            _ => count * 1e6,
        };
        let elapsed = SignedDuration::from_micros(micros.round() as i64);
        let counted_from = |origin: DateTime, format| {
            Some(ClockTime { since_year_zero: origin.duration_since(DateTime::ZERO) + elapsed, format })
        };
        let clock_time = match elapsed {
            _ if is_spreadsheet_date => counted_from(SPREADSHEET_ORIGIN, SHOWN_YEAR_FIRST),
            _ if elapsed >= LEAST_UNIX_TIME && !matches!(unit, "min" | "days") => {
                counted_from(UNIX_ORIGIN, SHOWN_IN_UTC)
            }
            _ => None,
        };
        Some(Self { elapsed, period: None, clock_time })
    }

    pub fn of_nvidia_smi(text: &str) -> Option<Self> {
        DateTime::strptime(NVIDIA_SMI, text).ok().filter(|moment| moment.year() >= 1970).map(Self::at)
    }

    /// A date, a time of day, or both.
    pub fn parse(text: &str, order: DateOrder) -> Option<Self> {
        let Some((hours, _)) = text.split_once(':') else { return Self::without_colon(text, order) };
        let (before, rest) = text.split_at(hours.trim_end_matches(|c: char| c.is_ascii_digit()).len());
        let (clock, after) = rest.split_at(rest.find(|c| !"0123456789:.,".contains(c)).unwrap_or(rest.len()));
        let clock = clock.get(..MAX_CLOCK_BYTES).unwrap_or(clock);
        let mut time = Self::of_clock(&clock.trim_end_matches(',').replace(',', "."))?;
        let mut date = before.to_owned();
        let mut offset = SignedDuration::ZERO;
        for word in after.to_ascii_lowercase().replace(".m.", "m").split_whitespace() {
            let after_zone = word.trim_start_matches(char::is_alphabetic);
            match word {
                "am" if time.elapsed >= DAY / 2 => time.elapsed -= DAY / 2,
                "pm" if time.elapsed < DAY / 2 => time.elapsed += DAY / 2,
                _ if after_zone.starts_with(['+', '-']) => offset += utc_offset(after_zone)?,
                _ => date = date + " " + word,
            }
        }
        if !date.contains(|c: char| c.is_ascii_digit()) {
            let clock_time = time.clock_time.map(|shown| ClockTime { since_year_zero: time.elapsed, ..shown });
            return Some(Self { elapsed: time.elapsed - offset, clock_time, ..time });
        }
        let (day, format) = parse_date(&date, order)?;
        let local = Self::at(day.into()).elapsed + time.elapsed;
        Some(Self {
            elapsed: local - offset,
            period: None,
            clock_time: Some(ClockTime { since_year_zero: local, format }),
        })
    }

    fn without_colon(text: &str, order: DateOrder) -> Option<Self> {
        let mut digits = text.replace(|c: char| !c.is_ascii_digit(), "");
        if digits.len() < 14 || !begins_with_year(text) {
            return parse_date(text, order).map(|(day, _)| Self { clock_time: None, ..Self::at(day.into()) });
        }
        digits.insert(14, '.');
        DateTime::strptime(DIGITS_ONLY, digits.trim_end_matches('.')).ok().map(Self::at)
    }

    fn of_clock(clock: &str) -> Option<Self> {
        // Excel shows, and saves, nvidia-smi's timestamps as `15:00.1`, without the hour.
        if let Ok(time) = Time::strptime("%H:%M:%S.%f", format!("0:{clock}")) {
            return Some(Self { elapsed: time.duration_since(Time::MIN), period: Some(HOUR), clock_time: None });
        }
        let elapsed = match CLOCKS.iter().find_map(|format| Time::strptime(format, clock).ok()) {
            Some(time) => time.duration_since(Time::MIN),
            // A stopwatch's hours go past 23.
            None => clock.parse().ok().filter(|elapsed| (DAY..DAY * 1000).contains(elapsed))?,
        };
        let clock_time = (elapsed < DAY).then_some(ClockTime { since_year_zero: elapsed, format: SHOWN_WITHOUT_DATE });
        Some(Self { elapsed, period: Some(DAY), clock_time })
    }

    fn at(moment: DateTime) -> Self {
        let elapsed = moment.duration_since(DateTime::ZERO);
        Self {
            elapsed,
            period: None,
            clock_time: Some(ClockTime { since_year_zero: elapsed, format: SHOWN_YEAR_FIRST }),
        }
    }
}

/// Whether `text` could hold a date such as `03/04/2026`.
pub fn may_leave_order_open(text: &str) -> bool {
    !begins_with_year(text) && text.matches(['/', '.', '-']).count() >= 2
}

/// The date, and how times on it are shown. Words other than a month, such as a weekday or a zone, do not matter.
fn parse_date(text: &str, order: DateOrder) -> Option<(Date, &'static str)> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter_map(|word| match word.trim_end_matches('T') {
        number if number.parse::<u32>().is_ok() => Some(number),
        _ => word.get(..3).filter(|month| BrokenDownTime::parse("%b", month).is_ok()),
    });
    let text = words.collect::<Vec<_>>().join(" ");
    let formats: &[&str] = match order {
        _ if begins_with_year(&text) => &YEAR_FIRST,
        DateOrder::DayFirst => &DAY_FIRST,
        DateOrder::MonthFirst => &MONTH_FIRST,
    };
    let date = formats.iter().find_map(|format| BrokenDownTime::parse(format, &text).ok())?;
    let year = date.year().unwrap_or(0);
    let shown = match order {
        _ if date.year().is_none() => SHOWN_WITHOUT_YEAR,
        _ if begins_with_year(&text) || text.contains(char::is_alphabetic) => SHOWN_YEAR_FIRST,
        DateOrder::DayFirst => SHOWN_DAY_FIRST,
        DateOrder::MonthFirst => SHOWN_MONTH_FIRST,
    };
    Some((Date::new(if year < 100 { 2000 + year } else { year }, date.month()?, date.day()?).ok()?, shown))
}

/// `date` writes `+0100`, ISO 8601 `+01:00`, and people `+1`.
fn utc_offset(text: &str) -> Option<SignedDuration> {
    let seconds = match OFFSETS.iter().find_map(|format| BrokenDownTime::parse(format, text).ok()) {
        Some(parsed) => parsed.offset()?.seconds(),
        None => i32::from(text.parse::<i8>().ok()?) * 3600,
    };
    Some(SignedDuration::from_secs(seconds.into()))
}

fn begins_with_year(text: &str) -> bool {
    text.bytes().take_while(u8::is_ascii_digit).count() >= 4
}
