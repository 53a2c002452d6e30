//! Calls to the driver that failed. `detail` is what the driver or the system said.

use super::explanation::Explanation;
use crate::recording::{Cause, Source};

#[derive(Clone, Debug, PartialEq)]
pub enum DriverWarning {
    /// The driver cannot be used at all.
    Unusable {
        cause: Cause,
        detail: String,
    },
    GpuFailed {
        gpu: String,
        source: Source,
        cause: Cause,
        detail: String,
    },
}

const IF_HUNG: &str = "If this lasts, look at the system's log (dmesg) and reboot.";
const IF_SLOW_TO_START: &str =
    "Persistence mode (sudo nvidia-smi -pm 1) keeps it started. With a budget, vramark waits.";
const IF_NOT_STARTED: &str = "Without persistence mode (sudo nvidia-smi -pm 1), a start can take half a minute. If it \
                              takes longer, look at the system's log (dmesg).";

impl DriverWarning {
    pub fn explain(&self) -> Explanation {
        match self {
            Self::Unusable { cause, detail } => unusable(*cause, detail),
            Self::GpuFailed { gpu, source, cause, detail } => gpu_failed(gpu, *source, *cause, detail),
        }
    }
}

fn unusable(cause: Cause, detail: &str) -> Explanation {
    let explain = |code, what: &str| Explanation::new(code, format!("{what} ({detail})."));
    match cause {
        Cause::NoLibrary => explain("no_driver", "No NVIDIA driver was found")
            .remedy("Install one or, in a container, start it with GPUs (docker run --gpus all)."),
        Cause::DriverNotLoaded => explain("driver_not_loaded", "NVIDIA's kernel driver is not loaded").remedy(
            "Load it (on Linux, sudo modprobe nvidia) or, in a container, start it with GPUs (docker run --gpus all).",
        ),
        Cause::VersionMismatch => explain(
            "driver_mismatch",
            "NVIDIA's library and its kernel driver differ in version, as they do after an upgrade",
        )
        .remedy("Reboot."),
        Cause::NoGpus => {
            explain("no_gpus", "The driver shows no GPU").remedy("In a container or a batch job, ask for one.")
        }
        Cause::NoPermission => explain("no_permission", "The driver refused access")
            .remedy("Check this user's permissions on /dev/nvidia*."),
        Cause::Slow => explain("driver_slow", "The driver was slow to start, so the beginning was not watched")
            .remedy(IF_SLOW_TO_START),
        Cause::Hung => explain("driver_hung", "The driver did not start in time").remedy(IF_NOT_STARTED),
        Cause::Lost | Cause::Unsupported | Cause::Failed => explain("driver_error", "The driver could not be started")
            .remedy("A container that has lost its devices does this: restart it."),
    }
}

fn gpu_failed(gpu: &str, source: Source, cause: Cause, detail: &str) -> Explanation {
    let what = match source {
        Source::List => "its processes",
        Source::Sensors => "its sensors",
        Source::Card => "its memory",
        Source::Open | Source::Other => "an answer",
    };
    let explain = |code| Explanation::new(code, format!("{gpu} did not give {what} ({detail})."));
    match cause {
        Cause::Lost => explain("gpu_lost")
            .remedy("Look for an Xid error in the system's log (dmesg); the GPU needs a reset or a reboot."),
        Cause::Slow => {
            let cause = format!("{gpu} was slow to start, so the beginning was not watched ({detail}).");
            Explanation::new("driver_slow", cause).remedy(IF_SLOW_TO_START)
        }
        Cause::Hung if source == Source::Open => explain("driver_hung").remedy(IF_NOT_STARTED),
        Cause::Hung => explain("driver_hung").remedy(IF_HUNG),
        Cause::NoPermission => {
            explain("no_permission").remedy("Check the permissions on /dev/nvidia*, or leave it out with --gpu.")
        }
        Cause::Unsupported => explain("unsupported").remedy("This GPU or driver does not offer that."),
        _ => explain("driver_error").remedy("If this lasts, look at the system's log (dmesg)."),
    }
}
