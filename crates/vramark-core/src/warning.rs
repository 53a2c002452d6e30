//! Everything that a summary can warn of: what happened, and what to do.

use crate::recording::{Cause, Fault, Source};
use crate::summary::Warning;
use crate::{Bytes, Nanos};

/// The code of the warning that says why a budget could not be judged.
pub const INCONCLUSIVE: &str = "budget_inconclusive";

pub const LIMIT_NOT_ENFORCED: &str = "limit_not_enforced";

pub const NO_COUNTERS: &str = "counters_unusable";
pub const IMPOSSIBLE_COUNT: &str = "they gave an impossible value, above the card's size";

const SPILLED: &str = "spilled";
const MAY_HAVE_SPILLED: &str = "may_have_spilled";
const FORBID_SPILLS: &str = "To have it fail instead, set \"CUDA - Sysmem Fallback Policy\" to \"Prefer No Sysmem \
                             Fallback\" in NVIDIA Control Panel, under Manage 3D settings.";

/// What a program with these warnings did, if its peak may leave out memory that did not fit.
pub fn spill(warnings: &[Warning]) -> Option<&'static str> {
    let signs = [(SPILLED, "spilled into system memory"), (MAY_HAVE_SPILLED, "may have spilled into system memory")];
    signs.into_iter().find(|(code, _)| warnings.iter().any(|warning| warning.code == *code)).map(|(_, words)| words)
}

/// `gpu` is a GPU's label.
pub enum Concern<'a> {
    Fault { gpu: Option<String>, fault: &'a Fault },
    CutShort,
    Damaged(u64),
    SamplingGap(Nanos),
    NotSeen { elsewhere: Option<String> },
    LeftRunning(usize),
    SeveralInferred { gpu: String, entries: usize },
    CardOnly { gpu: String },
    Unexplained { gpu: String, peak: Bytes, at_most: Bytes },
    Unlisted { gpu: String, bytes: Bytes },
    NoEvidence { gpu: String },
    NoCounters { gpu: String, why: &'a str },
    Spilled { gpu: String, bytes: Bytes },
    MayHaveSpilled { gpu: String },
    PhasesDropped,
    Unfinished { who: String, phase: String },
    Untraced { gpu: String },
    MuchOverhead { gpu: String, bytes: Bytes },
    BriefPeak { gpu: String, peak: Bytes, at_most: Bytes },
    TracerFailed(&'a str),
    NotEnforced(String),
    Preallocation { gpu: String, framework: &'static str, setting: &'static str },
    Outliers { slow: usize, of: usize, slowest: Nanos },
    Drift { early: Nanos, late: Nanos },
    Throttled { gpu: String, reasons: String },
    BusyNeighbour { gpu: String },
    GrowsPerCall(Bytes),
    Interrupted(usize),
    SharedProcess,
    Inconclusive(String),
}

impl From<Concern<'_>> for Warning {
    fn from(concern: Concern) -> Self {
        let (code, message) = match concern {
            Concern::Fault { gpu: None, fault } => driver_trouble(fault.cause, &fault.detail),
            Concern::Fault { gpu: Some(gpu), fault } => gpu_trouble(&gpu, fault.source, fault.cause, &fault.detail),
            Concern::CutShort => (
                "incomplete",
                "The recording was cut short, so the figures cover only its part of the run. Measure again to the end."
                    .into(),
            ),
            Concern::Damaged(lines) => (
                "damaged_recording",
                format!(
                    "{lines} of the recording's lines could not be read and may hide a peak. Use an unedited copy."
                ),
            ),
            Concern::SamplingGap(gap) => (
                "sampling_gap",
                format!(
                    "Nothing was sampled for {gap}, and a peak may lie there. Was vramark suspended, or the driver busy?"
                ),
            ),
            Concern::NotSeen { elsewhere: Some(form) } => (
                "not_seen_on_gpu",
                format!("This command hands its work to processes that vramark cannot see from here. Put vramark {form}"),
            ),
            Concern::NotSeen { elsewhere: None } => (
                "not_seen_on_gpu",
                "The program was not seen on a GPU. If a server does its work, measure that; with --gpu, check the choice."
                    .into(),
            ),
            Concern::LeftRunning(count) => (
                "left_running",
                format!(
                    "The command ended with {count} of its processes still on a GPU. Make it wait for them, to have \
                     them measured to their end."
                ),
            ),
            Concern::SeveralInferred { gpu, entries } => (
                "several_inferred",
                format!(
                    "On {gpu}, {entries} processes with another namespace's PIDs came and went, and all count as the \
                     program's, though one could be a neighbour. Start the container with --pid=host to be sure."
                ),
            ),
            Concern::CardOnly { gpu } => (
                "device_delta",
                format!(
                    "The driver did not show which memory on {gpu} is the program's, so its peak is the card's growth. \
                     That leaves out what it held before, and other programs move it too: use a quiet card."
                ),
            ),
            Concern::Unexplained { gpu, peak, at_most } => (
                "unexplained_growth",
                format!(
                    "{gpu} grew while no process list showed whose the memory was: the program held {peak}, and \
                     perhaps up to {at_most}. Measure on a quiet card for a closer figure."
                ),
            ),
            Concern::Unlisted { gpu, bytes } => (
                "unlisted_memory",
                format!(
                    "{gpu} grew by {bytes} more than its listed processes: managed memory, or a process in another \
                     container. If the program uses managed memory, go by its upper bound."
                ),
            ),
            Concern::NoEvidence { gpu } => (
                "no_gpu_figure",
                format!("{gpu} gave neither its used memory nor a figure for the program, so its peak is unknown."),
            ),
            Concern::NoCounters { gpu, why } => (
                NO_COUNTERS,
                format!(
                    "Windows's performance counters did not give each process's memory on {gpu} ({why}). If Task \
                     Manager lacks it too, update the driver, or rebuild the counters with `lodctr /R`."
                ),
            ),
            Concern::Spilled { gpu, bytes } => (
                SPILLED,
                format!(
                    "The program has spilled: while {gpu} was nearly full, its shared GPU memory grew by {bytes}. That \
                     is system memory, which is far slower and not in the peak. {FORBID_SPILLS}"
                ),
            ),
            Concern::MayHaveSpilled { gpu } => (
                MAY_HAVE_SPILLED,
                format!(
                    "{gpu} was nearly full. On Windows and WSL2, CUDA then spills into slow system memory, which \
                     could not be seen here: look at shared GPU memory in Task Manager. {FORBID_SPILLS}"
                ),
            ),
            Concern::PhasesDropped => (
                "too_many_phases",
                "There were too many different phases, or they nested too deeply: some count only towards their \
                 parents. Give the calls of one step one name."
                    .into(),
            ),
            Concern::Unfinished { who, phase } => (
                "unfinished_phase",
                format!("A phase of {who} never ended, such as \"{phase}\", so its figures are rough. Look for why that process died."),
            ),
            Concern::Outliers { slow, of, slowest } => (
                "outliers",
                format!("{slow} of {of} calls were far slower than the rest, up to {slowest}. Go by the median, or try a quieter machine."),
            ),
            Concern::Drift { early, late } => (
                "drift",
                format!("The calls took {early} at first and {late} at the end. Warm up for longer, and look for heat or other load."),
            ),
            Concern::Throttled { gpu, reasons } => {
                ("throttled", format!("{gpu} held its clocks down ({reasons}). With more cooling or power it would be faster."))
            }
            Concern::BusyNeighbour { gpu } => (
                "busy_neighbour",
                format!("{gpu} was already busy, with other processes on it, and they slow the calls. Use an idle GPU."),
            ),
            Concern::GrowsPerCall(bytes) => {
                (crate::finding::LEAK, format!("GPU memory grew by {bytes} with each call. Look for results or graphs that are kept."))
            }
            Concern::Interrupted(runs) => ("interrupted", format!("It was interrupted; the figures are from {runs} calls.")),
            Concern::SharedProcess => (
                "shared_process",
                "These rows share one process's memory, so each peak includes what the others hold. `vramark bench` gives \
                 each row a process of its own."
                    .into(),
            ),
            Concern::Untraced { gpu } => (
                "untraced_memory",
                format!(
                    "On {gpu} the driver showed far more than was traced, so the report goes by the driver. Graphics, \
                     libraries loaded with RTLD_DEEPBIND and processes without LD_PRELOAD escape tracing."
                ),
            ),
            Concern::MuchOverhead { gpu, bytes } => (
                "untraced_memory",
                format!(
                    "On {gpu}, {bytes} of the peak was in no traced allocation. Kernels, stacks and graphs can take \
                     that much. So can graphics and libraries loaded with RTLD_DEEPBIND, whose short peaks may be missed."
                ),
            ),
            Concern::BriefPeak { gpu, peak, at_most } => (
                "brief_peak",
                format!(
                    "PyTorch's counter shows a peak on {gpu} that came and went between two readings: at least {peak}, \
                     and up to {at_most} with the context. `vramark run --trace` sees such peaks exactly."
                ),
            ),
            Concern::TracerFailed(detail) => {
                ("tracer_failed", format!("Tracing is not whole: {detail}. The calls went through; compare with a run without --trace."))
            }
            Concern::NotEnforced(why) => {
                (LIMIT_NOT_ENFORCED, format!("The limit was not enforced: {why}. This run does not show that the program fits."))
            }
            Concern::Preallocation { gpu, framework, setting } => (
                "preallocation",
                format!("The peak on {gpu} looks like {framework} whatever the model. To see what it needs, use {setting}, or `vramark fit`."),
            ),
            Concern::Inconclusive(why) => (INCONCLUSIVE, format!("The budget could not be judged: {why}.")),
        };
        Self { code: code.into(), message }
    }
}

/// The code and the message for a driver that cannot be used at all.
pub fn driver_trouble(cause: Cause, detail: &str) -> (&'static str, String) {
    let (code, what, remedy) = match cause {
        Cause::NoLibrary => (
            "no_driver",
            "No NVIDIA driver was found",
            "Install one or, in a container, start it with GPUs (docker run --gpus all)",
        ),
        Cause::DriverNotLoaded => (
            "driver_not_loaded",
            "NVIDIA's kernel driver is not loaded",
            "Load it (on Linux, sudo modprobe nvidia) or, in a container, start it with GPUs (docker run --gpus all)",
        ),
        Cause::VersionMismatch => (
            "driver_mismatch",
            "NVIDIA's library and its kernel driver differ in version, as they do after an upgrade",
            "Reboot",
        ),
        Cause::NoGpus => ("no_gpus", "The driver shows no GPU", "In a container or a batch job, ask for one"),
        Cause::NoPermission => {
            ("no_permission", "The driver refused access", "Check this user's permissions on /dev/nvidia*")
        }
        Cause::Hung => (
            "driver_hung",
            "The driver did not start in time",
            "If this lasts, look at the system's log (dmesg) and reboot",
        ),
        Cause::Lost | Cause::Unsupported | Cause::Failed => (
            "driver_error",
            "The driver could not be started",
            "A container that has lost its devices does this: restart it",
        ),
    };
    (code, format!("{what} ({detail}). {remedy}."))
}

/// The code and the message for a failure of one GPU.
pub fn gpu_trouble(gpu: &str, source: Source, cause: Cause, detail: &str) -> (&'static str, String) {
    let what = match source {
        Source::List => "its processes",
        Source::Sensors => "its sensors",
        Source::Card => "its memory",
        Source::Open | Source::Other => "an answer",
    };
    let (code, remedy) = match cause {
        Cause::Lost => {
            ("gpu_lost", "Look for an Xid error in the system's log (dmesg); the GPU needs a reset or a reboot")
        }
        Cause::Hung => ("driver_hung", "If this lasts, look at the system's log (dmesg) and reboot"),
        Cause::NoPermission => ("no_permission", "Check the permissions on /dev/nvidia*, or leave it out with --gpu"),
        Cause::Unsupported => ("unsupported", "This GPU or driver does not offer that"),
        _ => ("driver_error", "If this lasts, look at the system's log (dmesg)"),
    };
    (code, format!("{gpu} did not give {what} ({detail}). {remedy}."))
}
