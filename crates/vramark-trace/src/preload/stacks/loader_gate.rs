//! Keeps forks and walks of the loader's list apart.
//!
//! glibc holds a lock during a walk, and leaves it locked in a child that is forked meanwhile. That child would hang at
//! its first `dlopen`. Unwinding a stack walks the list too.

use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::{AtomicBool, AtomicU32};

use crate::preload::driver::if_present;
use crate::preload::sys;

/// Either side may hold a lock that the other needs, so neither waits for ever.
const STEP_MICROSECONDS: u32 = 100;

static WALKS: AtomicU32 = AtomicU32::new(0);
static FORKS: AtomicU32 = AtomicU32::new(0);

/// A forked child inherits the handlers.
pub fn watch_forks() {
    static IS_WATCHING: AtomicBool = AtomicBool::new(false);
    type Handler = extern "C" fn();
    if !IS_WATCHING.swap(true, SeqCst) {
        // It is glibc's `pthread_atfork`. musl's loader needs no such care.
        dynamic!(if_present, c"__register_atfork"(
            before_fork => Handler, in_parent => Handler, in_child => Handler, 0 => usize
        ) -> i32);
    }
}

pub fn between_forks<T>(walk: impl FnOnce() -> T) -> T {
    WALKS.fetch_add(1, SeqCst);
    for _ in 0..sys::MAX_WAIT_STEPS {
        if FORKS.load(SeqCst) == 0 {
            break;
        }
        // It steps back, so that the fork can go first.
        WALKS.fetch_sub(1, SeqCst);
        sys::usleep(STEP_MICROSECONDS);
        WALKS.fetch_add(1, SeqCst);
    }
    let result = walk();
    WALKS.fetch_sub(1, SeqCst);
    result
}

extern "C" fn before_fork() {
    FORKS.fetch_add(1, SeqCst);
    sys::wait_until(STEP_MICROSECONDS, || WALKS.load(SeqCst) == 0);
}

extern "C" fn in_parent() {
    FORKS.fetch_sub(1, SeqCst);
}

extern "C" fn in_child() {
    FORKS.store(0, SeqCst);
    WALKS.store(0, SeqCst);
}
