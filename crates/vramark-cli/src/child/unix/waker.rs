//! Continues a stopped vramark once the command runs again, as after `kill -CONT` of the command alone.
//!
//! All of vramark's threads stop together, so this takes a process.

use std::time::Duration;

use libc::{SIGCONT, getppid, kill, pid_t};
use parking_lot::Mutex;
use vramark_probe::tree::Tree;

use super::forked::Forked;
use super::kernel::ProcessState;

const POLL_PERIOD: Duration = Duration::from_millis(50);

pub struct Waker {
    _process: Forked,
}

impl Waker {
    /// `target` is what vramark stops, as `kill` names it: itself or its group. `None` unless the command is stopped.
    pub fn start(command: pid_t, target: pid_t, tree: &Mutex<Tree>) -> Option<Self> {
        let state = ProcessState::of(command).filter(ProcessState::is_stopped)?;
        let vramark = std::process::id() as pid_t;
        // SAFETY: the closure makes only async-signal-safe calls, and signals only its parent or its own group.
        let process = unsafe {
            Forked::start(tree, || {
                // It goes on after the first signal, which may have come before vramark had stopped.
                while getppid() == vramark {
                    if !state.is_stopped() {
                        kill(target, SIGCONT);
                    }
                    std::thread::sleep(POLL_PERIOD);
                }
            })
        };
        Some(Self { _process: process? })
    }
}
