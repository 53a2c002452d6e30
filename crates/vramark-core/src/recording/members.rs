//! What the operating system says of the tree's members. It is the evidence for whose a listed PID is.

use serde::{Deserialize, Serialize};

use crate::Nanos;

/// gVisor lists all the processes of a sandbox together, under this PID.
pub const SANDBOX_PID: u32 = 1;

/// A PID that has just come into the driver's lists, and the members that it could be.
///
/// A process without a GPU library holds nothing on a GPU, so such members are left out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Newcomer {
    pub pid: u32,
    /// The members with a sign of using a GPU: a context or, where contexts do not show, a library of their own.
    pub in_use: Vec<u32>,
    /// Those that could use one, such as a forked child with its parent's libraries.
    pub possible: Vec<u32>,
    /// Some member has ended since the list before, perhaps without ever being seen.
    pub any_ended: bool,
}

impl Newcomer {
    pub fn has_suspects(&self) -> bool {
        !self.in_use.is_empty() || !self.possible.is_empty()
    }

    pub fn could_be(&self, member: u32) -> bool {
        self.in_use.contains(&member) || self.possible.contains(&member)
    }
}

/// The end of a member that is, or could be, on a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exit {
    pub pid: u32,
    /// It ended between these two times.
    pub alive_at: Nanos,
    pub dead_at: Nanos,
}

/// A member has a context, as CUDA has told it. So it is one of these listed PIDs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Context {
    pub pid: u32,
    pub among: Vec<u32>,
}

/// A member that outlived the tree's root.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Survivor {
    pub pid: u32,
    pub name: String,
    /// It has a GPU library, or could not be looked at.
    pub may_use_gpu: bool,
}
