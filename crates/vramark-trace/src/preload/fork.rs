//! A word that reads 0 again in a forked child, however the child was made.

use core::sync::atomic::Ordering::{Acquire, SeqCst};
use core::sync::atomic::{AtomicI32, AtomicUsize};

use super::sys;

const NO_PAGE: usize = 1;

#[inline]
pub fn word() -> &'static AtomicUsize {
    static PAGE: AtomicUsize = AtomicUsize::new(0);
    if PAGE.load(Acquire) == 0 {
        let _ = PAGE.compare_exchange(0, wiped_page().unwrap_or(NO_PAGE), SeqCst, SeqCst);
    }
    match PAGE.load(Acquire) {
        NO_PAGE => word_of_this_pid(),
        // SAFETY: the page is zeroed, aligned, and never unmapped.
        page => unsafe { &*(page as *const AtomicUsize) },
    }
}

/// A page that the kernel clears at a fork. gVisor, and Linux before 4.14, cannot make one.
fn wiped_page() -> Option<usize> {
    // SAFETY: it maps a new page, and advises on that alone.
    unsafe {
        let page = sys::mmap(0, 4096, sys::READ_WRITE, sys::MAP_PRIVATE_ANONYMOUS, -1, 0);
        let is_wiped = page != sys::MAP_FAILED && sys::madvise(page, 4096, sys::MADV_WIPEONFORK) == 0;
        is_wiped.then_some(page as usize)
    }
}

/// The same at the cost of a system call: the first thread to find a new PID clears the word.
fn word_of_this_pid() -> &'static AtomicUsize {
    static WORD: AtomicUsize = AtomicUsize::new(0);
    /// Whose the word is. It is negative while that process clears it.
    static OWNER: AtomicI32 = AtomicI32::new(0);
    let pid = sys::getpid();
    loop {
        let owner = OWNER.load(SeqCst);
        if owner == pid {
            return &WORD;
        } else if owner != -pid && OWNER.compare_exchange(owner, -pid, SeqCst, SeqCst).is_ok() {
            WORD.store(0, SeqCst);
            OWNER.store(pid, SeqCst);
        }
    }
}
