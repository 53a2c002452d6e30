//! Measures: reads the driver, the process tree and host memory, and makes a recording of them. It prints nothing.
//!
//! Start at [`session`]. Each group of modules uses only itself and the groups above it.

// What a system and a GPU vendor offer.
mod clock;
pub mod gpu;
pub mod os;
pub mod output;
mod pacing;
mod thread;

// The sources.
pub mod cuda;
mod frameworks;
mod host;
pub mod lacked;
pub mod launcher;
mod nvml;
pub mod tree;
mod wddm;

// When they are read.
pub mod planner;
pub mod sampler;

// What is made of the readings.
pub mod query;
pub mod session;
pub mod timing;
pub mod tracing;

pub use clock::now;
pub use thread::spawn;
