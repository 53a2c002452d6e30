//! Works out from a CSV log's first lines how it is written.

use std::collections::BTreeMap;
use std::io::{Read, Seek};

use jiff::SignedDuration;

use super::cells::{Separator, Splitter};
use super::columns::{Columns, Field};
use super::number::{Mark, Number};
use super::parser::{Parsed, Parser, is_echoed_query};
use super::row::Layout;
use crate::import::clock::JITTER;
use crate::import::error::LogError;
use crate::import::lines::{Line, Source, excerpt};
use crate::import::table::is_banner;
use crate::import::time::{DAY, DateOrder, Stamp, may_leave_order_open};
use crate::input::ReadError;
use crate::warning::WhyUntimed;

/// More rows than this in a burst come from a coarse clock, not from as many GPUs.
const MAX_BURST: usize = 16;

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
    pub rows_with_memory: usize,
}

#[derive(Clone, Copy)]
pub struct Bursts {
    pub gpus: usize,
    /// A longer pause starts a burst.
    pub pause: SignedDuration,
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
            rows_with_memory: if columns.has_memory() { trial.rows } else { 0 },
            layout,
        })
    }
}

/// The first header that names memory, or else the first.
fn first_header(head: &[Line]) -> Option<Layout> {
    let has_table = head.iter().any(|line| is_banner(&line.text));
    let mut splitter = Splitter::default();
    let mut first = None;
    for line in head {
        let (_, text) = line.split_label();
        let Some(columns) = Columns::of_header(text, &mut splitter) else { continue };
        if is_echoed_query(text)
            || (has_table && columns.separator != Separator::Comma && text.trim_end().ends_with('|'))
        {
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
    !is_binary && 3 * with_numbers >= head.len().max(1)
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

/// What the first lines show when they are read in one layout.
#[derive(Default)]
struct Trial {
    rows: usize,
    sizes: Vec<String>,
    may_leave_order_open: bool,
    first_misfit: Option<String>,
    /// Of the first host's rows: their times, and whether a header came just before each.
    times: Vec<Stamp>,
    follow_header: Vec<bool>,
}

impl Trial {
    fn of(head: &[Line], layout: &Layout) -> Result<Self, ReadError> {
        let mut parser = Parser::new(layout.clone());
        let mut trial = Self::default();
        let mut first_label = None;
        let mut follows_header = false;
        for line in head {
            let (label, _) = line.split_label();
            let is_first_host = first_label.is_none_or(|first| first == label);
            match parser.parse(line)? {
                Parsed::Row(reading) => {
                    let row = parser.row();
                    let sizes = [Field::Used, Field::Total, Field::Free].map(|field| row.cell(field));
                    trial.rows += 1;
                    trial.sizes.extend(sizes.into_iter().flatten().map(String::from));
                    trial.may_leave_order_open |= reading.time.is_some() && may_leave_order_open(row.date_cell());
                    if is_first_host {
                        first_label = Some(label);
                        trial.times.extend(reading.time);
                        trial.follow_header.push(std::mem::take(&mut follows_header));
                    }
                }
                Parsed::Header => follows_header |= is_first_host,
                Parsed::Lost(flaw) => _ = trial.first_misfit.get_or_insert(format!("line {} {flaw}", line.number)),
                Parsed::Text | Parsed::Decoration => {}
            }
        }
        Ok(trial)
    }

    fn steps(&self) -> Vec<SignedDuration> {
        self.times.windows(2).map(|pair| pair[1].since(pair[0])).collect()
    }

    fn is_unsorted(&self) -> bool {
        let steps = self.steps();
        let back = steps.iter().filter(|&&step| step < -JITTER).count();
        let forward = steps.iter().filter(|&&step| step > JITTER).count();
        back > 1 && 2 * back > forward
    }

    /// Looks for rows that come several at a time: close in time or, without times, under one header.
    fn bursts(&self) -> Option<Bursts> {
        let mut sorted = self.steps();
        sorted.sort_unstable();
        // The longest few steps may be pauses in the logging.
        let interval = sorted.get(sorted.len() * 49 / 50).copied();
        let pause =
            (interval.unwrap_or_default() / 3).clamp(SignedDuration::from_millis(2), SignedDuration::from_millis(500));
        let begins_burst: Vec<bool> = match interval {
            Some(_) => self.steps().iter().map(|step| step.abs() > pause).collect(),
            None => self.follow_header.iter().skip(1).copied().collect(),
        };
        let mut bursts_by_size = BTreeMap::<usize, usize>::new();
        for rest_of_burst in begins_burst.split(|&begins| begins) {
            *bursts_by_size.entry(rest_of_burst.len() + 1).or_default() += 1;
        }
        let (&gpus, &count) = bursts_by_size.iter().max_by_key(|&(_, count)| count)?;
        let is_usual = 2 * count >= bursts_by_size.values().sum() && (interval.is_some() || count > 1);
        let explains_the_rest = bursts_by_size.keys().all(|&size| size <= gpus || size % gpus == 0);
        ((2..=MAX_BURST).contains(&gpus) && is_usual && explains_the_rest).then_some(Bursts { gpus, pause })
    }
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

/// Reads on until a date allows only one order, or midnight passes in only one. Within a day, either will do.
fn date_order(source: &mut Source<impl Read + Seek>, layout: &Layout) -> Result<DateOrder, ReadError> {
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
            _ => _ = doubt.get_or_insert(LogError::AmbiguousDate { line: line.number, date: excerpt(row.date_cell()) }),
        }
    }
    doubt.map_or(Ok(DateOrder::DayFirst), |doubt| Err(doubt.into()))
}
