//! `vramark doctor`

mod frameworks;
mod known_sizes;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use clap::Args;
use serde::Serialize;
use vramark_core::Nanos;
use vramark_core::report::layout::{BAD, CAUTION, GOOD, paint, printable, wrap};
use vramark_core::status::{GpuStatus, Status};
use vramark_core::words::plural;
use vramark_probe::gpu::{ListKind, Selection};
use vramark_probe::query::{self, visible};
use vramark_probe::sampler::{Question, Sampler};
use vramark_probe::tree::Root;
use vramark_probe::{now, os};

use crate::child::captured;
use crate::cli::Json;
use crate::outputs::{Claims, Outputs, Stdout};
use crate::python::Python;
use crate::{exit, terminal};

#[derive(Args)]
#[command(
    after_help = "It takes up to 1 GiB on each visible GPU for a moment, and exits 0 only if that was measured right.

Examples:
  vramark doctor
  vramark doctor --json doctor.json    # to attach to a bug report"
)]
pub struct Arguments {
    #[command(flatten)]
    json: Json,
    #[command(flatten)]
    python: Python,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Ok,
    Warning,
    Failed,
}

#[derive(Serialize)]
pub struct Check {
    name: &'static str,
    status: Verdict,
    message: String,
    remedy: Option<String>,
}

impl Check {
    fn ok(name: &'static str, message: impl Into<String>) -> Self {
        Self { name, status: Verdict::Ok, message: message.into(), remedy: None }
    }

    fn warning(name: &'static str, message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { status: Verdict::Warning, remedy: Some(remedy.into()), ..Self::ok(name, message) }
    }

    fn failed(name: &'static str, message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { status: Verdict::Failed, ..Self::warning(name, message, remedy) }
    }

    fn text(&self, color: bool) -> String {
        let (style, word) = match self.status {
            Verdict::Ok => (GOOD, "ok     "),
            Verdict::Warning => (CAUTION, "warning"),
            Verdict::Failed => (BAD, "FAILED "),
        };
        let remedy = self.remedy.as_ref().map(|remedy| format!(". {remedy}.")).unwrap_or_default();
        format!(
            "{}  {:<14}{}\n",
            paint(color, style, word),
            self.name,
            wrap(&printable(&(self.message.clone() + &remedy)), 23)
        )
    }
}

/// The median time of one call, on the slowest GPU.
#[derive(Serialize)]
struct Costs {
    card_seconds: Option<f64>,
    list_seconds: Option<f64>,
    sensors_seconds: Option<f64>,
}

#[derive(Serialize)]
struct Diagnosis {
    #[serde(flatten)]
    status: Status,
    ok: bool,
    vramark_version: &'static str,
    system: String,
    cuda_visible_devices: Option<String>,
    python: Option<String>,
    frameworks: Vec<frameworks::Framework>,
    costs: Costs,
    known_sizes: Vec<known_sizes::Trial>,
    checks: Vec<Check>,
}

pub fn run(Arguments { json, python }: Arguments) -> Result<i32> {
    let outputs = Outputs::check(&json, &mut Claims::default(), Stdout::Free)?;
    let (mut checks, mut shown) = (Vec::new(), 0);
    let mut show = |checks: &[Check]| {
        let news = &checks[std::mem::replace(&mut shown, checks.len())..];
        let text: String = news.iter().map(|check| check.text(terminal::stdout_has_color())).collect();
        if outputs.take_stdout() { Ok(()) } else { terminal::out(&text) }
    };

    let sampler = Sampler::new(Root::Nobody, Selection::default());
    let mut status = query::status(&sampler);
    visible::number(&mut status.gpus, || {
        let mut helper = known_sizes::helper().ok()?;
        let uuids = captured(helper.arg("uuids").env_remove("CUDA_VISIBLE_DEVICES"), Nanos::secs(70)).ok()?;
        Some(uuids.lines().map(String::from).collect())
    });
    let setting = std::env::var_os("CUDA_VISIBLE_DEVICES").map(|value| value.to_string_lossy().into_owned());
    hardware(&status, setting.as_deref(), &mut checks);
    let costs = costs(&sampler, &mut checks);
    show(&checks)?;

    let python: Option<PathBuf> = python.find();
    let mut frameworks = Vec::new();
    for (title, module, python) in
        python.iter().flat_map(|python| [("PyTorch", "torch", python), ("ONNX Runtime", "onnxruntime", python)])
    {
        let found = frameworks::ask(python, module);
        checks.push(frameworks::check(title, found.as_ref()));
        frameworks.extend(found);
        show(&checks)?;
    }

    let visible: Vec<&GpuStatus> = status.gpus.iter().filter(|gpu| gpu.cuda_index.is_some()).collect();
    let known_sizes = if visible.is_empty() { Vec::new() } else { known_sizes::check(&visible, &mut checks) };
    if !known_sizes.is_empty() {
        known_sizes::check_tracing(&mut checks);
    }
    show(&checks)?;
    let ok = checks.iter().all(|check| check.status != Verdict::Failed);
    let code = match ok {
        true => 0,
        false if visible.is_empty() => exit::NO_GPU,
        false => exit::FAILED,
    };
    if !outputs.take_stdout() {
        terminal::out(match code {
            0 => "\nvramark measures GPU memory correctly here.\n",
            exit::NO_GPU => "\nThere is no GPU to measure here. Time and host memory can still be measured.\n",
            _ => "\nSomething is wrong here: see the checks that failed.\n",
        })?;
    }
    // What others run is none of a bug report's business.
    status.gpus.iter_mut().flat_map(|gpu| gpu.processes.iter_mut().flatten()).for_each(|process| process.name = None);
    outputs.write(&Diagnosis {
        status,
        ok,
        vramark_version: env!("CARGO_PKG_VERSION"),
        system: os::description(),
        cuda_visible_devices: setting,
        python: python.map(|python| python.to_string_lossy().into_owned()),
        frameworks,
        costs,
        known_sizes,
        checks,
    })?;
    Ok(code)
}

fn hardware(status: &Status, setting: Option<&str>, checks: &mut Vec<Check>) {
    if let Some(driver) = &status.driver_version {
        checks.push(Check::ok(
            "driver",
            format!("{driver}, for CUDA up to {}", status.cuda_version.as_deref().unwrap_or("an unknown version")),
        ));
    }
    for warning in &status.warnings {
        let explanation = warning.explain();
        let remedy = explanation.remedy.unwrap_or_default();
        // Without the counters there is still the card's growth to go by.
        let check = if warning.code() == "counters_unusable" { Check::warning } else { Check::failed };
        checks.push(check(
            if status.gpus.is_empty() { "driver" } else { "GPU" },
            explanation.cause.trim_end_matches('.').to_string(),
            remedy.trim_end_matches('.'),
        ));
    }
    for gpu in status.gpus.iter().filter(|gpu| gpu.error.is_none()) {
        let size = gpu.total_bytes.map_or("shared memory".into(), |total| total.to_string());
        let place = gpu.cuda_index.map_or("not visible to CUDA".into(), |ordinal| format!("cuda:{ordinal}"));
        checks.push(Check::ok(
            "GPU",
            format!("{}: {}, {size}, {place}", gpu.label(), gpu.name.as_deref().unwrap_or("unknown")),
        ));
    }
    let count = status.gpus.iter().filter(|gpu| gpu.cuda_index.is_some()).count();
    match (setting, count) {
        _ if status.gpus.is_empty() => {}
        (Some(setting), 0) => checks.push(Check::failed(
            "visible",
            format!("CUDA_VISIBLE_DEVICES={setting:?} hides every GPU"),
            "Unset it, or name a GPU that exists, and none twice",
        )),
        (None, 0) => checks.push(Check::failed("visible", "CUDA can use none of the GPUs", "Look at dmesg")),
        (Some(setting), _) => checks.push(Check::ok(
            "visible",
            format!("{}, with CUDA_VISIBLE_DEVICES={setting}", plural(count, "GPU", "GPUs")),
        )),
        (None, _) => {}
    }
}

fn costs(sampler: &Arc<Sampler>, checks: &mut Vec<Check>) -> Costs {
    let boards = sampler.inventory().map(|inventory| inventory.boards).unwrap_or_default();
    let slowest = |question, call: fn(&dyn vramark_probe::gpu::Device) -> bool| {
        // One GPU at a time, since calls share locks.
        let devices = boards.iter().map(|board| board.instances.first().cloned().map_or(board.device.clone(), Ok));
        let each = devices.flat_map(|device| {
            sampler.ask(question, [device].into_iter(), move |device, alive| {
                let time = |start| call(device).then(|| now() - start).inspect(|_| alive());
                let mut times: Vec<Nanos> = (0..5).map_while(|_| time(now())).collect();
                times.sort();
                Ok(times.get(2).copied())
            })
        });
        each.flatten().flatten().max()
    };
    let card = slowest(Question::Card, |device| device.memory().is_ok());
    let list = slowest(Question::Processes, |device| device.processes(ListKind::Compute).is_ok());
    let sensors = slowest(Question::Card, |device| device.sensors() != Default::default());
    let parts = [("a card's memory", card), ("a process list", list), ("the sensors", sensors)];
    let parts: Vec<_> = parts.iter().filter_map(|(what, time)| Some(format!("{what} {}", (*time)?))).collect();
    checks.extend((!parts.is_empty()).then(|| Check::ok("costs", parts.join(", "))));
    let [card_seconds, list_seconds, sensors_seconds] = [card, list, sensors].map(|time| time.map(Nanos::seconds));
    Costs { card_seconds, list_seconds, sensors_seconds }
}
