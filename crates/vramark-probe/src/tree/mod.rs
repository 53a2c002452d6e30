//! The measured process tree, and what its members show of whose a listed PID is.

mod exits;
mod listed;
mod members;

pub use self::exits::ExitWatch;
pub use self::listed::{Identified, local_process};
pub use self::members::{REMEMBER_DEAD_FOR, Root, Tree};
