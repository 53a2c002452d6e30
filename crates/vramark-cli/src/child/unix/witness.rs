//! Tells a signal sent to the whole process group from one sent to vramark alone.
//!
//! The command already has the first kind, and a second Ctrl-C would break into its clean-up. The kernel does not
//! say which kind a signal is, so an idle process waits in the same group, and is asked whether it got one too.

use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use parking_lot::Mutex;
use vramark_core::Nanos;
use vramark_probe::tree::Tree;

use super::forked::Forked;
use super::kernel::take_signal;
use super::signal::set_of;

/// Service managers signal a job's processes one by one, so the witness's turn may come a little later.
const DELAY: Nanos = Nanos::millis(20);
const ANSWER_TIMEOUT: Duration = Duration::from_millis(500);

pub struct Witness {
    _process: Forked,
    line: UnixStream,
}

impl Witness {
    pub fn start(tree: &Mutex<Tree>) -> Option<Self> {
        let (line, far_end) = UnixStream::pair().ok()?;
        line.set_read_timeout(Some(ANSWER_TIMEOUT)).ok()?;
        // SAFETY: the closure makes only async-signal-safe calls, and never uses the descriptor that it closes.
        let process = unsafe {
            Forked::start(tree, || {
                libc::close(line.as_raw_fd());
                let mut number = [0];
                while (&far_end).read_exact(&mut number).is_ok() {
                    let got = take_signal(&set_of([number[0].into()]), DELAY).is_some();
                    let _ = (&far_end).write_all(&[got.into()]);
                }
            })
        };
        Some(Self { _process: process?, line })
    }

    /// For a signal that vramark has dealt with unasked, lest it be taken for a later one.
    pub fn forget(&self, signal: libc::c_int) {
        self.also_got(signal);
    }

    pub fn also_got(&self, signal: libc::c_int) -> bool {
        let mut answer = [0];
        (&self.line).write_all(&[signal as u8]).and_then(|()| (&self.line).read_exact(&mut answer)).is_ok()
            && answer == [1]
    }
}
