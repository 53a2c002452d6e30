//! A copy of vramark that does one small job beside it. It is not measured, and is killed when it is dropped.

use std::ptr::null_mut;

use libc::*;
use parking_lot::Mutex;
use vramark_probe::os;
use vramark_probe::tree::Tree;

use super::kernel::rename_witness;

pub struct Forked(pid_t);

impl Forked {
    /// `work` runs with every signal blocked, and without the standard streams.
    ///
    /// # Safety
    /// `work` must make only async-signal-safe calls.
    pub unsafe fn start(tree: &Mutex<Tree>, work: impl FnOnce()) -> Option<Self> {
        // The tree stays locked, or a scan could take the copy for one of the command's processes.
        let mut tree = tree.lock();
        // SAFETY: the caller's promise, and the child never returns.
        let pid = os::without_signals(|| unsafe {
            let pid = fork();
            if pid == 0 {
                rename_witness();
                for stream in [STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO] {
                    close(stream);
                }
                work();
                _exit(0)
            }
            pid
        });
        tree.exclude(u32::try_from(pid).ok()?);
        Some(Self(pid))
    }
}

impl Drop for Forked {
    fn drop(&mut self) {
        // SAFETY: the first call finds out whether the PID is still our unreaped child's, and only then is it used.
        unsafe {
            if waitpid(self.0, null_mut(), WNOHANG) == 0 {
                kill(self.0, SIGKILL);
                waitpid(self.0, null_mut(), 0);
            }
        }
    }
}
