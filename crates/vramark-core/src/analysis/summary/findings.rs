//! Adds to the GPUs' figures what they show: the phases of their moments, running out of memory, and leaks.

use std::borrow::Cow;

use super::facts::Facts;
use super::lines;
use crate::Nanos;
use crate::analysis::attribution::Hindsight;
use crate::analysis::findings::leak::{self, End, Surroundings};
use crate::analysis::findings::out_of_memory::{self, Ending, Watched};
use crate::analysis::metrics::{GpuMetrics, Metrics, Spans, StartSeries};
use crate::finding::Leak;
use crate::recording::Kind;
use crate::summary::{Gpu, Refused};

/// `numbers` are those of the GPUs in the recording, and `spans` has all the calls.
pub fn add_to_gpus(facts: &Facts, metrics: &Metrics, spans: &Spans, numbers: &[usize], gpus: &mut [Gpu]) {
    let watched: Vec<&GpuMetrics> = numbers.iter().map(|number| &metrics.gpus[number]).collect();
    let spans: Vec<Cow<Spans>> = watched.iter().map(|gpu| spans.of(&gpu.timeline.tracks)).collect();
    for (position, gpu) in gpus.iter_mut().enumerate() {
        add_moments(facts, watched[position], &spans[position], gpu);
    }

    if let Some(stop) = &facts.scan.stop {
        let hindsight = Hindsight { scan: facts.scan, attribution: facts.attribution };
        let ending = Ending { stop, hindsight, phases: &metrics.phases, limit: facts.header().limit_bytes };
        let each =
            |position: usize| Watched { gpu: &gpus[position], metrics: watched[position], spans: &spans[position] };
        if let Some((position, found)) = out_of_memory::find(&Vec::from_iter((0..gpus.len()).map(each)), &ending) {
            gpus[position].out_of_memory = Some(found);
        }
    }

    for (position, gpu) in gpus.iter_mut().enumerate() {
        let starts = metrics.phase_starts.on_gpu(numbers[position]);
        if let Some(mut surroundings) = surroundings(facts, metrics, &spans[position], starts) {
            if let Some(found) = &gpu.out_of_memory {
                surroundings.end = End::RanOut {
                    at: Nanos::from_seconds(found.at_seconds),
                    held: found.held_bytes,
                    refused: found.refused_bytes,
                };
            }
            gpu.leak = leak::on_gpu(gpu, &watched[position].timeline, facts.header().limit_bytes, &surroundings);
        }
        lines::add(facts, numbers[position], gpu);
    }
}

pub fn host_leak(facts: &Facts, metrics: &Metrics, spans: &Spans) -> Option<Leak> {
    metrics.host.peak()?;
    leak::on_host(&metrics.host, &surroundings(facts, metrics, spans, metrics.phase_starts.on_host())?)
}

fn add_moments(facts: &Facts, metrics: &GpuMetrics, spans: &Spans, gpu: &mut Gpu) {
    let last_moment = facts.scan.length() - Nanos(1);
    if gpu.was_used() {
        gpu.peak_phase = metrics.peak.moment().and_then(|t| spans.phase_at(t.min(last_moment), None));
        gpu.peak_at_clock = metrics.peak.at.and_then(|t| metrics.timeline.clock.at(t));
    }
    for dated in metrics.scan.tracer.refusals() {
        let t = dated.t.map(|t| facts.scan.since_start(t));
        let phase = t.and_then(|t| spans.phase_at(t.min(last_moment), facts.attribution.rank(dated.refusal.pid)));
        gpu.refusals.push(Refused { refusal: dated.refusal, at_seconds: t.map(Nanos::seconds), phase });
    }
}

/// `None` where leaks are not looked for. A benchmark has a better measure of them, in its growth per call.
fn surroundings<'a>(
    facts: &'a Facts,
    metrics: &'a Metrics,
    spans: &'a Spans,
    starts: Vec<&'a StartSeries>,
) -> Option<Surroundings<'a>> {
    if !facts.has_times() || facts.scan.bench.is_some() {
        return None;
    }
    let header = facts.header();
    Some(Surroundings {
        name: if header.kind == Kind::Block { header.name.as_deref() } else { None },
        length: facts.scan.length(),
        end: if facts.scan.survivors().is_some() { End::Exited } else { End::LivedOn },
        phases: &metrics.phases,
        spans,
        series: starts,
    })
}
