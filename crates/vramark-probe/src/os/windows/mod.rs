//! Windows: its libraries, clock and console, its processes, and its counters of GPU memory.

mod counters;
mod descriptors;
mod origin;
mod processes;
mod system;

pub use self::counters::GPU_COUNTERS;
pub use self::descriptors::{Descriptor, standard_outputs};
pub use self::origin::origin;
pub use self::processes::*;
pub use self::system::*;
