//! What vramark needs to know from the operating system. Each has the same functions; `linux` and `unix` say what for.

#[cfg(unix)]
mod descriptors;
pub mod gpu_counters;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
mod process;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub use self::descriptors::{Descriptor, standard_outputs};
#[cfg(target_os = "linux")]
pub use self::linux::*;
#[cfg(target_os = "macos")]
pub use self::macos::*;
pub use self::process::{GpuLibrary, Process, Resident};
#[cfg(unix)]
pub use self::unix::*;
#[cfg(windows)]
pub use self::windows::*;
