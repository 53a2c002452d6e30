//! What every system can say of a process.

use vramark_core::Bytes;

#[derive(Clone, Debug)]
pub struct Process {
    pub parent: u32,
    /// With the PID, this identifies a process for good.
    pub started: u64,
    pub name: String,
    /// It has exited, and only waits to be reaped.
    pub dead: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Resident {
    pub now: Bytes,
    /// The most that it has ever been.
    pub peak: Bytes,
}
