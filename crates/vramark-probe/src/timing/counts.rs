//! When warming up and timing end. Python's harness has the same rules, in `timing.py`.

use vramark_core::Nanos;

/// The most calls that can be asked for.
pub const MAX_RUNS: u32 = 10_000_000;

/// Unless the user gives a count, warming up ends after so many calls, or so long.
const WARMUP_CALLS: u64 = 10;
const WARMUP_TIME: Nanos = Nanos::secs(1);
/// Unless the user gives a count, calls are timed for so long, within these bounds.
const RUN_TIME: Nanos = Nanos::secs(2);
const FEWEST_RUNS: f64 = 10.0;
const MOST_RUNS: f64 = 100_000.0;

/// The counts that the user has given.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    pub warmup: Option<u32>,
    pub runs: Option<u32>,
}

impl Counts {
    pub fn is_warm(self, calls: u64, elapsed: Nanos) -> bool {
        match self.warmup {
            Some(asked) => calls >= asked.into(),
            None => calls >= WARMUP_CALLS || elapsed >= WARMUP_TIME,
        }
    }

    /// Timing ends when this reaches 1.
    pub fn share_done(self, calls: usize, elapsed: Nanos) -> f64 {
        let calls = calls as f64;
        match self.runs {
            Some(asked) => calls / f64::from(asked),
            None => (elapsed.seconds() / RUN_TIME.seconds()).clamp(calls / MOST_RUNS, calls / FEWEST_RUNS),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_counts_slow_calls_still_get_ten_runs_and_fast_ones_two_seconds_or_100_000() {
        let free = Counts::default();
        assert!(free.is_warm(1, Nanos::secs(5)) && free.is_warm(10, Nanos::millis(5)));
        assert!(!free.is_warm(9, Nanos::millis(900)));
        assert_eq!(free.share_done(5, Nanos::secs(60)), 0.5);
        assert_eq!(free.share_done(500, Nanos::secs(1)), 0.5);
        assert_eq!(free.share_done(50_000, Nanos::millis(1)), 0.5);
    }

    #[test]
    fn given_counts_hold_however_long_they_take() {
        let given = Counts { warmup: Some(3), runs: Some(4) };
        assert!(!given.is_warm(2, Nanos::secs(60)));
        assert_eq!(given.share_done(4, Nanos::millis(1)), 1.0);
    }
}
