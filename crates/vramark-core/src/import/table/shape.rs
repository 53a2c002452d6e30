//! What a line of nvidia-smi's table is.
//!
//! Widths and headings change with the driver, so a line is known by the shape of its cells:
//!
//! ```text
//! | NVIDIA-SMI 550.54     Driver Version: 550.54     CUDA Version: 12.4    |   the banner
//! |   0  NVIDIA A100         On  |  00000000:01:00.0 Off |               0 |   a GPU's title
//! | N/A  41C  P0     90W / 300W  |     500MiB / 40960MiB |   55%   Default |   its figures
//! |  0   2   0   0  |      380MiB / 20096MiB  | 42    0 |  3  0  2  0  0   |   a MIG instance
//! |                 |        2MiB / 32767MiB  |         |                  |   its BAR1 memory
//! |    0   N/A  N/A      4242      C   python                       490MiB |   a process
//! ```

use crate::Bytes;
use crate::import::lines::excerpt;
use crate::import::reading::{GpuId, Process, Reading, clipped};
use crate::import::time::{DateOrder, Stamp};
use crate::recording::Sensors;

/// A longer line is no part of a table, whatever a logger has put before it.
const MAX_WIDTH: usize = 4096;
/// What follows a GPU's name: its persistence mode or, on Windows, its driver model.
const MODES: [&str; 6] = ["On", "Off", "N/A", "TCC", "WDDM", "MCDM"];
const PROCESS_TYPES: [&str; 7] = ["C", "G", "C+G", "M", "M+C", "M+G", "O"];
/// Unlike a job's own errors, these stand where a table, or a GPU in it, should have been.
const DRIVER_ERRORS: [&str; 4] = [
    "NVIDIA-SMI has failed",
    "Failed to initialize NVML",
    "Unable to determine the device handle",
    "No devices were found",
];

pub enum Shape {
    Date(Stamp),
    Banner {
        driver: Option<String>,
    },
    Title(GpuId),
    Figures(Box<Reading>),
    InstancesHeading,
    Instance {
        place: Place,
        mig: u32,
        memory: Box<Reading>,
    },
    ProcessesHeading,
    Process {
        place: Place,
        process: Process,
    },
    Border,
    /// It has a size and a bar, but not a whole line's cells.
    Fragment,
    DriverError,
    Other,
}

/// A GPU, or a MIG instance of it.
#[derive(Clone, Copy, PartialEq)]
pub struct Place {
    pub gpu: u32,
    /// What the table calls `GI ID`.
    pub gpu_instance: Option<u32>,
}

impl Shape {
    pub fn of(text: &str) -> Self {
        if is_banner(text) {
            let after_version = text.split_once("Version:").map_or("", |(_, rest)| rest);
            Self::Banner { driver: after_version.split_whitespace().next().map(excerpt) }
        } else if DRIVER_ERRORS.iter().any(|error| text.contains(error)) {
            Self::DriverError
        } else if let Some(date) = date_at_end(text) {
            Self::Date(date)
        } else if text.contains("--+") {
            Self::Border
        } else if text.contains("| MIG devices:") {
            Self::InstancesHeading
        } else if text.contains("| Processes:") || text.contains("| Compute processes:") {
            Self::ProcessesHeading
        } else if text.contains('|') && text.len() < MAX_WIDTH {
            Self::by_cells(text)
        } else {
            Self::Other
        }
    }

    /// Cells are counted from the last bar, since a logger may have put something around them.
    fn by_cells(text: &str) -> Self {
        let mut cells: Vec<Vec<&str>> = text.split('|').map(|cell| cell.split_whitespace().collect()).collect();
        cells.pop();
        let known = title(&cells).or_else(|| figures(&cells)).or_else(|| instance(&cells)).or_else(|| process(&cells));
        match known {
            Some(shape) => shape,
            None if text.contains("MiB") && !is_bar1(&cells) => Self::Fragment,
            None => Self::Other,
        }
    }
}

pub fn is_banner(text: &str) -> bool {
    text.contains("| NVIDIA-SMI ")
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

fn title(cells: &[Vec<&str>]) -> Option<Shape> {
    let [.., title, bus_and_display, _] = cells else { return None };
    let bus = match bus_and_display[..] {
        [bus, _] if is_bus_id(bus) || bus == "N/A" => bus,
        _ => return None,
    };
    let (index, name) = match &title[..] {
        [index, name @ .., mode] if MODES.contains(mode) => (index, name),
        [index, name @ ..] => (index, name),
        [] => return None,
    };
    Some(Shape::Title(GpuId {
        index: Some(gpu_index(index)?),
        bus: Some(clipped(bus)),
        name: Some(clipped(&name.join(" "))),
        ..GpuId::default()
    }))
}

/// `0000:01:00.0` or `00000000:01:00.0`, and not a time of day.
fn is_bus_id(word: &str) -> bool {
    matches!(word.find(':'), Some(4 | 8)) && word.matches(':').count() == 2
}

/// The oldest drivers put a dot after it.
fn gpu_index(word: &str) -> Option<u32> {
    word.trim_end_matches('.').parse().ok()
}

fn figures(cells: &[Vec<&str>]) -> Option<Shape> {
    let [.., sensors, memory, load] = cells else { return None };
    let [fan_to_power @ .., "/", power_cap] = &sensors[..] else { return None };
    if !power_cap.ends_with('W') && !matches!(*power_cap, "N/A" | "ERR!") {
        return None;
    }
    let sensors = Sensors {
        percent: first_in_unit(load, '%'),
        milliwatts: first_in_unit(fan_to_power, 'W').map(|watts| watts.saturating_mul(1000)),
        celsius: first_in_unit(fan_to_power, 'C'),
        ..Sensors::default()
    };
    Some(Shape::Figures(Box::new(Reading { sensors, ..reading_of(memory) })))
}

fn first_in_unit(words: &[&str], unit: char) -> Option<u32> {
    words.iter().find_map(|word| word.strip_suffix(unit)?.parse().ok())
}

/// `memory` is `500MiB / 24576MiB`, or something like `Not Supported`. The oldest drivers give a share first.
fn reading_of(memory: &[&str]) -> Reading {
    let (used, total): (Option<Bytes>, Option<Bytes>) = match memory {
        [used, "/", total] => (used.parse().ok(), total.parse().ok()),
        [share, used, "/", total] if share.ends_with('%') => (used.parse().ok(), total.parse().ok()),
        _ => (None, None),
    };
    let placeholders = if used.is_none() { vec![excerpt(&memory.join(" "))] } else { Vec::new() };
    Reading { used, total, placeholders, ..Reading::default() }
}

fn instance(cells: &[Vec<&str>]) -> Option<Shape> {
    let [.., ids, memory, _, _] = cells else { return None };
    let [gpu, gpu_instance, _compute_instance, mig] = ids[..] else { return None };
    if !memory.contains(&"/") {
        return None;
    }
    let place = Place { gpu: gpu_index(gpu)?, gpu_instance: Some(gpu_instance.parse().ok()?) };
    Some(Shape::Instance { place, mig: mig.parse().ok()?, memory: Box::new(reading_of(memory)) })
}

fn is_bar1(cells: &[Vec<&str>]) -> bool {
    matches!(cells, [.., ids, _memory, processors, _] if ids.is_empty() && processors.is_empty())
}

/// Old drivers give no instance, and the oldest no type.
fn process(cells: &[Vec<&str>]) -> Option<Shape> {
    let (gpu, gpu_instance, pid, name, used) = match &cells.last()?[..] {
        [gpu, instance, _, pid, kind, name @ .., used] if PROCESS_TYPES.contains(kind) => {
            (gpu, instance.parse().ok(), pid, name, used)
        }
        [gpu, pid, kind, name @ .., used] if PROCESS_TYPES.contains(kind) => (gpu, None, pid, name, used),
        [gpu, pid, name @ .., used] => (gpu, None, pid, name, used),
        _ => return None,
    };
    let place = Place { gpu: gpu_index(gpu)?, gpu_instance };
    let name = Some(clipped(&name.join(" ")));
    Some(Shape::Process {
        place,
        process: Process { pid: Some(pid.parse().ok()?), name, used: Some(used.parse().ok()?) },
    })
}
