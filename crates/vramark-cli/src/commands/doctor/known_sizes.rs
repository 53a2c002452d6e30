//! Has a child allocate known sizes, and checks that vramark measures them.
//!
//! A context's own size is not known in advance, so two runs are compared, which differ by a known amount.

use std::io::{Read, Seek};
use std::process::Command;

use anyhow::{Result, bail};
use serde::Serialize;
use vramark_core::recording::{Header, Kind};
use vramark_core::report::text::known;
use vramark_core::status::GpuStatus;
use vramark_core::summary::{Gpu, Method, Summary};
use vramark_core::{Bytes, Nanos};
use vramark_probe::{tape, tracing};

use super::Check;
use crate::measure::{Outcome, Plan, measure};

const SMALL: Bytes = Bytes::mib(64);
const STEP: Bytes = Bytes::mib(256);
/// Drivers round sizes up, and keep page tables for them.
const SLACK: Bytes = Bytes::mib(16);

#[derive(Serialize)]
pub struct Trial {
    uuid: Option<String>,
    method: Option<Method>,
    allocated_bytes: [Bytes; 2],
    measured_bytes: [Option<Bytes>; 2],
}

pub fn helper() -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.arg("helper");
    Ok(command)
}

fn hold(bytes: Bytes) -> Result<Summary> {
    attempt(bytes, tape::header(Kind::Run, Nanos::millis(1)), false)
}

fn attempt(bytes: Bytes, header: Header, may_fail: bool) -> Result<Summary> {
    let (mut command, mut errors) = (helper()?, tempfile::tempfile()?);
    command.args(["hold", &bytes.0.to_string()]).stderr(errors.try_clone()?);
    let plan = Plan::new(header);
    let Outcome::Measured { analysis, .. } = measure(command, plan)? else { bail!("the child did not start") };
    if let Some(code) = analysis.summary.exit_code.filter(|&code| code != 0 && !may_fail) {
        let mut said = String::new();
        errors.rewind().and_then(|()| errors.read_to_string(&mut said))?;
        bail!("the child ended with {code}: {}", said.trim().trim_start_matches("vramark: "));
    }
    Ok(analysis.summary)
}

pub fn check(visible: &[&GpuStatus], checks: &mut Vec<Check>) -> Vec<Trial> {
    let sizes = [SMALL, SMALL + STEP];
    let runs = match hold(sizes[0]).and_then(|small| Ok([small, hold(sizes[1])?])) {
        Ok(runs) => runs,
        Err(error) => {
            let remedy = match format!("{error}") {
                said if said.contains("OUT_OF_MEMORY") => {
                    "Free 1 GiB on each GPU, or hide the full ones with CUDA_VISIBLE_DEVICES"
                }
                said if said.contains("cannot be loaded") => {
                    "In a container, add `compute` to NVIDIA_DRIVER_CAPABILITIES"
                }
                _ => "Check that /dev/nvidia-uvm exists and that the compute mode allows a context; else reboot",
            };
            checks.push(Check::failed("known sizes", format!("{error:#}"), remedy));
            return Vec::new();
        }
    };
    let trial = |status: &&GpuStatus| {
        let [small, large] = runs.each_ref().map(|run| run.gpus.iter().find(|gpu| gpu.uuid == status.uuid));
        let (label, method) = (status.label(), large.and_then(|gpu| gpu.method));
        let no_counters = runs[1].warnings.iter().find(|warning| warning.code() == "counters_unusable");
        checks.push(match no_counters.filter(|_| method == Some(Method::DeviceDelta)) {
            Some(why) => {
                Check::warning("method", format!("{label}: device_delta"), why.message().trim_end_matches('.'))
            }
            None => explain(&label, method, large.is_some_and(Gpu::is_counted)),
        });
        let measured = [small, large].map(|gpu| gpu?.peak_bytes);
        checks.push(match measured {
            [Some(small), Some(large)] if small >= SMALL && (STEP - SLACK..=STEP + SLACK).contains(&(large - small)) => {
                let message = format!("{label}: {STEP} more read as {} more; a context takes {}", large - small, small - SMALL);
                Check::ok("known sizes", message)
            }
            _ => {
                let [small, large] = measured.map(known);
                let message = format!("{label}: {} and {}, each with a context, read as {small} and {large}", sizes[0], sizes[1]);
                Check::failed("known sizes", message, "Try again while nothing else uses the GPU. If it stays so, report it with the output of `vramark doctor --json -`")
            }
        });
        Trial { uuid: status.uuid.clone(), method, allocated_bytes: sizes, measured_bytes: measured }
    };
    visible.iter().map(trial).collect()
}

/// Traces a known size, and then asks for one that a limit must refuse.
pub fn check_tracing(checks: &mut Vec<Check>) {
    if !tracing::is_available() {
        return checks.push(Check::warning("tracing", "not available on this system", tracing::NEEDS));
    }
    let traced = |limit_bytes| Header { traced: true, limit_bytes, ..tape::header(Kind::Run, Nanos::millis(1)) };
    let remedy = "Do without --trace, --limit and fit here, and report it with the output of `vramark doctor --json -`";
    let first = match attempt(SMALL, traced(None), false) {
        Ok(first) => first,
        Err(error) => return checks.push(Check::failed("tracing", format!("{error:#}"), remedy)),
    };
    let counted = first.gpus.iter().filter_map(|gpu| gpu.traced_peak_bytes).max();
    if counted != Some(SMALL) {
        return checks.push(Check::failed("tracing", format!("{SMALL} was traced as {}", known(counted)), remedy));
    }
    checks.push(Check::ok("tracing", format!("{SMALL} was counted to the byte")));
    let limit = first.peak_bytes.unwrap_or_default() + SMALL;
    let refused = |run: Summary| {
        run.exit_code != Some(0) && run.gpus.iter().flat_map(|gpu| &gpu.refusals).any(|refusal| refusal.bytes == STEP)
    };
    checks.push(match attempt(STEP, traced(Some(limit)), true).map(refused) {
        Ok(true) => Check::ok("limits", format!("{STEP} and a context were refused under a limit of {limit}")),
        _ => Check::failed("limits", format!("{STEP} and a context were not refused under a limit of {limit}"), remedy),
    });
}

fn explain(label: &str, method: Option<Method>, counted: bool) -> Check {
    let say = |words: &str| format!("{label}: {words}");
    match method {
        Some(Method::Inferred) => Check::warning(
            "method",
            say("inferred, since the driver lists the PIDs of another namespace"),
            "A neighbour that comes and goes will look like the program. To be sure, start the container with --pid=host",
        ),
        Some(Method::DeviceDelta | Method::Device) => Check::warning(
            "method",
            say("device_delta, since the driver gives no figure per process, as on WSL2 and in some containers"),
            "Keep other programs off the card while you measure",
        ),
        Some(_) if counted => Check::ok("method", say("process, from the performance counters behind Task Manager")),
        Some(_) => Check::ok("method", say("process, since the driver lists local PIDs with their memory")),
        None => Check::failed("method", say("none, since nothing could be read"), "Look at dmesg"),
    }
}
