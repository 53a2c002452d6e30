//! Warnings about how a log was read.

use std::fmt;

use super::explanation::Explanation;
use crate::Nanos;
use crate::words::plural;

#[derive(Clone, Debug, PartialEq)]
pub enum LogWarning {
    Skipped(Skipped),
    CutShort,
    LastNumberUnsure,
    /// `placeholder` is what the first of those rows has instead.
    MissingFigures {
        gpu: String,
        placeholder: String,
        rows: usize,
        has_peak: bool,
        why: WhyMissing,
    },
    NoMemoryColumn,
    DerivedMemory,
    Untimed(WhyUntimed),
    TicksGuessed,
    ClockSetBack {
        times: usize,
    },
    GroupedByGpu,
    /// The longest, with what the log's clock showed when it began.
    Pause {
        from: Nanos,
        clock: Option<String>,
        length: Nanos,
    },
    NoGpuColumn(GpusTaken),
    ColumnsIgnored,
}

/// The lines that gave no reading.
#[derive(Clone, Debug, PartialEq)]
pub struct Skipped {
    pub rows: usize,
    pub first_line: u64,
    pub first_text: String,
    pub may_hide_peak: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WhyMissing {
    NoPermission,
    GpuLost,
    NotPerProcess,
    NotGiven,
}

#[derive(Clone, Debug, PartialEq)]
pub enum WhyUntimed {
    NoColumn,
    /// `misfit` says which line has what.
    Unreadable {
        misfit: String,
    },
    Unsorted,
    TableWithoutDate,
}

/// How rows were given to GPUs, for want of a column that says.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum GpusTaken {
    ByPlace { gpus: usize },
    ByName,
    RowsAsOne,
    ProcessesAsOne,
}

impl LogWarning {
    pub(super) fn explain(&self) -> Explanation {
        match self {
            Self::Skipped(skipped) => skipped.explain(),
            Self::CutShort => Explanation::new(
                "incomplete",
                "The log's last sample is cut short, so 1 row was skipped. The figures cover the rows before it.",
            ),
            Self::LastNumberUnsure => Explanation::new(
                "last_row_unsure",
                "The last row has no line end, so its last number may be cut. It was read as it stands.",
            )
            .remedy("If it is whole, add the line end."),
            Self::MissingFigures { gpu, placeholder, rows, has_peak, why } => {
                let rows = plural(*rows, "row", "rows");
                let effect = if *has_peak { "which may hide a peak" } else { "so its peak is unknown" };
                why.explain(format!("{gpu} has {placeholder:?} for its memory in {rows}, {effect}."))
            }
            Self::NoMemoryColumn => {
                Explanation::new("no_gpu_figure", "The log has no memory.used column, so its peak is unknown.")
                    .remedy("Log that field or, if it is there under another name, list the fields with --columns.")
            }
            Self::DerivedMemory => Explanation::new(
                "derived_memory",
                "The log has no memory.used, so the figures are memory.total less memory.free. That includes what the \
                 driver reserves, often some hundred MiB.",
            ),
            Self::Untimed(why) => why.explain(),
            Self::TicksGuessed => Explanation::new(
                "ticks_guessed",
                "Without times, only a header or a repeated process starts a sample, so a sum can mix two samples.",
            ),
            Self::ClockSetBack { times } => Explanation::new(
                "clock_set_back",
                format!(
                    "The log's clock went back {}. The rows were taken in their order, one interval apart there.",
                    plural(*times, "time", "times")
                ),
            ),
            Self::GroupedByGpu => Explanation::new(
                "grouped_by_gpu",
                "The log has one GPU after another, or hosts whose clocks differ, so their sum at one moment is \
                 unknown.",
            )
            .remedy("Sort it by time."),
            Self::Pause { from, clock, length } => {
                let from = clock.clone().unwrap_or(from.to_string());
                let cause = format!("Nothing was logged for {length} from {from} on, and a peak may lie there.");
                Explanation::new("sampling_gap", cause)
            }
            Self::NoGpuColumn(taken) => {
                Explanation::new("no_gpu_column", format!("No column identifies the GPU, so {taken}."))
                    .remedy("Add gpu_uuid to the query or, if the log has it or an index, name that with --columns.")
            }
            Self::ColumnsIgnored => Explanation::new(
                "columns_ignored",
                "The log has a header that differs from --columns, and was read by its header.",
            ),
        }
    }
}

impl Skipped {
    fn explain(&self) -> Explanation {
        let Self { rows, first_line, first_text, may_hide_peak } = self;
        let rows = plural(*rows, "row was", "rows were");
        let risk = if *may_hide_peak { " A peak may lie there." } else { "" };
        let cause = format!("{rows} skipped as unreadable, from line {first_line} on: {first_text:?}.{risk}");
        let explanation = Explanation::new("skipped_rows", cause);
        if first_text.contains(char::REPLACEMENT_CHARACTER) {
            explanation.remedy("That line is not UTF-8: save the log as UTF-8.")
        } else {
            explanation
        }
    }
}

impl WhyMissing {
    fn explain(self, cause: String) -> Explanation {
        match self {
            Self::NoPermission => Explanation::new(
                "no_permission",
                cause + " The driver refused access, as it does in a container with a MIG instance.",
            )
            .remedy("Log on the host, or use `vramark run`."),
            Self::GpuLost => Explanation::new("gpu_lost", cause).remedy("Look for an Xid error in dmesg."),
            Self::NotPerProcess => Explanation::new("unknown_values", cause + " Windows gives no figure per process.")
                .remedy("Log --query-gpu=memory.used instead."),
            Self::NotGiven => Explanation::new("unknown_values", cause + " The driver gave no figure there."),
        }
    }
}

impl WhyUntimed {
    fn explain(&self) -> Explanation {
        let because =
            |reason: &str| Explanation::new("no_timestamps", format!("{reason}, so its length and rates are unknown."));
        match self {
            Self::NoColumn => because("The log has no timestamps").remedy("Add timestamp to the query."),
            Self::Unreadable { misfit } => because(&format!("The log's times were left out, as {misfit}"))
                .remedy("Write them as nvidia-smi does, or as in 2026-03-04 10:15:00."),
            Self::Unsorted => because("The log's rows are not sorted by time").remedy("Sort them."),
            Self::TableWithoutDate => {
                because("A table in the log has no date above it").remedy("Keep the line that nvidia-smi prints first.")
            }
        }
    }
}

impl fmt::Display for GpusTaken {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::ByPlace { gpus } => write!(f, "its rows come {gpus} at a time and were taken for {gpus} GPUs"),
            Self::ByName => write!(f, "GPUs were told apart only by their names"),
            Self::RowsAsOne => write!(f, "all rows were taken for one GPU"),
            Self::ProcessesAsOne => write!(f, "its processes were added up as if on one GPU"),
        }
    }
}
