//! `vramark doctor`

mod check;
mod costs;
mod frameworks;
mod hardware;
mod known_sizes;

use anyhow::Result;
use clap::Args;
use serde::Serialize;
use vramark_core::Nanos;
use vramark_core::status::{GpuStatus, Origin, Status};
use vramark_probe::os;
use vramark_probe::query::{self, visible};
use vramark_probe::sampler::Sampler;

use self::check::Check;
use self::costs::Costs;
use crate::child::captured;
use crate::commands::helper;
use crate::options::Json;
use crate::outputs::{Claims, Outputs, Stdout};
use crate::python::Python;
use crate::settling::{self, Cards};
use crate::waiting::User;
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

/// The checks so far. Some take a minute, so each is printed as it comes.
struct Checklist {
    checks: Vec<Check>,
    is_printed: bool,
}

impl Checklist {
    fn add(&mut self, checks: impl IntoIterator<Item = Check>) -> Result<()> {
        for check in checks {
            if self.is_printed {
                terminal::show(&check.text())?;
            }
            self.checks.push(check);
        }
        Ok(())
    }
}

pub fn run(Arguments { json, python }: Arguments) -> Result<i32> {
    let python = python.find();
    let mut claims = Claims::default();
    if let Some(python) = &python {
        claims.input(python);
    }
    let outputs = Outputs::check(&json, &mut claims, Stdout::Free)?;
    let mut list = Checklist { checks: Vec::new(), is_printed: !outputs.take_stdout() };

    let sampler = Sampler::of_all_gpus();
    let mut status = query::status(&sampler, &User);
    visible::number(&mut status.gpus, ask_cuda_for_uuids);
    let setting = std::env::var_os("CUDA_VISIBLE_DEVICES").map(|value| value.to_string_lossy().into_owned());
    list.add(hardware::check(&status, setting.as_deref()))?;
    let costs = Costs::measure(&sampler);
    list.add(costs.check())?;

    let mut frameworks = Vec::new();
    if let Some(python) = &python {
        for (title, module) in [("PyTorch", "torch"), ("ONNX Runtime", "onnxruntime")] {
            let found = frameworks::ask(python, module);
            list.add([frameworks::check(title, found.as_ref())])?;
            frameworks.extend(found);
        }
    }

    let visible: Vec<&GpuStatus> = status.gpus.iter().filter(|gpu| gpu.cuda_index.is_some()).collect();
    let mut cards = Cards::new(sampler, &visible);
    let known_sizes = known_sizes::check(&mut cards, &visible);
    list.add(known_sizes.checks)?;
    if !known_sizes.trials.is_empty() {
        list.add(known_sizes::check_tracing(&mut cards))?;
    }
    list.add(cards.unsettled().map(unsettled))?;

    let ok = !list.checks.iter().any(Check::has_failed);
    let (code, conclusion) = if ok {
        (0, "vramark measures GPU memory correctly here.")
    } else if visible.is_empty() {
        (exit::NO_GPU, "There is no GPU to measure here. Time and host memory can still be measured.")
    } else {
        (exit::FAILED, "Something is wrong here: see the checks that failed.")
    };
    if list.is_printed {
        terminal::out(&format!("\n{conclusion}\n"))?;
    }
    // What others run is none of a bug report's business.
    for process in status.gpus.iter_mut().flat_map(|gpu| gpu.processes.iter_mut().flatten()) {
        process.name = None;
        process.origin = Origin::default();
    }
    outputs.write(&Diagnosis {
        status,
        ok,
        vramark_version: env!("CARGO_PKG_VERSION"),
        system: os::description(),
        cuda_visible_devices: setting,
        python: python.map(|python| python.to_string_lossy().into_owned()),
        frameworks,
        costs,
        known_sizes: known_sizes.trials,
        checks: list.checks,
    })?;
    Ok(code)
}

fn ask_cuda_for_uuids() -> Option<Vec<String>> {
    // The helper keeps to a deadline of its own, and this one is in case it cannot.
    let timeout = helper::TIMEOUT + Nanos::secs(10);
    let uuids = captured(helper::command().ok()?.arg("uuids").env_remove("CUDA_VISIBLE_DEVICES"), timeout).ok()?;
    Some(uuids.lines().map(String::from).collect())
}

fn unsettled(gpu: &str) -> Check {
    Check::warning(
        "settling",
        format!("{gpu} still held more than before, {} after a child had ended", settling::TIMEOUT),
        "Another program has taken memory, or the driver is slow to free it. If a check failed, try again",
    )
}
