//! The GPUs and their processes as they are now.

use unicode_width::UnicodeWidthStr;

use crate::report::layout::{bar, clip, pad};
use crate::report::model::{Data, Headline, Report, Role, Section, Statement};
use crate::report::table::{Detail, Look, MAX_ROWS, Table, TableBuilder, or_dash};
use crate::status::{GpuStatus, NOT_VISIBLE, ProcessStatus, Status};
use crate::words::{known, plural};

const BAR_LENGTH: usize = 10;
const MAX_USER_WIDTH: usize = 20;
const MAX_COMMAND_WIDTH: usize = 100;

pub fn status(status: &Status) -> Report<'static> {
    let mut subject = format!("driver {}", status.driver_version.as_deref().unwrap_or("unknown"));
    if let Some(cuda) = &status.cuda_version {
        subject += &format!(", CUDA {cuda}");
    }
    let headline = Headline { subject, is_minor: status.driver_version.is_none(), ..Headline::default() };
    let warnings = status.warnings.iter().map(Statement::from).collect();
    Report::new(
        headline,
        vec![Section::Table(with_processes_below(&status.gpus)), Section::Statements(warnings)],
        Data::None,
    )
}

/// For a notebook, which has room for a table of processes.
pub fn gpus(gpus: &[GpuStatus]) -> Report<'static> {
    let headline = Headline { subject: plural(gpus.len(), "GPU", "GPUs"), ..Headline::default() };
    let unread =
        gpus.iter().filter_map(|gpu| Some(format!("{} could not be read: {}", gpu.label(), gpu.error.as_ref()?)));
    let warnings = unread.map(|text| Statement::new(Role::Warning, text)).collect();
    let tables = [cards(gpus).finish(Look::Status), processes(gpus)].map(Section::Table);
    Report::new(headline, tables.into_iter().chain([Section::Statements(warnings)]).collect(), Data::None)
}

fn processes(gpus: &[GpuStatus]) -> Table {
    let all: Vec<_> = gpus.iter().flat_map(|gpu| gpu.processes.iter().flatten().map(move |each| (gpu, each))).collect();
    Table::of("Processes", &all, MAX_ROWS)
        .words("GPU", |(gpu, _)| Some(number(gpu)))
        .figures("PID", |(_, process)| Some(process.pid))
        .figures("used", |(_, process)| Some(known(process.used_bytes)))
        .figures("shared", |(_, process)| process.shared_bytes)
        .words("user", |(_, process)| process.origin.user.as_ref())
        .figures("age", |(_, process)| process.origin.age())
        .words("command", |(_, process)| Some(command(process).unwrap_or(NOT_VISIBLE.into())))
        .finish(Look::Status)
}

fn with_processes_below(gpus: &[GpuStatus]) -> Table {
    let processes = gpus.iter().flat_map(|gpu| gpu.processes.iter().flatten());
    let user_width = processes.map(|process| user(process).width()).max().unwrap_or(0);
    let details = |gpu: &GpuStatus| {
        let processes = gpu.processes.iter().flatten().map(|each| process(each, user_width));
        task_manager(gpu).into_iter().chain(processes).collect()
    };
    cards(gpus).details(details).finish(Look::Status)
}

/// It has the same columns on every machine, since people read it again and again.
fn cards(gpus: &[GpuStatus]) -> TableBuilder<'_, GpuStatus> {
    Table::of("GPUs", gpus, usize::MAX)
        .words("GPU", |gpu| Some(number(gpu)))
        .words("name", |gpu| Some(short_name(gpu)))
        .words("memory", |gpu| Some(or_dash(fullness(gpu))))
        .figures("used", |gpu| Some(or_dash(gpu.used_bytes)))
        .figures("free", |gpu| Some(or_dash(gpu.free_bytes)))
        .figures("busy", |gpu| Some(or_dash(gpu.utilization_percent.map(|percent| format!("{percent}%")))))
        .figures("power", |gpu| Some(or_dash(gpu.power_watts.map(|watts| format!("{watts:.0} W")))))
        .figures("temp", |gpu| Some(or_dash(gpu.temperature_celsius.map(|celsius| format!("{celsius} °C")))))
}

fn number(gpu: &GpuStatus) -> String {
    match gpu.mig_index {
        Some(instance) => format!("{}.{instance}", gpu.index),
        None => gpu.index.to_string(),
    }
}

fn short_name(gpu: &GpuStatus) -> String {
    let name = gpu.name.as_deref().unwrap_or("unknown");
    clip(name.strip_prefix("NVIDIA ").unwrap_or(name), 36)
}

fn fullness(gpu: &GpuStatus) -> Option<String> {
    let (used, free) = (gpu.used_bytes?, gpu.free_bytes?);
    let share = used.0 as f64 / (used + free).0.max(1) as f64;
    Some(bar((share * BAR_LENGTH as f64).round() as usize, BAR_LENGTH))
}

fn task_manager(gpu: &GpuStatus) -> Option<Detail> {
    if gpu.dedicated_bytes.is_none() && gpu.shared_bytes.is_none() {
        return None;
    }
    let [dedicated, shared, reserved] = [gpu.dedicated_bytes, gpu.shared_bytes, gpu.reserved_bytes].map(known);
    let text = format!("Task Manager: {dedicated} dedicated, {shared} shared. The driver reserves {reserved}.");
    Some(Detail { text, is_aside: true })
}

fn process(process: &ProcessStatus, user_width: usize) -> Detail {
    let mut text = format!("{:>8}  {:>8}  ", process.pid, known(process.used_bytes));
    if let Some(shared) = process.shared_bytes {
        text += &format!("{shared:>8} shared  ");
    }
    text += &match command(process) {
        Some(command) => {
            let user = pad(&user(process), user_width);
            format!("{user}  {:>7}  {}", or_dash(process.origin.age()), clip(&command, MAX_COMMAND_WIDTH))
        }
        None => NOT_VISIBLE.into(),
    };
    Detail { text, is_aside: false }
}

fn command(process: &ProcessStatus) -> Option<String> {
    process.origin.short_command().or(process.name.clone())
}

fn user(process: &ProcessStatus) -> String {
    clip(&or_dash(process.origin.user.as_ref()), MAX_USER_WIDTH)
}
