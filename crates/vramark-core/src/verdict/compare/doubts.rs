//! Why two results' figures cannot be set against each other.

use std::collections::BTreeSet;

use super::pairing::Pair;
use crate::Bytes;
use crate::doubt::{BlindSpot, Doubt};
use crate::recording::Kind;
use crate::summary::{Benchmark, Method, Summary};
use crate::verdict::evidence::Evidence;
use crate::warning::{ComparisonDoubt, Side};

pub fn of_memory(results: Pair<&Summary>) -> Option<ComparisonDoubt> {
    if let Some(doubt) = of_any_figure(results) {
        return Some(doubt);
    }
    if are_on_cpu(results) {
        return None;
    }
    of_either(results, |evidence| evidence.doubt()).or_else(|| different_methods(results))
}

/// Whether both ran well, and all that is known says that they stayed on the CPU.
pub fn used_no_gpu(results: Pair<&Summary>) -> bool {
    let stayed_on_cpu = |summary: &Summary| {
        let has_no_gpu = summary.gpus.is_empty() && summary.kind != Kind::Estimate;
        has_no_gpu || Evidence::of(summary).doubt() == Some(Doubt::NotSeenOnGpu)
    };
    of_any_figure(results).is_none() && stayed_on_cpu(results.before) && stayed_on_cpu(results.after)
}

/// What the driver failed to tell has no bearing on the host's memory.
pub fn sound_host_peaks(results: Pair<&Summary>) -> Result<Pair<Bytes>, ComparisonDoubt> {
    if let Some(doubt) = of_any_figure(results) {
        return Err(doubt);
    }
    let peak = |side, summary: &Summary| {
        let concerns_host = |spot: &&BlindSpot| matches!(spot, BlindSpot::LeftRunning | BlindSpot::RanksMissing);
        if let Some(blind_spot) = summary.blind_spots.iter().find(concerns_host) {
            return Err(ComparisonDoubt::Result(side, Doubt::NotWatched(blind_spot.clone())));
        }
        summary.host_peak_bytes.ok_or(ComparisonDoubt::NoHostPeak(side))
    };
    Ok(Pair { before: peak(Side::Before, results.before)?, after: peak(Side::After, results.after)? })
}

pub fn of_time(results: Pair<&Summary>) -> Option<ComparisonDoubt> {
    if let Some(doubt) = of_any_figure(results) {
        return Some(doubt);
    }
    for (side, summary) in sides(results) {
        let was_only_watched = matches!(summary.kind, Kind::Device | Kind::Attach);
        if was_only_watched || seconds(summary).is_none() {
            return Some(ComparisonDoubt::NoTime(side));
        }
    }
    different_gpus(results).or_else(|| different_clocks(results))
}

/// A phase that is gone afterwards was removed from the program only if its process could still tell of others.
pub fn of_phases(results: Pair<&Summary>) -> Option<ComparisonDoubt> {
    if let Some((side, _)) = sides(results).into_iter().find(|(_, summary)| summary.lacks_phases) {
        return Some(ComparisonDoubt::PhasesMissing(side));
    }
    let Pair { before, after } = results;
    let ranks_with_phases: BTreeSet<Option<u32>> = after.phases.iter().map(|phase| phase.rank).collect();
    let is_silent = |rank: Option<u32>| {
        let still_runs = rank.is_none_or(|rank| after.worker_ranks.contains(&rank));
        after.phases.is_empty() || (still_runs && !ranks_with_phases.contains(&rank))
    };
    let unreported = before.phases.iter().find(|phase| is_silent(phase.rank))?;
    Some(ComparisonDoubt::PhaseNotReported { phase: unreported.name.clone() })
}

pub fn are_on_cpu(results: Pair<&Summary>) -> bool {
    let on_cpu = results.map(|summary| summary.benchmark.as_ref().is_some_and(Benchmark::is_on_cpu));
    on_cpu.before && on_cpu.after
}

/// The time that a result is judged by.
pub fn seconds(summary: &Summary) -> Option<f64> {
    match &summary.benchmark {
        Some(benchmark) => Some(benchmark.latency_seconds?.median),
        None => summary.seconds,
    }
}

fn sides(results: Pair<&Summary>) -> [(Side, &Summary); 2] {
    [(Side::Before, results.before), (Side::After, results.after)]
}

fn of_either(results: Pair<&Summary>, doubt: fn(Evidence) -> Option<Doubt>) -> Option<ComparisonDoubt> {
    let of_side = |(side, summary)| Some(ComparisonDoubt::Result(side, doubt(Evidence::of(summary))?));
    sides(results).into_iter().find_map(of_side)
}

fn of_any_figure(results: Pair<&Summary>) -> Option<ComparisonDoubt> {
    if let Some(doubt) = of_estimates(results) {
        return Some(doubt);
    }
    if let Some(doubt) = of_either(results, |evidence| evidence.doubt_of_ending()) {
        return Some(doubt);
    }
    let settings = results.map(|summary| summary.benchmark.as_ref().map(|bench| (&bench.device, bench.batch)));
    match (settings.before, settings.after) {
        (before, after) if before == after => None,
        (Some(_), Some(_)) => Some(ComparisonDoubt::DifferentBenchmarks),
        _ => Some(ComparisonDoubt::OnlyOneBenchmark),
    }
}

fn of_estimates(results: Pair<&Summary>) -> Option<ComparisonDoubt> {
    let are_estimates = results.map(|summary| summary.kind == Kind::Estimate);
    if are_estimates.before != are_estimates.after {
        let side = if are_estimates.before { Side::Before } else { Side::After };
        return Some(ComparisonDoubt::OnlyOneEstimate(side));
    }
    let has_filled_card = |summary: &Summary| summary.gpus.iter().any(|gpu| !gpu.refusals.is_empty());
    if are_estimates.before
        && let Some((side, _)) = sides(results).into_iter().find(|(_, summary)| has_filled_card(summary))
    {
        return Some(ComparisonDoubt::FilledCard(side));
    }
    let cards = results.map(|summary| summary.estimate.as_ref().map(|estimate| &estimate.card));
    (cards.before != cards.after).then_some(ComparisonDoubt::DifferentCards)
}

fn different_methods(results: Pair<&Summary>) -> Option<ComparisonDoubt> {
    let methods_of = |summary: &Summary| {
        let methods = summary.gpus.iter().filter(|gpu| gpu.was_used()).filter_map(|gpu| gpu.method);
        // The lists give the same sizes whether the program's processes were matched or inferred.
        let kinds = methods.map(|method| if method.uses_lists() { Method::Process } else { method });
        kinds.collect::<BTreeSet<Method>>()
    };
    let methods = results.map(methods_of);
    if methods.before == methods.after || methods.before.is_empty() || methods.after.is_empty() {
        return None;
    }
    let Pair { before, after } = methods.map(|all| all.into_iter().map(Method::words).collect::<Vec<_>>().join(", "));
    Some(ComparisonDoubt::DifferentMethods { before, after })
}

fn different_gpus(results: Pair<&Summary>) -> Option<ComparisonDoubt> {
    let Pair { before, after } = results.map(|summary| {
        let used = summary.gpus.iter().filter(|gpu| gpu.was_used());
        used.filter_map(|gpu| gpu.name.as_deref()).collect::<BTreeSet<&str>>()
    });
    if before == after {
        return None;
    }
    Some(ComparisonDoubt::DifferentGpus { before: before.first()?.to_string(), after: after.first()?.to_string() })
}

fn different_clocks(results: Pair<&Summary>) -> Option<ComparisonDoubt> {
    let clocks = results.map(|summary| summary.benchmark.as_ref().map(|bench| &bench.clock));
    (clocks.before != clocks.after).then_some(ComparisonDoubt::DifferentClocks)
}
