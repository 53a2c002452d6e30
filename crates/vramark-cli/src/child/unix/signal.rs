//! Signals, and sets of them.

use libc::{c_int, sigaddset, sigemptyset, sigismember, sigpending, sigset_t};

pub struct Signal {
    pub number: c_int,
    pub from_kernel: bool,
}

pub fn set_of(signals: impl IntoIterator<Item = c_int>) -> sigset_t {
    // SAFETY: a set is plain data, and is emptied before use.
    unsafe {
        let mut set = std::mem::zeroed();
        sigemptyset(&mut set);
        for number in signals {
            sigaddset(&mut set, number);
        }
        set
    }
}

pub fn is_pending(number: c_int) -> bool {
    let mut pending = set_of([]);
    // SAFETY: the set is live.
    unsafe { sigpending(&mut pending) == 0 && sigismember(&pending, number) == 1 }
}
