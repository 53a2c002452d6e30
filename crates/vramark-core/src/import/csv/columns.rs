//! What each column holds, from a header or from `--columns`.

use std::collections::BTreeMap;

use csv::StringRecord;

use super::cells::{Separator, Splitter, bare};
use super::number::size_of_unit;

/// Longer cells are not worth looking up.
const MAX_HEADING_BYTES: usize = 100;
const OTHER_UNITS: [&str; 9] = ["w", "mw", "c", "s", "ms", "sec", "pct", "percent", "utc"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Field {
    Time,
    Date,
    Host,
    Index,
    Uuid,
    Bus,
    Serial,
    GpuName,
    /// nvidia-smi calls both a GPU's name and a process's `name`. The other columns settle which it is.
    Name,
    Driver,
    Used,
    Peak,
    Total,
    Free,
    Reserved,
    Utilization,
    Power,
    Temperature,
    Pid,
    ProcessName,
}

impl Field {
    /// By nvidia-smi's names and what people type for them, in lower case and without punctuation.
    fn named(name: &str) -> Option<Self> {
        Some(match name {
            "timestamp" | "time" | "datetime" | "ts" | "t" | "epoch" | "unixtime" => Self::Time,
            "elapsed" | "elapsedtime" | "seconds" | "zeit" | "uhrzeit" | "zeitstempel" => Self::Time,
            "date" | "datum" => Self::Date,
            "host" | "hostname" | "node" => Self::Host,
            "index" | "idx" | "gpu" | "id" | "gpuid" | "device" | "deviceid" => Self::Index,
            "uuid" => Self::Uuid,
            "pcibusid" | "busid" => Self::Bus,
            "serial" => Self::Serial,
            "gpuname" | "model" => Self::GpuName,
            "name" => Self::Name,
            "driverversion" => Self::Driver,
            "memoryused" | "usedmemory" | "usedgpumemory" | "memoryusage" | "memoryuseddedicated" => Self::Used,
            "memused" | "usedmem" | "used" | "vramused" | "fbused" => Self::Used,
            "memorypeak" => Self::Peak,
            "memorytotal" | "totalmemory" | "memtotal" | "totalmem" | "total" | "vramtotal" | "fbtotal" => Self::Total,
            "memoryfree" | "freememory" | "memfree" | "freemem" | "free" | "vramfree" | "fbfree" => Self::Free,
            "memoryreserved" => Self::Reserved,
            "utilizationgpu" | "utilisationgpu" | "utilization" | "utilisation" => Self::Utilization,
            "util" | "utilgpu" => Self::Utilization,
            "powerdraw" | "power" | "powerdrawinstant" | "powerdrawaverage" => Self::Power,
            "temperaturegpu" | "temperature" | "temp" => Self::Temperature,
            "pid" => Self::Pid,
            "processname" | "process" => Self::ProcessName,
            _ => return None,
        })
    }
}

#[derive(Clone)]
pub struct Column {
    pub at: usize,
    /// In lower case; empty if the heading gives none.
    pub unit: String,
}

#[derive(Clone, Default)]
pub struct Columns {
    pub separator: Separator,
    /// Without nameless columns at the end.
    pub width: usize,
    pub has_several_used: bool,
    pub fields: BTreeMap<Field, Column>,
}

impl Columns {
    pub fn named(headings: &[&str], separator: Separator) -> Self {
        let width = headings.iter().rposition(|heading| !heading.is_empty()).map_or(0, |last| last + 1);
        let mut columns = Self { separator, width, ..Self::default() };
        for (at, heading) in headings.iter().enumerate() {
            if let Some((field, unit)) = recognise(heading) {
                columns.has_several_used |= field == Field::Used && columns.has(field);
                columns.fields.entry(field).or_insert(Column { at, unit });
            }
        }
        columns.rename(Field::Date, Field::Time);
        let has_process_field = headings.iter().any(|heading| matches!(*heading, "used_gpu_memory" | "used_memory"));
        if columns.has(Field::Pid) || (has_process_field && !columns.has_card_field()) {
            columns.rename(Field::Name, Field::ProcessName);
        }
        columns.rename(Field::Name, Field::GpuName);
        columns
    }

    /// The columns that a line names, if it is a header. The separator is the one that gives the most fields.
    pub fn of_header(line: &str, splitter: &mut Splitter) -> Option<Self> {
        let candidates = Separator::ALL.into_iter().filter_map(|separator| {
            let mut cells = StringRecord::new();
            splitter.split(line, separator, &mut cells);
            let headings: Vec<&str> = cells.iter().map(bare).collect();
            let columns = Self::named(&headings, separator);
            let has_values = headings.iter().any(|heading| heading.starts_with(|c: char| c.is_ascii_digit()));
            let is_header = columns.fields.len() > 1 || (columns.has(Field::Used) && !has_values);
            is_header.then_some(columns)
        });
        candidates.max_by_key(|columns| columns.fields.len())
    }

    /// Takes the column of `from` for `to`, unless `to` has one.
    fn rename(&mut self, from: Field, to: Field) {
        if !self.has(to)
            && let Some(column) = self.fields.remove(&from)
        {
            self.fields.insert(to, column);
        }
    }

    pub fn has(&self, field: Field) -> bool {
        self.fields.contains_key(&field)
    }

    pub fn has_any(&self, fields: &[Field]) -> bool {
        fields.iter().any(|&field| self.has(field))
    }

    pub fn has_memory(&self) -> bool {
        self.has_any(&[Field::Used, Field::Peak]) || (self.has(Field::Total) && self.has(Field::Free))
    }

    /// Whether there is a field that a query of processes cannot give.
    fn has_card_field(&self) -> bool {
        self.has_any(&[Field::Index, Field::Total, Field::Free, Field::Utilization, Field::Power, Field::Temperature])
    }

    /// Rows are processes, as from `--query-compute-apps`.
    pub fn are_of_processes(&self) -> bool {
        self.has_any(&[Field::Pid, Field::ProcessName])
    }

    pub fn identify_gpus(&self) -> bool {
        self.has_any(&[Field::Index, Field::Uuid, Field::Bus, Field::Serial])
    }

    pub fn last_field(&self) -> Option<Field> {
        self.fields.iter().find(|(_, column)| column.at + 1 == self.width).map(|(&field, _)| field)
    }

    /// Whether each field that both name is in the same place.
    pub fn agree_with(&self, other: &Self) -> bool {
        let agrees = |(field, own): (&Field, &Column)| other.fields.get(field).is_none_or(|its| its.at == own.at);
        self.width == other.width && self.fields.iter().all(agrees)
    }

    /// Takes the separator of `header`, and the units that it gives and this does not.
    pub fn completed_by(mut self, header: &Self) -> Self {
        for column in self.fields.values_mut().filter(|column| column.unit.is_empty()) {
            if let Some(headed) = header.fields.values().find(|headed| headed.at == column.at) {
                column.unit = headed.unit.clone();
            }
        }
        Self { separator: header.separator, ..self }
    }
}

/// The field and the unit in a heading such as `memory.used [MiB]`, `Memory Used (MB)` or `gpu_mem_used_mib`.
fn recognise(heading: &str) -> Option<(Field, String)> {
    if heading.len() >= MAX_HEADING_BYTES {
        return None;
    }
    let heading = heading.to_lowercase();
    let (name, unit) = split_off_unit(&heading);
    let name: String = name.chars().filter(|c| c.is_alphanumeric()).collect();
    let unit = unit.replace(' ', "");
    match Field::named(&name).or_else(|| Field::named(name.strip_prefix("gpu")?))? {
        Field::Index if unit == "%" => Some((Field::Utilization, unit)),
        // A share of the memory is no size.
        Field::Used | Field::Peak | Field::Total | Field::Free if !unit.is_empty() && size_of_unit(&unit).is_none() => {
            None
        }
        field => Some((field, unit)),
    }
}

fn split_off_unit(heading: &str) -> (&str, &str) {
    if let Some((name, unit)) = heading.split_once('[').or(heading.split_once('(')) {
        return (name, unit.trim_matches([']', ')', ' ']));
    }
    match heading.rsplit_once([' ', '_', '.']) {
        Some((name, unit)) if size_of_unit(unit).is_some() || OTHER_UNITS.contains(&unit) => (name, unit),
        _ if heading.contains('%') => (heading, "%"),
        _ => (heading, ""),
    }
}
