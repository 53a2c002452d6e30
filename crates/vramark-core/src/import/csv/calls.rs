//! Gathers the rows of one call of nvidia-smi, where a row alone is not a reading of a known GPU.

use std::collections::HashSet;

use jiff::SignedDuration;

use super::trial::Bursts;
use crate::Bytes;
use crate::import::clock::JITTER;
use crate::import::error::{MAX_PROCESSES, check_limit};
use crate::import::reading::{Process, Reading};
use crate::import::recorder::Recorder;
use crate::import::time::Stamp;
use crate::input::ReadError;
use crate::recording::MAX_GPUS;

/// The current call on one host.
#[derive(Default)]
pub struct Call {
    /// One for each GPU.
    readings: Vec<Reading>,
    listed: HashSet<Listed>,
    rows_in_list: usize,
    latest_time: Option<Stamp>,
    /// A header has come since the latest row.
    pub follows_header: bool,
}

/// A process on the GPU at a place in `readings`.
#[derive(PartialEq, Eq, Hash)]
enum Listed {
    Pid { place: usize, pid: u32 },
    Name { place: usize, name: Option<String> },
}

impl Call {
    /// The index that a row would get by its place in the burst.
    pub fn next_index(&self) -> u32 {
        self.readings.len() as u32
    }

    pub fn add_to_burst(&mut self, mut row: Reading, bursts: Bursts, recorder: &mut Recorder) -> Result<(), ReadError> {
        if self.begins_anew(&row, bursts.pause) {
            // Nothing says which GPU is missing.
            for stray in self.readings.drain(..) {
                recorder.include(stray.time);
                recorder.lose(stray.line, "a tick without a row for each GPU");
            }
        }
        row.gpu.index = Some(self.next_index());
        self.readings.push(row);
        if self.readings.len() == bursts.gpus {
            self.readings.drain(..).try_for_each(|reading| recorder.add(reading))?;
        }
        Ok(())
    }

    pub fn add_to_list(&mut self, row: Reading, recorder: &mut Recorder) -> Result<(), ReadError> {
        let place = self.readings.iter().position(|known| known.gpu.matches(&row.gpu)).unwrap_or(self.readings.len());
        let process = match row.processes.first() {
            Some(Process { pid: Some(pid), .. }) => Some(Listed::Pid { place, pid: *pid }),
            // Two processes can share a name, so names are gone by only where there are no times.
            Some(Process { name, .. }) if row.time.is_none() => Some(Listed::Name { place, name: name.clone() }),
            _ => None,
        };
        let repeats = process.as_ref().is_some_and(|process| self.listed.contains(process));
        if self.begins_anew(&row, JITTER) || repeats {
            self.end_list(row.time, recorder)?;
        }
        self.listed.extend(process);
        self.rows_in_list += 1;
        check_limit(self.rows_in_list, MAX_PROCESSES, "processes at a time", row.line)?;
        check_limit(place + 1, MAX_GPUS, "GPUs", row.line)?;
        match self.readings.get_mut(place) {
            None => self.readings.push(row),
            Some(idle) if idle.processes.is_empty() => *idle = row,
            Some(sum) => {
                sum.used = sum.used.into_iter().chain(row.used).reduce(|sum, used| sum + used);
                sum.placeholders.extend(row.placeholders);
                sum.processes.extend(row.processes);
            }
        }
        Ok(())
    }

    /// Each GPU stays for the next list, at `next_time`: if no process is listed on it, it holds nothing.
    fn end_list(&mut self, next_time: Option<Stamp>, recorder: &mut Recorder) -> Result<(), ReadError> {
        self.listed.clear();
        self.rows_in_list = 0;
        for reading in &mut self.readings {
            let idle =
                Reading { time: next_time, gpu: reading.gpu.clone(), used: Some(Bytes::ZERO), ..Reading::default() };
            recorder.add(std::mem::replace(reading, idle))?;
        }
        Ok(())
    }

    fn begins_anew(&mut self, row: &Reading, pause: SignedDuration) -> bool {
        let follows_header = std::mem::take(&mut self.follows_header);
        match (row.time, std::mem::replace(&mut self.latest_time, row.time)) {
            (Some(now), Some(before)) => now.since(before).abs() > pause,
            _ => follows_header,
        }
    }

    /// The log may have stopped in the middle of this call, so a GPU without a row is not known to be idle.
    pub fn finish(self, recorder: &mut Recorder) -> Result<(), ReadError> {
        let is_list = self.rows_in_list > 0;
        for reading in self.readings.into_iter().filter(|reading| !is_list || !reading.processes.is_empty()) {
            recorder.add(reading)?;
        }
        recorder.include(self.latest_time);
        Ok(())
    }
}
