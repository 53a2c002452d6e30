//! How much of a call's time is vramark's load on the driver, and how much was only waiting for it.
//!
//! **A call is charged its time, but at most twice what the same call was charged before.** So a stall costs next to
//! nothing, even several times in a row, and a driver that stays slow is soon charged in full.

use vramark_core::Nanos;

use super::step::Call;

const GROWTH: f64 = 2.0;
/// So much is always charged, so that a call which took no time does not make the next ones free.
const ALWAYS_CHARGED: Nanos = Nanos::micros(10);
/// A card reading that takes longer is waiting however often it does so, as while gigabytes are being pinned.
const LONGEST_READING: Nanos = Nanos::secs(1);

/// `before` is what the same call on the same GPU was last charged.
pub fn charge(call: Call, time: Nanos, before: Option<Nanos>) -> Nanos {
    let most = match (call, before) {
        (Call::Card, Some(before)) if time > LONGEST_READING => before,
        (_, Some(before)) => before.times(GROWTH),
        (Call::Card | Call::Sensors, None) => Nanos::millis(2),
        (Call::List(_) | Call::Energy, None) => Nanos::millis(25),
    };
    time.min(most.max(ALWAYS_CHARGED))
}
