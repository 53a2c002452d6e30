//! How much GPU memory does this code need, and how fast does it run?
//!
//! vramark reads the driver, so it sees what this process and its children hold through any framework: `cudarc`,
//! `candle`, `ort`, `tch` or your own kernels. It needs no CUDA toolkit to build, and no GPU to run.
//!
//! | To | Use |
//! |---|---|
//! | measure a closure | [`measure`], or [`try_measure`] if it can fail |
//! | measure from here to there | [`start`], which gives a [`Scope`] |
//! | tell parts of it apart | [`Scope::phase`] |
//! | hold it to a budget | [`MeasureOptions::budget`], and then [`Measurement::check_budget`] |
//! | time a call | [`bench()`], [`try_bench`] or [`BenchOptions`] |
//! | list the GPUs | [`gpus`] |
//!
//! ```
//! let (sum, measurement) = vramark::measure("infer", |scope| {
//!     let weights = scope.phase("load", |_| vec![1u8; 1 << 20]);
//!     scope.phase("run", |_| weights.iter().map(|&weight| u64::from(weight)).sum::<u64>())
//! });
//! assert_eq!(sum, 1 << 20);
//! assert_eq!(measurement.phases[1].name, "run");
//! eprintln!("{measurement}");
//! ```
//!
//! Fields have the names of vramark's JSON and of its Python package. Sizes are bytes and times are seconds. What is
//! unknown is `None`, never 0, and [`Measurement::warnings`] says why.
#![forbid(unsafe_code)]
// Every `pub` is a promise, which `tests/test_surface.py` reads from the source.
#![warn(missing_docs, missing_debug_implementations, unreachable_pub)]
#![warn(clippy::exhaustive_enums, clippy::exhaustive_structs)]

mod bench;
mod benchmark;
mod error;
mod failure;
mod figures;
mod gpus;
mod measure;
mod measurement;
mod process;
mod scope;

pub use self::bench::{BenchOptions, bench, try_bench};
pub use self::benchmark::{Benchmark, Latency};
pub use self::error::{Error, ErrorKind};
pub use self::figures::{Budget, GpuSummary, Method, Notice, Phase, Verdict};
pub use self::gpus::{Gpu, GpuProcess, gpus};
pub use self::measure::{MeasureOptions, measure, start, try_measure};
pub use self::measurement::Measurement;
pub use self::scope::Scope;

/// The bytes in a mebibyte.
pub const MIB: u64 = 1 << 20;
/// The bytes in a gibibyte. An "8 GB" card has 8 of these.
pub const GIB: u64 = 1 << 30;
