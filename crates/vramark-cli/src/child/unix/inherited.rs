//! What vramark inherited and is changed before `main`: Rust opens closed standard streams, and the signals with
//! which a failed write would kill are ignored.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use libc::{F_GETFD, SIG_DFL, SIG_IGN, SIGPIPE, SIGXFSZ, close, fcntl, signal};

static CLOSED_STREAMS: [AtomicBool; 3] = [const { AtomicBool::new(false) }; 3];
static SIGPIPE_ACTION: AtomicUsize = AtomicUsize::new(SIG_DFL);
static SIGXFSZ_ACTION: AtomicUsize = AtomicUsize::new(SIG_DFL);

/// The loader runs this before Rust's own start-up.
#[used]
#[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
#[cfg_attr(target_os = "macos", unsafe(link_section = "__DATA,__mod_init_func"))]
static AT_LOAD: extern "C" fn() = remember;

extern "C" fn remember() {
    // SAFETY: ignoring a signal installs no code.
    unsafe {
        SIGPIPE_ACTION.store(signal(SIGPIPE, SIG_IGN), Relaxed);
        SIGXFSZ_ACTION.store(signal(SIGXFSZ, SIG_IGN), Relaxed);
    }
    for (closed, stream) in CLOSED_STREAMS.iter().zip(0..) {
        // SAFETY: it only asks for a descriptor's flags.
        closed.store(unsafe { fcntl(stream, F_GETFD) } == -1, Relaxed);
    }
}

/// It makes only async-signal-safe calls.
///
/// # Safety
/// It closes standard streams, so it is only for the moment before `exec`.
pub unsafe fn restore() {
    // SAFETY: the caller's promise. What is inherited across `exec` is never a handler.
    unsafe {
        for (closed, stream) in CLOSED_STREAMS.iter().zip(0..) {
            if closed.load(Relaxed) {
                close(stream);
            }
        }
        signal(SIGPIPE, SIGPIPE_ACTION.load(Relaxed));
        signal(SIGXFSZ, SIGXFSZ_ACTION.load(Relaxed));
    }
}

/// Turns this process into the command, so it returns only if that cannot be started.
pub fn hand_over(command: &mut Command) -> io::Result<i32> {
    // SAFETY: `exec` follows at once.
    let command = unsafe {
        command.pre_exec(|| {
            restore();
            Ok(())
        })
    };
    Err(command.exec())
}
