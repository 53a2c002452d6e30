//! Starts a command, passes signals on to it, and waits for its end.

use std::ffi::OsStr;
use std::io;
use std::mem::zeroed;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::Relaxed;

use libc::*;
use parking_lot::Mutex;
use vramark_core::{Bytes, Nanos};
use vramark_probe::session::CommandEnd;
use vramark_probe::tree::Tree;
use vramark_probe::{now, os};

use super::inherited;
use super::interrupts::{ENDED_BY_SIGINT, ENDING, INHERITED_MASK, Interrupts, TOLD_TO_END, relayed, told_to_end};
use super::job_control::{JobControl, send_to_job};
use super::kernel::{self, take_signal};
use super::signal::{Signal, set_of};
use super::witness::Witness;
use crate::exit;

/// A command that ends sooner than this is spared the cost of a witness.
const WITNESS_DELAY: Nanos = Nanos::millis(3);
const SAME_SIGNAL_DELAY: Nanos = Nanos::millis(100);
/// The bounds on one wait for a signal. Past the deadline, the tree is killed again after each.
const SHORTEST_WAIT: Nanos = Nanos::millis(1);
const LONGEST_WAIT: Nanos = Nanos::secs(3600);

pub fn command(program: &OsStr) -> Command {
    Command::new(program)
}

pub fn shell(line: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", line]);
    command
}

pub fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| found.mode() & 0o111 != 0)
}

/// Ends the process without running libraries' destructors, which could wait for a hung driver call.
pub fn leave(code: i32) -> ! {
    let is_parent_a_shell = || os::program(std::os::unix::process::parent_id()).is_some_and(|it| it.ends_with("sh"));
    // A shell breaks off its script only if Ctrl-C killed the child. It reports that as 130 all the same.
    let should_die_too = code == exit::INTERRUPTED && ENDED_BY_SIGINT.load(Relaxed) && is_parent_a_shell();
    // SAFETY: everything that vramark writes has been flushed by now.
    unsafe {
        if should_die_too {
            raise(SIGINT);
        }
        _exit(code)
    }
}

pub struct Supervisor {
    pub interrupts: Interrupts,
    inherited_sigchld: sighandler_t,
    /// Without one, each command gets its own.
    lasting_witness: Option<Witness>,
    /// A shell does not pass signals on, so those to end go to its descendants too.
    runs_shells: bool,
}

impl Supervisor {
    /// From here on, signals wait to be taken, and on Linux orphans stay in this process's tree.
    pub fn new() -> Self {
        let interrupts = Interrupts::holding(relayed().chain([SIGCHLD]));
        Self { interrupts, inherited_sigchld: kernel::watch_children(), lasting_witness: None, runs_shells: false }
    }

    /// Starts one witness for them all, whose start would otherwise be a part of each command's time.
    pub fn expect_many_shells(&mut self, tree: &Mutex<Tree>) {
        self.runs_shells = true;
        self.lasting_witness = Witness::start(tree);
    }

    pub fn spawn(&self, command: &mut Command) -> io::Result<u32> {
        let mask = *INHERITED_MASK.wait();
        let sigchld = self.inherited_sigchld;
        // SAFETY: the closure makes only async-signal-safe calls, and installs no code.
        let command = unsafe {
            command.pre_exec(move || {
                signal(SIGCHLD, sigchld);
                inherited::restore();
                pthread_sigmask(SIG_SETMASK, &mask, null_mut());
                Ok(())
            })
        };
        Ok(command.spawn()?.id())
    }

    /// Passes signals on, and reaps orphans, until the command ends. With `timeout`, nothing of the tree outlives that.
    pub fn wait(&self, pid: u32, tree: &Mutex<Tree>, timeout: Option<Nanos>) -> CommandEnd {
        let mut deadline = now() + timeout.unwrap_or(Nanos(u64::MAX));
        let pid = pid as pid_t;
        let awaited = set_of(ENDING.into_iter().chain(relayed()).chain([SIGCHLD]));
        let mut own_witness = None;
        let mut longest_wait = WITNESS_DELAY;
        let mut largest_process = Bytes::ZERO;
        let mut job = JobControl::new(pid);
        loop {
            let Some(signal) = take_signal(&awaited, (deadline - now()).clamp(SHORTEST_WAIT, longest_wait)) else {
                if now() >= deadline {
                    kill_all(tree);
                }
                if own_witness.is_none() && self.lasting_witness.is_none() {
                    own_witness = Witness::start(tree);
                }
                longest_wait = LONGEST_WAIT;
                continue;
            };
            let at = now();
            let witness = self.lasting_witness.as_ref().or(own_witness.as_ref());
            if signal.number != SIGCHLD {
                let was_sent_to_it_alone = pass_on(&signal, pid, witness);
                if was_sent_to_it_alone && self.runs_shells && ENDING.contains(&signal.number) {
                    signal_descendants(tree, pid, signal.number);
                }
            }
            match signal.number {
                SIGTSTP => job.is_asked_to_stop = true,
                SIGCONT => job.is_asked_to_stop = false,
                number if ENDING.contains(&number) => TOLD_TO_END.store(number, Relaxed),
                _ => {}
            }
            while let Some(dead) = reap(tree) {
                largest_process = largest_process.max(dead.resident_peak);
                if dead.pid == pid {
                    drop(own_witness);
                    job.take_terminal_back();
                    if timeout.is_some() {
                        kill_all(tree);
                    }
                    if let Some(number) = dead.killed_by() {
                        await_same_signal(number);
                    }
                    ENDED_BY_SIGINT.store(dead.killed_by() == Some(SIGINT), Relaxed);
                    let has_orphans = !kernel::ADOPTS_ORPHANS || peek_at_dead_child().is_some();
                    return CommandEnd { at, exit_code: dead.exit_code(), largest_process, has_orphans };
                }
            }
            // Time that the two spend stopped does not count towards the timeout.
            let before = now();
            job.follow_stop(tree, witness);
            deadline = deadline + (now() - before);
        }
    }
}

/// Sends the command a signal that vramark has got, unless the command has got it too. Returns whether no other
/// process has got it.
fn pass_on(signal: &Signal, command: pid_t, witness: Option<&Witness>) -> bool {
    let is_from_keyboard = signal.from_kernel && signal.number != SIGHUP && signal.number != SIGALRM;
    let went_to_group = witness.is_some_and(|witness| witness.also_got(signal.number)) || is_from_keyboard;
    // SAFETY: it only asks for numbers.
    if went_to_group && unsafe { getpgid(command) == getpgrp() } {
        return false;
    }
    if went_to_group || matches!(signal.number, SIGTSTP | SIGCONT) {
        send_to_job(command, signal.number);
        return false;
    }
    // SAFETY: `command` is our child and has not been reaped, so the PID is nobody else's.
    unsafe { kill(command, signal.number) };
    true
}

fn signal_descendants(tree: &Mutex<Tree>, command: pid_t, number: c_int) {
    let mut members = tree.lock().living_after_rescan();
    members.retain(|&pid| pid as pid_t != command);
    signal_each(&members, number);
}

/// A scheduler signals a job's processes one by one. If vramark's turn comes after the command's death, the signal
/// must not be taken for one that breaks off the report.
fn await_same_signal(number: c_int) {
    if ENDING.contains(&number)
        && told_to_end().is_none()
        && take_signal(&set_of([number]), SAME_SIGNAL_DELAY).is_some()
    {
        TOLD_TO_END.store(number, Relaxed);
    }
}

fn kill_all(tree: &Mutex<Tree>) {
    kill_each(&tree.lock().living_after_rescan());
}

pub fn kill_each(members: &[u32]) {
    signal_each(members, SIGKILL);
}

fn signal_each(members: &[u32], number: c_int) {
    for &pid in members {
        // SAFETY: each has just been found to descend from the command that this process started.
        unsafe { kill(pid as pid_t, number) };
    }
}

/// A dead child, left as it is: 0 if there is none yet, and `None` if there are no children.
fn peek_at_dead_child() -> Option<pid_t> {
    // SAFETY: `info` is plain data, and stays zeroed where the call does not fill it.
    unsafe {
        let mut info: siginfo_t = zeroed();
        (waitid(P_ALL, 0, &mut info, WEXITED | WNOHANG | WNOWAIT) == 0).then(|| info.si_pid())
    }
}

struct Reaped {
    pid: pid_t,
    status: c_int,
    /// Zero unless it was one of the tree's.
    resident_peak: Bytes,
}

impl Reaped {
    fn killed_by(&self) -> Option<c_int> {
        WIFSIGNALED(self.status).then(|| WTERMSIG(self.status))
    }

    fn exit_code(&self) -> i32 {
        match self.killed_by() {
            Some(number) => exit::SIGNAL_BASE + number,
            None => WEXITSTATUS(self.status),
        }
    }
}

/// Reaps one dead child, after noting it as a member: its GPU memory may be listed only later.
fn reap(tree: &Mutex<Tree>) -> Option<Reaped> {
    let pid = peek_at_dead_child().filter(|&pid| pid != 0)?;
    let is_member = tree.lock().contains(pid as u32);
    let mut status = 0;
    // SAFETY: both pointers are to live plain data.
    let usage = unsafe {
        let mut usage: rusage = zeroed();
        wait4(pid, &mut status, 0, &mut usage);
        usage
    };
    let resident_peak = if is_member { Bytes(usage.ru_maxrss as u64 * kernel::MAXRSS_UNIT) } else { Bytes::ZERO };
    Some(Reaped { pid, status, resident_peak })
}
