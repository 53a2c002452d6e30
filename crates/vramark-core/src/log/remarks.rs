//! What a log shows that records cannot say, and how that changes its summary.

use super::clock::Clock;
use super::columns::Field;
use super::dialect::Dialect;
use super::gpus::Gpu;
use super::rows::excerpt;
use crate::Nanos;
use crate::recording::{Hole, Record};
use crate::warning::LogWarning;
use crate::warning::Warning;
use crate::words::{gpu_label, plural};

/// How a log's last row ends.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Tail {
    #[default]
    Whole,
    /// In a bare number, without a line end.
    Unsure,
    Cut,
}

#[derive(Default)]
pub struct Remarks {
    pub(super) dialect: Dialect,
    pub(super) gpus: Vec<Gpu>,
    pub(super) clock: Clock,
    pub(super) tail: Tail,
    pub(super) ticks: u64,
    pub(super) last_tick: Nanos,
    pub(super) span: Nanos,
    pub(super) longest_gap: Nanos,
    pub(super) untimed: bool,
    /// What seemed one GPU, or one process, had two rows with the same time.
    pub(super) shared_times: bool,
    /// How many lines were skipped, and the first one's number and text.
    pub(super) skipped: Option<(u64, u64, String)>,
    /// A skipped line stood for a reading.
    pub(super) lost: bool,
}

impl Remarks {
    pub(super) fn skip(&mut self, line: u64, text: &str, rows: u64, lost: bool) {
        self.skipped.get_or_insert_with(|| (0, line, excerpt(text))).0 += rows;
        self.lost |= lost;
    }

    pub fn clock(&self) -> crate::input::Clock {
        match (self.untimed, self.clock.grouped) {
            (true, _) => crate::input::Clock::OrderOnly,
            (_, true) => crate::input::Clock::PerGpu,
            _ => crate::input::Clock::Shared,
        }
    }

    pub fn records(&self) -> Vec<Record> {
        let paced = !self.untimed && self.ticks > 1 && !self.clock.grouped;
        let mut records = vec![Record::Sampling {
            samples: self.ticks,
            interval_ns: paced.then(|| Nanos(self.last_tick.0 / (self.ticks - 1))),
            longest_gap_ns: paced.then_some(self.longest_gap),
        }];
        let holes = [
            (self.tail == Tail::Cut).then_some(Hole::CutShort),
            (self.tail == Tail::Unsure).then_some(Hole::Unsure),
            self.lost.then_some(Hole::Unreadable),
            self.gpus.iter().any(|gpu| gpu.unknown.is_some()).then_some(Hole::NoFigure),
            self.gap().map(Hole::Pause),
        ];
        records.extend(holes.into_iter().flatten().map(|hole| Record::Hole { t: self.span, gpu: None, hole }));
        records
    }

    /// A pause of ten times the mean of the others.
    fn gap(&self) -> Option<Nanos> {
        let usual = Nanos((self.span - self.longest_gap).0 / self.ticks.checked_sub(2).filter(|&others| others > 0)?);
        Some(self.longest_gap)
            .filter(|&gap| !self.untimed && usual > Nanos::ZERO && gap > Nanos::secs(1) + usual.times(10.0))
    }

    pub fn warnings(&self) -> Vec<Warning> {
        let mut warnings = Vec::new();
        let mut warn = |code: &'static str, message: &str| {
            warnings.push(Warning::Log(LogWarning { code, message: message.into() }))
        };
        self.on_rows(&mut warn);
        self.on_memory(&mut warn);
        self.on_times(&mut warn);
        self.on_gpus(&mut warn);
        warnings
    }

    fn on_rows(&self, warn: &mut impl FnMut(&'static str, &str)) {
        if self.dialect.overruled {
            warn("columns_ignored", "The log has a header that differs from --columns, and was read by its header.");
        }
        if let Some((count, line, text)) = &self.skipped {
            let count = plural(*count as usize, "row was", "rows were");
            let risk = if self.lost { " A peak may lie there." } else { "" };
            warn("skipped_rows", &format!("{count} skipped as unreadable, from line {line} on: {text:?}.{risk}"));
        }
        match self.tail {
            Tail::Whole => {}
            Tail::Unsure => warn(
                "last_row_unsure",
                "The last row has no line end, so its last number may be cut. It was read as it stands; if it is whole, add the line end.",
            ),
            Tail::Cut => warn(
                "incomplete",
                "The log's last line is cut short, so 1 row was skipped. The figures cover the rows before it.",
            ),
        }
    }

    fn on_memory(&self, warn: &mut impl FnMut(&'static str, &str)) {
        let columns = &self.dialect.layout.columns;
        if !columns.has_memory() {
            return warn(
                "no_gpu_figure",
                "The log has no memory.used column, so its peak is unknown. Log that field or, if it is there under another name, list the fields with --columns.",
            );
        } else if ![Field::Used, Field::Peak, Field::Reserved].iter().any(|&field| columns.has(field)) {
            warn(
                "derived_memory",
                "The log has no memory.used, so the figures are memory.total less memory.free. That includes what the driver reserves, often some hundred MiB.",
            );
        }
        for gpu in &self.gpus {
            let Some((count, cell)) = &gpu.unknown else { continue };
            let (code, advice) = match cell.to_lowercase() {
                cell if cell.contains("permission") => (
                    "no_permission",
                    "The driver refused access, as it does in a container with a MIG instance: log on the host, or use `vramark run`.",
                ),
                cell if cell.contains("lost") => ("gpu_lost", "Look for an Xid error in dmesg."),
                _ if columns.of_processes() => {
                    ("unknown_values", "Windows gives no figure per process: log --query-gpu=memory.used instead.")
                }
                _ => ("unknown_values", "The driver gave no figure there."),
            };
            let (label, rows) = (gpu_label(gpu.identity.index, None, None), plural(*count as usize, "row", "rows"));
            let effect = if gpu.latest.is_some() { "which may hide a peak" } else { "so its peak is unknown" };
            warn(code, &format!("{label} has {cell:?} for its memory in {rows}, {effect}. {advice}"));
        }
    }

    fn on_times(&self, warn: &mut impl FnMut(&'static str, &str)) {
        if let Some(why) = &self.dialect.bad_times {
            warn(
                "no_timestamps",
                &format!("The log's times were left out, as {why}. Its length and rates are unknown."),
            );
        } else if self.untimed {
            warn(
                "no_timestamps",
                "The log has no timestamps, so its length and rates are unknown. Add timestamp to the query.",
            );
        }
        if self.untimed && self.ticks > 1 && self.dialect.layout.columns.of_processes() {
            warn(
                "ticks_guessed",
                "Without times, only a header or a repeated process starts a tick, so a sum can mix two ticks.",
            );
        }
        if self.clock.set_back > 0 {
            let times = plural(self.clock.set_back as usize, "time", "times");
            warn(
                "clock_set_back",
                &format!(
                    "The log's clock went back {times}. The rows were taken in their order, one interval apart there."
                ),
            );
        }
        if self.clock.grouped {
            warn(
                "grouped_by_gpu",
                "The log has one GPU after another, so their sum at one moment is unknown. Sort it by time.",
            );
        }
        if let Some(gap) = self.gap() {
            warn("sampling_gap", &format!("Nothing was logged for {gap}, and a peak may lie there."));
        }
    }

    fn on_gpus(&self, warn: &mut impl FnMut(&'static str, &str)) {
        let columns = &self.dialect.layout.columns;
        let doubt = match self.dialect.bursts {
            _ if columns.tells_gpus_apart() => return,
            Some(bursts) => format!("its rows come {0} at a time and were taken for {0} GPUs", bursts.gpus),
            None if columns.of_processes() => "its processes were added up as if on one GPU".into(),
            None if self.gpus.len() > 1 => "GPUs were told apart only by their names".into(),
            None if self.shared_times || (self.untimed && self.ticks > 1) => "all rows were taken for one GPU".into(),
            None => return,
        };
        let field = if columns.of_processes() { "gpu_uuid" } else { "index" };
        warn(
            "no_gpu_column",
            &format!(
                "No column identifies the GPU, so {doubt}. Add {field} to the query or, if the log has it, name it with --columns."
            ),
        );
    }
}
