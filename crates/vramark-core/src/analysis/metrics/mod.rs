//! The figures that are kept up through the second pass: peaks, phases, timelines, PyTorch's counters and the host.

mod blocks;
mod calls;
mod card;
mod collector;
mod gpu;
mod host;
mod laps;
mod neighbours;
mod peak;
mod phase_starts;
mod phases;
mod processes;
mod recent_highs;
mod remote_phases;
mod setbacks;
mod silences;
mod spans;
mod timeline;
mod torch;

pub use self::calls::CallTimes;
pub use self::collector::Metrics;
pub use self::gpu::GpuMetrics;
pub use self::host::Host;
pub use self::laps::Laps;
pub use self::phase_starts::{CallStart, StartSeries};
pub use self::phases::Phases;
pub use self::remote_phases::Unfinished;
pub use self::setbacks::{LONGEST_DYING, Setback, Standing, Unmet};
pub use self::spans::{Span, Spans, Track};
pub use self::timeline::{BUCKETS, Range, RunTimeline, Series, Timeline};
