//! A recording while it is being made. It stays small, and can be analysed or written out at any time.

use serde::Serialize;

use super::attribution::{Attribution, Hindsight, Scan};
use super::metrics::CallTimes;
use super::second_pass::SecondPass;
use super::summary::{Analysis, Facts};
use super::thinning::{Accord, Assumptions, Checkpoint, ready_to_thin, second_pass_after};
use crate::input::Replayed;
use crate::recording::{Header, Kind, Record, write_line};

/// A recording of less weight is kept whole.
const WHOLE_UP_TO: u64 = 30_000;
/// A program may keep thousands of finished blocks.
const BLOCK_WHOLE_UP_TO: u64 = 6000;
/// A long recording is thinned whenever it has gained so much.
const THINNING_STEP: u64 = 10_000;

/// A number of records from the start.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Position(usize);

/// Lines of a recording's file, and how far they go.
pub struct Text {
    pub bytes: Vec<u8>,
    pub end: Position,
}

impl Text {
    fn add(&mut self, line: &impl Serialize) {
        write_line(&mut self.bytes, line).expect("writing to memory cannot fail");
    }
}

/// The second pass over the records so far, which is kept up so that the next look costs only what is new.
struct Progress {
    /// The position of the checkpoint's draft that it began from.
    draft: usize,
    assumed: Assumptions,
    pass: SecondPass,
    /// How many of the recent records it has had.
    records: usize,
}

pub struct GrowingRecording {
    header: Header,
    /// `None` until it is first thinned.
    checkpoint: Option<Checkpoint>,
    /// How many records the checkpoint stands for, and those after them.
    thinned: usize,
    recent: Vec<Record>,
    /// A benchmark's times from among the thinned records. They are all kept.
    times: Vec<Record>,
    /// The first pass over all records.
    scan: Scan,
    weight_until_due: u64,
    progress: Option<Progress>,
}

impl GrowingRecording {
    pub fn new(header: Header) -> Self {
        Self {
            header,
            checkpoint: None,
            thinned: 0,
            recent: Vec::new(),
            times: Vec::new(),
            scan: Scan::default(),
            weight_until_due: WHOLE_UP_TO,
            progress: None,
        }
    }

    pub fn push(&mut self, record: Record) {
        self.scan.observe(&record);
        self.weight_until_due = self.weight_until_due.saturating_sub(record.weight());
        self.recent.push(record);
    }

    pub fn scan(&self) -> &Scan {
        &self.scan
    }

    pub fn is_thinned(&self) -> bool {
        self.checkpoint.is_some()
    }

    pub fn is_due_for_thinning(&self) -> bool {
        self.weight_until_due == 0
    }

    pub fn thin_if_due(&mut self) {
        if self.is_due_for_thinning() {
            self.thin();
        }
    }

    /// Puts a checkpoint in the place of all the records that are old enough.
    pub fn thin(&mut self) {
        self.weight_until_due = THINNING_STEP;
        let count = ready_to_thin(&self.recent, &self.scan, self.header.kind);
        if count == 0 || !self.scan.has_started() {
            return;
        }
        let (old, ahead) = self.recent.split_at(count);
        let checkpoint = self.checkpoint.get_or_insert_default();
        checkpoint.advance(old, ahead, &self.scan, &self.header);
        checkpoint.forget_departed(ahead, &mut self.scan, &self.header);
        self.times.extend(self.recent.drain(..count).filter(|record| matches!(record, Record::Times(_))));
        self.thinned += count;
        self.progress = None;
    }

    /// After the last record, it leaves a long recording as small as it can be.
    pub fn finish(&mut self) {
        let weight: u64 = self.recent.iter().map(Record::weight).sum();
        let most = if self.header.kind == Kind::Block { BLOCK_WHOLE_UP_TO } else { WHOLE_UP_TO };
        if self.is_thinned() || weight >= most {
            self.thin();
        }
        self.recent.shrink_to_fit();
    }

    /// The header and all that is kept.
    pub fn text(&self) -> Text {
        let mut text = self.empty_text();
        text.add(&self.header);
        self.add_all_kept(&mut text);
        text
    }

    /// The checkpoint and all that follows it. Appended to a file, it takes the place of the earlier records.
    pub fn text_without_header(&self) -> Text {
        let mut text = self.empty_text();
        self.add_all_kept(&mut text);
        text
    }

    /// The records after `position`. `None` if some of them have been thinned.
    pub fn text_since(&self, position: Position) -> Option<Text> {
        let mut text = self.empty_text();
        for record in &self.recent[position.0.checked_sub(self.thinned)?..] {
            text.add(record);
        }
        Some(text)
    }

    fn empty_text(&self) -> Text {
        Text { bytes: Vec::new(), end: Position(self.thinned + self.recent.len()) }
    }

    fn add_all_kept(&self, text: &mut Text) {
        if let Some(checkpoint) = &self.checkpoint {
            text.add(&checkpoint.as_line());
        }
        for record in self.times.iter().chain(&self.recent) {
            text.add(record);
        }
    }

    /// Once it has stopped, this is just what its file gives.
    pub fn analyse(&mut self) -> Analysis {
        let attribution = Attribution::new(&self.scan, &self.header);
        let (mut pass, accord) = match self.scan.stop {
            Some(_) => self.pass_from_the_start(&attribution),
            None => self.pass_so_far(&attribution),
        };
        pass.finish(Hindsight { scan: &self.scan, attribution: &attribution });
        let call_times = if self.scan.bench.is_some() { self.call_times() } else { CallTimes::default() };
        let source = Replayed::whole(self.header.clone());
        let facts =
            Facts { source: &source, scan: &self.scan, attribution: &attribution, levels: &pass.levels, accord };
        Analysis::build(&facts, pass.metrics, call_times, self.header.budget_bytes)
    }

    fn call_times(&self) -> CallTimes {
        let mut call_times = CallTimes::default();
        for record in self.times.iter().chain(&self.recent) {
            if let Record::Times(times) = record {
                call_times.add(times);
            }
        }
        call_times
    }

    fn pass_from_the_start(&mut self, attribution: &Attribution) -> (SecondPass, Accord) {
        self.progress = None;
        let hindsight = Hindsight { scan: &self.scan, attribution };
        let (mut pass, accord) = second_pass_after(self.checkpoint.as_ref(), hindsight);
        for record in &self.recent {
            pass.push(record.clone(), hindsight);
        }
        (pass, accord)
    }

    fn pass_so_far(&mut self, attribution: &Attribution) -> (SecondPass, Accord) {
        let hindsight = Hindsight { scan: &self.scan, attribution };
        let before_any_record = Checkpoint::default();
        let checkpoint = self.checkpoint.as_ref().unwrap_or(&before_any_record);
        let (draft, accord) = checkpoint.best_draft(attribution);
        let still_holds = |it: &Progress| it.draft == draft && it.assumed.misses(attribution).accord() == Accord::Exact;
        let mut progress = self.progress.take().filter(still_holds).unwrap_or_else(|| Progress {
            draft,
            assumed: Assumptions::default(),
            pass: checkpoint.resume(draft),
            records: 0,
        });
        let new = &self.recent[progress.records..];
        progress.pass.adopt(hindsight);
        for record in new {
            progress.pass.push(record.clone(), hindsight);
        }
        progress.assumed.note(new, attribution);
        progress.assumed.note_effects(&progress.pass.levels, &progress.pass.metrics, attribution);
        progress.records = self.recent.len();
        (self.progress.insert(progress).pass.clone(), accord)
    }
}
