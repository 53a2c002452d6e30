//! A leak in words.

use crate::finding::{Leak, LeakingPhase};
use crate::{Bytes, Nanos};

const DAY_SECONDS: f64 = 86_400.0;

/// The memory that leaks, with its GPU's label.
#[derive(Clone, Copy)]
pub enum Leaking<'a> {
    Program(&'a str),
    Card(&'a str),
    Host,
}

/// `clock` is what a log's clock showed when it began.
pub fn evidence(leak: &Leak, memory: Leaking, clock: Option<&str>, is_limited: bool) -> String {
    let in_tensors = leak.phase.as_ref().is_some_and(|phase| phase.in_tensors);
    let what = match memory {
        Leaking::Program(gpu) | Leaking::Card(gpu) if in_tensors => format!("PyTorch's tensors on {gpu}"),
        Leaking::Program(gpu) => format!("the program's memory on {gpu}"),
        Leaking::Card(gpu) => format!("the used memory on {gpu}"),
        Leaking::Host => "the program's host memory".into(),
    };
    let mut words = match &leak.phase {
        Some(LeakingPhase { name, rank, calls, bytes_per_call, .. }) => {
            let whose = rank.map(|rank| format!(" of rank {rank}")).unwrap_or_default();
            format!(
                "This looks like a leak: {what} stood {bytes_per_call} higher at each start of the phase \"{name}\"\
                 {whose}, over {calls} calls."
            )
        }
        None => format!("This looks like a leak: the floor of {what} rose steadily."),
    };
    // PyTorch's counter is read only at the edges of blocks.
    let kept = if in_tensors { "still held that when the last block ended" } else { "never gave that back" };
    let (from, to) = (leak.moment(0.0), leak.moment(1.0));
    let mut from = if from <= to.times(0.01) { "the start".into() } else { from.to_string() };
    if let Some(clock) = clock {
        from += &format!(" ({clock})");
    }
    words += &format!(" From {from} to {to} it grew by {}, or {}, and {kept}.", leak.growth_bytes, rate(leak));
    if let Some(seconds) = leak.full_in_seconds {
        let ending = if is_limited { "it runs out" } else { "the card is full" };
        words += &format!(" At that rate {ending} in {}.", time_left(seconds));
    }
    words
}

pub fn what_to_look_for(leak: &Leak) -> &'static str {
    match leak.phase {
        Some(_) => "Look for results, graphs or caches that are kept from call to call.",
        None => "Unless it was still loading, look for results, graphs or caches that are kept from call to call.",
    }
}

fn time_left(seconds: f64) -> String {
    if seconds >= 3.0 * DAY_SECONDS {
        format!("{:.0} days", seconds / DAY_SECONDS)
    } else {
        Nanos::from_seconds(seconds).to_string()
    }
}

/// In the shortest unit of time in which it grows by a MiB, unless the leak went on for hundreds of those.
pub fn rate(leak: &Leak) -> String {
    let growth_in = |seconds: f64| Bytes((leak.bytes_per_second * seconds) as u64);
    let suits = |seconds: f64| growth_in(seconds) >= Bytes::mib(1) && leak.over_seconds < 600.0 * seconds;
    if suits(1.0) {
        format!("{} a second", growth_in(1.0))
    } else if suits(60.0) {
        format!("{} a minute", growth_in(60.0))
    } else {
        format!("{} an hour", growth_in(3600.0))
    }
}
