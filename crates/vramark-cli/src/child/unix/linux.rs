//! The parts of supervision that are Linux's own.

use std::fs::File;
use std::os::unix::fs::FileExt;

use libc::*;
use vramark_core::Nanos;

use super::signal::Signal;

/// Orphans become children, so that without children there are no descendants either.
pub const ADOPTS_ORPHANS: bool = true;
pub const MAXRSS_UNIT: u64 = 1024;

pub fn more_signals() -> impl Iterator<Item = c_int> {
    [SIGPWR].into_iter().chain(SIGRTMIN()..=SIGRTMAX())
}

/// Makes sure that children's ends can be waited for, and returns what SIGCHLD was set to.
pub fn watch_children() -> sighandler_t {
    // SAFETY: these calls change only this process's own settings, and install no code.
    unsafe {
        prctl(PR_SET_CHILD_SUBREAPER, 1 as c_ulong);
        // With SIGCHLD ignored, the kernel would throw the exit status away.
        signal(SIGCHLD, SIG_DFL)
    }
}

/// Takes one of the pending signals in `set`, waiting up to `time` for one.
pub fn take_signal(set: &sigset_t, time: Nanos) -> Option<Signal> {
    let timeout = timespec { tv_sec: (time.0 / 1_000_000_000) as _, tv_nsec: (time.0 % 1_000_000_000) as _ };
    // SAFETY: all three pointers are to live values, and `siginfo_t` is plain data.
    unsafe {
        let mut info: siginfo_t = std::mem::zeroed();
        let number = sigtimedwait(set, &mut info, &timeout);
        (number > 0).then_some(Signal { number, from_kernel: info.si_code == SI_KERNEL })
    }
}

/// Under another name, `pkill vramark` passes the witness by.
pub fn rename_witness() {
    // SAFETY: the name is a C string.
    unsafe { prctl(PR_SET_NAME, c"signal-witness".as_ptr()) };
}

pub struct ProcessState(File);

impl ProcessState {
    pub fn of(pid: pid_t) -> Option<Self> {
        File::open(format!("/proc/{pid}/stat")).ok().map(Self)
    }

    /// It is async-signal-safe. The state follows the name, which is in brackets.
    pub fn is_stopped(&self) -> bool {
        let mut start = [0; 128];
        let _ = self.0.read_at(&mut start, 0);
        matches!(start.rsplit(|&byte| byte == b')').next(), Some([b' ', b'T' | b't', ..]))
    }
}
