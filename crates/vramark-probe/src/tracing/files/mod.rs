//! The tracer's two files: the library that programs preload, and the counters that they share with vramark.

mod counters;
mod library;

pub use self::counters::{CountersFile, Mapping};
pub use self::library::unpack_library;
