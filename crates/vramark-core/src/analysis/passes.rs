//! Reads a recording twice, since whose memory a reading was may show only later.

use super::attribution::{Attribution, Levels, Scan};
use super::metrics::{CallTimes, Metrics};
use super::summary::{Analysis, Facts};
use crate::Bytes;
use crate::input::{ReadError, Replay};
use crate::recording::Record;

/// `budget` replaces the one that was recorded.
pub fn analyse(recording: &mut impl Replay, budget: Option<Bytes>) -> Result<Analysis, ReadError> {
    let mut scan = Scan::default();
    let source = recording.replay(&mut |record| scan.observe(&record))?;
    let attribution = Attribution::new(&scan, &source.header);

    let mut levels = Levels::new(&scan, &attribution, source.header.kind);
    let mut metrics = Metrics::new(&scan, &attribution);
    let mut call_times = CallTimes::default();
    recording.replay(&mut |record| match record {
        Record::Times { ns } => call_times.add(&ns),
        record => {
            levels.push(record);
            take_ready(&mut levels, &mut metrics);
        }
    })?;
    levels.stop_waiting();
    take_ready(&mut levels, &mut metrics);

    let facts = Facts { source: &source, scan: &scan, attribution: &attribution, levels: &levels };
    Ok(Analysis::build(&facts, metrics, call_times, budget.or(source.header.budget_bytes)))
}

fn take_ready(levels: &mut Levels, metrics: &mut Metrics) {
    while let Some((record, level)) = levels.pop() {
        metrics.observe(record, level);
    }
}
