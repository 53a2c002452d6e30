//! The files that a user gives to be reported on.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;

use anyhow::Result;
use vramark_core::Bytes;
use vramark_core::analysis::{Analysis, analyse};
use vramark_core::import::Log;
use vramark_core::input::saved::{self, Saved};
use vramark_core::input::{Format, Reader};
use vramark_core::summary::ParameterSearch;
use vramark_core::verdict::budget;
use vramark_core::warning::Warning;

const STANDARD_INPUT: &str = "-";

/// What a file holds.
#[derive(Default)]
pub struct Contents {
    pub runs: Vec<Analysis>,
    /// It was saved as a list of results, though that may have only one.
    pub is_list: bool,
    /// The warnings that concern them together.
    pub warnings: Vec<Warning>,
    pub search: Option<ParameterSearch>,
}

/// Reads a recording, an nvidia-smi log or a saved result. `budget` replaces the one that it has, and `columns` names
/// the fields of a log that has no header.
pub fn read(path: &Path, budget: Option<Bytes>, columns: Option<&str>) -> Result<Contents> {
    let mut file = open(path)?;
    let only = match Format::of(&mut file)? {
        Format::Recording => analyse(&mut Reader::new(file), budget)?,
        Format::SavedResult => return read_saved(&file, budget),
        Format::Other => read_log(path, file, budget, columns)?,
    };
    Ok(Contents { runs: vec![only], ..Contents::default() })
}

fn read_saved(file: &File, budget: Option<Bytes>) -> Result<Contents> {
    let Saved { summaries, is_list, warnings, search } = saved::read(file, file.metadata()?.len())?;
    let without_timelines = |mut summary| {
        if budget.is_some() {
            budget::set(&mut summary, budget);
        }
        Analysis { summary, ..Analysis::default() }
    };
    Ok(Contents { runs: summaries.into_iter().map(without_timelines).collect(), is_list, warnings, search })
}

fn read_log(path: &Path, file: File, budget: Option<Bytes>, columns: Option<&str>) -> Result<Analysis> {
    let name = path.file_name().filter(|&name| name != STANDARD_INPUT).map(|name| name.to_string_lossy().into());
    Ok(analyse(&mut Log::open(file, name, columns)?, budget)?)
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
