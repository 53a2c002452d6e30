//! The analysis, the verdicts and jobs, on made-up records. Sizes are in MiB, and times in milliseconds.

mod attribution;
mod benchmarks;
mod comparisons;
mod containers;
mod estimates;
mod findings;
mod jobs;
mod late_starts;
mod leaks;
mod lines;
mod moments;
mod phases;
mod script;
mod sweeps;
mod systems;
mod thinning;
mod tracing;
mod verdicts;
