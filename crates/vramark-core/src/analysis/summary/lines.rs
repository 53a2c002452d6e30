//! What `--lines` adds to a GPU's summary, and its warnings.

use super::facts::Facts;
use crate::Bytes;
use crate::analysis::findings::leaking_lines;
use crate::finding::{OutOfMemory, Sign};
use crate::recording::LinesGap;
use crate::summary::{Gpu, Line};
use crate::warning::{LinesWarning, Warning};

/// `gpu` has its findings already, and `number` is its number in the recording.
pub fn add(facts: &Facts, number: usize, gpu: &mut Gpu) {
    let recorded = &facts.scan.lines;
    let has_all = facts.header().lines && facts.scan.reached_its_end() && !recorded.gaps.contains(&LinesGap::Lost);
    let Some(holders) = recorded.holders(number, None) else {
        if has_all && gpu.traced_peak_bytes == Some(Bytes::ZERO) {
            gpu.live_peak_bytes = Some(Bytes::ZERO);
            gpu.cache_bytes = Some(Bytes::ZERO);
        }
        return;
    };
    let live_peak = holders.live_peak();
    gpu.live_peak_bytes = Some(live_peak);
    gpu.cache_bytes = gpu.traced_peak_bytes.filter(|_| has_all).map(|allocated| allocated - live_peak);
    gpu.lines_view = Some(holders.view);
    gpu.lines = recorded.lines(&holders.at_peak);
    gpu.stacks = recorded.stacks(&holders.at_peak);
    // Otherwise the last refusal is one that the program got over.
    let is_refusal =
        |found: &&mut OutOfMemory| matches!(found.sign, Sign::Limit | Sign::Refusal) || found.refused_bytes.is_some();
    if let Some(found) = gpu.out_of_memory.as_mut().filter(is_refusal) {
        found.lines = recorded.lines(&holders.at_refusal);
    }
    for share in &mut gpu.ranks {
        if let Some(own) = recorded.holders(number, Some(share.rank)) {
            share.live_peak_bytes = Some(own.live_peak());
            share.lines = recorded.lines(&own.at_peak);
            share.stacks = recorded.stacks(&own.at_peak);
        }
    }
    gpu.leaking_lines = leaking_lines::find(gpu, &holders.piles, recorded);
}

/// `numbers` are those of the GPUs in the recording.
pub fn warnings(facts: &Facts, numbers: &[usize], gpus: &[Gpu]) -> Vec<Warning> {
    let recorded = &facts.scan.lines;
    let mut warnings: Vec<_> = recorded.gaps.iter().cloned().map(LinesWarning::Gap).collect();
    for (&number, gpu) in numbers.iter().zip(gpus) {
        let Some(holders) = recorded.holders(number, None) else { continue };
        if holders.are_tensors_unseen && !warnings.contains(&LinesWarning::TensorsUnseen) {
            warnings.push(LinesWarning::TensorsUnseen);
        }
        if let Some(line) = recorded.lines(&holders.beside_fullest_cache).into_iter().find(|line| is_hidden(line, gpu))
        {
            warnings.push(LinesWarning::BesideIdleCache { gpu: gpu.label(), line });
        }
    }
    warnings.into_iter().map(Warning::Lines).collect()
}

/// Whether the GPU's lines lack enough of what this one held to explain a twentieth of the peak.
fn is_hidden(line: &Line, gpu: &Gpu) -> bool {
    let listed = gpu.lines.iter().find(|listed| listed.is_at(line)).map_or(Bytes::ZERO, |listed| listed.bytes);
    line.bytes - listed > gpu.peak_bytes.unwrap_or_default().times(0.05)
}
