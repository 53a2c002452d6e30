//! From a recording to its summary, in two streaming passes. `passes.rs` is the place to start.

mod attribution;
pub(crate) mod findings;
mod metrics;
mod passes;
mod summary;

pub use self::attribution::{Enforcement, Scan};
pub use self::metrics::{BUCKETS, Range, RunTimeline, Series, Span, Spans, Timeline, set_speedups};
pub use self::passes::analyse;
pub use self::summary::Analysis;
