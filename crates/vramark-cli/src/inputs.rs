//! The files that a user gives to be reported on.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;

use anyhow::Result;
use vramark_core::Bytes;
use vramark_core::analysis::{Analysis, analyse};
use vramark_core::import::Log;
use vramark_core::input::{Format, ReadError, Reader, saved};
use vramark_core::summary::Summary;

const STANDARD_INPUT: &str = "-";

/// Reads a recording or an nvidia-smi log. `columns` names the fields of a log that has no header.
pub fn read(path: &Path, budget: Option<Bytes>, columns: Option<&str>) -> Result<Analysis> {
    let mut file = open(path)?;
    match Format::of(&mut file)? {
        Format::Recording => Ok(analyse(&mut Reader::new(file), budget)?),
        Format::SavedResult => Err(ReadError::SavedResult.into()),
        Format::Other => read_log(path, file, budget, columns),
    }
}

/// A recording, a log, or a saved result, which may hold several summaries.
pub fn read_any(path: &Path, columns: Option<&str>) -> Result<Vec<Analysis>> {
    let mut file = open(path)?;
    match Format::of(&mut file)? {
        Format::Recording => Ok(vec![analyse(&mut Reader::new(file), None)?]),
        Format::SavedResult => {
            Ok(saved::read(&file, file.metadata()?.len())?.into_iter().map(without_timelines).collect())
        }
        Format::Other => Ok(vec![read_log(path, file, None, columns)?]),
    }
}

fn read_log(path: &Path, file: File, budget: Option<Bytes>, columns: Option<&str>) -> Result<Analysis> {
    let name = path.file_name().filter(|&name| name != STANDARD_INPUT).map(|name| name.to_string_lossy().into());
    Ok(analyse(&mut Log::open(file, name, columns)?, budget)?)
}

fn without_timelines(summary: Summary) -> Analysis {
    Analysis { summary, ..Analysis::default() }
}

/// An input is read twice, so what comes through a pipe is kept in a temporary file.
fn open(path: &Path) -> io::Result<File> {
    if path == Path::new(STANDARD_INPUT) {
        return temporary_copy(io::stdin());
    }
    let mut file = File::open(path)?;
    if file.stream_position().is_ok() { Ok(file) } else { temporary_copy(file) }
}

fn temporary_copy(mut pipe: impl Read) -> io::Result<File> {
    let mut copy = tempfile::tempfile()?;
    io::copy(&mut pipe, &mut copy)?;
    Ok(copy)
}
