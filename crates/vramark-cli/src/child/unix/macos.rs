//! What `linux.rs` does, as far as macOS can.

use std::time::{Duration, Instant};

use libc::*;
use vramark_core::Nanos;

use super::signal::Signal;

pub const ADOPTS_ORPHANS: bool = false;
pub const MAXRSS_UNIT: u64 = 1;

pub fn more_signals() -> impl Iterator<Item = c_int> {
    std::iter::empty()
}

/// Without a handler SIGCHLD is thrown away, even while it is blocked.
pub fn watch_children() -> sighandler_t {
    extern "C" fn nothing(_: c_int) {}
    // SAFETY: the handler does nothing.
    unsafe { signal(SIGCHLD, nothing as *const () as sighandler_t) }
}

/// There is no `sigtimedwait`, so this looks every millisecond.
pub fn take_signal(set: &sigset_t, time: Nanos) -> Option<Signal> {
    let start = Instant::now();
    loop {
        let (mut pending, mut number) = (0, 0);
        // SAFETY: the pointers are to live values. With a signal of the set pending, `sigwait` returns at once.
        if unsafe { sigpending(&mut pending) == 0 && pending & set != 0 && sigwait(set, &mut number) == 0 } {
            return Some(Signal { number, from_kernel: false });
        }
        if Nanos::from(start.elapsed()) >= time {
            return None;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// A process cannot change its name.
pub fn rename_witness() {}

pub struct ProcessState(pid_t);

impl ProcessState {
    pub fn of(pid: pid_t) -> Option<Self> {
        Some(Self(pid))
    }

    /// It is async-signal-safe.
    pub fn is_stopped(&self) -> bool {
        let size = size_of::<proc_bsdinfo>() as c_int;
        // SAFETY: `info` is plain data of the size given.
        unsafe {
            let mut info: proc_bsdinfo = std::mem::zeroed();
            proc_pidinfo(self.0, PROC_PIDTBSDINFO, 0, (&raw mut info).cast(), size) == size && info.pbi_status == SSTOP
        }
    }
}
