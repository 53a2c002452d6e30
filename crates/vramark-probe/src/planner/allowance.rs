//! The time that may be spent inside the driver: a share of wall time, saved up to a short burst.

use vramark_core::Nanos;

/// A little under the promised 5%, so that the bursts fit in too.
const SHARE: f64 = 0.044;
/// The part of it that card readings may take. What they leave goes to lists and sensors.
const CARD_SHARE: f64 = 0.027;
const BURST: f64 = 0.027;
const CARD_BURST: f64 = 0.003;

/// How much of the burst must be in hand for a call, which keeps the rest for better reasons.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    /// It goes ahead even in debt.
    Nothing,
    Anything,
    Some,
    Most,
}

/// Balances are in seconds, and go negative when a call takes longer than was in hand.
pub struct Allowance {
    at: Nanos,
    cards: f64,
    rest: f64,
    /// Debt that is paid off slowly.
    loan: f64,
    /// The last few rounds of card readings.
    rounds: [Nanos; 4],
}

impl Default for Allowance {
    fn default() -> Self {
        Self { at: Nanos::ZERO, cards: CARD_BURST, rest: BURST, loan: 0.0, rounds: Default::default() }
    }
}

impl Allowance {
    pub fn earn(&mut self, now: Nanos) {
        let elapsed = (now - self.at).seconds();
        self.at = self.at.max(now);
        self.cards += elapsed * CARD_SHARE;
        let spare = (self.cards - CARD_BURST).max(0.0);
        self.cards -= spare;
        let income = elapsed * (SHARE - CARD_SHARE) + spare;
        let repaid = self.loan.min(income / 3.0);
        self.loan -= repaid;
        self.rest = (self.rest + income - repaid).min(BURST);
    }

    /// The first lists of many GPUs must not leave none for the program's first allocation.
    pub fn defer_debt(&mut self) {
        let debt = (1e-4 - self.rest).max(0.0);
        (self.rest, self.loan) = (self.rest + debt, self.loan + debt);
    }

    pub fn spend(&mut self, cost: Nanos) {
        self.rest -= cost.seconds();
    }

    /// Pays for a round of card readings, and returns the least time from its start to the next one's.
    pub fn spend_on_cards(&mut self, cost: Nanos) -> Nanos {
        self.rounds.rotate_left(1);
        self.rounds[3] = cost;
        let usual = self.rounds.into_iter().min().unwrap_or_default();
        // A round that was merely descheduled should not blind the next ones, so lists pay for it while they can.
        let excess = (cost - usual).seconds();
        let from_lists = excess.min(self.rest.max(0.0));
        // What they cannot pay is lent, for one stall at a time. Only a driver that keeps stalling is read less often.
        let may_borrow = usual > Nanos::ZERO && self.loan < BURST;
        let borrowed = if may_borrow { excess - from_lists } else { 0.0 };
        self.rest -= from_lists;
        self.loan += borrowed;
        self.cards -= cost.seconds() - from_lists - borrowed;
        usual.times(1.0 / CARD_SHARE).max(Nanos::from_seconds(-self.cards / CARD_SHARE))
    }

    pub fn covers(&self, need: Need) -> bool {
        match need {
            Need::Nothing => true,
            Need::Anything => self.rest > 0.0,
            Need::Some => self.rest > 0.45 * BURST,
            Need::Most => self.rest > 0.8 * BURST,
        }
    }
}
