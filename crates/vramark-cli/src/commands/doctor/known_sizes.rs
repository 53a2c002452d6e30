//! Has a child allocate known sizes, and checks that vramark measures them.
//!
//! A context's own size is not known in advance, so two runs are compared, which differ by a known amount.

use std::io::{self, Read, Seek, Write};

use anyhow::{Result, bail};
use serde::Serialize;
use vramark_core::Bytes;
use vramark_core::recording::Header;
use vramark_core::status::GpuStatus;
use vramark_core::summary::{Gpu, Method, Summary};
use vramark_core::words::known;
use vramark_probe::session::Marker;
use vramark_probe::tracing;

use super::check::Check;
use super::hardware::is_about_counters;
use crate::commands::helper;
use crate::measure::{Outcome, Plan, default_header, measure};
use crate::settling::Cards;
use crate::waiting::User;

const SMALL: Bytes = Bytes::mib(64);
const STEP: Bytes = Bytes::mib(256);
const LARGE: Bytes = Bytes(SMALL.0 + STEP.0);
/// Drivers round sizes up, and keep page tables for them.
const SLACK: Bytes = Bytes::mib(16);
/// Well above any known context. A figure that needs a larger one holds somebody else's memory.
const MOST_FOR_A_CONTEXT: Bytes = Bytes::mib(2048);

const REPORT_IT: &str = "report it with the output of `vramark doctor --json -`";

#[derive(Serialize)]
pub struct Trial {
    uuid: Option<String>,
    method: Option<Method>,
    allocated_bytes: [Bytes; 2],
    measured_bytes: [Option<Bytes>; 2],
}

#[derive(Default)]
pub struct KnownSizes {
    pub checks: Vec<Check>,
    /// One for each GPU, unless the child failed.
    pub trials: Vec<Trial>,
}

#[derive(Debug, thiserror::Error)]
#[error("the child ended with {exit_code}: {output}")]
struct ChildFailed {
    exit_code: i32,
    output: String,
    summary: Summary,
}

/// Measures a child that holds so much on each visible GPU. If it does not end well, the error is a [`ChildFailed`].
fn hold(cards: &mut Cards, bytes: Bytes, header: Header) -> Result<Summary> {
    cards.settle(&User);
    let (mut is_holding, their_output) = io::pipe()?;
    let (their_input, mut release) = io::pipe()?;
    let mut errors = tempfile::tempfile()?;
    let mut command = helper::command()?;
    command.args(["hold", &bytes.0.to_string()]).stdin(their_input).stdout(their_output).stderr(errors.try_clone()?);
    // Lists are paced by their cost, and on unified memory they are all there is. So the child holds on for one.
    let list_and_release = move |marker: Marker| {
        let _ = vramark_probe::spawn("vramark-doctor", move || {
            if is_holding.read_exact(&mut [0]).is_ok() {
                marker.take_lists();
            }
            let _ = release.write_all(b"\n");
        });
    };
    let plan = Plan { on_start: Some(Box::new(list_and_release)), ..Plan::new(header) };
    let Outcome::Measured(measured) = measure(command, plan)? else { bail!("the child did not start") };
    let summary = measured.analysis.summary;
    let Some(exit_code) = summary.exit_code.filter(|&code| code != 0) else { return Ok(summary) };
    let mut output = String::new();
    errors.rewind()?;
    errors.read_to_string(&mut output)?;
    bail!(ChildFailed { exit_code, output: output.trim().into(), summary })
}

fn hold_both_sizes(cards: &mut Cards) -> Result<[Summary; 2]> {
    Ok([hold(cards, SMALL, default_header())?, hold(cards, LARGE, default_header())?])
}

pub fn check(cards: &mut Cards, visible: &[&GpuStatus]) -> KnownSizes {
    let mut found = KnownSizes::default();
    if visible.is_empty() {
        return found;
    }
    let runs = match hold_both_sizes(cards) {
        Ok(runs) => runs,
        Err(error) => {
            found.checks.push(Check::failed("known sizes", format!("{error:#}"), remedy_for(&error)));
            return found;
        }
    };
    for status in visible {
        let [small, large] = runs.each_ref().map(|run| run.gpus.iter().find(|gpu| gpu.uuid == status.uuid));
        let measured_bytes = [small, large].map(|gpu| gpu?.peak_bytes);
        found.checks.push(check_method(&status.label(), large, &runs[1]));
        found.checks.push(check_peaks(&status.label(), measured_bytes));
        let method = large.and_then(|gpu| gpu.method);
        found.trials.push(Trial { uuid: status.uuid.clone(), method, allocated_bytes: [SMALL, LARGE], measured_bytes });
    }
    found
}

fn remedy_for(error: &anyhow::Error) -> &'static str {
    match error.downcast_ref::<ChildFailed>().map(|failed| failed.exit_code) {
        Some(helper::OUT_OF_MEMORY) => "Free 1 GiB on each GPU, or hide the full ones with CUDA_VISIBLE_DEVICES",
        Some(helper::NO_LIBRARY) => "In a container, add `compute` to NVIDIA_DRIVER_CAPABILITIES",
        _ => "Check that /dev/nvidia-uvm exists and that the compute mode allows a context; else reboot",
    }
}

fn check_peaks(label: &str, [small, large]: [Option<Bytes>; 2]) -> Check {
    if let (Some(small), Some(large)) = (small, large)
        && (SMALL..=SMALL + MOST_FOR_A_CONTEXT).contains(&small)
        && (STEP - SLACK..=STEP + SLACK).contains(&(large - small))
    {
        let message = format!("{label}: {STEP} more read as {} more; a context takes {}", large - small, small - SMALL);
        return Check::ok("known sizes", message);
    }
    Check::failed(
        "known sizes",
        format!("{label}: {SMALL} and {LARGE}, each with a context, read as {} and {}", known(small), known(large)),
        format!("Try again while nothing else uses the GPU. If it stays so, {REPORT_IT}"),
    )
}

/// Traces a known size, and then asks for one that a limit must refuse.
pub fn check_tracing(cards: &mut Cards) -> Vec<Check> {
    if !tracing::is_available() {
        return vec![Check::warning("tracing", "not available on this system", tracing::NEEDS)];
    }
    let traced = |limit_bytes| Header { traced: true, limit_bytes, ..default_header() };
    let remedy = format!("Do without --trace, --limit and fit here, and {REPORT_IT}");
    let first = match hold(cards, SMALL, traced(None)) {
        Ok(first) => first,
        Err(error) => return vec![Check::failed("tracing", format!("{error:#}"), remedy)],
    };
    let counted = first.gpus.iter().filter_map(|gpu| gpu.traced_peak_bytes).max();
    if counted != Some(SMALL) {
        return vec![Check::failed("tracing", format!("{SMALL} was traced as {}", known(counted)), remedy)];
    }
    let limit = first.peak_bytes.unwrap_or_default() + SMALL;
    let limits = if hold(cards, STEP, traced(Some(limit))).is_err_and(|error| was_refused(STEP, &error)) {
        Check::ok("limits", format!("{STEP} and a context were refused under a limit of {limit}"))
    } else {
        Check::failed("limits", format!("{STEP} and a context were not refused under a limit of {limit}"), remedy)
    };
    vec![Check::ok("tracing", format!("{SMALL} was counted to the byte")), limits]
}

fn was_refused(bytes: Bytes, error: &anyhow::Error) -> bool {
    let Some(ChildFailed { summary, .. }) = error.downcast_ref() else { return false };
    summary.gpus.iter().flat_map(|gpu| &gpu.refusals).any(|refused| refused.refusal.bytes == bytes)
}

fn check_method(label: &str, gpu: Option<&Gpu>, run: &Summary) -> Check {
    let method = gpu.and_then(|gpu| gpu.method);
    if method == Some(Method::DeviceDelta)
        && let Some(why) = run.warnings.iter().find(|warning| is_about_counters(warning))
    {
        return Check::warning("method", format!("{label}: device_delta"), why.message().trim_end_matches('.'));
    }
    let say = |words: &str| format!("{label}: {words}");
    match method {
        Some(Method::Inferred) => Check::warning(
            "method",
            say("inferred, since the driver lists the PIDs of another namespace"),
            "Beside other programs, the peak may be known only as a range. To avoid that, use --trace, or start the container with --pid=host",
        ),
        Some(Method::DeviceDelta | Method::Device) => Check::warning(
            "method",
            say("device_delta, since the driver gives no figure per process, as on WSL2 and in some containers"),
            "Keep other programs off the card while you measure",
        ),
        Some(_) if gpu.is_some_and(Gpu::is_counted) => {
            Check::ok("method", say("process, from the performance counters behind Task Manager"))
        }
        Some(_) => Check::ok("method", say("process, since the driver lists local PIDs with their memory")),
        None => Check::failed("method", say("none, since nothing could be read"), "Look at dmesg"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes(small_mib: u64, large_mib: u64) -> bool {
        !check_peaks("GPU 0", [Some(Bytes::mib(small_mib)), Some(Bytes::mib(large_mib))]).has_failed()
    }

    #[test]
    fn the_peaks_must_differ_by_the_step() {
        assert!(passes(364, 620) && passes(364, 626));
        assert!(!passes(364, 364) && !passes(364, 700) && !passes(620, 364));
    }

    #[test]
    fn the_rest_of_a_peak_must_be_a_plausible_context() {
        assert!(passes(1464, 1720));
        assert!(!passes(0, 256) && !passes(8000, 8256));
    }
}
