//! nvidia-smi's default table. Scripts cut it up by line and by word, so everything stands where it does there.

use std::time::SystemTime;

use vramark_core::Bytes;
use vramark_core::report::layout::{clip, clip_start, pad};
use vramark_core::status::{GpuStatus, ProcessStatus};
use vramark_core::words::printable;
use vramark_probe::query::{Field, Row, Value, local_time};
use vramark_probe::sampler::Inventory;

/// What a GPU's lines are made of.
pub const FIELDS: [&str; 18] = [
    "index",
    "name",
    "persistence_mode",
    "driver_model.current",
    "pci.bus_id",
    "display_active",
    "ecc.errors.uncorrected.volatile.total",
    "ecc.mode.current",
    "fan.speed",
    "temperature.gpu",
    "pstate",
    "power.draw",
    "enforced.power.limit",
    "memory.used",
    "memory.total",
    "utilization.gpu",
    "compute_mode",
    "mig.mode.current",
];

const COLUMNS: [usize; 3] = [41, 24, 22];
/// Between the outer bars.
const WIDTH: usize = COLUMNS[0] + COLUMNS[1] + COLUMNS[2] + 2;
const UNKNOWN: &str = "N/A";

/// Callers decode the table in any code page, so what marks a cut is ASCII.
fn fit(text: &str, width: usize) -> String {
    if clip(text, width) == printable(text) { printable(text) } else { clip(text, width - 2).replace('…', "...") }
}

fn fit_end(text: &str, width: usize) -> String {
    if clip(text, width) == printable(text) {
        printable(text)
    } else {
        clip_start(text, width - 2).replace('…', "...")
    }
}

fn wide_line(text: &str) -> String {
    format!("|{}|\n", pad(text, WIDTH))
}

fn wide_rule() -> String {
    format!("+{}+\n", "-".repeat(WIDTH))
}

fn line([left, middle, right]: [&str; 3]) -> String {
    format!("|{}|{middle:>1$} |{right:>2$} |\n", pad(left, COLUMNS[0]), COLUMNS[1] - 1, COLUMNS[2] - 1)
}

fn rule(end: char, stroke: &str) -> String {
    format!("{end}{}{end}\n", COLUMNS.map(|width| stroke.repeat(width)).join("+"))
}

pub fn heading(inventory: &Inventory) -> String {
    let driver = fit(inventory.version.as_deref().unwrap_or(UNKNOWN), 14);
    let cuda = inventory.cuda_version.as_deref().unwrap_or(UNKNOWN);
    let mode = if cfg!(windows) { "Driver-Model" } else { "Persistence-M" };
    [
        local_time(SystemTime::now(), "%a %b %e %H:%M:%S %Y\n"),
        wide_rule(),
        wide_line(&format!(" NVIDIA-SMI {driver:<22} Driver Version: {driver:<14} CUDA Version: {cuda}")),
        rule('|', "-"),
        line([&format!(" GPU  Name{mode:>30}"), "Bus-Id          Disp.A", "Volatile Uncorr. ECC"]),
        line([" Fan  Temp   Perf          Pwr:Usage/Cap", "Memory-Usage", "GPU-Util  Compute M."]),
        line([" (this table is by vramark)", "", "MIG M."]),
        rule('|', "="),
    ]
    .concat()
}

/// One GPU's values, by their fields' names.
struct Cells<'a> {
    fields: &'a [&'a Field],
    row: &'a Row,
}

impl Cells<'_> {
    fn value(&self, name: &str) -> Option<&Value> {
        let position = self.fields.iter().position(|field| field.name() == name)?;
        self.row[position].as_ref().ok()
    }

    fn text(&self, name: &str, unit: &str) -> String {
        match self.value(name) {
            Some(Value::Whole(number)) => format!("{number}{unit}"),
            Some(Value::Real(number)) => format!("{number:.0}{unit}"),
            Some(Value::Text(text)) => text.clone(),
            Some(Value::Flag(_, word)) => (*word).into(),
            Some(Value::Time(_)) | None => UNKNOWN.into(),
        }
    }

    fn on_or_off(&self, name: &str) -> &'static str {
        match self.value(name) {
            Some(Value::Flag(true, _)) => "On",
            Some(Value::Flag(false, _)) => "Off",
            _ => UNKNOWN,
        }
    }

    fn mode(&self) -> String {
        if cfg!(windows) { self.text("driver_model.current", "") } else { self.on_or_off("persistence_mode").into() }
    }

    fn ecc_errors(&self) -> String {
        match self.on_or_off("ecc.mode.current") {
            "On" => self.text("ecc.errors.uncorrected.volatile.total", ""),
            off_or_unknown => off_or_unknown.into(),
        }
    }

    fn memory(&self) -> String {
        match self.value("memory.used") {
            Some(_) => format!("{} / {:>9}", self.text("memory.used", "MiB"), self.text("memory.total", "MiB")),
            None => UNKNOWN.into(),
        }
    }
}

pub fn gpu(fields: &[&Field], row: &Row) -> String {
    let cells = Cells { fields, row };
    let name = pad(&fit(&cells.text("name", ""), 28), 28);
    let title = format!(" {:>3}  {name} {:>4}", cells.text("index", ""), cells.mode());
    let bus = format!("{} {:>3}", fit(&cells.text("pci.bus_id", ""), 18), cells.on_or_off("display_active"));
    let sensors = format!(
        "{:>4} {:>5} {:>5} {:>15} / {:>5}",
        cells.text("fan.speed", "%"),
        cells.text("temperature.gpu", "C"),
        cells.text("pstate", ""),
        cells.text("power.draw", "W"),
        cells.text("enforced.power.limit", "W"),
    );
    let compute_mode = cells.text("compute_mode", "").replace("Exclusive_", "E. ");
    let load = format!("{} {compute_mode:>12}", cells.text("utilization.gpu", "%"));
    [
        line([&title, &bus, &cells.ecc_errors()]),
        line([&sensors, &cells.memory(), &load]),
        line(["", "", &cells.text("mig.mode.current", "")]),
        rule('+', "-"),
    ]
    .concat()
}

pub fn processes(gpus: &[GpuStatus]) -> String {
    let mut lines = Vec::new();
    for gpu in gpus {
        match &gpu.processes {
            Some(processes) => lines.extend(processes.iter().map(|each| process(gpu.index, each))),
            None => lines.push(format!("  The processes of {} could not be listed", gpu.label())),
        }
    }
    if lines.is_empty() {
        lines.push("  No running processes found".into());
    }
    let heading = [
        " Processes:",
        "  GPU   GI   CI              PID   Type   Process name                        GPU Memory",
        "        ID   ID                                                               Usage",
        &"=".repeat(WIDTH),
    ];
    let body: String = heading.into_iter().chain(lines.iter().map(String::as_str)).map(wide_line).collect();
    format!("\n{}{body}{}", wide_rule(), wide_rule())
}

fn process(gpu: u32, process: &ProcessStatus) -> String {
    let kind = match (process.does_compute, process.does_graphics) {
        (true, true) => "C+G",
        (false, true) => "G",
        (_, false) => "C",
    };
    let name = pad(&fit_end(process.name.as_deref().unwrap_or(UNKNOWN), 36), 36);
    let used = process.used_bytes.map_or(UNKNOWN.into(), |Bytes(bytes)| format!("{}MiB", bytes >> 20));
    format!("{gpu:>5}   N/A  N/A {:>15} {kind:>6}   {name}{used:>10}", process.pid)
}
