//! Finds out whether the day or the month comes first in a log's dates.

use std::io::{Read, Seek};

use super::columns::Field;
use super::parser::{Parsed, Parser};
use super::row::Layout;
use crate::import::error::LogError;
use crate::import::lines::{Source, excerpt};
use crate::import::time::{DAY, DateOrder};
use crate::input::ReadError;

/// Reads on until a date allows only one order, or midnight passes in only one. Within a day, either will do.
pub fn date_order(source: &mut Source<impl Read + Seek>, layout: &Layout) -> Result<DateOrder, ReadError> {
    // As in `timestamp [dmy]` or `Date (mm/dd/yyyy)`.
    match layout.columns.fields.get(&Field::Time).and_then(|column| column.unit.chars().next()) {
        Some('d') => return Ok(DateOrder::DayFirst),
        Some('m') => return Ok(DateOrder::MonthFirst),
        _ => {}
    }
    let mut parser = Parser::new(layout.clone());
    let mut previous = None;
    let mut doubt = None;
    for line in source.lines()? {
        let line = line?;
        let Parsed::Row(_) = parser.parse(&line)? else { continue };
        let row = parser.row();
        let (day_first, month_first) = match (row.time_in(DateOrder::DayFirst), row.time_in(DateOrder::MonthFirst)) {
            (Some(day_first), Some(month_first)) => (day_first, month_first),
            (None, Some(_)) => return Ok(DateOrder::MonthFirst),
            _ => return Ok(DateOrder::DayFirst),
        };
        let Some((day_before, month_before)) = previous.replace((day_first, month_first)) else { continue };
        let (day_step, month_step) = (day_first.since(day_before).abs(), month_first.since(month_before).abs());
        match (day_step < DAY / 2, month_step < DAY / 2) {
            (true, false) => return Ok(DateOrder::DayFirst),
            (false, true) => return Ok(DateOrder::MonthFirst),
            // Those who write a date with dots put the day first.
            _ if day_step == month_step || row.date_cell().find('.').is_some_and(|at| at <= 2) => {}
            _ if doubt.is_some() => {}
            _ => doubt = Some(LogError::AmbiguousDate { line: line.number, date: excerpt(row.date_cell()) }),
        }
    }
    match doubt {
        Some(doubt) => Err(doubt.into()),
        None => Ok(DateOrder::DayFirst),
    }
}
