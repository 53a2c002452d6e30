//! The GPUs and their processes as a compact table.

use super::layout::{BOLD, CAUTION, DIM, clip, paint, printable, table, wrap};
use super::text::known;
use crate::status::{GpuStatus, Status};

const BAR: usize = 10;

pub fn render(status: &Status, color: bool) -> String {
    let mut text = String::new();
    if let Some(driver) = &status.driver_version {
        let cuda = status.cuda_version.as_ref().map(|cuda| format!(", CUDA {cuda}")).unwrap_or_default();
        text += &format!("{}  driver {}{cuda}\n\n", paint(color, BOLD, "vramark"), printable(driver));
    }
    let heading = ["GPU", "name", "memory", "used", "free", "busy", "power", "temp"].map(String::from).to_vec();
    let rows: Vec<_> = [heading].into_iter().chain(status.gpus.iter().map(row)).collect();
    let lines = table(&rows, "<<<>>>>>", 2);
    for (line, gpu) in lines.iter().skip(1).zip(&status.gpus) {
        if std::ptr::eq(gpu, &status.gpus[0]) {
            text += &(paint(color, DIM, &lines[0]) + "\n");
        }
        text += &format!("{line}\n");
        if gpu.dedicated_bytes.or(gpu.shared_bytes).is_some() {
            let [dedicated, shared, reserved] = [gpu.dedicated_bytes, gpu.shared_bytes, gpu.reserved_bytes].map(known);
            let line = format!("Task Manager: {dedicated} dedicated, {shared} shared. The driver reserves {reserved}.");
            text += &format!("     {}\n", paint(color, DIM, &line));
        }
        for process in gpu.processes.iter().flatten() {
            let shared = process.shared_bytes.map(|bytes| format!("{bytes:>8} shared  ")).unwrap_or_default();
            let name = clip(process.name.as_deref().unwrap_or_default(), 54);
            text += format!("     {:>8}  {:>8}  {shared}{name}", process.pid, known(process.used_bytes)).trim_end();
            text.push('\n');
        }
    }
    for warning in &status.warnings {
        let gap = if text.is_empty() || text.ends_with("\n\n") { "" } else { "\n" };
        text += &format!("{gap}{} {}\n", paint(color, CAUTION, "warning:"), wrap(&printable(&warning.message()), 9));
    }
    text
}

fn row(gpu: &GpuStatus) -> Vec<String> {
    let bar = gpu.used_bytes.zip(gpu.free_bytes).map(|(used, free)| {
        let full = (used.0 as f64 / (used + free).0.max(1) as f64 * BAR as f64).round() as usize;
        "█".repeat(full) + &"░".repeat(BAR - full)
    });
    let figures = [
        bar,
        gpu.used_bytes.map(|used| used.to_string()),
        gpu.free_bytes.map(|free| free.to_string()),
        gpu.utilization_percent.map(|percent| format!("{percent}%")),
        gpu.power_watts.map(|watts| format!("{watts:.0} W")),
        gpu.temperature_celsius.map(|celsius| format!("{celsius} °C")),
    ];
    let number = gpu.mig_index.map_or(gpu.index.to_string(), |instance| format!("{}.{instance}", gpu.index));
    let name = gpu.name.as_deref().unwrap_or("unknown");
    let name = clip(name.strip_prefix("NVIDIA ").unwrap_or(name), 36);
    [number, name].into_iter().chain(figures.map(|figure| figure.unwrap_or("-".into()))).collect()
}
