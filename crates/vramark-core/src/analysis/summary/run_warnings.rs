//! The warnings about a measurement as a whole.

use super::facts::Facts;
use crate::Bytes;
use crate::analysis::metrics::{GpuMetrics, Phases, Unfinished};
use crate::analysis::thinning::Accord;
use crate::recording::Kind;
use crate::summary::Gpu;
use crate::warning::{DriverWarning, Launcher, Loophole, RunWarning, Warning};

/// What is wrong with the driver, or with the recording itself.
pub fn of_source(facts: &Facts) -> Vec<Warning> {
    let mut warnings = facts.source.warnings.clone();
    for fault in &facts.scan.driver_faults {
        warnings.push(Warning::Driver(DriverWarning::Unusable { cause: fault.cause, detail: fault.detail.clone() }));
    }
    if !facts.scan.reached_its_end() {
        warnings.push(Warning::Run(RunWarning::CutShort));
    }
    if facts.source.damaged_lines > 0 {
        warnings.push(Warning::Run(RunWarning::Damaged { lines: facts.source.damaged_lines }));
    }
    match facts.accord {
        Accord::Exact => {}
        Accord::Cautious => warnings.push(Warning::Run(RunWarning::ThinnedInDoubt)),
        Accord::Mistaken => warnings.push(Warning::Run(RunWarning::ThinnedInError)),
    }
    warnings
}

/// Where the program was out of sight.
pub fn of_watching(
    facts: &Facts,
    gpus: &[(&Gpu, &GpuMetrics)],
    seen_on_gpu: bool,
    loophole: Option<Loophole>,
) -> Vec<Warning> {
    let scan = facts.scan;
    let mut warnings = Vec::new();
    for detail in &scan.tracer_failures {
        warnings.push(RunWarning::TracerFailed { detail: detail.clone() });
    }
    if let Some(loophole) = loophole {
        warnings.push(RunWarning::LimitNotEnforced(loophole));
    }
    if let Some(gap) = scan.unexplained_gap(facts.header().interval_ns) {
        warnings.push(RunWarning::SamplingGap(gap));
    }
    if scan.left_running() > 0 {
        warnings.push(RunWarning::LeftRunning { processes: scan.left_running() });
    }
    let harmless: Vec<_> = scan.named_survivors.iter().filter(|survivor| !survivor.may_use_gpu).cloned().collect();
    if !harmless.is_empty() {
        warnings.push(RunWarning::LeftBehind(harmless));
    }
    if facts.header().kind == Kind::Run && !facts.attribution.owners.found_the_program() {
        let was_refused = gpus.iter().any(|(gpu, _)| !gpu.refusals.is_empty());
        let may_be_listed = !facts.attribution.owners.unsure_processes.is_empty();
        let could_be_seen = gpus.iter().any(|(gpu, _)| gpu.method.is_some());
        if let Some(warning) = works_elsewhere(facts.header().command.as_deref().unwrap_or_default()) {
            warnings.push(warning);
        } else if could_be_seen && !seen_on_gpu && !was_refused && !may_be_listed {
            warnings.push(busy_neighbour(gpus).unwrap_or(RunWarning::NotSeenOnGpu));
        }
    }
    warnings.into_iter().map(Warning::Run).collect()
}

/// In a recording that is not `complete`, an unfinished phase is no sign that its process died.
pub fn of_phases(facts: &Facts, phases: &Phases, unfinished: Option<Unfinished>, complete: bool) -> Vec<Warning> {
    let mut warnings = Vec::new();
    if phases.dropped_calls {
        warnings.push(Warning::Run(RunWarning::TooManyPhases));
    }
    if let Some(detail) = &phases.lost {
        // That explains an unfinished phase too.
        warnings.push(Warning::Run(RunWarning::PhasesLost { detail: detail.clone() }));
    } else if complete && let Some(Unfinished { pids, phase }) = unfinished {
        let ranks = pids.iter().filter_map(|&pid| facts.attribution.rank(pid)).collect();
        warnings.push(Warning::Run(RunWarning::UnfinishedPhase { ranks, phase }));
    }
    warnings
}

/// The local process that has grown most or, on a GPU that was at work, holds most.
fn busy_neighbour(gpus: &[(&Gpu, &GpuMetrics)]) -> Option<RunWarning> {
    let mut busy = Vec::new();
    for (gpu, metrics) in gpus {
        if let Some(local) = metrics.neighbours.busiest_local
            && (local.growth > Bytes::ZERO || metrics.card.was_busy())
        {
            busy.push((local, gpu.label()));
        }
    }
    let (local, gpu) = busy.into_iter().max()?;
    Some(RunWarning::OtherIsBusy { gpu, pid: local.pid })
}

/// Recognises the commands that hand their work to another process tree.
fn works_elsewhere(command: &[String]) -> Option<RunWarning> {
    const WRAPPERS: [&str; 5] = ["sudo", "env", "time", "nice", "nohup"];
    let is_prefix = |word: &str| WRAPPERS.contains(&word) || word.starts_with('-') || word.contains('=');
    let path = command.iter().find(|word| !is_prefix(word))?;
    let program = path.rsplit(['/', '\\']).next()?.trim_end_matches(".exe");
    let launcher = match program {
        "docker" | "podman" | "nerdctl" => Launcher::Container,
        "srun" | "sbatch" => Launcher::Slurm,
        "mpirun" | "mpiexec" => Launcher::Mpi,
        "kubectl" => Launcher::Kubernetes,
        "ssh" => Launcher::Ssh,
        _ => return None,
    };
    Some(RunWarning::WorksElsewhere { program: program.into(), launcher })
}
