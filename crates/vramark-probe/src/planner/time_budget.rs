//! The time that may be spent inside the driver: a share of wall time, saved up to a short burst.
//!
//! The samplers of a tree have one account between them, so each change to it is atomic. Times are the system's.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use vramark_core::Nanos;

/// A little under the promised 5%, so that the bursts fit in too.
const SHARE: f64 = 0.044;
/// The part of it that card readings may take. What they leave goes to lists and sensors.
const CARD_SHARE: f64 = 0.027;
/// The most seconds that can be saved up.
const MAX_LIST_BALANCE: f64 = 0.027;
const MAX_CARD_BALANCE: f64 = 0.003;
/// The readings at blocks' edges cannot be refused. The debt that they leave delays a round by at most 20 ms.
const MAX_DEBT_FOR_EDGES: f64 = 0.02 * CARD_SHARE;
/// While they take less than this part, edges read every GPU. It is only a yardstick: the card readings' part pays.
const EDGE_SHARE: f64 = 0.003;
/// Several processes earn less: more of their time goes uncharged, at edges and while they wait for a processor.
const INCOME_OF_SEVERAL: f64 = 0.8;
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

/// The shortest period at which rounds of this cost can be kept up.
pub fn period_for_rounds(cost: Nanos) -> Nanos {
    cost.times(1.0 / CARD_SHARE)
}

/// Seconds, which go negative when a call takes longer than was saved up.
#[repr(transparent)]
struct Balance(AtomicU64);

impl Balance {
    fn new(seconds: f64) -> Self {
        Self(seconds.to_bits().into())
    }

    fn get(&self) -> f64 {
        f64::from_bits(self.0.load(Relaxed))
    }

    /// Returns the balance from before.
    fn change(&self, change: impl Fn(f64) -> f64) -> f64 {
        let before = self.0.fetch_update(Relaxed, Relaxed, |bits| Some(change(f64::from_bits(bits)).to_bits()));
        f64::from_bits(before.unwrap_or_default())
    }

    /// Adds up to `most`, and returns what had no room.
    fn add(&self, seconds: f64, most: f64) -> f64 {
        let before = self.change(|balance| (balance + seconds).min(most));
        (before + seconds - most).max(0.0)
    }

    /// Takes down to `least`, and returns what it got.
    fn take(&self, seconds: f64, least: f64) -> f64 {
        let available = |balance: f64| seconds.min((balance - least).max(0.0));
        available(self.change(|balance| balance - available(balance)))
    }

    fn spend(&self, seconds: f64) {
        self.change(|balance| balance - seconds);
    }
}

#[repr(C)]
pub struct Account {
    earned_until: AtomicU64,
    cards: Balance,
    edges: Balance,
    /// For lists and sensors.
    lists: Balance,
    /// Debt that is paid off slowly.
    loan: Balance,
    /// When the lists under way should have ended, one after the other. They are paid for only then.
    listing_until: AtomicU64,
}

impl Default for Account {
    fn default() -> Self {
        Self {
            earned_until: 0.into(),
            cards: Balance::new(MAX_CARD_BALANCE),
            edges: Balance::new(MAX_CARD_BALANCE),
            lists: Balance::new(MAX_LIST_BALANCE),
            loan: Balance::new(0.0),
            listing_until: 0.into(),
        }
    }
}

impl Account {
    /// Whoever moves the clock on enters the income, so none is entered twice.
    pub fn earn(&self, now: Nanos, has_several_ranks: bool) {
        let earned_until = Nanos(self.earned_until.fetch_max(now.0, Relaxed));
        let elapsed = (now - earned_until).seconds() * if has_several_ranks { INCOME_OF_SEVERAL } else { 1.0 };
        self.edges.add(elapsed * EDGE_SHARE, MAX_CARD_BALANCE);
        let spare = self.cards.add(elapsed * CARD_SHARE, MAX_CARD_BALANCE);
        let income = elapsed * (SHARE - CARD_SHARE) + spare;
        let repaid = self.loan.take(income / REPAYMENT_DIVISOR, 0.0);
        self.lists.add(income - repaid, MAX_LIST_BALANCE);
    }

    /// Turns the lists' debt into a loan. Otherwise the first lists of many GPUs would leave no time for a list at the
    /// program's first allocation.
    pub fn defer_debt(&self) {
        const BARELY_POSITIVE: f64 = 1e-4;
        let before = self.lists.change(|balance| balance.max(BARELY_POSITIVE));
        self.loan.add((BARELY_POSITIVE - before).max(0.0), f64::MAX);
    }

    /// Pays for any call outside a round.
    pub fn spend(&self, cost: Nanos) {
        self.lists.spend(cost.seconds());
    }

    /// Pays for a round of card readings, and returns how long the debt for them takes to pay off.
    pub fn spend_on_round(&self, cost: Nanos, usual: Nanos) -> Nanos {
        // A round that was merely descheduled should not delay the next ones, so lists pay for it while they can.
        let from_lists = self.lists.take((cost - usual).seconds(), 0.0);
        self.cards.spend(cost.seconds() - from_lists);
        Nanos::secs(1).times(-self.cards.get() / CARD_SHARE)
    }

    pub fn spend_on_edge(&self, cost: Nanos) {
        self.cards.take(cost.seconds(), -MAX_DEBT_FOR_EDGES);
        self.edges.take(cost.seconds(), -MAX_CARD_BALANCE);
    }

    pub fn is_short_for_edges(&self) -> bool {
        self.edges.get() < 0.0
    }

    /// Sets time aside for a list, or every sampler would spend the same savings. It lapses by itself.
    pub fn begin_list(&self, now: Nanos, likely_cost: Nanos) {
        let _ =
            self.listing_until.fetch_update(Relaxed, Relaxed, |until| Some((now.max(Nanos(until)) + likely_cost).0));
    }

    /// Gives back what was set aside for a list that has taken less.
    pub fn end_list(&self, unused: Nanos) {
        let _ = self.listing_until.fetch_update(Relaxed, Relaxed, |until| Some((Nanos(until) - unused).0));
    }

    pub fn time_set_aside(&self, now: Nanos) -> Nanos {
        Nanos(self.listing_until.load(Relaxed)) - now
    }

    pub fn allows(&self, priority: Priority, now: Nanos) -> bool {
        let least_share_saved = match priority {
            Priority::Forced => return true,
            Priority::High => 0.0,
            Priority::Normal => 0.45,
            Priority::Idle => 0.8,
        };
        self.lists.get() - self.time_set_aside(now).seconds() > least_share_saved * MAX_LIST_BALANCE
    }
}
