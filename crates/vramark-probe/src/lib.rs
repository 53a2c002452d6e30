//! The sources (driver, process tree, host memory) and the sampler that turns them into a recording.

pub mod channel;
pub mod cuda;
mod frameworks;
pub mod gpu;
mod host;
pub mod launcher;
pub mod marks;
mod nvml;
pub mod os;
pub mod planner;
pub mod query;
pub mod sampler;
pub mod tape;
pub mod tracing;
pub mod tree;
pub mod wddm;

use std::sync::LazyLock;
use std::time::Instant;

use vramark_core::Nanos;

/// The time on the clock that this process's recordings use.
pub fn now() -> Nanos {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    ORIGIN.elapsed().into()
}

/// Starts a thread that wakes on time, and leaves the program's signals to the program.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> std::io::Result<std::thread::JoinHandle<()>> {
    os::without_signals(|| std::thread::Builder::new().name(name.into()).spawn(|| os::with_fine_timer(work)))
}
