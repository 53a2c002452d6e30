//! Reads the table that nvidia-smi prints without arguments, from among any other output.
//!
//! Its widths and headings change with the driver, so a line is known by the shape of its cells:
//!
//! ```text
//! | NVIDIA-SMI 550.54     Driver Version: 550.54     CUDA Version: 12.4    |   the banner
//! |   0  NVIDIA A100         On  |  00000000:01:00.0 Off |               0 |   a GPU's title
//! | N/A  41C  P0     90W / 300W  |     500MiB / 40960MiB |   55%   Default |   its figures
//! |  0   2   0   0  |      380MiB / 20096MiB  | 42    0 |  3  0  2  0  0   |   a MIG instance
//! |    0   N/A  N/A      4242      C   python                       490MiB |   a process
//! ```

use std::collections::BTreeMap;
use std::io::BufRead;

use super::error::{LogError, MAX_PROCESSES, check_limit};
use super::gpu::Subject;
use super::lines::{Line, Lines, excerpt};
use super::reading::{GpuId, Process, Reading, clipped, host_of_label};
use super::recorder::Recorder;
use super::time::{DateOrder, Stamp};
use crate::input::{ReadError, Replayed};
use crate::recording::{MAX_GPUS, Record, Sensors};
use crate::warning::WhyUntimed;

/// A longer line is no part of a table, whatever a logger has put before it.
const MAX_WIDTH: usize = 4096;
/// What follows a GPU's name: its persistence mode or, on Windows, its driver model.
const MODES: [&str; 6] = ["On", "Off", "N/A", "TCC", "WDDM", "MCDM"];
const PROCESS_TYPES: [&str; 7] = ["C", "G", "C+G", "M", "M+C", "M+G", "O"];
const DRIVER_ERRORS: [&str; 4] = [
    "NVIDIA-SMI has failed",
    "Failed to initialize NVML",
    "Unable to determine the device handle",
    "No devices were found",
];

pub fn is_banner(text: &str) -> bool {
    text.contains("| NVIDIA-SMI ")
}

pub fn count(lines: Lines<impl BufRead>) -> Result<usize, ReadError> {
    lines.map(|line| Ok(usize::from(is_banner(&line?.text)))).sum()
}

pub fn replay(lines: Lines<impl BufRead>, each: &mut dyn FnMut(Record)) -> Result<Replayed, ReadError> {
    let mut recorder = Recorder::new(Subject::Cards, each);
    // Any `word: ` looks like a label, so a host exists only from its first banner on.
    let mut hosts: BTreeMap<Option<String>, Host> = BTreeMap::new();
    let mut latest_date = None;
    for line in lines {
        let line = line?;
        let (label, text) = line.split_label();
        let name = label.map(host_of_label);
        let date = date_at_end(text);
        latest_date = date.or(latest_date);
        if is_banner(text) {
            check_limit(hosts.len(), MAX_GPUS, "hosts", line.number)?;
            let host = hosts.entry(name.clone()).or_default();
            host.end_table(&mut recorder)?;
            host.table = Some(Table::new(name, host.date.take().or(latest_date), text));
        } else if is_driver_error(text) {
            recorder.lose(line.number, &line.text);
        } else if let Some(host) = hosts.get_mut(&name) {
            host.date = date.or(host.date);
            host.read(&line, text.trim(), &mut recorder)?;
        }
    }
    for host in hosts.values_mut() {
        host.finish(&mut recorder)?;
    }
    if recorder.gpus.is_empty() {
        return Err(LogError::EmptyTable.into());
    }
    Ok(recorder.finish(WhyUntimed::TableWithoutDate, Vec::new()))
}

/// `watch`, or a progress bar, may have left text before nvidia-smi's `Mon Mar  2 09:00:00 2026`.
fn date_at_end(text: &str) -> Option<Stamp> {
    let mut words = text.split_whitespace().rev();
    let (year, time, day, month) = (words.next()?, words.next()?, words.next()?, words.next()?);
    if year.len() != 4 || !time.contains(':') {
        return None;
    }
    Stamp::parse(&format!("{day}-{month}-{year} {time}"), DateOrder::DayFirst)
}

/// Unlike a job's own errors, these stand where a table, or a GPU in it, should have been.
fn is_driver_error(text: &str) -> bool {
    DRIVER_ERRORS.iter().any(|error| text.trim_start().starts_with(error))
}

#[derive(Default)]
struct Host {
    /// The date for its next table.
    date: Option<Stamp>,
    table: Option<Table>,
    /// Its tables run to the end of their processes. `nvidia-smi | head` gives ones that do not.
    prints_whole_tables: bool,
}

impl Host {
    fn read(&mut self, line: &Line, text: &str, recorder: &mut Recorder) -> Result<(), ReadError> {
        let Some(table) = &mut self.table else { return Ok(()) };
        let is_border = text.ends_with("-+");
        if is_border && table.in_processes {
            self.prints_whole_tables = true;
            return self.end_table(recorder);
        }
        table.is_cut = !line.has_line_end && !is_border;
        table.read(line, text, recorder)
    }

    fn end_table(&mut self, recorder: &mut Recorder) -> Result<(), ReadError> {
        let Some(mut table) = self.table.take() else { return Ok(()) };
        table.lose_title(recorder);
        // As in a measurement, a GPU's MIG instances stand in its place.
        for card in table.cards.into_iter().filter(|card| !card.has_instances) {
            recorder.add(card.reading)?;
        }
        Ok(())
    }

    fn finish(&mut self, recorder: &mut Recorder) -> Result<(), ReadError> {
        if let Some(table) = &mut self.table
            && (table.title.take().is_some() || table.is_cut || self.prints_whole_tables)
        {
            recorder.cut_short();
            // The cut may have taken the MIG instances that would have stood in a GPU's place.
            table.cards.retain(|card| !self.prints_whole_tables || recorder.find(&card.reading.gpu).is_some());
        }
        self.end_table(recorder)
    }
}

struct Table {
    /// What all its readings share.
    common: Reading,
    /// A GPU whose line of figures comes next.
    title: Option<Reading>,
    cards: Vec<Card>,
    in_processes: bool,
    /// The log ends in the middle of one of its lines.
    is_cut: bool,
}

/// A GPU or a MIG instance.
struct Card {
    reading: Reading,
    /// What the table calls `GI ID`.
    gpu_instance: Option<u32>,
    has_instances: bool,
}

impl Table {
    fn new(host: Option<String>, time: Option<Stamp>, banner: &str) -> Self {
        let driver = banner.split_once("Version:").and_then(|(_, rest)| rest.split_whitespace().next()).map(excerpt);
        let common = Reading { time, driver, gpu: GpuId { host, ..GpuId::default() }, ..Reading::default() };
        Self { common, title: None, cards: Vec::new(), in_processes: false, is_cut: false }
    }

    /// Cells are counted from the right, since a logger may have put something before them.
    fn read(&mut self, line: &Line, text: &str, recorder: &mut Recorder) -> Result<(), ReadError> {
        let Some(text) = text.strip_suffix('|').filter(|text| text.len() < MAX_WIDTH) else { return Ok(()) };
        let cells: Vec<Vec<&str>> = text.split('|').map(|cell| cell.split_whitespace().collect()).collect();
        if let [.., cell] = &cells[..]
            && self.in_processes
        {
            self.add_process(cell, line.number)?;
        } else if text.contains("| Processes:") || text.contains("| Compute processes:") {
            self.in_processes = true;
        } else if let [.., ids, memory, _, _] = &cells[..]
            && let Some(ids) = instance_ids(ids)
        {
            self.add_instance(ids, memory);
        } else if let [.., name, bus, _] = &cells[..]
            && let Some(gpu) = self.gpu_of_title(name, bus)
        {
            self.lose_title(recorder);
            self.title = Some(Reading { line: line.number, gpu, ..self.common.clone() });
        } else if let [.., sensors, memory, load] = &cells[..]
            && sensors.contains(&"/")
            && !load.is_empty()
        {
            match self.title.take() {
                Some(title) => self.add_gpu(Reading { sensors: sensors_of(sensors, load), ..title }, memory),
                None => recorder.lose(line.number, &line.text),
            }
        }
        check_limit(self.cards.len(), MAX_GPUS, "GPUs", line.number)
    }

    fn gpu_of_title(&self, title: &[&str], bus: &[&str]) -> Option<GpuId> {
        let bus = bus.first().filter(|&&bus| bus.matches(':').count() == 2 || bus == "N/A")?;
        let (index, name) = match title {
            [index, name @ .., mode] if MODES.contains(mode) => (index, name),
            [index, name @ ..] => (index, name),
            [] => return None,
        };
        Some(GpuId {
            index: Some(index.trim_end_matches('.').parse().ok()?),
            bus: Some(clipped(bus)),
            name: Some(clipped(&name.join(" "))),
            ..self.common.gpu.clone()
        })
    }

    fn lose_title(&mut self, recorder: &mut Recorder) {
        if let Some(title) = self.title.take() {
            recorder.lose(title.line, "a GPU without its line of figures");
        }
    }

    fn add_gpu(&mut self, reading: Reading, memory: &[&str]) {
        self.cards.push(Card { reading: with_memory(reading, memory), gpu_instance: None, has_instances: false });
    }

    /// The compute instances of a GPU instance all show its memory, so only the first is kept.
    fn add_instance(&mut self, ids: InstanceIds, memory: &[&str]) {
        if self.card(ids.gpu, Some(ids.gpu_instance)).is_some() {
            return;
        }
        let mut reading = self.common.clone();
        if let Some(parent) = self.card(ids.gpu, None) {
            parent.has_instances = true;
            reading.gpu = parent.reading.gpu.clone();
        }
        reading.gpu.index = Some(ids.gpu);
        reading.gpu.mig = Some(ids.mig);
        let gpu_instance = Some(ids.gpu_instance);
        self.cards.push(Card { reading: with_memory(reading, memory), gpu_instance, has_instances: false });
    }

    /// Old drivers give no instance, and the oldest no type.
    fn add_process(&mut self, words: &[&str], line: u64) -> Result<(), ReadError> {
        let (gpu, instance, pid, name, used) = match words {
            [gpu, instance, _, pid, kind, name @ .., used] if PROCESS_TYPES.contains(kind) => {
                (gpu, instance.parse().ok(), pid, name, used)
            }
            [gpu, pid, kind, name @ .., used] if PROCESS_TYPES.contains(kind) => (gpu, None, pid, name, used),
            [gpu, pid, name @ .., used] => (gpu, None, pid, name, used),
            _ => return Ok(()),
        };
        let (Ok(gpu), Ok(pid), Ok(used)) = (gpu.trim_end_matches('.').parse(), pid.parse(), used.parse()) else {
            return Ok(());
        };
        let Some(card) = self.card(gpu, instance) else { return Ok(()) };
        let processes = &mut card.reading.processes;
        processes.push(Process { pid: Some(pid), name: Some(clipped(&name.join(" "))), used: Some(used) });
        check_limit(processes.len(), MAX_PROCESSES, "processes at a time", line)
    }

    fn card(&mut self, gpu: u32, gpu_instance: Option<u32>) -> Option<&mut Card> {
        self.cards.iter_mut().find(|card| card.reading.gpu.index == Some(gpu) && card.gpu_instance == gpu_instance)
    }
}

struct InstanceIds {
    gpu: u32,
    gpu_instance: u32,
    mig: u32,
}

fn instance_ids(words: &[&str]) -> Option<InstanceIds> {
    let [gpu, gpu_instance, _compute_instance, mig] = words else { return None };
    Some(InstanceIds { gpu: gpu.parse().ok()?, gpu_instance: gpu_instance.parse().ok()?, mig: mig.parse().ok()? })
}

/// `memory` is `500MiB / 24576MiB`, or something like `Not Supported`.
fn with_memory(mut reading: Reading, memory: &[&str]) -> Reading {
    if let [.., used, "/", total] = memory {
        reading.used = used.parse().ok();
        reading.total = total.parse().ok();
    }
    if reading.used.is_none() {
        reading.placeholders.push(excerpt(&memory.join(" ")));
    }
    reading
}

/// The first number in watts is the draw, and the first percentage of `load` the utilisation.
fn sensors_of(words: &[&str], load: &[&str]) -> Sensors {
    let first = |words: &[&str], unit| words.iter().find_map(|word| word.strip_suffix(unit)?.parse::<u32>().ok());
    let before_cap = words.split(|&word| word == "/").next().unwrap_or_default();
    Sensors {
        percent: first(load, '%'),
        milliwatts: first(before_cap, 'W').map(|watts| watts.saturating_mul(1000)),
        celsius: first(words, 'C'),
        ..Sensors::default()
    }
}
