//! Ctrl-C, Ctrl-Break and the closing of the console's window.

use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use vramark_core::Nanos;
use vramark_probe::now;
use windows_sys::Win32::System::Console::*;
use windows_sys::core::BOOL;

/// The exit code for an event that has not been asked for yet.
static PENDING: Mutex<Option<i32>> = Mutex::new(None);
static ARRIVED: Condvar = Condvar::new();
static TOLD_TO_END: Mutex<Option<i32>> = Mutex::new(None);
/// Until this time, an event counts as one that was meant for the command.
static COMMANDS_UNTIL: Mutex<Nanos> = Mutex::new(Nanos::ZERO);

/// The exit code for an event that has asked vramark to end, if there has been one.
pub fn told_to_end() -> Option<i32> {
    *TOLD_TO_END.lock()
}

/// It runs on a thread of its own. The codes are those of SIGINT and SIGHUP.
extern "system" fn handle(event: u32) -> BOOL {
    let code = match event {
        CTRL_C_EVENT | CTRL_BREAK_EVENT => Some(130),
        CTRL_CLOSE_EVENT => Some(129),
        _ => return 0,
    };
    *TOLD_TO_END.lock() = code;
    if now() >= *COMMANDS_UNTIL.lock() {
        *PENDING.lock() = code;
    }
    ARRIVED.notify_all();
    if event == CTRL_CLOSE_EVENT {
        // Windows ends the process once this returns, and after 5 s at the latest. Until then, files can be finished.
        std::thread::sleep(Duration::from_secs(5));
    }
    1
}

/// While this lives, the events that would end vramark wait to be asked for. Commands do not inherit a handler.
pub struct Interrupts(());

impl Interrupts {
    pub fn new() -> Self {
        // SAFETY: the handler is a static function, and may run on any thread.
        unsafe { SetConsoleCtrlHandler(Some(handle), 1) };
        Self(())
    }

    /// No key stops a program here.
    pub fn without_stopping() -> Self {
        Self::new()
    }

    /// Drops what is pending, and what comes within `time`.
    pub(super) fn leave_to_command(&self, time: Nanos) {
        *COMMANDS_UNTIL.lock() = now() + time;
        *PENDING.lock() = None;
    }

    /// Sleeps for `time`, unless vramark is told to end. Then it returns the exit code for that.
    pub fn wait(&self, time: Nanos) -> Option<i32> {
        let mut pending = PENDING.lock();
        ARRIVED.wait_while_for(&mut pending, |pending| pending.is_none(), time.into());
        pending.take()
    }
}

impl Drop for Interrupts {
    fn drop(&mut self) {
        // SAFETY: it removes the handler that `new` added.
        unsafe { SetConsoleCtrlHandler(Some(handle), 0) };
        // What is pending was meant for the work that is over.
        *PENDING.lock() = None;
    }
}
