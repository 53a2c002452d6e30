//! The shell knows only vramark, so vramark stops when the command does, and moves the terminal as a shell would.

use std::fs::File;
use std::mem::zeroed;
use std::os::fd::AsRawFd;
use std::ptr::null_mut;

use libc::*;
use parking_lot::Mutex;
use vramark_core::Nanos;
use vramark_probe::os;
use vramark_probe::tree::Tree;

use super::kernel::take_signal;
use super::signal::{is_pending, set_of};
use super::waker::Waker;
use super::witness::Witness;

/// To `kill`, this is the caller's whole process group.
const OWN_GROUP: pid_t = 0;

pub struct JobControl {
    /// Our child, which has not been reaped, so the PID is nobody else's.
    command: pid_t,
    /// vramark has got SIGTSTP, and waits for the command to act on it.
    pub is_asked_to_stop: bool,
}

impl JobControl {
    pub fn new(command: pid_t) -> Self {
        Self { command, is_asked_to_stop: false }
    }

    /// If the command is stopped and a shell should know, this stops until either of the two is continued.
    pub fn follow_stop(&mut self, tree: &Mutex<Tree>, witness: Option<&Witness>) {
        let Some(cause) = news_of(self.command, WSTOPPED | WNOWAIT) else { return };
        if is_pending(SIGCONT) {
            return;
        }
        let leads_a_group = group_of(self.command) == self.command;
        let wants_terminal = leads_a_group && matches!(cause, SIGTTIN | SIGTTOU);
        if wants_terminal && move_terminal(own_group(), self.command) {
            return send_to_job(self.command, SIGCONT);
        }
        let had_terminal = leads_a_group && foreground_group() == Some(self.command);
        let (target, signal) = if had_terminal || wants_terminal {
            // The terminal would have stopped the rest of the pipeline too. Unlike SIGSTOP, SIGTSTP does nothing
            // where there is no shell to continue it.
            (OWN_GROUP, if cause == SIGSTOP { SIGTSTP } else { cause })
        } else if self.is_asked_to_stop {
            (own_pid(), SIGTSTP)
        } else if is_a_shells_job() {
            (own_pid(), cause)
        } else {
            return;
        };
        self.is_asked_to_stop = false;

        let waker = Waker::start(self.command, target, tree);
        if news_of(self.command, WSTOPPED).is_none() {
            return;
        }
        stop(target, signal);
        drop(waker);

        if take_signal(&set_of([SIGCONT]), Nanos::ZERO).is_some() {
            if let Some(witness) = witness {
                witness.forget(SIGCONT);
            }
            self.resume(had_terminal);
        } else if had_terminal && cause == SIGTSTP {
            // There is no shell, and without vramark Ctrl-Z would have done nothing.
            self.resume(had_terminal);
        }
    }

    fn resume(&self, had_terminal: bool) {
        if had_terminal {
            move_terminal(own_group(), self.command);
        }
        // With any news, somebody else has continued it, and may have stopped it again.
        if news_of(self.command, WSTOPPED | WCONTINUED | WNOWAIT).is_none() {
            send_to_job(self.command, SIGCONT);
        }
    }

    /// For when the command has ended: the report, or the next command, needs the terminal.
    pub fn take_terminal_back(self) {
        move_terminal(self.command, own_group());
    }
}

/// Signals the command, with its process group if it has made one: without vramark, that would be the shell's job.
pub fn send_to_job(command: pid_t, signal: c_int) {
    let target = if group_of(command) == command { -command } else { command };
    // SAFETY: it is our child that has not been reaped, or that child's group.
    unsafe { kill(target, signal) };
}

/// The signal behind a child's latest change, if that is of a kind in `flags`. Without `WNOWAIT`, it is told only once.
/// A debugger's stops do not show here.
fn news_of(child: pid_t, flags: c_int) -> Option<c_int> {
    // SAFETY: `info` is plain data, and stays zeroed where the call does not fill it.
    unsafe {
        let mut info: siginfo_t = zeroed();
        waitid(P_PID, child as id_t, &mut info, flags | WNOHANG);
        (info.si_pid() == child).then(|| info.si_status())
    }
}

/// Returns once vramark is continued, or at once if the signal does nothing.
fn stop(target: pid_t, signal: c_int) {
    // SAFETY: these calls only stop vramark or its own group, and change this thread's mask.
    unsafe {
        let mut mask = zeroed();
        // In this order, it is one stop even if the same signal was already pending.
        kill(target, signal);
        pthread_sigmask(SIG_UNBLOCK, &set_of([signal]), &mut mask);
        pthread_sigmask(SIG_SETMASK, &mask, null_mut());
    }
}

/// A parent that controls jobs puts each into another group of its own session.
fn is_a_shells_job() -> bool {
    // SAFETY: these calls only ask for numbers.
    unsafe { getpgid(getppid()) != getpgrp() && getsid(getppid()) == getsid(0) }
}

fn own_pid() -> pid_t {
    std::process::id() as pid_t
}

fn own_group() -> pid_t {
    group_of(own_pid())
}

fn group_of(process: pid_t) -> pid_t {
    // SAFETY: it only asks for a number.
    unsafe { getpgid(process) }
}

fn foreground_group() -> Option<pid_t> {
    let terminal = File::open("/dev/tty").ok()?;
    // SAFETY: the descriptor is open.
    Some(unsafe { tcgetpgrp(terminal.as_raw_fd()) })
}

/// Gives the terminal to the group `to`, if the group `from` has it. Returns whether it did.
fn move_terminal(from: pid_t, to: pid_t) -> bool {
    let Ok(terminal) = File::open("/dev/tty") else { return false };
    let terminal = terminal.as_raw_fd();
    // SAFETY: the descriptor is open. With SIGTTOU blocked, the call also works from the background.
    os::without_signals(|| unsafe { tcgetpgrp(terminal) == from && tcsetpgrp(terminal, to) == 0 })
}
