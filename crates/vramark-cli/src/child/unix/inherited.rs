//! What vramark inherited and Rust changes before `main`: it ignores SIGPIPE, and opens closed standard streams.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use libc::{F_GETFD, SIG_DFL, SIG_IGN, SIGPIPE, close, fcntl, signal};

static CLOSED_STREAMS: [AtomicBool; 3] = [const { AtomicBool::new(false) }; 3];
static SIGPIPE_ACTION: AtomicUsize = AtomicUsize::new(SIG_DFL);

/// The loader runs this before Rust's own start-up.
#[used]
#[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
#[cfg_attr(target_os = "macos", unsafe(link_section = "__DATA,__mod_init_func"))]
static AT_LOAD: extern "C" fn() = remember;

extern "C" fn remember() {
    // SAFETY: ignoring a signal installs no code.
    SIGPIPE_ACTION.store(unsafe { signal(SIGPIPE, SIG_IGN) }, Relaxed);
    for (closed, stream) in CLOSED_STREAMS.iter().zip(0..) {
        // SAFETY: it only asks for a descriptor's flags.
        closed.store(unsafe { fcntl(stream, F_GETFD) } == -1, Relaxed);
    }
}

/// It makes only async-signal-safe calls.
///
/// # Safety
/// It closes standard streams, so it is only for a child between `fork` and `exec`.
pub unsafe fn restore() {
    // SAFETY: the caller's promise. What is inherited across `exec` is never a handler.
    unsafe {
        for (closed, stream) in CLOSED_STREAMS.iter().zip(0..) {
            if closed.load(Relaxed) {
                close(stream);
            }
        }
        signal(SIGPIPE, SIGPIPE_ACTION.load(Relaxed));
    }
}
