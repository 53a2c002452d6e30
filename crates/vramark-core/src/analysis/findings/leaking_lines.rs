//! Says which of the piles of allocations that the tracer saw are likely to be leaks.

use crate::Bytes;
use crate::analysis::lines::RecordedLines;
use crate::recording::{Holding, Pile};
use crate::summary::{Gpu, LeakingLine};

const FEWEST_STEPS: u64 = 8;
/// A program that ran out may not have come far.
const FEWEST_STEPS_TO_RUN_OUT: u64 = 4;
/// A smaller pile matters only if it is a quarter of all that was alive.
const LARGE: Bytes = Bytes::mib(16);
const NEGLIGIBLE: Bytes = Bytes::mib(1);

/// The largest first. `gpu` has its lines and its other findings already.
pub fn find(gpu: &Gpu, piles: &[Pile], recorded: &RecordedLines) -> Vec<LeakingLine> {
    let fewest_steps = if gpu.out_of_memory.is_some() { FEWEST_STEPS_TO_RUN_OUT } else { FEWEST_STEPS };
    let mut suspects: Vec<&Pile> = piles.iter().filter(|pile| pile.steps >= fewest_steps).collect();
    // Without steps a pile could be a model that is loading, unless the floor has risen steadily with time too.
    if suspects.is_empty() && gpu.leak.is_some() {
        suspects.extend(piles.iter().find(|pile| pile.holding.allocations >= FEWEST_STEPS));
    }
    // What had been given back by the time of a refusal did not cause it.
    if let Some(found) = &gpu.out_of_memory
        && (found.refused_bytes.is_some() || !found.lines.is_empty())
    {
        suspects.retain(|pile| {
            let piled = recorded.line(&pile.holding);
            found.lines.iter().any(|held| held.is_at(&piled) && held.bytes >= piled.bytes.times(0.5))
        });
    }
    let least = gpu.live_peak_bytes.unwrap_or_default().times(0.25).clamp(NEGLIGIBLE, LARGE);
    let holdings: Vec<Holding> = suspects.iter().map(|pile| pile.holding).collect();
    let mut leaking = Vec::new();
    for line in recorded.lines(&holdings).into_iter().filter(|line| line.bytes >= least) {
        let own_piles = suspects.iter().filter(|pile| recorded.line(&pile.holding).is_at(&line));
        let steps = own_piles.map(|pile| pile.steps).max().filter(|&steps| steps >= fewest_steps);
        leaking.push(LeakingLine { line, steps });
    }
    leaking
}
