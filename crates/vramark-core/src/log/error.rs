//! Why a log is refused. Each message names the cause and the way out.

const EXAMPLE: &str = "--columns timestamp,index,memory.used";

#[derive(Debug, thiserror::Error)]
pub enum LogError {
    #[error(
        "it is not a vramark recording or an nvidia-smi CSV log; make one with `vramark run -o FILE -- COMMAND`, or \
         name a log's fields with --columns"
    )]
    NoLog,
    #[error(
        "it is nvidia-smi's display for people, not its CSV; log with `nvidia-smi \
         --query-gpu=timestamp,index,memory.used --format=csv -l 1`"
    )]
    Display,
    #[error("it has no header with nvidia-smi's field names, so its columns are ambiguous; name them, as in {EXAMPLE}")]
    NoHeader,
    #[error("--columns names no memory.used or used_gpu_memory, nor both memory.total and memory.free")]
    NoMemory,
    #[error("several columns hold used memory; choose one with --columns, and give the others another name")]
    SeveralUsed,
    #[error("it has a header and no rows; check that nvidia-smi ran, and that a process was on a GPU")]
    NoRows,
    #[error("no row fits the {columns} columns: line {line} {why}. Name the fields in order, as in {EXAMPLE}")]
    NoFit { columns: usize, line: u64, why: String },
    #[error(
        "line {0}: the size {1:?} has no unit and is not the whole MiB that nvidia-smi writes; give the unit in the \
         header or with --columns, as in 'memory.used [GiB]'"
    )]
    Unit(u64, String),
    #[error(
        "the size {0:?} is ambiguous, as its mark could be for decimals or for thousands; save the log without it, or \
         name the fields with --columns to take it for thousands"
    )]
    Mark(String),
    #[error(
        "line {0}: the date in {1:?} is ambiguous, as the day or the month could come first; list the fields with \
         --columns, and write 'timestamp [dmy]' or 'timestamp [mdy]'"
    )]
    DateOrder(u64, String),
}

impl From<LogError> for crate::input::ReadError {
    fn from(error: LogError) -> Self {
        Self::Foreign(Box::new(error))
    }
}
