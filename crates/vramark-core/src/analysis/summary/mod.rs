//! Builds the summary, once, from what the two passes have left.

mod benchmark;
mod facts;
mod gpu;
mod gpu_warnings;
mod late_start;
mod lines;
mod run;
mod run_warnings;

pub use self::facts::Facts;
pub use self::run::Analysis;
