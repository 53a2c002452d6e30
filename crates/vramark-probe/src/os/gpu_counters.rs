//! A system's own counters of GPU memory, beside the driver's. Only Windows has any.

use crate::gpu::PciAddress;

/// What Windows knows an adapter by until it restarts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Luid {
    pub high: u32,
    pub low: u32,
}

/// What one counter says of one process or adapter.
#[derive(Clone)]
pub struct Instance {
    pub name: String,
    /// `None` if it was not valid.
    pub value: Option<i64>,
}

/// One reading of all the counters. Dedicated memory is on the card, and shared memory is the system's.
#[derive(Clone, Default)]
pub struct Collection {
    pub dedicated: Vec<Instance>,
    pub shared: Vec<Instance>,
}

pub trait Counters: Send + Sync {
    fn collect(&self) -> Result<Collection, String>;
    fn address(&self, adapter: Luid) -> Option<PciAddress>;
}

/// The counters, or why there are none.
pub type Started = Result<Box<dyn Counters>, String>;
