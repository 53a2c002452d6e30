//! The files that a user gives to be reported on.

use std::fs::File;
use std::io;
use std::path::Path;

use anyhow::Result;
use vramark_core::Bytes;
use vramark_core::analysis::{Analysis, analyse, analyse_log};
use vramark_core::log::Log;
use vramark_core::recording::{ReadError, Reader};

/// Reads a recording or an nvidia-smi log. `columns` names the fields of a log that has no header.
pub fn read(path: &Path, budget: Option<Bytes>, columns: Option<&str>) -> Result<Analysis> {
    let file = open(path)?;
    match analyse(&mut Reader::new(&file), budget) {
        Err(ReadError::NoRecording) => read_log(path, file, budget, columns),
        recording => Ok(recording?),
    }
}

fn read_log(path: &Path, file: File, budget: Option<Bytes>, columns: Option<&str>) -> Result<Analysis> {
    let mut analysis = analyse_log(&mut Log::open(file, columns, tempfile::tempfile().ok())?, budget)?;
    analysis.summary.name = path.file_name().filter(|&name| name != "-").map(|name| name.to_string_lossy().into());
    Ok(analysis)
}

/// A recording is read twice, so what comes through a pipe is kept in a temporary file.
fn open(path: &Path) -> io::Result<File> {
    let keep = |source: &mut dyn io::Read| {
        let mut copy = tempfile::tempfile()?;
        io::copy(source, &mut copy).map(|_| copy)
    };
    if path == Path::new("-") {
        return keep(&mut io::stdin());
    }
    let mut file = File::open(path)?;
    if io::Seek::stream_position(&mut file).is_ok() { Ok(file) } else { keep(&mut file) }
}

/// A recording, a log, or a saved result, which has no timelines and may hold several summaries.
pub fn read_any(path: &Path, columns: Option<&str>) -> Result<Vec<Analysis>> {
    let mut file = open(path)?;
    match analyse(&mut Reader::new(&mut file), None) {
        Err(ReadError::NoRecording) => Ok(vec![read_log(path, file, None, columns)?]),
        Err(ReadError::Result) => {
            io::Seek::rewind(&mut file)?;
            let summaries = vramark_core::saved::read(&file, file.metadata()?.len())?;
            Ok(summaries
                .into_iter()
                .map(|summary| Analysis {
                    summary,
                    timelines: Vec::new(),
                    course: Default::default(),
                    enforcement: Default::default(),
                })
                .collect())
        }
        other => Ok(vec![other?]),
    }
}
