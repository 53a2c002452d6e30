//! Which trial comes next. It is plain arithmetic, tested against made-up programs.

/// Finds the least value that works, among whole numbers, when all above it work too.
pub struct Bisection {
    /// The highest that failed, and the lowest that worked.
    pub failed: u64,
    pub worked: Option<u64>,
    /// What is expected to work, and the most that can be tried.
    guess: u64,
    ceiling: u64,
    trials_left: u32,
}

impl Bisection {
    pub fn new(guess: u64, ceiling: u64, trials: u32) -> Self {
        Self { failed: 0, worked: None, guess: guess.clamp(1, ceiling.max(1)), ceiling, trials_left: trials }
    }

    pub fn next(&self) -> Option<u64> {
        let expected = if self.failed < self.guess { self.guess } else { self.ceiling };
        let low = self.failed;
        let high = self.worked.unwrap_or(expected + 1);
        // Most programs need what they take, so look just below that first, as nearly as the trials left allow.
        // The trials after this one can settle a range of this width.
        let reach = 2u64.saturating_pow(self.trials_left.saturating_sub(1));
        let can_try_guess = self.worked.is_none() && low < self.guess && high - low <= 2 * reach;
        let wish = if can_try_guess { (self.guess - 1).min(low + reach) } else { low.midpoint(high) };
        (high > low + 1).then(|| wish.clamp(low + 1, high - 1))
    }

    pub fn note(&mut self, value: u64, worked: bool) {
        self.trials_left = self.trials_left.saturating_sub(1);
        if worked { self.worked = Some(value) } else { self.failed = value }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn search(takes: u64, needs: u64) -> (Option<u64>, u32) {
        let mut least = Bisection::new(takes, 384, 9);
        let mut trials = 0;
        while let Some(value) = least.next() {
            least.note(value, value >= needs);
            trials += 1;
        }
        (least.worked, trials)
    }

    #[test]
    fn nine_trials_settle_any_need_on_a_24_gib_card() {
        for (takes, needs) in (1..=384).flat_map(|takes| (1..=takes).map(move |needs| (takes, needs))) {
            let (found, trials) = search(takes, needs);
            assert!(found == Some(needs) && trials <= 9, "{takes} {needs}: {found:?} in {trials}");
        }
    }

    #[test]
    fn a_program_that_needs_what_it_takes_is_settled_in_two() {
        assert_eq!(search(100, 100), (Some(100), 2));
    }

    #[test]
    fn a_program_may_need_more_than_it_takes_or_more_than_there_is() {
        assert_eq!((search(100, 130).0, search(100, 999).0), (Some(130), None));
    }
}
