//! Warnings about a measurement as a whole.

use std::fmt;

use super::explanation::Explanation;
use crate::recording::Survivor;
use crate::words::spell_ranks;
use crate::{Bounds, Bytes, Nanos};

const MAX_NAMES: usize = 5;
const KNOW_OWNERS_EARLY: &str = "Measure a shorter run, or start the container with --pid=host.";

#[derive(Clone, Debug, PartialEq)]
pub enum RunWarning {
    CutShort,
    StillRunning,
    Damaged {
        lines: u64,
    },
    /// What was known when old records were dropped was less than is known now, or was wrong.
    ThinnedInDoubt,
    ThinnedInError,
    SamplingGap(Nanos),
    NotSeenOnGpu,
    /// Nor was it, while another local process was at work on one.
    OtherIsBusy {
        gpu: String,
        pid: u32,
    },
    WorksElsewhere {
        program: String,
        launcher: Launcher,
    },
    LeftRunning {
        processes: usize,
    },
    HostMemoryUnknown(Bounds),
    /// Survivors that have no GPU library.
    LeftBehind(Vec<Survivor>),
    TooManyPhases,
    PhasesLost {
        detail: String,
    },
    /// `ranks` has those of the processes concerned, where they are known.
    UnfinishedPhase {
        ranks: Vec<u32>,
        phase: String,
    },
    TracerFailed {
        detail: String,
    },
    LimitNotEnforced(Loophole),
}

/// A kind of command that hands its work to another process tree.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Launcher {
    Container,
    Slurm,
    Mpi,
    Kubernetes,
    Ssh,
}

/// How a program got past its limit.
#[derive(Clone, Debug, PartialEq)]
pub enum Loophole {
    Untraced { gpu: String },
    Held { gpu: String, bytes: Bytes },
    MayHaveHeld { gpu: String, bytes: Bytes },
    TracerFailed { detail: String },
}

impl RunWarning {
    pub(super) fn explain(&self) -> Explanation {
        match self {
            Self::CutShort => Explanation::new(
                "incomplete",
                "The recording was cut short, so the figures cover only its part of the run.",
            )
            .remedy("If it is still running, report again later. Otherwise measure again to the end."),
            Self::StillRunning => Explanation::new("incomplete", "It is still running: these are the figures so far."),
            Self::Damaged { lines } => Explanation::new(
                "damaged_recording",
                format!("{lines} of the recording's lines could not be read and may hide a peak."),
            )
            .remedy("Use an unedited copy."),
            Self::SamplingGap(gap) => {
                Explanation::new("sampling_gap", format!("Nothing was sampled for {gap}, and a peak may lie there."))
                    .remedy("Was vramark suspended, or the driver busy?")
            }
            Self::NotSeenOnGpu => Explanation::new("not_seen_on_gpu", "The program was not seen on a GPU.")
                .remedy("If a server does its work, measure that; with --gpu, check the choice."),
            Self::OtherIsBusy { gpu, pid } => Explanation::new(
                "not_seen_on_gpu",
                format!("The program was not seen on a GPU, but process {pid} was busy on {gpu}."),
            )
            .remedy(format!("If that is a server that does its work, measure it with `vramark watch --pid {pid}`.")),
            Self::WorksElsewhere { program, launcher } => Explanation::new(
                "not_seen_on_gpu",
                "This command hands its work to processes that vramark cannot see from here.",
            )
            .remedy(format!("Put vramark {}", launcher.where_vramark_belongs(program))),
            Self::LeftRunning { processes } => Explanation::new(
                "left_running",
                format!("The command ended with {processes} of its processes still on a GPU or with CUDA loaded."),
            )
            .remedy("Make it wait for them, to have them measured to their end."),
            Self::HostMemoryUnknown(Bounds { at_least, at_most }) => Explanation::new(
                "host_memory_unknown",
                format!(
                    "The peak of host memory lay between {at_least} and {at_most}: this system does not say which \
                     pages the program's processes share."
                ),
            ),
            Self::LeftBehind(survivors) => Explanation::new(
                "left_behind",
                format!("The command ended with {} still running, but without CUDA loaded.", names(survivors)),
            )
            .remedy("If GPU work is yet to come there, make the command wait for it."),
            Self::ThinnedInDoubt => Explanation::new(
                "thinned_in_doubt",
                "The older part of this long recording was summed up before all was known of the program's processes, \
                 so its bounds may be wider than they need be.",
            )
            .remedy(KNOW_OWNERS_EARLY),
            Self::ThinnedInError => Explanation::new(
                "thinned_in_error",
                "The older part of this long recording was summed up with a view of the program's processes that later \
                 proved wrong, so its peak may be too high or too low.",
            )
            .remedy(KNOW_OWNERS_EARLY),
            Self::TooManyPhases => Explanation::new(
                "too_many_phases",
                "There were too many different phases, or they nested too deeply: some count only towards their \
                 parents.",
            )
            .remedy("Give the calls of one step one name."),
            Self::PhasesLost { detail } => {
                Explanation::new("phases_lost", format!("The program's phases may be missing: {detail}.")).remedy(
                    "Set TMPDIR, or TMP on Windows, to a folder with room. Do not suspend vramark while the program runs on.",
                )
            }
            Self::UnfinishedPhase { ranks, phase } => {
                let who = if ranks.is_empty() { "a process".into() } else { spell_ranks(ranks.iter().copied()) };
                let cause = format!("A phase of {who} never ended, such as \"{phase}\", so its figures are rough.");
                Explanation::new("unfinished_phase", cause).remedy("Look for why that process died.")
            }
            Self::TracerFailed { detail } => {
                Explanation::new("tracer_failed", format!("Tracing is not whole: {detail}."))
                    .remedy("The calls went through; compare with a run without --trace.")
            }
            Self::LimitNotEnforced(loophole) => Explanation::new(
                "limit_not_enforced",
                format!("The limit was not enforced: {loophole}. This run does not show that the program fits."),
            ),
        }
    }
}

fn names(survivors: &[Survivor]) -> String {
    let named = survivors.iter().take(MAX_NAMES).map(|Survivor { pid, name, .. }| format!("{name} ({pid})"));
    let named = named.collect::<Vec<_>>().join(", ");
    match survivors.len().saturating_sub(MAX_NAMES) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}

impl Launcher {
    fn where_vramark_belongs(self, program: &str) -> String {
        const IN_EACH_TASK: &str = "vramark run -o 'job-{host}-{rank}.jsonl' -- COMMAND";
        match self {
            Self::Container => format!("inside the container: {program} run --gpus all IMAGE vramark run -- COMMAND"),
            Self::Slurm => format!("inside each task: srun {IN_EACH_TASK}"),
            Self::Mpi => format!("inside each task: {program} {IN_EACH_TASK}"),
            Self::Kubernetes => "inside the pod: kubectl exec POD -- vramark run -- COMMAND".into(),
            Self::Ssh => "on the other machine: ssh HOST vramark run -- COMMAND".into(),
        }
    }
}

impl fmt::Display for Loophole {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Untraced { gpu } => write!(f, "some of the memory on {gpu} was not traced"),
            Self::Held { gpu, bytes } => write!(f, "the program held {bytes} on {gpu}"),
            Self::MayHaveHeld { gpu, bytes } => write!(f, "the program may have held {bytes} on {gpu}"),
            Self::TracerFailed { detail } => write!(f, "{detail}"),
        }
    }
}
