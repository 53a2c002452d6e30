//! The user's side of a wait for a slow driver.

use std::cell::Cell;

use vramark_core::Nanos;
use vramark_probe::now;
use vramark_probe::sampler::Waiter;

use crate::child::Interrupts;
use crate::terminal;

const NOTE_AFTER: Nanos = Nanos::secs(3);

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

/// A way to sleep while a measurement ends, which returns false on Ctrl-C. It tells the user if that takes long.
pub fn sleep_at_the_end(interrupts: &Interrupts) -> impl FnMut(Nanos) -> bool {
    let mut note_at = Some(now() + NOTE_AFTER);
    move |time| {
        if note_at.take_if(|at| now() >= *at).is_some() {
            User.note("the driver is given up to 11 s to catch up before the report; Ctrl-C skips that");
        }
        interrupts.wait(time).is_none()
    }
}
