//! A recording goes in; a summary and its reports come out. Nothing here knows a driver or an operating system.
//!
//! Each group of modules uses only itself and the groups above it.
#![forbid(unsafe_code)]

// What is measured, and how it is stored.
mod bounds;
pub mod cards;
pub mod recording;
pub mod units;
pub mod words;

// What can be said of it.
pub mod doubt;
pub mod finding;
pub mod memory;
pub mod status;
pub mod summary;
pub mod verdict;
pub mod warning;

// From a file to a summary.
pub mod analysis;
pub mod import;
pub mod input;

// From summaries to reports.
pub mod job;
pub mod report;
pub mod sweep;

pub use bounds::{Bounds, Verdict};
pub use units::{Bytes, Nanos};
