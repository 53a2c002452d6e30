//! Runs a command as if vramark were not there: same streams, terminal, signals and exit status.

mod captured;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

pub use self::captured::captured;
#[cfg(has_simulator)]
pub use self::unix::kill_each;
#[cfg(unix)]
pub use self::unix::{Interrupts, Supervisor, command, hand_over, is_executable, leave, shell, told_to_end};
#[cfg(windows)]
pub use self::windows::{Interrupts, Supervisor, command, hand_over, is_executable, leave, shell, told_to_end};
