//! What is wrong with the program itself: the evidence, and then the next step.

use super::explanation::Explanation;
use super::leak::{self, Leaking};
use crate::finding::{Leak, OutOfMemory, Sign};
use crate::recording::BARE_CARD;
use crate::summary::{LeakingLine, Line};
use crate::words::{in_phase, plural};
use crate::{Bytes, Nanos};

/// The most lines that a finding names.
const MAX_NAMED: usize = 3;
const LOOK_AT_LINES: &str = "If what is made there need not stay on the GPU, move it to the CPU or let go of it.";
const USE_LINES: &str = "`vramark run --lines` names the line.";

/// `by_card` means that the figures are the whole card's, since the driver did not show the program's.
#[derive(Clone, Debug, PartialEq)]
pub enum Finding {
    OutOfMemory {
        gpu: String,
        found: Box<OutOfMemory>,
        by_card: bool,
        next_step: NextStep,
        circumstances: Circumstances,
    },
    /// `lines` is `None` without `--lines`, and `clock` is what a log's clock showed at the leak's start.
    Leak {
        gpu: String,
        leak: Box<Leak>,
        by_card: bool,
        clock: Option<String>,
        is_limited: bool,
        lines: Option<Vec<LeakingLine>>,
    },
    LeakingLines {
        gpu: String,
        lines: Vec<LeakingLine>,
    },
    HostLeak(Box<Leak>),
    GrowsPerCall(Bytes),
}

/// What the words for running out must allow for.
#[derive(Clone, Debug, PartialEq)]
pub struct Circumstances {
    /// How long the program lived on after a refusal, if that is long enough for it to have got over it unseen.
    pub lived_on: Option<Nanos>,
    /// What was held is that of several ranks together.
    pub is_shared: bool,
}

/// What would help a program that ran out of memory.
#[derive(Clone, Debug, PartialEq)]
pub enum NextStep {
    RaiseLimit,
    FindLeak,
    /// `--lines` has been tried, and has named no line.
    MendLeak,
    /// It has the place of the line that is likely to leak.
    MendLine(String),
    AvoidNeighbours,
    Shrink,
}

impl Finding {
    pub(super) fn explain(&self) -> Explanation {
        match self {
            Self::OutOfMemory { gpu, found, by_card, next_step, circumstances } => {
                let lead = if next_step.is_about_a_leak() { "Memory had been piling up. " } else { "" };
                let cause = format!(
                    "{lead}{}. {}",
                    what_ran_out(gpu, found, circumstances),
                    how_things_stood(found, *by_card, circumstances)
                );
                Explanation::new("out_of_memory", cause).remedy(next_step.words())
            }
            Self::LeakingLines { gpu, lines } => {
                Explanation::new("leak", format!("Memory piled up on {gpu}. {}", likely_leak(lines)))
                    .remedy(LOOK_AT_LINES)
            }
            Self::Leak { gpu, leak, by_card, clock, is_limited, lines } => {
                let memory = if *by_card { Leaking::Card(gpu) } else { Leaking::Program(gpu) };
                let cause = leak::evidence(leak, memory, clock.as_deref(), *is_limited);
                match lines.as_deref() {
                    None => {
                        Explanation::new("leak", cause).remedy(format!("{} {USE_LINES}", leak::what_to_look_for(leak)))
                    }
                    Some([]) => Explanation::new("leak", cause).remedy(leak::what_to_look_for(leak)),
                    Some(lines) => {
                        let has_steps = lines.iter().any(|line| line.steps.is_some());
                        Explanation::new("leak", format!("{cause} {}", likely_leak(lines))).remedy(if has_steps {
                            LOOK_AT_LINES
                        } else {
                            leak::what_to_look_for(leak)
                        })
                    }
                }
            }
            Self::HostLeak(leak) => Explanation::new("host_leak", leak::evidence(leak, Leaking::Host, None, false))
                .remedy(leak::what_to_look_for(leak)),
            Self::GrowsPerCall(bytes) => {
                Explanation::new("leak", format!("GPU memory grew by {bytes} with each call."))
                    .remedy("Look for results or graphs that are kept.")
            }
        }
    }
}

impl NextStep {
    fn is_about_a_leak(&self) -> bool {
        matches!(self, Self::FindLeak | Self::MendLeak | Self::MendLine(_))
    }

    fn words(&self) -> String {
        match self {
            Self::RaiseLimit => "Raise --limit, or let `vramark fit` find what it needs.".into(),
            Self::FindLeak => format!("Find what kept growing first: {USE_LINES}"),
            Self::MendLeak => "Fix the leak first.".into(),
            Self::MendLine(place) => format!("Fix the likely leak at {place} first."),
            Self::AvoidNeighbours => "Run it on a card of its own, or stop the others; `vramark` lists them.".into(),
            Self::Shrink => {
                "Make the batch or the model smaller; `vramark fit --param` finds the largest batch that works.".into()
            }
        }
    }
}

fn what_ran_out(gpu: &str, found: &OutOfMemory, circumstances: &Circumstances) -> String {
    let who = found.rank.map_or("The program".into(), |rank| format!("Rank {rank}"));
    let phase = in_phase(found.phase.as_deref());
    let limit = match (found.sign, found.capacity_bytes) {
        (Sign::Limit, Some(limit)) => format!(" under its limit of {limit}"),
        _ => String::new(),
    };
    match (found.sign, circumstances.lived_on) {
        (_, Some(time)) => format!("{who} probably ran out of memory{limit} on {gpu}{phase}: it failed {time} later"),
        (Sign::FullCard, _) => format!("{who} failed{phase} with {gpu} nearly full, and may have run out of memory"),
        _ if found.gpu_guessed => {
            format!("{who} ran out of memory{phase} on one of its GPUs, of which {gpu} was fullest")
        }
        _ => format!("{who} ran out of memory{limit} on {gpu}{phase}"),
    }
}

fn how_things_stood(found: &OutOfMemory, by_card: bool, circumstances: &Circumstances) -> String {
    let who = if circumstances.is_shared { "the ranks on that GPU" } else { "it" };
    let they = if circumstances.is_shared { "they" } else { "it" };
    let amount = |bytes: Option<Bytes>| bytes.map_or("an unknown amount".into(), |bytes| bytes.to_string());
    let when = Nanos::from_seconds(found.at_seconds);
    let held = found.held_bytes;
    let others = amount(found.others_bytes);
    let free = match (found.free_bytes, found.capacity_bytes) {
        (Some(free), Some(capacity)) if found.sign != Sign::Limit => format!("{free} of the card's {capacity}"),
        (free, _) => amount(free),
    };
    let is_unsure = found.held_at_most_bytes > Some(held + BARE_CARD);
    let (at_least, at_most) = if is_unsure { ("at least ", "at most ") } else { ("", "") };
    let mut words = if by_card {
        format!(
            "At {when} the card had grown by {held} over the {others} that it held at the start, and {free} was \
             free. The driver did not show who grew."
        )
    } else {
        format!(
            "At {when} {who} held {at_least}{held}, others held {at_most}{others}, and {free} was free. Since the start, \
             {they} grew by {at_least}{} and {}.",
            found.growth_bytes,
            growth_of_others(found, at_most)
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

fn growth_of_others(found: &OutOfMemory, at_most: &str) -> String {
    let growth = found.others_growth_bytes.unwrap_or_default();
    match found.grower_pid {
        _ if growth <= BARE_CARD => "others did not".into(),
        Some(pid) => format!("others by {at_most}{growth} (mostly PID {pid})"),
        None => format!("others by {at_most}{growth}"),
    }
}
