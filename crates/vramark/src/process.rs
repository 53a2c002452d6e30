//! The one sampler that all of a process's measurements share.

use std::io::{self, Write};
use std::sync::{Arc, Mutex, PoisonError};

use vramark_probe::sampler::Waiter;
use vramark_probe::session::ThisProcess;

/// With the PID that it was made for, since a forked child needs its own.
static SHARED: Mutex<Option<(u32, Arc<ThisProcess>)>> = Mutex::new(None);

pub(crate) fn this_process() -> Arc<ThisProcess> {
    let own = std::process::id();
    let mut shared = SHARED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((pid, process)) = &*shared
        && *pid == own
    {
        return process.clone();
    }
    let process = ThisProcess::new();
    // Dropping a parent's sampler would take locks that may be held for good.
    std::mem::forget(shared.replace((own, process.clone())));
    process
}

/// Waits for a slow driver, and says so on standard error.
pub(crate) struct Caller;

impl Waiter for Caller {
    fn note(&self, message: &str) {
        _ = writeln!(io::stderr(), "vramark: {message}");
    }

    fn is_interrupted(&self) -> bool {
        false
    }
}
