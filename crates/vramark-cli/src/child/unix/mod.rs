//! Supervision on Unix. Signals are blocked and then waited for, so the command inherits no handler and no change.

mod forked;
mod inherited;
mod interrupts;
mod job_control;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod kernel;
mod signal;
mod supervisor;
mod waker;
mod witness;

pub use self::inherited::hand_over;
pub use self::interrupts::{Interrupts, told_to_end};
#[cfg(has_simulator)]
pub use self::supervisor::kill_each;
pub use self::supervisor::{Supervisor, command, is_executable, leave, shell};
