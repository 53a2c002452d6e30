//! The one way in which vramark starts a thread.

use std::io;
use std::thread::{Builder, JoinHandle};

use crate::os;

/// Starts a thread that wakes on time, and leaves the program's signals to the program.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    os::without_signals(|| Builder::new().name(name.into()).spawn(|| os::with_fine_timer(work)))
}
