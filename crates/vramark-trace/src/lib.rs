//! Counts a process's CUDA allocations from inside it.
//!
//! As a dependency, this crate gives the layout of the counters and journals, and the library's bytes. `build.rs`
//! makes that library from the same source, with `--cfg preload`.
//!
//! Every process of a traced tree loads it, so it has no standard library, does
//! nothing until CUDA is used, and passes a call through whenever it is in doubt.
#![no_std]

extern crate alloc;

pub mod counters;
pub mod journal;
pub mod ownership;

#[cfg(preload)]
mod preload;

/// Empty where tracing is not available.
#[cfg(not(preload))]
pub static LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/preload.so"));
