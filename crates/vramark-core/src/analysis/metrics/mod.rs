//! The figures that are kept up through the second pass: peaks, phases, timelines, PyTorch's counters and the host.

mod calls;
mod card;
mod collector;
mod fullest;
mod gpu;
mod host;
mod laps;
mod neighbours;
mod peak;
mod phases;
mod processes;
mod recent_highs;
mod remote_phases;
mod spans;
mod timeline;
mod torch;

pub use self::calls::CallTimes;
pub use self::collector::Metrics;
pub use self::gpu::GpuMetrics;
pub use self::laps::Laps;
pub use self::phases::Phases;
pub use self::remote_phases::Unfinished;
pub use self::spans::{Span, Spans};
pub use self::timeline::{BUCKETS, Range, RunTimeline, Series, Timeline};
