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
    /// It was forked, and has not started a program of its own.
    pub is_fork: bool,
    /// The page faults of the children that it has reaped. So it rises whenever one ends, where `COUNTS_CHILDREN_FAULTS`.
    pub children_faults: u64,
}

/// Whether a process has a library through which it could hold GPU memory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum GpuLibrary {
    /// It has the best sign of using a GPU that this system gives: a context, or else CUDA's or a graphics library.
    InUse,
    /// It has a weaker sign, or cannot be looked at.
    Possible,
    Absent,
}

#[derive(Clone, Copy, Debug)]
pub struct Resident {
    pub now: Bytes,
    /// The most that it has ever been.
    pub peak: Bytes,
    /// The part that is mapped from files, where the system tells.
    pub mapped: Option<Bytes>,
}
