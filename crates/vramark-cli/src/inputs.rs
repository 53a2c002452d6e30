//! The files that a user gives to be reported on.

use std::fs::File;
use std::io;
use std::path::Path;

use anyhow::Result;
use vramark_core::Bytes;
use vramark_core::analysis::{Analysis, analyse};
use vramark_core::input::{Format, ReadError, Reader, saved};
use vramark_core::log::Log;

/// Reads a recording or an nvidia-smi log. `columns` names the fields of a log that has no header.
pub fn read(path: &Path, budget: Option<Bytes>, columns: Option<&str>) -> Result<Analysis> {
    let mut file = open(path)?;
    match Format::of(&mut file)? {
        Format::Recording => Ok(analyse(&mut Reader::new(file), budget)?),
        Format::SavedResult => Err(ReadError::SavedResult.into()),
        Format::Other => read_log(path, file, budget, columns),
    }
}

fn read_log(path: &Path, file: File, budget: Option<Bytes>, columns: Option<&str>) -> Result<Analysis> {
    let mut log = Log::open(file, columns)?;
    log.name = path.file_name().filter(|&name| name != "-").map(|name| name.to_string_lossy().into());
    Ok(analyse(&mut log, budget)?)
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
    match Format::of(&mut file)? {
        Format::Other => Ok(vec![read_log(path, file, None, columns)?]),
        Format::SavedResult => {
            let summaries = saved::read(&file, file.metadata()?.len())?;
            Ok(summaries
                .into_iter()
                .map(|summary| Analysis {
                    summary,
                    timelines: Vec::new(),
                    run_timeline: Default::default(),
                    enforcement: Default::default(),
                })
                .collect())
        }
        Format::Recording => Ok(vec![analyse(&mut Reader::new(file), None)?]),
    }
}
