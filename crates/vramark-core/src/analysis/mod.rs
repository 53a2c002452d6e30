//! From a recording to its summary, in two streaming passes: a survey of who came and went, then the tally.

mod callers;
mod card;
mod evidence;
mod gpu_tally;
mod leak;
mod ledger;
mod limit;
mod phases;
mod preallocation;
mod shortage;
mod spans;
mod survey;
mod tally;
mod timeline;
mod timing;
mod torch;
mod torch_floor;
mod traced;
mod verdict;
mod wddm;

use std::io::{Read, Seek, Write};
use std::sync::Arc;

pub use limit::Enforcement;
pub use spans::{Span, Spans};
pub use survey::Survey;
pub use timeline::{BUCKETS, Course, Range, Series, Timeline};
pub use timing::set_speedups;

use self::evidence::Evidence;
use self::tally::Tally;
use crate::Bytes;
use crate::log::{Log, Remarks};
use crate::naming::spell_ranks;
use crate::recording::{ReadError, Replay};
use crate::summary::{Gpu, Summary};

pub struct Analysis {
    pub summary: Summary,
    /// One for each of the summary's GPUs.
    pub timelines: Vec<Timeline>,
    pub course: Course,
    pub enforcement: Enforcement,
}

/// `budget` replaces the one that was recorded.
pub fn analyse(recording: &mut impl Replay, budget: Option<Bytes>) -> Result<Analysis, ReadError> {
    passes(recording, budget, |_| None)
}

pub fn analyse_log<R: Read + Write + Seek>(log: &mut Log<R>, budget: Option<Bytes>) -> Result<Analysis, ReadError> {
    passes(log, budget, |log| log.remarks.clone())
}

/// `remarks` gives what a log adds to its records, once it has been read.
fn passes<S: Replay>(
    recording: &mut S,
    budget: Option<Bytes>,
    remarks: fn(&S) -> Option<Arc<Remarks>>,
) -> Result<Analysis, ReadError> {
    let mut survey = Survey::default();
    let first = recording.replay(&mut |record| survey.observe(record))?;
    let (header, damaged) = (first.header, first.damaged);
    let mut hindsight = survey.conclude(header.kind);
    hindsight.workers = survey.workers(&header);
    let mut tally = Tally::new(header.kind, &survey, &hindsight);
    recording.replay(&mut |record| tally.observe(record))?;
    tally.flush();

    let mut gpus: Vec<(usize, Gpu)> = survey.gpus.keys().map(|&slot| (slot, tally.describe(slot))).collect();
    for (slot, gpu) in gpus.iter_mut().filter(|_| header.traced) {
        tally.gpus[slot].trace.describe(gpu, survey.tracer_failures.is_empty());
    }
    gpus.sort_by_key(|(_, gpu)| (gpu.index, gpu.mig_index));
    let evidence =
        Evidence { header: &header, damaged, survey: &survey, hindsight: &hindsight, tally: &tally, gpus: &gpus };
    let mut summary = evidence.summary();
    let enforcement = evidence.enforcement();
    let log = remarks(recording);
    let blind_spot = log.as_ref().map_or_else(|| evidence.blind_spot(), |log| log.blind_spot());
    log.inspect(|log| log.amend(&mut summary, gpus.iter().map(|&(slot, _)| slot)));
    let at_fault = tally.phases.at_fault(None);
    let unfinished = callers::abandon(&tally.gpus, &mut tally.phases, survey.start.unwrap_or_default() + survey.span());
    if let Some(phase) = at_fault.filter(|_| !unfinished.is_empty() && summary.complete) {
        let ranks: Vec<u32> = unfinished.iter().filter_map(|&pid| hindsight.rank(pid)).collect();
        let who = if ranks.is_empty() { "a process".into() } else { spell_ranks(ranks) };
        summary.warnings.push(crate::warning::Concern::Unfinished { who, phase }.into());
    }
    let tallies: Vec<_> = gpus.iter().filter_map(|(slot, _)| tally.gpus.remove(slot)).collect();
    add_findings(&mut summary, &survey, &tallies, &tally.phases);
    let spans;
    (summary.phases, spans) = tally.phases.finish(survey.start.unwrap_or_default(), survey.span());
    let was_busy: Vec<bool> = tallies.iter().map(|gpu| gpu.card.busy_before >= Some(10)).collect();
    tally.timing.describe(&mut summary, &was_busy);
    if !summary.worker_ranks.is_empty() {
        let together = crate::job::Job::new(&[("", &summary)]).warnings;
        summary.warnings.extend(together);
    }
    if let Some(budget) = budget.or(header.budget_bytes) {
        verdict::judge(&mut summary, budget, blind_spot);
    }
    let timelines = tallies.into_iter().map(|gpu| gpu.timeline).collect();
    let course = Course { length: survey.span(), host: tally.host, spans };
    Ok(Analysis { summary, timelines, course, enforcement })
}

fn add_findings(summary: &mut Summary, survey: &Survey, tallies: &[gpu_tally::GpuTally], phases: &phases::Phases) {
    let (span, limit) = (survey.span(), summary.limit_bytes);
    let squeezes: Vec<_> = tallies.iter().map(|gpu| &gpu.squeeze).collect();
    survey.stop.iter().for_each(|stop| shortage::find(&mut summary.gpus, &squeezes, stop, span, phases, limit));
    // A benchmark has a better measure, in its growth per call.
    let timed = summary.known_seconds().is_some() && !survey.is_benchmark;
    for (gpu, tally) in summary.gpus.iter_mut().zip(tallies).filter(|_| timed) {
        gpu.leak = leak::find(gpu, &tally.timeline, span, limit);
    }
    summary.warnings.splice(..0, summary.gpus.iter().flat_map(crate::finding::of));
}
