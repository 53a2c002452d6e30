//! Checks the driver, the GPUs, and which of them CUDA shows.

use vramark_core::status::{GpuStatus, Status};
use vramark_core::warning::{GpuWarning, Warning};
use vramark_core::words::plural;

use super::check::Check;

/// `setting` is the value of `CUDA_VISIBLE_DEVICES`.
pub fn check(status: &Status, setting: Option<&str>) -> Vec<Check> {
    let mut checks = Vec::new();
    if let Some(driver) = &status.driver_version {
        let cuda = status.cuda_version.as_deref().unwrap_or("an unknown version");
        checks.push(Check::ok("driver", format!("{driver}, for CUDA up to {cuda}")));
    }
    if status.gpus.is_empty() {
        checks.extend(status.warnings.iter().map(|warning| of_warning("driver", warning)));
        return checks;
    }
    checks.extend(status.warnings.iter().map(|warning| of_warning("GPU", warning)));
    checks.extend(status.gpus.iter().filter(|gpu| gpu.error.is_none()).map(of_gpu));
    checks.extend(of_visibility(status, setting));
    checks
}

pub fn is_about_counters(warning: &Warning) -> bool {
    matches!(warning, Warning::Gpu { warning: GpuWarning::CountersUnusable { .. }, .. })
}

fn of_warning(name: &'static str, warning: &Warning) -> Check {
    let explanation = warning.explain();
    let cause = explanation.cause.trim_end_matches('.');
    let remedy = explanation.remedy.as_deref().unwrap_or_default().trim_end_matches('.');
    // Without the counters there is still the card's growth to go by.
    if is_about_counters(warning) { Check::warning(name, cause, remedy) } else { Check::failed(name, cause, remedy) }
}

fn of_gpu(gpu: &GpuStatus) -> Check {
    let name = gpu.name.as_deref().unwrap_or("unknown");
    let size = gpu.total_bytes.map_or("shared memory".into(), |total| total.to_string());
    let place = gpu.cuda_index.map_or("not visible to CUDA".into(), |ordinal| format!("cuda:{ordinal}"));
    Check::ok("GPU", format!("{}: {name}, {size}, {place}", gpu.label()))
}

fn of_visibility(status: &Status, setting: Option<&str>) -> Option<Check> {
    let count = status.gpus.iter().filter(|gpu| gpu.cuda_index.is_some()).count();
    Some(match (setting, count) {
        (Some(setting), 0) => Check::failed(
            "visible",
            format!("CUDA_VISIBLE_DEVICES={setting:?} hides every GPU"),
            "Unset it, or name a GPU that exists, and none twice",
        ),
        (None, 0) => Check::failed("visible", "CUDA can use none of the GPUs", "Look at dmesg"),
        (Some(setting), _) => {
            Check::ok("visible", format!("{}, with CUDA_VISIBLE_DEVICES={setting}", plural(count, "GPU", "GPUs")))
        }
        (None, _) => return None,
    })
}
