//! Reads a recording twice, since whose memory a reading was may show only later.

use super::attribution::{Attribution, Hindsight, Scan};
use super::metrics::CallTimes;
use super::summary::{Analysis, Facts};
use super::thinning::{Checkpoint, second_pass_after};
use crate::Bytes;
use crate::input::{ReadError, Replay};
use crate::recording::Record;

/// What the first pass leaves.
#[derive(Default)]
struct FirstPass {
    scan: Scan,
    /// The last one, and how many there were.
    checkpoint: Option<Result<Checkpoint, ReadError>>,
    checkpoints: usize,
}

impl FirstPass {
    fn observe(&mut self, record: Record) {
        let Record::Checkpoint(line) = record else { return self.scan.observe(&record) };
        let checkpoint = Checkpoint::parse(&line);
        if let Ok(checkpoint) = &checkpoint {
            self.scan = checkpoint.scan.clone();
        }
        self.checkpoint = Some(checkpoint);
        self.checkpoints += 1;
    }
}

/// `budget` replaces the one that was recorded.
pub fn analyse(recording: &mut impl Replay, budget: Option<Bytes>) -> Result<Analysis, ReadError> {
    let mut first = FirstPass::default();
    let source = recording.replay(&mut |record| first.observe(record))?;
    let FirstPass { scan, checkpoint, checkpoints: mut checkpoints_ahead } = first;
    let attribution = Attribution::new(&scan, &source.header);
    let hindsight = Hindsight { scan: &scan, attribution: &attribution };

    let (mut pass, accord) = second_pass_after(checkpoint.transpose()?.as_ref(), hindsight);
    let mut call_times = CallTimes::default();
    recording.replay(&mut |record| match record {
        Record::Checkpoint(_) => checkpoints_ahead = checkpoints_ahead.saturating_sub(1),
        _ if checkpoints_ahead > 0 => {}
        Record::Times(times) => call_times.add(&times),
        record => pass.push(record, hindsight),
    })?;
    pass.finish(hindsight);

    let facts = Facts { source: &source, scan: &scan, attribution: &attribution, levels: &pass.levels, accord };
    Ok(Analysis::build(&facts, pass.metrics, call_times, budget.or(source.header.budget_bytes)))
}
