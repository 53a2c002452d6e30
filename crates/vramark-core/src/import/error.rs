//! Why a log is refused. Each message names the cause and the way out.

use crate::input::ReadError;

/// With every field, nvidia-smi writes about 250.
pub const MAX_COLUMNS: usize = 4096;
pub const MAX_PROCESSES: usize = 50_000;

const EXAMPLE: &str = "--columns timestamp,index,memory.used";
const QUERY: &str = "`nvidia-smi --query-gpu=timestamp,index,memory.used --format=csv -l 1`";

#[derive(Debug, thiserror::Error)]
pub enum LogError {
    #[error(
        "it is not a vramark recording, a saved result or an nvidia-smi log; make one with `vramark run -o FILE -- COMMAND`, or name a \
         log's fields with --columns"
    )]
    NoLog,
    #[error("it is from nvidia-smi's dmon, pmon or -q, not its CSV or its default table; log with {QUERY}")]
    OtherDisplay,
    #[error("it has nvidia-smi's table, not its CSV, and no GPU's lines in it are whole; log with {QUERY}")]
    EmptyTable,
    #[error(
        "it holds a screen, as `watch` draws it, with only the changes after the first; log with `nvidia-smi -l 1`"
    )]
    Screen,
    #[error("it has no header with nvidia-smi's field names, so its columns are ambiguous; name them, as in {EXAMPLE}")]
    NoHeader,
    #[error("--columns names no memory.used or used_gpu_memory, nor both memory.total and memory.free")]
    NoMemory,
    #[error("several columns hold used memory; choose one with --columns, and give the others another name")]
    SeveralUsed,
    #[error("it has a header and no rows; check that nvidia-smi ran, and that a process was on a GPU")]
    NoRows,
    #[error("no row fits the {columns} columns: {misfit}. Name the fields in order, as in {EXAMPLE}")]
    NoFit { columns: usize, misfit: String },
    #[error(
        "line {line}: the size {size:?} has no unit and is not the whole MiB that nvidia-smi writes; give the unit in \
         the header or with --columns, as in 'memory.used [GiB]'"
    )]
    NoUnit { line: u64, size: String },
    #[error(
        "the size {size:?} is ambiguous, as its mark could be for decimals or for thousands; save the log without it, \
         or name the fields with --columns to take it for thousands"
    )]
    AmbiguousMark { size: String },
    #[error(
        "line {line}: the date in {date:?} is ambiguous, as the day or the month could come first; list the fields \
         with --columns, and write 'timestamp [dmy]' or 'timestamp [mdy]'"
    )]
    AmbiguousDate { line: u64, date: String },
}

impl From<LogError> for ReadError {
    fn from(error: LogError) -> Self {
        Self::Foreign(Box::new(error))
    }
}

/// Limits keep the memory that a log takes small, whatever is in it.
pub fn check_limit(count: usize, limit: usize, what: &str, line: u64) -> Result<(), ReadError> {
    if count > limit {
        return Err(ReadError::Limit { line, limit: format!("{limit} {what}") });
    }
    Ok(())
}
