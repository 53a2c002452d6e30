//! The user's side of a wait: for a slow driver, or for a long analysis.

use std::cell::Cell;
use std::sync::mpsc::{RecvTimeoutError, channel};

use anyhow::{Context, Result, bail};
use vramark_core::Nanos;
use vramark_probe::now;
use vramark_probe::sampler::Waiter;

use crate::child::Interrupts;
use crate::{exit, terminal};

const NOTE_AFTER: Nanos = Nanos::secs(3);
/// How soon a signal is noticed while work is waited for.
const POLL_PERIOD: Nanos = Nanos::millis(10);
/// How long work may go on after a signal to end. A second Ctrl-C should not cost a report that is all but ready.
pub const ANALYSIS_GRACE: Nanos = Nanos::millis(250);
pub const RECORDING_GRACE: Nanos = Nanos::secs(2);

/// For a time when Ctrl-C ends vramark by itself.
pub struct User;

impl Waiter for User {
    fn note(&self, message: &str) {
        terminal::err(&format!("vramark: {message}\n"));
    }

    fn is_interrupted(&self) -> bool {
        false
    }
}

/// For a time when Ctrl-C is held back.
pub struct Interruptible<'a> {
    interrupts: &'a Interrupts,
    exit_code: Cell<Option<i32>>,
}

impl<'a> Interruptible<'a> {
    pub fn new(interrupts: &'a Interrupts) -> Self {
        Self { interrupts, exit_code: Cell::new(None) }
    }

    /// There is one if vramark was told to end during a wait.
    pub fn exit_code(&self) -> Option<i32> {
        self.exit_code.get()
    }
}

impl Waiter for Interruptible<'_> {
    fn note(&self, message: &str) {
        User.note(message);
    }

    fn is_interrupted(&self) -> bool {
        self.exit_code.set(self.exit_code().or_else(|| self.interrupts.wait(Nanos::ZERO)));
        self.exit_code().is_some()
    }
}

/// The error of work that a signal has broken off.
#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted {
    pub exit_code: i32,
}

/// The time between a measurement's end and its result, in which a signal to end is meant for vramark itself.
pub struct Ending<'a> {
    interrupts: &'a Interrupts,
    /// `None` once the user has been told of the wait for the driver.
    note_at: Option<Nanos>,
    exit_code: Option<i32>,
}

impl<'a> Ending<'a> {
    pub fn new(interrupts: &'a Interrupts) -> Self {
        Self { interrupts, note_at: Some(now() + NOTE_AFTER), exit_code: None }
    }

    /// There is one if vramark has been told to end, even if its work was then done in time.
    pub fn exit_code(&self) -> Option<i32> {
        self.exit_code
    }

    /// Sleeps while the driver catches up, and returns false on a signal to end. After the note, Ctrl-C skips only this.
    pub fn sleep(&mut self, time: Nanos) -> bool {
        if self.exit_code.is_some() {
            return false;
        }
        if self.note_at.take_if(|at| now() >= *at).is_some() {
            User.note("the driver is given up to 11 s to catch up before the report; Ctrl-C skips that");
        }
        let Some(code) = self.interrupts.wait(time) else { return true };
        let was_offered = code == exit::INTERRUPTED && self.note_at.is_none();
        if !was_offered {
            self.exit_code = Some(code);
        }
        false
    }

    /// Does `work` on another thread. Once vramark is told to end, that has `grace` to finish, or is left behind.
    pub fn wait_for<T: Send + 'static>(
        &mut self,
        grace: Nanos,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (report, outcome) = channel();
        vramark_probe::spawn("vramark-work", move || drop(report.send(work()))).context("cannot start a thread")?;
        loop {
            self.exit_code = self.exit_code.or_else(|| self.interrupts.wait(Nanos::ZERO));
            let timeout = if self.exit_code.is_some() { grace } else { POLL_PERIOD };
            match (outcome.recv_timeout(timeout.into()), self.exit_code) {
                (Ok(result), _) => return result,
                (Err(RecvTimeoutError::Timeout), Some(exit_code)) => bail!(Interrupted { exit_code }),
                (Err(RecvTimeoutError::Timeout), None) => {}
                (Err(RecvTimeoutError::Disconnected), _) => bail!("a thread has crashed; please report this"),
            }
        }
    }
}

/// Does work that leaves nothing half done if a signal breaks it off.
pub fn interruptibly<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    Ending::new(&Interrupts::new()).wait_for(Nanos::ZERO, work)
}
