//! What is wrong with the program itself: the evidence, and then the next step.

use super::explanation::Explanation;
use crate::finding::{Leak, OutOfMemory, Sign};
use crate::recording::BARE_CARD;
use crate::summary::{LeakingLine, Line};
use crate::words::plural;
use crate::{Bytes, Nanos};

/// The most lines that a finding names.
const MAX_NAMED: usize = 3;
const LOOK_FOR_LEAK: &str =
    "Unless it was still loading, look for results, graphs or caches that are kept from call to call.";
const LOOK_AT_LINES: &str = "If what is made there need not stay on the GPU, move it to the CPU or let go of it.";

/// `by_card` means that the figures are the whole card's, since the driver did not show the program's.
#[derive(Clone, Debug, PartialEq)]
pub enum Finding {
    OutOfMemory { gpu: String, found: Box<OutOfMemory>, by_card: bool, next_step: NextStep },
    Leak { gpu: String, leak: Leak, by_card: bool, lines: Vec<LeakingLine> },
    LeakingLines { gpu: String, lines: Vec<LeakingLine> },
    GrowsPerCall(Bytes),
}

/// What would help a program that ran out of memory.
#[derive(Clone, Debug, PartialEq)]
pub enum NextStep {
    RaiseLimit,
    MendLeak,
    /// It has the place of the line that is likely to leak.
    MendLine(String),
    AvoidNeighbours,
    Shrink,
}

impl Finding {
    pub(super) fn explain(&self) -> Explanation {
        match self {
            Self::OutOfMemory { gpu, found, by_card, next_step } => {
                let cause = format!("{}. {}", what_ran_out(gpu, found), how_things_stood(found, *by_card));
                Explanation::new("out_of_memory", cause).remedy(next_step.words())
            }
            Self::LeakingLines { gpu, lines } => {
                Explanation::new("leak", format!("Memory piled up on {gpu}. {}", likely_leak(lines)))
                    .remedy(LOOK_AT_LINES)
            }
            Self::Leak { gpu, leak, by_card, lines } => {
                let mut cause = rising_floor(gpu, *leak, *by_card);
                if !lines.is_empty() {
                    cause += &format!(" {}", likely_leak(lines));
                }
                let has_steps = lines.iter().any(|line| line.steps.is_some());
                Explanation::new("leak", cause).remedy(if has_steps { LOOK_AT_LINES } else { LOOK_FOR_LEAK })
            }
            Self::GrowsPerCall(bytes) => {
                Explanation::new("leak", format!("GPU memory grew by {bytes} with each call."))
                    .remedy("Look for results or graphs that are kept.")
            }
        }
    }
}

impl NextStep {
    fn words(&self) -> String {
        match self {
            Self::RaiseLimit => "Raise --limit, or let `vramark fit` find what it needs.".into(),
            Self::MendLeak => "Mend the leak first.".into(),
            Self::MendLine(place) => format!("Mend the likely leak at {place} first."),
            Self::AvoidNeighbours => "Run it on a card of its own, or stop the others; `vramark` lists them.".into(),
            Self::Shrink => {
                "Make the batch or the model smaller; `vramark fit --param` finds the largest batch that works.".into()
            }
        }
    }
}

fn what_ran_out(gpu: &str, found: &OutOfMemory) -> String {
    let who = found.rank.map_or("The program".into(), |rank| format!("Rank {rank}"));
    let phase = found.phase.as_ref().map(|phase| format!(" in the phase \"{phase}\"")).unwrap_or_default();
    match found.sign {
        Sign::Limit => format!("{who} ran out of memory under its limit on {gpu}{phase}"),
        Sign::FullCard => format!("{who} failed{phase} with {gpu} nearly full, and may have run out of memory"),
        _ if found.gpu_guessed => {
            format!("{who} ran out of memory{phase} on one of its GPUs, of which {gpu} was fullest")
        }
        _ => format!("{who} ran out of memory on {gpu}{phase}"),
    }
}

fn how_things_stood(found: &OutOfMemory, by_card: bool) -> String {
    let amount = |bytes: Option<Bytes>| bytes.map_or("an unknown amount".into(), |bytes| bytes.to_string());
    let when = Nanos::from_seconds(found.at_seconds);
    let held = found.held_bytes;
    let others = amount(found.others_bytes);
    let free = amount(found.free_bytes);
    let mut words = if by_card {
        format!(
            "At {when} the card had grown by {held} over the {others} that it held at the start, and {free} was \
             free. The driver did not show who grew."
        )
    } else {
        format!(
            "At {when} it held {held}, others held {others}, and {free} was free. Since the start, it grew by {} and \
             {}.",
            found.growth_bytes,
            growth_of_others(found)
        )
    };
    if let Some(bytes) = found.refused_bytes {
        words += &format!(" It was refused {bytes} more.");
    }
    if !found.lines.is_empty() {
        let held = |line: &Line| format!("{} ({})", line.place(), line.bytes);
        let largest: Vec<String> = found.lines.iter().take(MAX_NAMED).map(held).collect();
        words += &format!(" The most was held by {}.", largest.join(", "));
    }
    words
}

fn likely_leak(lines: &[LeakingLine]) -> String {
    let pile = |LeakingLine { line, steps }: &LeakingLine| {
        let allocations = plural(line.allocations as usize, "allocation", "allocations");
        let over = steps.map(|steps| format!(" over {steps} steps")).unwrap_or_default();
        format!("{}, which kept {} in {allocations}{over}", line.place(), line.bytes)
    };
    let largest: Vec<String> = lines.iter().take(MAX_NAMED).map(pile).collect();
    format!("The likely leak is {}.", largest.join(", and "))
}

fn growth_of_others(found: &OutOfMemory) -> String {
    let growth = found.others_growth_bytes.unwrap_or_default();
    match found.grower_pid {
        _ if growth <= BARE_CARD => "others did not".into(),
        Some(pid) => format!("others by {growth} (mostly PID {pid})"),
        None => format!("others by {growth}"),
    }
}

fn rising_floor(gpu: &str, leak: Leak, by_card: bool) -> String {
    const DAY_SECONDS: f64 = 86_400.0;
    let whose = if by_card { "used" } else { "the program's" };
    let length = Nanos::from_seconds(leak.over_seconds);
    let mut words = format!(
        "This looks like a leak: the floor of {whose} memory on {gpu} rose steadily for {length}, by {}.",
        rate(leak)
    );
    if let Some(seconds) = leak.full_in_seconds {
        let time = if seconds >= 3.0 * DAY_SECONDS {
            format!("{:.0} days", seconds / DAY_SECONDS)
        } else {
            Nanos::from_seconds(seconds).to_string()
        };
        words += &format!(" At that rate the card is full in {time}.");
    }
    words
}

/// In the shortest unit of time in which it grows by a MiB, unless the leak went on for hundreds of those.
fn rate(leak: Leak) -> String {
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
