//! Sorts a CSV log's lines into rows, headers and the rest.

use csv::StringRecord;

use super::cells::{Separator, Splitter, bare, is_placeholder, unwrapped};
use super::columns::{Columns, Field};
use super::row::{Flaw, Layout, Row};
use crate::import::error::{LogError, MAX_COLUMNS, check_limit};
use crate::import::lines::{Line, excerpt};
use crate::import::reading::{Reading, host_of_label};
use crate::import::time::Stamp;
use crate::input::ReadError;
use crate::recording::Sensors;

/// What the first cell of a spreadsheet's last row may say.
const FOOTERS: [&str; 9] = ["total", "totals", "sum", "summe", "max", "maximum", "min", "mean", "average"];
const SIGNS_OF_ERROR: [&str; 5] = ["error", "fail", "unable", "is lost", "no devices"];
/// As in `2026/03/04`.
const DATE_BYTES: usize = 10;

pub enum Parsed {
    Row(Box<Reading>),
    Header,
    /// What people put around rows on purpose.
    Decoration,
    /// Something else that holds no reading.
    Text,
    /// A damaged row, or an error in the place of one.
    Lost(Flaw),
}

pub struct Parser {
    layout: Layout,
    /// Of the first header. Rows under a later one of the other kind are skipped.
    is_of_processes: bool,
    splitter: Splitter,
    cells: StringRecord,
    /// Without its label.
    latest_row: String,
    rows_have_labels: bool,
}

impl Parser {
    pub fn new(layout: Layout) -> Self {
        let is_of_processes = layout.columns.are_of_processes();
        Self {
            layout,
            is_of_processes,
            splitter: Splitter::default(),
            cells: StringRecord::new(),
            latest_row: String::new(),
            rows_have_labels: false,
        }
    }

    /// The latest line.
    pub fn row(&self) -> Row<'_> {
        Row { layout: &self.layout, cells: &self.cells }
    }

    pub fn parse(&mut self, line: &Line) -> Result<Parsed, ReadError> {
        let (label, text) = line.split_label();
        self.splitter.split(text, self.layout.columns.separator, &mut self.cells);
        check_limit(self.cells.len(), MAX_COLUMNS, "columns", line.number)?;
        self.drop_surplus_cells(text);
        let is_above_header = line.number < self.layout.header_line;
        let reading = match self.row().reading() {
            Ok(reading) if self.is_remark() || is_blank(&reading, text) => Err(Flaw::Value(excerpt(self.first_cell()))),
            reading => reading,
        };
        let flaw = match reading {
            // Without a time, a title could pass for a row.
            Ok(reading) if is_above_header && reading.time.is_none() => Flaw::BeforeHeader,
            Ok(_) if self.layout.columns.are_of_processes() != self.is_of_processes => return Ok(Parsed::Text),
            Ok(mut reading) => {
                text.trim_start().clone_into(&mut self.latest_row);
                self.rows_have_labels |= label.is_some();
                reading.line = line.number;
                reading.gpu.host = reading.gpu.host.or(label.map(host_of_label));
                return Ok(Parsed::Row(Box::new(reading)));
            }
            Err(_) if is_above_header => return Ok(Parsed::Decoration),
            Err(Flaw::Unit(size)) => return Err(LogError::NoUnit { line: line.number, size }.into()),
            Err(flaw) => flaw,
        };
        Ok(self.classify(line, flaw))
    }

    /// nvidia-smi quotes nothing, so a comma in a value gives a cell too many.
    fn drop_surplus_cells(&mut self, text: &str) {
        let columns = &self.layout.columns;
        while self.cells.len() > columns.width && self.row().last_cell().is_empty() {
            self.cells.truncate(self.cells.len() - 1);
        }
        if self.cells.len() <= columns.width {
            return;
        }
        let spaced = unwrapped(text).split(", ");
        if columns.separator == Separator::Comma && spaced.clone().count() == columns.width {
            self.cells = spaced.collect();
        } else if let Some(name) = columns.fields.get(&Field::ProcessName) {
            let mut cells: Vec<&str> = self.cells.iter().collect();
            let parts = name.at..=name.at + cells.len() - columns.width;
            let whole = cells[parts.clone()].join(",");
            cells.splice(parts, [whole.as_str()]);
            self.cells = cells.into();
        }
    }

    /// What a line that is not a row is instead.
    fn classify(&mut self, line: &Line, flaw: Flaw) -> Parsed {
        let (label, text) = line.split_label();
        if self.is_beside_log(text.trim()) {
            return Parsed::Decoration;
        }
        // A header without its line end may have lost columns.
        let is_whole = line.has_line_end || line.number == self.layout.header_line;
        if is_whole && let Some(columns) = Columns::of_header(text, &mut self.splitter) {
            if !self.layout.is_given && columns.has_memory() && !columns.has_several_used {
                self.layout.columns = columns;
            }
            return Parsed::Header;
        }
        let lower = line.text.to_ascii_lowercase();
        let is_digit = |c: char| c.is_ascii_digit();
        // `Epoch: 3` only looks labelled.
        let begins_with_figure = self.first_cell().starts_with(is_digit) && (label.is_none() || self.rows_have_labels);
        if self.is_remark() || lower.starts_with("sep=") || !text.contains(char::is_alphanumeric) {
            Parsed::Decoration
        } else if SIGNS_OF_ERROR.iter().any(|sign| lower.contains(sign)) {
            Parsed::Lost(Flaw::ErrorMessage)
        } else if line.has_line_end && self.is_date_alone(text.trim()) {
            Parsed::Decoration
        } else if text.contains(is_digit) && (self.cells.len() > 1 || begins_with_figure) {
            Parsed::Lost(flaw)
        } else {
            Parsed::Text
        }
    }

    /// A shell's echo of the query, or a line of nvidia-smi's default table.
    fn is_beside_log(&self, text: &str) -> bool {
        let is_in_table =
            text.starts_with('|') && text.ends_with('|') && self.layout.columns.separator != Separator::Bar;
        is_in_table || is_echoed_query(text)
    }

    /// What `date` prints between rows. If it begins as the rows do, it is a row that lost the rest.
    fn is_date_alone(&self, text: &str) -> bool {
        let is_date = text.contains(':') && Stamp::parse(text, self.layout.date_order).is_some();
        let begins_as_rows_do = text.get(..DATE_BYTES) == self.latest_row.get(..DATE_BYTES);
        self.cells.len() == 1 && is_date && !begins_as_rows_do && Stamp::of_nvidia_smi(text).is_none()
    }

    /// A comment, or a spreadsheet's row of sums. A spreadsheet's errors, such as `#REF!`, are neither.
    fn is_remark(&self) -> bool {
        let first = self.first_cell();
        let is_comment = first.starts_with('#') && !first.ends_with('!') && !is_placeholder(first);
        is_comment || FOOTERS.iter().any(|word| word.eq_ignore_ascii_case(first.trim_end_matches(':')))
    }

    fn first_cell(&self) -> &str {
        self.cells.get(0).map_or("", bare)
    }
}

/// Whether a line is as nvidia-smi's queries write it, whatever its columns are.
pub fn is_row_of_query(text: &str) -> bool {
    let is_size = |cell: &str| cell.strip_suffix(" MiB").is_some_and(|count| count.parse::<u32>().is_ok());
    text.trim().split(", ").any(|cell| is_size(cell) || Stamp::of_nvidia_smi(cell).is_some())
}

/// It lists fields as a header does.
pub fn is_echoed_query(text: &str) -> bool {
    text.contains(" --query-")
}

/// Whether a row has no value, and no word of the driver's in the place of one.
fn is_blank(reading: &Reading, text: &str) -> bool {
    let has_id = reading.gpu.index.is_some() || reading.processes.iter().any(|process| process.pid.is_some());
    let has_value = reading.time.is_some() || reading.used.is_some() || reading.sensors != Sensors::default();
    !has_id && !has_value && !text.contains(['[', '/'])
}
