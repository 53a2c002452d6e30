//! Signals, and sets of them.

use libc::{c_int, sigaddset, sigemptyset, sigset_t};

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
