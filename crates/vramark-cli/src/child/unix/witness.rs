//! Tells a signal sent to the whole process group from one sent to vramark alone.
//!
//! The command already has the first kind, and a second Ctrl-C would break into its clean-up. The kernel does not
//! say which kind a signal is, so an idle process waits in the same group, and is asked whether it got one too.

use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use vramark_core::Nanos;

use super::kernel::{rename_witness, take_signal};
use super::signal::set_of;

/// Service managers signal a job's processes one by one, so the witness's turn may come a little later.
const DELAY: Nanos = Nanos::millis(20);
const ANSWER_TIMEOUT: Duration = Duration::from_millis(500);

pub struct Witness {
    pub pid: libc::pid_t,
    line: UnixStream,
}

impl Witness {
    /// The signals to be asked about must be blocked.
    pub fn start() -> Option<Self> {
        let (line, far_end) = UnixStream::pair().ok()?;
        line.set_read_timeout(Some(ANSWER_TIMEOUT)).ok()?;
        // SAFETY: the child makes only async-signal-safe calls, and never returns.
        unsafe {
            match libc::fork() {
                -1 => None,
                0 => {
                    rename_witness();
                    for descriptor in [0, 1, 2, line.as_raw_fd()] {
                        libc::close(descriptor);
                    }
                    let mut number = [0];
                    while (&far_end).read_exact(&mut number).is_ok() {
                        let got = take_signal(&set_of([number[0].into()]), DELAY).is_some();
                        let _ = (&far_end).write_all(&[got.into()]);
                    }
                    libc::_exit(0)
                }
                pid => Some(Self { pid, line }),
            }
        }
    }

    pub fn also_got(&self, signal: libc::c_int) -> bool {
        let mut answer = [0];
        (&self.line).write_all(&[signal as u8]).and_then(|()| (&self.line).read_exact(&mut answer)).is_ok()
            && answer == [1]
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        // SAFETY: the first call finds out whether the PID is still our unreaped child's, and only then is it used.
        unsafe {
            if libc::waitpid(self.pid, std::ptr::null_mut(), libc::WNOHANG) == 0 {
                libc::kill(self.pid, libc::SIGKILL);
                libc::waitpid(self.pid, std::ptr::null_mut(), 0);
            }
        }
    }
}
