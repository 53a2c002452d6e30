//! Supervision on Windows.

mod interrupts;
mod job;
mod search;
mod supervisor;

pub use self::interrupts::{Interrupts, told_to_end};
pub use self::search::{command, is_executable, shell};
pub use self::supervisor::{Supervisor, hand_over, leave};
