//! The time that may be spent inside the driver: a share of wall time, saved up to a short burst.

use vramark_core::Nanos;

/// A little under the promised 5%, so that the bursts fit in too.
const SHARE: f64 = 0.044;
/// The part of it that card readings may take. What they leave goes to lists and sensors.
const CARD_SHARE: f64 = 0.027;
/// The most seconds that can be saved up.
const MAX_LIST_BALANCE: f64 = 0.027;
const MAX_CARD_BALANCE: f64 = 0.003;
/// One part in so many of the lists' income pays off the loan.
const REPAYMENT_DIVISOR: f64 = 3.0;

/// How much a call matters, the most urgent first. The less it does, the more time must have been saved up for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// It goes ahead even in debt.
    Forced,
    High,
    Normal,
    Idle,
}

/// Balances are in seconds, and go negative when a call takes longer than was saved up.
pub struct DriverTimeBudget {
    earned_until: Nanos,
    card_balance: f64,
    /// For lists and sensors.
    list_balance: f64,
    /// Debt that is paid off slowly.
    loan: f64,
    /// The costs of the last few rounds of card readings, the latest first.
    recent_rounds: [Nanos; 4],
}

impl Default for DriverTimeBudget {
    fn default() -> Self {
        Self {
            earned_until: Nanos::ZERO,
            card_balance: MAX_CARD_BALANCE,
            list_balance: MAX_LIST_BALANCE,
            loan: 0.0,
            recent_rounds: Default::default(),
        }
    }
}

impl DriverTimeBudget {
    pub fn earn(&mut self, now: Nanos) {
        let elapsed = (now - self.earned_until).seconds();
        self.earned_until = self.earned_until.max(now);
        self.card_balance += elapsed * CARD_SHARE;
        let spare = (self.card_balance - MAX_CARD_BALANCE).max(0.0);
        self.card_balance -= spare;
        let income = elapsed * (SHARE - CARD_SHARE) + spare;
        let repaid = self.loan.min(income / REPAYMENT_DIVISOR);
        self.loan -= repaid;
        self.list_balance = (self.list_balance + income - repaid).min(MAX_LIST_BALANCE);
    }

    /// Turns the lists' debt into a loan. Otherwise the first lists of many GPUs would leave no time for a list at the
    /// program's first allocation.
    pub fn defer_debt(&mut self) {
        const BARELY_POSITIVE: f64 = 1e-4;
        let debt = (BARELY_POSITIVE - self.list_balance).max(0.0);
        self.list_balance += debt;
        self.loan += debt;
    }

    /// Pays for any call outside a round.
    pub fn spend(&mut self, cost: Nanos) {
        self.list_balance -= cost.seconds();
    }

    /// Pays for a round of card readings, and returns the least time from its start to the next one's.
    pub fn spend_on_round(&mut self, cost: Nanos) -> Nanos {
        self.recent_rounds.rotate_right(1);
        self.recent_rounds[0] = cost;
        let usual = self.recent_rounds.into_iter().min().unwrap_or_default();
        // A round that was merely descheduled should not delay the next ones, so lists pay for it while they can.
        let from_lists = (cost - usual).seconds().min(self.list_balance.max(0.0));
        self.list_balance -= from_lists;
        self.card_balance -= cost.seconds() - from_lists;
        let until_out_of_debt = Nanos::from_seconds(-self.card_balance / CARD_SHARE);
        usual.times(1.0 / CARD_SHARE).max(until_out_of_debt)
    }

    pub fn allows(&self, priority: Priority) -> bool {
        let least_share_saved = match priority {
            Priority::Forced => return true,
            Priority::High => 0.0,
            Priority::Normal => 0.45,
            Priority::Idle => 0.8,
        };
        self.list_balance > least_share_saved * MAX_LIST_BALANCE
    }
}
