//! Reads the CSV of nvidia-smi's queries, also after a spreadsheet has saved it.
//!
//! `dialect` studies the first lines once. The `parser` then finds the rows, and `row` reads their values.

mod calls;
mod cells;
mod columns;
mod date_order;
mod dialect;
mod ending;
mod number;
mod parser;
mod row;
mod trial;

use std::collections::BTreeMap;
use std::io::BufRead;

use self::calls::Call;
use self::columns::Field;
pub use self::dialect::Dialect;
use self::ending::Ending;
pub use self::parser::is_row_of_query;
use self::parser::{Parsed, Parser};
use super::error::check_limit;
use super::gpu::Subject;
use super::lines::Lines;
use super::reading::host_of_label;
use super::recorder::Recorder;
use super::table;
use crate::input::{Clock, ReadError, Replayed};
use crate::recording::{MAX_GPUS, Record};
use crate::warning::{GpusTaken, LogWarning};

pub fn replay(
    lines: Lines<impl BufRead>,
    dialect: &Dialect,
    each: &mut dyn FnMut(Record),
) -> Result<Replayed, ReadError> {
    let subject = if dialect.layout.columns.are_of_processes() { Subject::Processes } else { Subject::Cards };
    let mut recorder = Recorder::new(subject, each);
    let mut parser = Parser::new(dialect.layout.clone());
    let mut calls: BTreeMap<Option<String>, Call> = BTreeMap::new();
    let mut last_cell_above = String::new();
    let mut line_of_table = None;
    for line in lines {
        let line = line?;
        let host = line.split_label().0.map(host_of_label);
        match parser.parse(&line)? {
            Parsed::Row(mut reading) => {
                check_limit(calls.len(), MAX_GPUS, "hosts", line.number)?;
                let call = calls.entry(host).or_default();
                if dialect.bursts.is_some() {
                    reading.gpu.index = Some(call.next_index());
                }
                if !line.has_line_end {
                    match ending::judge(&parser.row(), &last_cell_above, &reading, &recorder) {
                        Ending::Whole => {}
                        Ending::Unsure => recorder.doubt_last_number(),
                        Ending::Cut => {
                            recorder.cut_short();
                            break;
                        }
                    }
                }
                parser.row().last_cell().clone_into(&mut last_cell_above);
                match (subject, dialect.bursts) {
                    (Subject::Processes, _) => call.add_to_list(*reading, &mut recorder)?,
                    (Subject::Cards, Some(bursts)) => call.add_to_burst(*reading, bursts, &mut recorder)?,
                    (Subject::Cards, None) => recorder.add(*reading)?,
                }
            }
            Parsed::Header => {
                if let Some(call) = calls.get_mut(&host) {
                    call.follows_header = true;
                }
            }
            Parsed::Lost(_) if !line.has_line_end => recorder.cut_short(),
            Parsed::Lost(_) => recorder.lose(line.number, &line.text),
            Parsed::Text => recorder.skip(line.number, &line.text),
            Parsed::Decoration if table::is_figures(&line.text) => line_of_table = Some(line),
            Parsed::Decoration => {}
        }
    }
    for call in calls.into_values() {
        call.finish(&mut recorder)?;
    }
    // A table beside a log adds little, but beside a single query it is as likely to hold the peak.
    if let Some(line) = line_of_table
        && recorder.ticks.samples == 1
    {
        recorder.lose(line.number, &line.text);
    }
    let warnings = warnings_about_columns(dialect, &recorder);
    Ok(recorder.finish(dialect.why_untimed.clone(), warnings))
}

fn warnings_about_columns(dialect: &Dialect, recorder: &Recorder) -> Vec<LogWarning> {
    let columns = &dialect.layout.columns;
    let has_untimed_ticks = recorder.clock == Clock::OrderOnly && recorder.ticks.samples > 1;
    let mut warnings = Vec::new();
    if dialect.overrules_columns {
        warnings.push(LogWarning::ColumnsIgnored);
    }
    if !columns.has_memory() {
        warnings.push(LogWarning::NoMemoryColumn);
    } else if !columns.has_any(&[Field::Used, Field::Peak, Field::Reserved]) {
        warnings.push(LogWarning::DerivedMemory);
    }
    if columns.are_of_processes() && has_untimed_ticks {
        warnings.push(LogWarning::TicksGuessed);
    }
    let names_differ = recorder.gpus.windows(2).any(|pair| pair[0].id.name != pair[1].id.name);
    let taken = match dialect.bursts {
        _ if columns.identify_gpus() => None,
        Some(bursts) => Some(GpusTaken::ByPlace { gpus: bursts.gpus }),
        None if names_differ => Some(GpusTaken::ByName),
        None if columns.are_of_processes() => Some(GpusTaken::ProcessesAsOne),
        None if dialect.has_one_row_per_call => None,
        None if recorder.repeats_a_time || has_untimed_ticks => Some(GpusTaken::RowsAsOne),
        None => None,
    };
    warnings.extend(taken.map(LogWarning::NoGpuColumn));
    warnings
}
