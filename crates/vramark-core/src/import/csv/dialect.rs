//! Works out from a CSV log's first lines how it is written.

use std::io::{Read, Seek};

use super::cells::{Separator, Splitter};
use super::columns::Columns;
use super::date_order::date_order;
use super::number::{Mark, Number};
use super::parser::{is_echoed_query, is_row_of_query};
use super::row::Layout;
use super::trial::{Bursts, Trial};
use crate::import::error::LogError;
use crate::import::lines::{Line, Source, excerpt};
use crate::import::table;
use crate::input::ReadError;
use crate::warning::WhyUntimed;

pub struct Dialect {
    pub layout: Layout,
    /// Set where only their place in a burst of rows tells GPUs apart.
    pub bursts: Option<Bursts>,
    /// The reason to give if rows come without times.
    pub why_untimed: WhyUntimed,
    /// The header contradicts `--columns`, and wins.
    pub overrules_columns: bool,
    /// Every row has a header of its own, so there is just one GPU.
    pub has_one_row_per_call: bool,
    /// Among the first lines.
    pub rows: usize,
    /// How many of those give the first GPU's memory.
    pub samples: usize,
}

impl Dialect {
    /// `given` is the value of `--columns`. The rest of `source` is read only if the order in dates is open.
    pub fn of(head: &[Line], given: Option<&str>, source: &mut Source<impl Read + Seek>) -> Result<Self, ReadError> {
        let header = first_header(head);
        let mut layout = match given {
            Some(given) => layout_with_columns(head, given, header)?,
            None => layout_by_header(head, header)?,
        };
        let mut why_untimed = WhyUntimed::NoColumn;
        let mut trial = Trial::of(head, &layout)?;
        let untimed_layout = Layout { ignores_times: true, ..layout.clone() };
        let untimed_trial = Trial::of(head, &untimed_layout).unwrap_or_default();
        // With --columns, the likelier cause of times that do not fit is a list in the wrong order.
        let times_misfit = untimed_trial.rows > 2 * trial.rows;
        if times_misfit && !layout.is_given {
            why_untimed = WhyUntimed::Unreadable { misfit: trial.first_misfit.unwrap_or_default() };
            layout = untimed_layout;
            trial = untimed_trial;
        } else if times_misfit || trial.rows == 0 {
            let no_fit = |misfit| LogError::NoFit { columns: layout.columns.width, misfit };
            return Err(trial.first_misfit.map_or(LogError::NoRows, no_fit).into());
        }

        layout.decimal_mark = decimal_mark(&trial.sizes, layout.is_given)?;
        if trial.may_leave_order_open {
            layout.date_order = date_order(source, &layout)?;
            trial = Trial::of(head, &layout)?;
        }
        if trial.is_unsorted() {
            why_untimed = WhyUntimed::Unsorted;
            layout.ignores_times = true;
            trial.times.clear();
        }
        let columns = &layout.columns;
        Ok(Self {
            bursts: if columns.identify_gpus() || columns.are_of_processes() { None } else { trial.bursts() },
            why_untimed,
            overrules_columns: given.is_some() && !layout.is_given,
            has_one_row_per_call: trial.follow_header.iter().all(|&follows| follows),
            rows: trial.rows,
            samples: if columns.has_memory() { trial.rows_of_first_gpu } else { 0 },
            layout,
        })
    }
}

/// The first header that names memory, or else the first.
fn first_header(head: &[Line]) -> Option<Layout> {
    let has_table = head.iter().any(|line| table::is_figures(&line.text) || table::is_banner(&line.text));
    let mut splitter = Splitter::default();
    let mut first = None;
    for line in head {
        let (_, text) = line.split_label();
        let Some(columns) = Columns::of_header(text, &mut splitter) else { continue };
        let is_framed = columns.separator != Separator::Comma && text.trim_end().ends_with('|');
        let is_heading_of_table = (has_table && is_framed) || text.contains("Memory-Usage | GPU-Util");
        if is_heading_of_table || is_echoed_query(text) {
            continue;
        }
        let layout = Layout { columns, header_line: line.number, ..Layout::default() };
        if layout.columns.has_memory() {
            return Some(layout);
        }
        first.get_or_insert(layout);
    }
    first
}

fn layout_by_header(head: &[Line], header: Option<Layout>) -> Result<Layout, LogError> {
    let is_other_display = head.iter().any(|line| line.text.contains("# gpu  ") || line.text.contains("NVSMI LOG"));
    match header {
        Some(layout) if layout.columns.has_several_used => Err(LogError::SeveralUsed),
        Some(layout) if layout.columns.has_memory() || !is_other_display => Ok(layout),
        _ if is_other_display => Err(LogError::OtherDisplay),
        _ if looks_like_rows(head) => Err(LogError::NoHeader),
        _ => Err(LogError::NoLog),
    }
}

fn looks_like_rows(head: &[Line]) -> bool {
    let is_number = |cell: &str| Number::parse(cell.trim_matches([' ', '"'])).is_some();
    let with_numbers = head.iter().filter(|line| line.text.split([',', ';', '\t', '|']).any(is_number)).count();
    let is_binary = head.iter().any(|line| line.text.contains(['\u{1}', '\u{2}', '\u{3}']));
    let has_row_of_query = head.iter().any(|line| is_row_of_query(&line.text));
    !is_binary && (has_row_of_query || 3 * with_numbers >= head.len().max(1))
}

fn layout_with_columns(head: &[Line], given: &str, header: Option<Layout>) -> Result<Layout, LogError> {
    let names: Vec<&str> = given.split(',').map(str::trim).collect();
    let columns = Columns { width: names.len(), ..Columns::named(&names, Separator::Comma) };
    if !columns.has_memory() {
        return Err(LogError::NoMemory);
    } else if columns.has_several_used {
        return Err(LogError::SeveralUsed);
    }
    let Some(header) = header else {
        let with = |separator| Layout {
            columns: Columns { separator, ..columns.clone() },
            is_given: true,
            ..Layout::default()
        };
        let rows = |&separator: &Separator| {
            Trial::of(head, &Layout { ignores_times: true, ..with(separator) }).map_or(0, |trial| trial.rows)
        };
        return Ok(with(Separator::ALL.into_iter().max_by_key(rows).unwrap_or_default()));
    };
    if header.columns.has_memory() && !header.columns.has_several_used && !header.columns.agree_with(&columns) {
        return Ok(header);
    }
    Ok(Layout { columns: columns.completed_by(&header.columns), is_given: true, ..header })
}

/// Sizes are whole, and so `6.130` is 6130, unless another size shows that the mark is a decimal one.
fn decimal_mark(sizes: &[String], has_given_columns: bool) -> Result<Option<char>, LogError> {
    let mut all_end_in_zeros = true;
    let mut example = None;
    for size in sizes {
        let Some(number) = Number::parse(size) else { continue };
        match number.mark {
            Mark::Decimal(mark) => return Ok(Some(mark)),
            Mark::Ambiguous(_) if number.value.fract() == 0.0 && !number.unit.starts_with('G') => example = Some(size),
            _ => all_end_in_zeros = false,
        }
    }
    match example {
        Some(size) if all_end_in_zeros && !has_given_columns => Err(LogError::AmbiguousMark { size: excerpt(size) }),
        _ => Ok(None),
    }
}
