//! The values in a row.

use std::fmt;

use csv::StringRecord;

use super::cells::{bare, is_placeholder};
use super::columns::{Columns, Field};
use super::number::{Mark, Number, size_of_unit};
use crate::Bytes;
use crate::import::lines::excerpt;
use crate::import::reading::{GpuId, Process, Reading, clipped};
use crate::import::time::{DateOrder, Stamp};
use crate::recording::Sensors;

/// No card holds 16 TiB.
const MAX_SIZE: Bytes = Bytes::mib(16 << 20);

/// How a log's rows are written.
#[derive(Clone, Default)]
pub struct Layout {
    pub columns: Columns,
    /// The first header's line, or 0.
    pub header_line: u64,
    /// The columns come from `--columns`, and headers do not change them.
    pub is_given: bool,
    /// The mark that sizes have been seen to use for decimals.
    pub decimal_mark: Option<char>,
    pub date_order: DateOrder,
    pub ignores_times: bool,
}

/// Why a line is not a row.
pub enum Flaw {
    Width(usize),
    Value(String),
    /// A size whose unit is in doubt.
    Unit(String),
    BeforeHeader,
    ErrorMessage,
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Width(cells) => write!(f, "has {cells} fields"),
            Self::Value(cell) | Self::Unit(cell) => write!(f, "has {cell:?} in a column that cannot hold it"),
            Self::BeforeHeader => write!(f, "comes before the header"),
            Self::ErrorMessage => write!(f, "is an error message"),
        }
    }
}

pub struct Row<'a> {
    pub layout: &'a Layout,
    pub cells: &'a StringRecord,
}

impl<'a> Row<'a> {
    pub fn reading(&self) -> Result<Reading, Flaw> {
        if self.cells.len() != self.layout.columns.width {
            return Err(Flaw::Width(self.cells.len()));
        }
        let mut reading = Reading {
            time: self.time()?,
            gpu: self.gpu()?,
            driver: self.word(Field::Driver),
            total: self.size(Field::Total)?,
            free: self.size(Field::Free)?,
            reserved: self.size(Field::Reserved)?,
            sensors: self.sensors(),
            ..Reading::default()
        };
        reading.used = self.used(&reading)?;
        if reading.used.is_none() && self.layout.columns.has_memory() {
            let cell = self.cell(Field::Used).or(self.cell(Field::Peak)).or(self.cell(Field::Free));
            reading.placeholders.push(excerpt(cell.unwrap_or_default()));
        }
        if self.layout.columns.are_of_processes() {
            let name = self.cell(Field::ProcessName).map(clipped);
            reading.processes.push(Process { pid: self.whole_number(Field::Pid)?, name, used: reading.used });
        }
        Ok(reading)
    }

    pub fn cell(&self, field: Field) -> Option<&'a str> {
        Some(bare(self.cells.get(self.layout.columns.fields.get(&field)?.at)?))
    }

    pub fn last_cell(&self) -> &'a str {
        self.cells.iter().next_back().map_or("", bare)
    }

    pub fn date_cell(&self) -> &'a str {
        self.cell(Field::Date).or(self.cell(Field::Time)).unwrap_or_default()
    }

    fn unit(&self, field: Field) -> &str {
        self.layout.columns.fields.get(&field).map_or("", |column| &column.unit)
    }

    fn time(&self) -> Result<Option<Stamp>, Flaw> {
        match self.cell(Field::Time) {
            Some(cell) if !self.layout.ignores_times => {
                let order = self.layout.date_order;
                let stamp = self.time_in(order).or_else(|| self.time_in(order.other()));
                stamp.map(Some).ok_or_else(|| Flaw::Value(excerpt(cell)))
            }
            _ => Ok(None),
        }
    }

    pub fn time_in(&self, order: DateOrder) -> Option<Stamp> {
        let time = self.cell(Field::Time)?;
        let with_date = self.cell(Field::Date).and_then(|date| Stamp::parse(&format!("{date} {time}"), order));
        with_date
            .or_else(|| Stamp::of_nvidia_smi(time))
            .or_else(|| self.time_as_count(time))
            .or_else(|| Stamp::parse(time, order))
    }

    fn time_as_count(&self, cell: &str) -> Option<Stamp> {
        let count = Number::parse(cell).filter(|count| matches!(count.unit, "" | "s"))?;
        let decimals = cell.rsplit_once(['.', ',']).map_or(0, |(_, decimals)| decimals.len());
        Stamp::of_count(count.value, decimals, self.unit(Field::Time))
    }

    fn gpu(&self) -> Result<GpuId, Flaw> {
        Ok(GpuId {
            host: self.word(Field::Host),
            index: self.whole_number(Field::Index)?,
            mig: None,
            uuid: self.word(Field::Uuid),
            bus: self.word(Field::Bus),
            serial: self.word(Field::Serial),
            name: self.word(Field::GpuName),
        })
    }

    fn word(&self, field: Field) -> Option<String> {
        self.cell(field).filter(|cell| !cell.is_empty() && !cell.starts_with('[') && *cell != "N/A").map(clipped)
    }

    /// People also write an index as `GPU 0` or `cuda:0`.
    fn whole_number(&self, field: Field) -> Result<Option<u32>, Flaw> {
        let Some(cell) = self.cell(field) else { return Ok(None) };
        let digits = ["GPU", "Gpu", "gpu", "cuda"].iter().find_map(|word| cell.strip_prefix(word)).unwrap_or(cell);
        match Number::parse(digits.trim_start_matches([':', '#', ' '])) {
            Some(number) if number.unit.is_empty() && number.value_if_whole().fract() == 0.0 => {
                Ok(Some(number.value_if_whole() as u32))
            }
            _ => Err(Flaw::Value(excerpt(cell))),
        }
    }

    fn used(&self, reading: &Reading) -> Result<Option<Bytes>, Flaw> {
        let used = match (reading.total, reading.free) {
            (Some(total), Some(free)) if !self.layout.columns.has(Field::Used) => {
                Some(total - free - reading.reserved.unwrap_or_default())
            }
            _ => self.size(Field::Used)?,
        };
        match (used.max(self.size(Field::Peak)?), reading.total) {
            (Some(used), Some(total)) if total > Bytes::ZERO && used > total.times(1.01) => {
                Err(Flaw::Value(excerpt(self.cell(Field::Used).unwrap_or_default())))
            }
            (used, _) => Ok(used),
        }
    }

    fn size(&self, field: Field) -> Result<Option<Bytes>, Flaw> {
        let Some(cell) = self.cell(field).filter(|cell| !is_placeholder(cell)) else { return Ok(None) };
        let misfit = || Flaw::Value(excerpt(cell));
        let number = Number::parse(cell).ok_or_else(misfit)?;
        let stated_unit = match number.unit {
            "" => size_of_unit(self.unit(field)),
            unit => Some(size_of_unit(unit).ok_or_else(misfit)?),
        };
        let unit = stated_unit.unwrap_or(Bytes::mib(1));
        // nvidia-smi writes whole MiB, and no card holds a thousand GiB.
        let may_have_decimals =
            unit > Bytes::mib(1) || self.layout.decimal_mark.map(Mark::Ambiguous) == Some(number.mark);
        let count = if may_have_decimals { number.value } else { number.value_if_whole() };
        let size = Bytes((count * unit.0 as f64).round() as u64);
        match stated_unit {
            None if size >= MAX_SIZE || count.fract() != 0.0 => Err(Flaw::Unit(excerpt(cell))),
            Some(_) if size >= MAX_SIZE => Err(misfit()),
            _ => Ok(Some(size)),
        }
    }

    fn sensors(&self) -> Sensors {
        let number = |field| Number::parse(self.cell(field)?);
        let rounded = |value: f64| value.round() as u32;
        Sensors {
            percent: number(Field::Utilization).map(|percent| rounded(percent.value)).filter(|&percent| percent <= 100),
            milliwatts: number(Field::Power).map(|power| rounded(self.milliwatts(&power))),
            celsius: number(Field::Temperature).map(|celsius| rounded(celsius.value)),
            ..Sensors::default()
        }
    }

    fn milliwatts(&self, power: &Number) -> f64 {
        match (power.unit, self.unit(Field::Power)) {
            ("mW", _) | ("", "mw") => power.value_if_whole(),
            // A card draws more than 2 W, so `1.050` is a thousand and fifty.
            _ if power.value < 2.0 => power.value_if_whole() * 1e3,
            _ => power.value * 1e3,
        }
    }
}
