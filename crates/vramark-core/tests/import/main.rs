//! From a made-up log to its summary.

mod clocks;
mod holes;
mod rows;
mod spellings;
mod tables;
mod times;

use std::io::Cursor;

use vramark_core::analysis::analyse;
use vramark_core::import::Log;
use vramark_core::input::ReadError;
use vramark_core::summary::Summary;
use vramark_core::warning::Warning;
use vramark_core::{Bytes, Verdict};

const HEADER: &str = "timestamp, index, name, memory.total [MiB], memory.used [MiB]\n";
/// What two GPUs hold in five ticks, in MiB.
const USED: [[u64; 2]; 5] = [[12, 900], [2210, 905], [6130, 1710], [4020, 3300], [15, 910]];
const PEAKS: [u64; 2] = [6130, 3300];

/// The rows of a log, with the time that `time` gives for each tick.
fn rows_at(time: impl Fn(usize) -> String) -> Vec<String> {
    let row = |tick: usize, gpu: usize| format!("{}, {gpu}, Card X, 24564 MiB, {} MiB\n", time(tick), USED[tick][gpu]);
    (0..USED.len()).flat_map(|tick| [row(tick, 0), row(tick, 1)]).collect()
}

fn rows() -> Vec<String> {
    rows_at(|tick| format!("2026/03/04 10:15:0{tick}.120"))
}

fn clean() -> String {
    HEADER.to_owned() + &rows().concat()
}

/// With a budget that every made-up log stays within.
fn try_read(log: impl AsRef<[u8]>, columns: Option<&str>) -> Result<Summary, ReadError> {
    let mut log = Log::open(Cursor::new(log.as_ref()), None, columns)?;
    Ok(analyse(&mut log, Some(Bytes::mib(16384)))?.summary)
}

#[track_caller]
fn read(log: impl AsRef<[u8]>) -> Summary {
    try_read(log, None).unwrap()
}

#[track_caller]
fn assert_refused(log: &str, columns: Option<&str>, words: &[&str]) {
    let message = try_read(log, columns).unwrap_err().to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{message}");
}

#[track_caller]
fn assert_same(summary: &Summary, expected: &Summary, case: &str) {
    assert_eq!(serde_json::to_value(summary).unwrap(), serde_json::to_value(expected).unwrap(), "{case}");
}

/// In MiB.
#[track_caller]
fn peaks(summary: &Summary) -> Vec<u64> {
    summary.gpus.iter().map(|gpu| gpu.peak_bytes.unwrap().0 >> 20).collect()
}

/// The PID, the name and the peak in MiB of each process on a GPU.
fn processes(summary: &Summary, gpu: usize) -> Vec<(u32, &str, u64)> {
    let processes = summary.gpus[gpu].processes.iter();
    processes.map(|process| (process.pid, process.name.as_deref().unwrap(), process.peak_bytes.0 >> 20)).collect()
}

/// Those of the warnings about the log.
fn codes(summary: &Summary) -> Vec<&'static str> {
    summary
        .warnings
        .iter()
        .filter(|warning| matches!(warning, Warning::Log(_)))
        .map(|warning| warning.explain().code)
        .collect()
}

fn verdict(summary: &Summary) -> Verdict {
    summary.budget.unwrap().verdict
}
