//! One pass over a log: gathers its rows into ticks, and hands each tick over as records.

use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::MAX_PROCESSES;
use super::cells::{is_unknown, number};
use super::clock::Clock;
use super::columns::Field;
use super::dialect::Dialect;
use super::gpus::Gpus;
use super::lines::Line;
use super::remarks::{Remarks, Tail};
use super::rows::{Parsed, Parser, Row};
use super::time::SECOND;
use crate::input::ReadError;
use crate::recording::{Entry, MAX_GPUS, Owner, ProcessList, Record, Sensors, Stop};
use crate::{Bytes, Nanos};

/// The processes of one tick are listed within this time of each other.
const ONE_LIST: i64 = SECOND / 20;

#[derive(Clone, Copy, Default)]
struct Reading {
    t: Nanos,
    used: Option<Bytes>,
    free: Option<Bytes>,
    sensors: Sensors,
}

pub struct Ticks<'a> {
    dialect: &'a Dialect,
    each: &'a mut dyn FnMut(Record),
    parser: Parser,
    clock: Clock,
    gpus: Gpus,
    remarks: Remarks,
    /// The current tick: when and on which line it began, its rows, each GPU's reading, and its processes.
    began: (Nanos, u64),
    rows: usize,
    readings: Vec<Option<Reading>>,
    listed: HashSet<(usize, u64)>,
    entries: Vec<(usize, Entry)>,
    /// A header has come since the latest row.
    headed: bool,
    last_cell: String,
}

impl<'a> Ticks<'a> {
    pub fn new(dialect: &'a Dialect, each: &'a mut dyn FnMut(Record)) -> Self {
        each(Record::Start { t: Nanos::ZERO });
        Self {
            dialect,
            each,
            parser: Parser::new(dialect.layout.clone()),
            clock: Clock::default(),
            gpus: Gpus::default(),
            remarks: Remarks::default(),
            began: (Nanos::ZERO, 0),
            rows: 0,
            readings: Vec::new(),
            listed: HashSet::new(),
            entries: Vec::new(),
            headed: false,
            last_cell: String::new(),
        }
    }

    pub fn line(&mut self, line: Line) -> Result<(), ReadError> {
        match self.parser.parse(line)? {
            Parsed::Row(row) => {
                if !line.ended {
                    self.remarks.tail = self.judge_tail(&row, self.parser.last_cell(line.text));
                }
                if self.remarks.tail != Tail::Cut {
                    self.row(&row, line)?;
                }
            }
            Parsed::Lost(_) if !line.ended => self.remarks.tail = Tail::Cut,
            Parsed::Lost(_) => self.remarks.skip(line.number, line.text, 1, true),
            Parsed::Text => self.remarks.skip(line.number, line.text, 1, false),
            Parsed::Header => self.headed = true,
            Parsed::Decoration => {}
        }
        Ok(())
    }

    /// Judges a row without a line end by its last cell, and by the same cell of the row before.
    fn judge_tail(&mut self, row: &Row, cell: &str) -> Tail {
        let unit = |cell| number(cell).map(|number| number.unit);
        let cut_if = |cut| if cut { Tail::Cut } else { Tail::Whole };
        match self.parser.layout.columns.last() {
            _ if self.last_cell.is_empty() || (!cell.is_empty() && is_unknown(cell)) => Tail::Whole,
            _ if cell.is_empty() || cell.starts_with('[') => Tail::Cut,
            Some(Field::Time) => cut_if(cell.len() < self.last_cell.len()),
            Some(Field::Uuid | Field::Bus | Field::Serial | Field::Host | Field::Name) => {
                cut_if(self.gpus.begins_a_name(cell))
            }
            Some(Field::Process) => Tail::Whole,
            _ if unit(&self.last_cell).is_some_and(|unit| !unit.is_empty()) => {
                cut_if(unit(cell).zip(unit(&self.last_cell)).is_some_and(|(now, before)| now.len() < before.len()))
            }
            Some(Field::Used | Field::Peak) if unit(cell) == Some("") => {
                // A bare number may have lost digits, unless it stood still or one more would not fit on the card.
                let gpu = self.gpus.find(row, row.index).map(|slot| &self.gpus.all[slot]);
                let (used, least) = (row.used.unwrap_or_default(), gpu.and_then(|gpu| gpu.least).unwrap_or_default());
                let still = gpu.and_then(|gpu| gpu.latest).is_some_and(|(before, _)| before == used);
                match still || row.total.is_some_and(|total| used.times(10.0) > total) {
                    true => Tail::Whole,
                    false if used.times(5.0) < least && row.pid.is_none() => Tail::Cut,
                    false => Tail::Unsure,
                }
            }
            _ => Tail::Whole,
        }
    }

    fn row(&mut self, row: &Row, line: Line) -> Result<(), ReadError> {
        let past = |limit: String| ReadError::Limit { line: line.number, limit };
        let time = row.stamp.and_then(|stamp| Some((stamp.read(self.dialect.order)?, stamp.cycle)));
        let step = time.map(|(time, cycle)| self.clock.step(time, cycle));
        let of_processes = self.dialect.layout.columns.of_processes();
        let pause = self.dialect.bursts.map(|bursts| bursts.pause).or(of_processes.then_some(ONE_LIST));
        let paused = pause.is_some_and(|pause| step.map_or(self.headed, |step| step.saturating_abs() > pause));
        if paused || self.dialect.bursts.is_some_and(|bursts| self.rows == bursts.gpus) {
            self.close(false);
        }
        let index = row.index.or(self.dialect.bursts.map(|_| self.rows as u32));
        let known = self.gpus.find(row, index);
        let slot = known.or_else(|| self.gpus.add(index)).ok_or_else(|| past(format!("{MAX_GPUS} GPUs")))?;
        self.readings.resize(self.gpus.all.len(), None);

        let name = self.parser.cell(line.text, Field::Process);
        let by_name = || BuildHasherDefault::<DefaultHasher>::default().hash_one(name);
        let process = of_processes.then(|| (slot, row.pid.map_or_else(by_name, u64::from)));
        // Processes of one name are told apart only by the time.
        let repeats = |process| self.listed.contains(&process) && (row.pid.is_some() || step.is_none());
        if process.map_or(self.readings[slot].is_some(), repeats) {
            self.remarks.shared_times |= step == Some(0);
            self.close(false);
        }
        self.listed.extend(process);
        if self.listed.len() > MAX_PROCESSES {
            return Err(past(format!("{MAX_PROCESSES} processes at a time")));
        }

        let t = match time.zip(step) {
            Some(((time, _), step)) => self.clock.advance(time, step, self.began.0, known.is_none()),
            None => Nanos(self.remarks.ticks.saturating_mul(SECOND as u64)).max(self.began.0),
        };
        if self.rows == 0 {
            self.clock.interval = (t - self.began.0).0 as i64;
            self.remarks.longest_gap = self.remarks.longest_gap.max(t - self.began.0);
            self.began = (t, line.number);
        }
        self.remarks.untimed |= time.is_none();
        self.remarks.span = self.remarks.span.max(t);
        if self.remarks.ticks == 0
            && let Some(version) = self.parser.cell(line.text, Field::Driver).filter(|version| !is_unknown(version))
        {
            (self.each)(Record::Driver { version: super::rows::excerpt(version) });
        }

        let gpu = &mut self.gpus.all[slot];
        gpu.learn(row);
        match (row.used, row.pid) {
            (Some(bytes), pid) if of_processes => {
                if let (Some(pid), Some(name)) = (pid, name) {
                    (self.each)(Record::Process { pid, name: super::gpus::clipped(name).into() });
                }
                let entry = Entry { pid: pid.unwrap_or(0), bytes: Some(bytes), shared: None, owner: Owner::Tree };
                self.entries.push((slot, entry));
            }
            (Some(_), _) => {}
            (None, _) => {
                let cell = |field| self.parser.cell(line.text, field);
                gpu.lacks_memory(cell(Field::Used).or(cell(Field::Free)).unwrap_or_default());
            }
        }
        let rest = row.total.zip(row.used).zip(row.reserved).map(|((total, used), reserved)| total - used - reserved);
        let reading =
            self.readings[slot].get_or_insert(Reading { t, used: None, free: row.free.or(rest), sensors: row.sensors });
        reading.used = row.used.map(|used| used + reading.used.unwrap_or_default()).or(reading.used);
        (self.rows, self.headed) = (self.rows + 1, false);
        self.last_cell.clear();
        self.last_cell += self.parser.last_cell(line.text);
        Ok(())
    }

    fn close(&mut self, last: bool) {
        let rows = std::mem::take(&mut self.rows);
        if rows == 0 {
            return;
        } else if !last && self.dialect.bursts.is_some_and(|bursts| rows < bursts.gpus) {
            // Nothing says which GPU is missing.
            self.remarks.skip(self.began.1, "a tick without a row for each GPU", rows as u64, true);
            return self.readings.fill(None);
        }
        self.remarks.ticks += 1;
        if !self.listed.is_empty() {
            self.listed.clear();
            let absent =
                self.readings.iter_mut().zip(&self.gpus.all).filter(|(now, gpu)| now.is_none() && gpu.latest.is_some());
            for (reading, _) in absent.filter(|_| !last) {
                *reading = Some(Reading { t: self.began.0, used: Some(Bytes::ZERO), ..Reading::default() });
            }
        }
        // Falls go first, so that the sum over all GPUs never passes through a figure that no tick had.
        for rises in [false, true] {
            for (slot, (reading, gpu)) in self.readings.iter_mut().zip(&mut self.gpus.all).enumerate() {
                let before = gpu.latest.map(|(used, _)| used);
                let Some(Reading { t, used, free, sensors }) = reading.take_if(|now| rises || now.used < before) else {
                    continue;
                };
                let t = gpu.latest.map_or(t, |(_, then)| t.max(then));
                if let Some(used) = used {
                    if self.dialect.layout.columns.of_processes() {
                        let entries =
                            self.entries.extract_if(.., |listed| listed.0 == slot).map(|(_, entry)| entry).collect();
                        let list = ProcessList { t, gpu: slot, before: None, after: None, entries, counters: None };
                        (self.each)(Record::List(list));
                    } else {
                        (self.each)(Record::Card { t, gpu: slot, used, free });
                    }
                    (gpu.latest, gpu.least) = (Some((used, t)), Some(gpu.least.map_or(used, |least| least.min(used))));
                }
                if sensors != Sensors::default() {
                    (self.each)(Record::Sensors { t, gpu: slot, values: sensors });
                }
            }
        }
    }

    pub fn finish(mut self) -> Remarks {
        self.close(true);
        self.gpus.all.iter().for_each(|gpu| (self.each)(Record::Gpu(gpu.identity.clone())));
        let t = self.remarks.span;
        (self.each)(Record::Stop(Stop { t, ..Stop::default() }));
        (self.each)(Record::End { t });
        Remarks {
            dialect: self.dialect.clone(),
            gpus: self.gpus.all,
            clock: self.clock,
            last_tick: self.began.0,
            ..self.remarks
        }
    }
}
