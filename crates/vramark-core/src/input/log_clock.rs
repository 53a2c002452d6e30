//! What a log's own clock showed at each moment of it.

use jiff::SignedDuration;
use jiff::civil::DateTime;

use crate::Nanos;

const MAX_SETTINGS: usize = 1000;
const TOLERANCE: SignedDuration = SignedDuration::from_secs(1);

/// A time as a log has it, which is in no particular zone.
#[derive(Clone, Copy, Debug)]
pub struct ClockTime {
    pub since_year_zero: SignedDuration,
    /// For `strftime`. It shows only the parts that the log has.
    pub format: &'static str,
}

/// From `t` on, the clock ran on from `time`.
#[derive(Clone, Copy, Debug)]
struct Setting {
    t: Nanos,
    time: ClockTime,
}

impl Setting {
    fn at(self, t: Nanos) -> SignedDuration {
        let since = SignedDuration::from_nanos((t - self.t).0.try_into().unwrap_or(i64::MAX));
        self.time.since_year_zero.saturating_add(since)
    }
}

/// It is empty for a recording, and for a log whose times are not those of a clock.
#[derive(Clone, Debug, Default)]
pub struct LogClock(Vec<Setting>);

impl LogClock {
    pub fn note(&mut self, t: Nanos, time: ClockTime) {
        let ran_on = |last: &Setting| last.at(t).saturating_sub(time.since_year_zero).abs() <= TOLERANCE;
        if self.0.len() < MAX_SETTINGS && !self.0.last().is_some_and(ran_on) {
            self.0.push(Setting { t, time });
        }
    }

    /// Like `2026-03-04 10:15:02`.
    pub fn at(&self, t: Nanos) -> Option<String> {
        let following = self.0.partition_point(|setting| setting.t <= t);
        if following == MAX_SETTINGS {
            return None;
        }
        let setting = self.0.get(following.saturating_sub(1))?;
        let moment = DateTime::ZERO.checked_add(setting.at(t)).ok()?;
        Some(moment.strftime(setting.time.format).to_string())
    }

    /// The seconds after midnight at which the log began, if its clock was never set.
    pub fn steady_start(&self) -> Option<f64> {
        let [only] = self.0[..] else { return None };
        Some((only.time.since_year_zero.as_secs_f64() - only.t.seconds()).rem_euclid(86_400.0))
    }
}
