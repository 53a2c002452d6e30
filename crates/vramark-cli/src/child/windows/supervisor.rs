//! Starts a command, notes each of its processes, and waits for its end.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io;
use std::os::windows::io::AsRawHandle;
use std::process::{Child, Command};

use parking_lot::Mutex;
use vramark_core::{Bytes, Nanos};
use vramark_probe::session::CommandEnd;
use vramark_probe::tree::Tree;
use vramark_probe::{now, os};
use windows_sys::Win32::Foundation::STATUS_CONTROL_C_EXIT;
use windows_sys::Win32::System::Threading::{GetCurrentProcess, PROCESS_TERMINATE, TerminateProcess};

use super::interrupts::Interrupts;
use super::job::{self, Event};

/// Windows does not promise to deliver a job's events, so the command is also looked at this often.
const POLL_PERIOD: Nanos = Nanos::millis(100);

/// Ends the process without running libraries' destructors, which could wait for a hung driver call.
pub fn leave(code: i32) -> ! {
    // SAFETY: everything that vramark writes has been flushed by now.
    unsafe { TerminateProcess(GetCurrentProcess(), code as u32) };
    std::process::exit(code)
}

/// Runs the command in vramark's place, and returns its exit code. Killing vramark kills it too.
pub fn hand_over(command: &mut Command) -> io::Result<i32> {
    let _leave_ctrl_c_to_the_command = Interrupts::new();
    job::end_children_with_this_process();
    Ok(command.status()?.code().unwrap_or_default())
}

fn kill_all(tree: &Mutex<Tree>) {
    for process in
        tree.lock().living_after_rescan().into_iter().filter_map(|pid| os::open_process(pid, PROCESS_TERMINATE))
    {
        // SAFETY: the handle is open, and its process has just been found to descend from the command.
        unsafe { TerminateProcess(process.as_raw_handle(), 1) };
    }
}

pub struct Supervisor {
    pub interrupts: Interrupts,
    child: RefCell<Option<Child>>,
}

impl Supervisor {
    /// From here on, Ctrl-C waits to be asked for. The command gets it from the console, as vramark does.
    pub fn new() -> Self {
        Self { interrupts: Interrupts::new(), child: RefCell::default() }
    }

    /// Nothing is started for each command here.
    pub fn expect_many_shells(&mut self, _tree: &Mutex<Tree>) {}

    pub fn spawn(&self, command: &mut Command) -> io::Result<u32> {
        job::start_afresh();
        Ok(self.child.borrow_mut().insert(command.spawn()?).id())
    }

    /// Notes each new process until the command ends. With `timeout`, nothing of the tree outlives that.
    pub fn wait(&self, pid: u32, tree: &Mutex<Tree>, timeout: Option<Nanos>) -> CommandEnd {
        let deadline = now() + timeout.unwrap_or(Nanos(u64::MAX));
        let mut child = self.child.borrow_mut();
        let peak = |pid| os::resident(pid).map_or(Bytes::ZERO, |resident| resident.peak);
        let mut open = HashMap::new();
        let mut largest_process = Bytes::ZERO;
        let status = loop {
            let Some(child) = &mut *child else { break None };
            match job::next(POLL_PERIOD) {
                Some(Event::Started(new, handle)) => {
                    tree.lock().include(new);
                    open.insert(new, handle);
                }
                Some(Event::Ended(dead)) if dead == pid => break child.wait().ok(),
                Some(Event::Ended(dead)) => {
                    // The peak can be read only while the handle is open.
                    if let Some(_handle) = open.remove(&dead) {
                        largest_process = largest_process.max(peak(dead));
                    }
                }
                None => {
                    if let Some(status) = child.try_wait().transpose() {
                        break status.ok();
                    }
                }
            }
            if now() >= deadline {
                kill_all(tree);
            }
        };
        let at = now();
        let exit_code = status.and_then(|status| status.code()).unwrap_or(crate::exit::FAILED);
        if timeout.is_some() {
            kill_all(tree);
        }
        // A Ctrl-C was the command's. It can reach vramark a little later, and must not end it before the report.
        self.interrupts.wait(if exit_code == STATUS_CONTROL_C_EXIT { POLL_PERIOD } else { Nanos::ZERO });
        self.interrupts.leave_to_command(POLL_PERIOD);
        let largest_process = open.keys().copied().chain([pid]).map(peak).fold(largest_process, Bytes::max);
        CommandEnd { at, exit_code, largest_process, has_orphans: true }
    }
}
