//! The one step across summaries: how fast each benchmark is beside the others.

use crate::summary::{Benchmark, Summary};

/// One rate over another.
#[derive(Clone, Copy)]
struct Ratio {
    value: f64,
    uncertainty: Option<f64>,
}

/// Sets each benchmark's `speedup`, over the first one that has a result, and its `relative_speed`, over the first one
/// with the same batch and parameters. Where that one failed there is none, since another base would go unnoticed.
pub fn set_speedups<'a>(summaries: impl IntoIterator<Item = &'a mut Summary>) {
    let mut rows: Vec<&mut Benchmark> =
        summaries.into_iter().filter_map(|summary| summary.benchmark.as_mut()).collect();
    let first_with_a_result = rows.iter().position(|row| row.sound_rate().is_some());
    for own in 0..rows.len() {
        let first_alike = rows.iter().position(|row| row.is_like(rows[own]));
        let over = |base: Option<usize>| ratio(rows[own], rows[base?]);
        let speedup = over(first_with_a_result);
        let relative = over(first_alike);
        let row = &mut rows[own];
        row.speedup = speedup.map(|ratio| ratio.value);
        row.speedup_uncertainty = speedup.and_then(|ratio| ratio.uncertainty);
        row.relative_speed = relative.map(|ratio| ratio.value);
        row.relative_speed_uncertainty = relative.and_then(|ratio| ratio.uncertainty);
    }
}

fn ratio(own: &Benchmark, base: &Benchmark) -> Option<Ratio> {
    if !own.counts_like(base) {
        return None;
    }
    let value = own.sound_rate()? / base.sound_rate()?;
    let spreads = own.relative_spread().zip(base.relative_spread());
    let is_the_base = std::ptr::eq(own, base);
    let uncertainty = spreads.map(|(own, of_base)| if is_the_base { 0.0 } else { value * own.hypot(of_base) });
    Some(Ratio { value, uncertainty })
}
