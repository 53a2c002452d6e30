//! Sorts lines into rows, headers and the rest, and reads a row's values.

use std::ops::Range;

use super::cells::{bare, bytes_in, is_unknown, number, split, unwrapped};
use super::columns::{Columns, Field};
use super::lines::Line;
use super::time::{Stamp, Stamps};
use super::{LogError, MAX_COLUMNS};
use crate::Bytes;
use crate::input::ReadError;
use crate::recording::Sensors;

/// No card holds 16 TiB, so a larger bare number is not in MiB.
const MOST_MIB: f64 = 16_777_216.0;

/// How a log's rows are written.
#[derive(Clone, Default)]
pub struct Layout {
    pub columns: Columns,
    /// The first header's line, or 0.
    pub header: u64,
    /// The columns come from `--columns`, and headers do not change them.
    pub given: bool,
    /// The mark that the sizes have been seen to use for decimals.
    pub decimal: Option<char>,
    /// The times are of no use.
    pub untimed: bool,
}

/// The values of one row. Text that is absent or unknown is empty.
#[derive(Default)]
pub struct Row<'a> {
    pub stamp: Option<Stamp>,
    pub index: Option<u32>,
    /// The UUID, bus, serial number and host.
    pub ids: [&'a str; 4],
    pub name: &'a str,
    pub used: Option<Bytes>,
    pub total: Option<Bytes>,
    pub free: Option<Bytes>,
    pub reserved: Option<Bytes>,
    pub sensors: Sensors,
    pub pid: Option<u32>,
}

#[expect(clippy::large_enum_variant, reason = "nearly every line is a row, and a box would be allocated for each")]
pub enum Parsed<'a> {
    Row(Row<'a>),
    Header,
    /// A title, a comment or a rule.
    Decoration,
    /// Something else that holds no reading.
    Text,
    /// A damaged row, or an error in the place of one, and what is wrong with it.
    Lost(String),
}

pub struct Parser {
    pub layout: Layout,
    of_processes: bool,
    stamps: Stamps,
    cells: Vec<Range<usize>>,
}

impl Parser {
    pub fn new(mut layout: Layout) -> Self {
        if layout.untimed {
            layout.columns.forget(Field::Time);
        }
        Self { of_processes: layout.columns.of_processes(), layout, stamps: Stamps::default(), cells: Vec::new() }
    }

    pub fn parse<'a>(&mut self, line: Line<'a>) -> Result<Parsed<'a>, ReadError> {
        let (text, above) = (unwrapped(line.text), line.number < self.layout.header);
        let row = self.split(text).and_then(|()| self.row(text));
        if self.cells.len() > MAX_COLUMNS {
            return Err(ReadError::Limit { line: line.number, limit: format!("{MAX_COLUMNS} columns") });
        }
        let why = match row {
            // Without a time, a title could pass for a row.
            Ok(row) if above && row.stamp.is_none() => "comes before the header".into(),
            Ok(_) if self.layout.columns.of_processes() != self.of_processes => return Ok(Parsed::Text),
            Ok(row) => return Ok(Parsed::Row(row)),
            Err(Flaw::Unit(_)) | Err(Flaw::Value(_)) | Err(Flaw::Width) if above => return Ok(Parsed::Decoration),
            Err(Flaw::Unit(cell)) => return Err(LogError::Unit(line.number, excerpt(cell)).into()),
            Err(Flaw::Value(cell)) => format!("has {:?} in a column that cannot hold it", excerpt(cell)),
            Err(Flaw::Width) => format!("has {} fields", self.cells.len()),
        };
        let has_digits = text.contains(|c: char| c.is_ascii_digit());
        if let Some(columns) = Columns::of_header(text).filter(|_| line.ended || line.number == self.layout.header) {
            if !self.layout.given && columns.has_memory() && !columns.several_used {
                self.layout.columns = columns;
                self.layout.untimed.then(|| self.layout.columns.forget(Field::Time));
            }
            return Ok(Parsed::Header);
        }
        let lower = text.to_ascii_lowercase();
        let complains = ["error", "fail", "unable", "is lost", "no devices"].iter().any(|word| lower.contains(word));
        let first = self.cells.first().map_or("", |cell| bare(&text[cell.clone()]));
        let comment = text.starts_with('#') || lower.starts_with("sep=") || is_footer(first);
        Ok(match () {
            () if comment || !text.contains(char::is_alphanumeric) => Parsed::Decoration,
            () if complains => Parsed::Lost("is an error message".into()),
            () if has_digits && (self.cells.len() > 1 || first.starts_with(|c: char| c.is_ascii_digit())) => {
                Parsed::Lost(why)
            }
            () => Parsed::Text,
        })
    }

    fn split<'a>(&mut self, text: &'a str) -> Result<(), Flaw<'a>> {
        let (columns, cells) = (&self.layout.columns, &mut self.cells);
        split(text, columns.separator, cells);
        while cells.len() > columns.width && cells.last().is_some_and(|cell| bare(&text[cell.clone()]).is_empty()) {
            cells.pop();
        }
        if (columns.width + 1..=MAX_COLUMNS).contains(&cells.len()) {
            // nvidia-smi quotes nothing. Where it puts a space after each comma, a comma between digits is a number's.
            let digit = |at: usize| text.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
            if columns.separator == b',' && text.matches(", ").count() + 1 == columns.width {
                cells.dedup_by(|next, cell| {
                    let joined = digit(cell.end + 1) && digit(cell.end.wrapping_sub(1));
                    joined.then(|| cell.end = next.end).is_some()
                });
            }
            if let Some(at) = columns.get(Field::Process).map(|column| column.at) {
                let last = at + cells.len() - columns.width;
                cells[at].end = cells[last].end;
                cells.drain(at + 1..last + 1);
            }
        }
        if cells.len() == columns.width { Ok(()) } else { Err(Flaw::Width) }
    }

    /// A cell of the latest row, which was in `line`.
    pub fn cell<'a>(&self, line: &'a str, field: Field) -> Option<&'a str> {
        Some(bare(unwrapped(line).get(self.cells.get(self.layout.columns.get(field)?.at)?.clone())?))
    }

    pub fn last_cell<'a>(&self, line: &'a str) -> &'a str {
        self.cells.last().and_then(|cell| unwrapped(line).get(cell.clone())).map_or("", bare)
    }

    fn row<'a>(&mut self, text: &'a str) -> Result<Row<'a>, Flaw<'a>> {
        let Self { layout: Layout { columns, decimal, .. }, cells, stamps, .. } = self;
        let cell = |field| columns.get(field).map(|column| (bare(&text[cells[column.at].clone()]), column));
        let word = |field| cell(field).map(|(cell, _)| cell).filter(|cell| !cell.starts_with('[') && *cell != "N/A");
        let whole = |field| {
            let Some((cell, _)) = cell(field) else { return Ok(None) };
            let digits = cell.trim_start_matches(['G', 'P', 'U', 'g', 'p', 'u', 'c', 'd', 'a', ':', '#', ' ']);
            let number = number(digits).filter(|number| number.unit.is_empty());
            let value = number.map(|number| {
                if number.doubtful && field == Field::Pid { (number.value * 1e3).round() } else { number.value }
            });
            value
                .filter(|&value| f64::from(value as u32) == value)
                .map(|value| Some(value as u32))
                .ok_or(Flaw::Value(cell))
        };
        let size = |field| {
            let Some((cell, column)) = cell(field) else { return Ok(None) };
            let Some(number) = number(cell) else {
                return if is_unknown(cell) { Ok(None) } else { Err(Flaw::Value(cell)) };
            };
            let given = if number.unit.is_empty() {
                column.scale
            } else {
                Some(bytes_in(number.unit).ok_or(Flaw::Value(cell))?)
            };
            let scale = given.unwrap_or(1048576.0);
            // nvidia-smi writes whole MiB, and no card holds a thousand GiB.
            let thousands = number.doubtful && number.mark != *decimal && scale < 1e9;
            let value = if thousands { (number.value * 1e3).round() } else { number.value };
            match (given, value * scale < MOST_MIB * 1048576.0) {
                (None, fits) if !fits || value as u64 as f64 != value => Err(Flaw::Unit(cell)),
                (_, false) => Err(Flaw::Value(cell)),
                _ => Ok(Some(Bytes((value * scale + 0.5) as u64))),
            }
        };
        let sensor = |field, factor: f64| {
            let (cell, column) = cell(field)?;
            let number = number(cell)?;
            let milli = number.unit == "mW" || (number.unit.is_empty() && column.unit == "mw");
            let thousands = number.doubtful && field == Field::Power && (milli || number.value < 2.0);
            Some((number.value * if thousands { 1e3 } else { 1.0 } * if milli { 1.0 } else { factor } + 0.5) as u32)
        };

        let stamp = match (cell(Field::Time), cell(Field::Date)) {
            (None, _) => None,
            (Some((time, column)), date) => {
                let whole = date.and_then(|(date, _)| stamps.parse(&format!("{date} {time}"), ""));
                Some(whole.or_else(|| stamps.parse(time, &column.unit)).ok_or(Flaw::Value(time))?)
            }
        };
        let (index, pid) = (whole(Field::Index)?, whole(Field::Pid)?);
        let (total, free, reserved) = (size(Field::Total)?, size(Field::Free)?, size(Field::Reserved)?);
        let used = match columns.has(Field::Used) {
            true => size(Field::Used)?,
            false => total.zip(free).map(|(total, free)| total - free - reserved.unwrap_or_default()),
        };
        let used = used.max(size(Field::Peak)?);
        if used.zip(total).is_some_and(|(used, total)| total > Bytes::ZERO && used > total.times(1.01)) {
            return Err(Flaw::Value(cell(Field::Used).map_or("", |(cell, _)| cell)));
        }
        let sensors = Sensors {
            percent: sensor(Field::Busy, 1.0).filter(|&percent| percent <= 100),
            milliwatts: sensor(Field::Power, 1e3),
            celsius: sensor(Field::Heat, 1.0),
            ..Sensors::default()
        };
        let first = bare(&text[cells[0].clone()]);
        let empty = stamp.is_none() && used.is_none() && sensors == Sensors::default() && !text.contains(['[', '/']);
        if (empty && index.is_none() && pid.is_none()) || text.starts_with('#') || is_footer(first) {
            return Err(Flaw::Value(first));
        }
        let ids = [Field::Uuid, Field::Bus, Field::Serial, Field::Host].map(|field| word(field).unwrap_or_default());
        let name = word(Field::Name);
        Ok(Row { stamp, index, ids, name: name.unwrap_or_default(), used, total, free, reserved, sensors, pid })
    }
}

enum Flaw<'a> {
    Width,
    Value(&'a str),
    /// A size whose unit is in doubt.
    Unit(&'a str),
}

/// Whether a first cell starts a spreadsheet's row of sums.
fn is_footer(cell: &str) -> bool {
    const WORDS: [&str; 9] = ["total", "totals", "sum", "summe", "max", "maximum", "min", "mean", "average"];
    cell.len() < 9 && WORDS.iter().any(|word| word.eq_ignore_ascii_case(cell.trim_end_matches(':')))
}

/// As much of a cell or a line as a message needs.
pub fn excerpt(text: &str) -> String {
    text.trim().chars().take(80).collect()
}
