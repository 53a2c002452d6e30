//! A benchmark's calls: how many there are, and how a closure's are timed.

mod closure;
mod counts;

use vramark_core::Nanos;
use vramark_core::recording::{Bench, Record, Times};

pub use self::closure::{Stopped, time_calls};
pub use self::counts::{Counts, MAX_RUNS};

pub const MAX_UNIT_LENGTH: usize = 24;
/// Keeps the recording's lines short.
const TIMES_PER_RECORD: usize = 10_000;

/// What a benchmark's recording ends with.
pub fn records(times: &[Nanos], bench: Bench) -> impl Iterator<Item = Record> {
    let times = times.chunks(TIMES_PER_RECORD).map(|ns| Record::Times(Times { ns: ns.to_vec(), ..Times::default() }));
    times.chain([Record::Bench(Box::new(bench))])
}
