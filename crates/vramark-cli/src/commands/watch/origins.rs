//! Whose the listed processes are. That is looked up for the view alone, and stays out of the recording.

use std::collections::HashSet;

use vramark_core::recording::Entry;
use vramark_core::report::layout::clip;
use vramark_core::status::{NOT_VISIBLE, Origin};
use vramark_probe::os;

use super::live::Gpu;

const MAX_COMMAND_WIDTH: usize = 200;

/// In words that are safe for a terminal. What is unknown is empty.
pub struct Described {
    pub user: String,
    pub age: String,
    pub command: String,
}

pub fn describe(entry: &Entry) -> Described {
    let pid = entry.owner.is_matched().then(|| os::process_of_thread(entry.pid).unwrap_or(entry.pid));
    let origin: Origin = pid.map(os::origin).unwrap_or_default();
    let command = origin.short_command().or_else(|| os::program(pid?));
    Described {
        user: clip(origin.user.as_deref().unwrap_or_default(), 32),
        age: origin.age().unwrap_or_default(),
        command: clip(command.as_deref().unwrap_or(NOT_VISIBLE), MAX_COMMAND_WIDTH),
    }
}

/// A pipe is told of each process once, at the end of its GPU's line.
#[derive(Default)]
pub struct Introductions {
    /// By GPU, and then by PID.
    made: HashSet<(usize, u32)>,
}

impl Introductions {
    pub fn take_new(&mut self, gpu: &Gpu) -> String {
        let number = gpu.identity.gpu;
        self.made.retain(|&(on, pid)| on != number || gpu.processes.iter().any(|process| process.entry.pid == pid));
        let mut text = String::new();
        for process in &gpu.processes {
            if self.made.insert((number, process.entry.pid)) {
                let Described { user, age, command } = describe(&process.entry);
                let known: Vec<String> = [user, age, command].into_iter().filter(|part| !part.is_empty()).collect();
                text += &format!("   process {}: {}", process.entry.pid, known.join(", "));
            }
        }
        text
    }
}
