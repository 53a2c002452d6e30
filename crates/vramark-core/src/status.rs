//! The GPUs and their processes at one moment: what bare `vramark` and Python's `gpus()` give.

use serde::{Deserialize, Serialize};

use crate::Bytes;
use crate::warning::Warning;
use crate::words::{gpu_label, shell_words};

/// What stands for a process that is in another container, has ended, or is hidden from this user.
pub const NOT_VISIBLE: &str = "(not visible from here)";

#[derive(Clone, Debug, Default, Serialize)]
pub struct Status {
    pub schema: u32,
    pub driver_version: Option<String>,
    pub cuda_version: Option<String>,
    pub gpus: Vec<GpuStatus>,
    pub warnings: Vec<Warning>,
}

/// A GPU or a MIG instance.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct GpuStatus {
    pub index: u32,
    pub mig_index: Option<u32>,
    /// The N of `cuda:N`, where that was asked for.
    pub cuda_index: Option<usize>,
    pub uuid: Option<String>,
    /// The physical GPU's UUID, which differs from `uuid` under MIG.
    pub board_uuid: Option<String>,
    /// Those of the other MIG compute instances that have this memory.
    #[serde(skip)]
    pub sibling_uuids: Vec<String>,
    pub name: Option<String>,
    pub total_bytes: Option<Bytes>,
    pub reserved_bytes: Option<Bytes>,
    pub used_bytes: Option<Bytes>,
    pub free_bytes: Option<Bytes>,
    /// The whole adapter's memory as Windows counts it: on the card, and in system memory.
    pub dedicated_bytes: Option<Bytes>,
    pub shared_bytes: Option<Bytes>,
    pub utilization_percent: Option<u32>,
    pub temperature_celsius: Option<u32>,
    pub power_watts: Option<f64>,
    pub compute_mode: Option<String>,
    /// `None` if they could not be listed.
    pub processes: Option<Vec<ProcessStatus>>,
    /// Why the GPU could not be read.
    pub error: Option<String>,
}

impl GpuStatus {
    /// Its own, and then its siblings'.
    pub fn uuids(&self) -> impl Iterator<Item = &String> {
        self.uuid.iter().chain(&self.sibling_uuids)
    }

    pub fn label(&self) -> String {
        gpu_label(self.index, self.mig_index, None)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ProcessStatus {
    pub pid: u32,
    /// Its program. Like the origin, it is unknown if the PID is not that of a process here.
    pub name: Option<String>,
    pub used_bytes: Option<Bytes>,
    pub shared_bytes: Option<Bytes>,
    #[serde(flatten)]
    pub origin: Origin,
    #[serde(skip)]
    pub does_compute: bool,
    #[serde(skip)]
    pub does_graphics: bool,
}

/// Who started a process, how and when. It is only ever shown, and never goes into a recording.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Origin {
    /// The user's number, where that has no name.
    pub user: Option<String>,
    /// With secrets masked.
    pub command: Option<Vec<String>>,
    pub age_seconds: Option<f64>,
}

impl Origin {
    /// In its two largest units, like `3h 07m`.
    pub fn age(&self) -> Option<String> {
        let seconds = self.age_seconds? as u64;
        let (minutes, hours, days) = (seconds / 60, seconds / 3600, seconds / 86_400);
        Some(match (days, hours, minutes) {
            (0, 0, 0) => format!("{seconds}s"),
            (0, 0, _) => format!("{minutes}m {:02}s", seconds % 60),
            (0, _, _) => format!("{hours}h {:02}m", minutes % 60),
            _ => format!("{days}d {:02}h", hours % 24),
        })
    }

    /// The program's folder is left out, since it would crowd out the arguments.
    pub fn short_command(&self) -> Option<String> {
        let (program, arguments) = self.command.as_ref()?.split_first()?;
        // A process that has given itself a title has all of that in its first word.
        if arguments.is_empty() && (program.contains(' ') || !program.starts_with(['/', '.'])) {
            return Some(program.clone());
        }
        let name = program.rsplit(['/', '\\']).next().unwrap_or(program);
        Some(format!("{name} {}", shell_words(arguments)).trim_end().into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_age_has_its_two_largest_units() {
        let age = |seconds| Origin { age_seconds: Some(seconds), ..Origin::default() }.age().unwrap();
        assert_eq!([0.4, 59.9, 60.0, 11_225.0, 900_000.0].map(age), ["0s", "59s", "1m 00s", "3h 07m", "10d 10h"]);
        assert_eq!(Origin::default().age(), None);
    }

    #[test]
    fn a_command_loses_its_folder_and_a_title_does_not() {
        let short = |words: &[&str]| {
            let command = Some(words.iter().map(|word| word.to_string()).collect());
            Origin { command, ..Origin::default() }.short_command().unwrap()
        };
        assert_eq!(short(&["/opt/my env/bin/python", "a/b.py", "x y"]), "python a/b.py 'x y'");
        assert_eq!(short(&[r"C:\env\python.exe", "a.py"]), "python.exe a.py");
        assert_eq!([short(&["/usr/lib/Xorg"]), short(&["worker/0"])], ["Xorg", "worker/0"]);
        assert_eq!(short(&["worker: serving org/model"]), "worker: serving org/model");
    }
}
