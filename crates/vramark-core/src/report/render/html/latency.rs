//! How a benchmark's calls were spread, as histograms of a fixed size.

use maud::{Markup, html};

use super::axis::axis;
use super::room::{Room, told_apart};
use crate::Nanos;
use crate::report::model::{ChartSet, ChartedRun};
use crate::summary::Latency;
use crate::words::plural;

const BINS: usize = 100;
/// Where the axis has labels, as shares of its width.
const TICKS: [f64; 4] = [0.1, 0.3667, 0.6333, 0.9];

struct Histogram<'a> {
    label: String,
    latency: Latency,
    times: &'a [f64],
}

/// Logarithmic, so that a few slow calls do not squeeze the rest. Over a narrow range it is as good as linear.
#[derive(Clone, Copy)]
struct Scale {
    low: f64,
    ratio: f64,
}

pub fn histograms(sets: &[ChartSet], room: Room) -> Markup {
    let titles = told_apart(sets.iter().map(|set| set.title.as_str()), 80);
    let mut all = Vec::new();
    for (set, title) in sets.iter().zip(&titles) {
        all.extend(set.runs.iter().filter_map(|run| Histogram::of(run, title)));
    }
    let drawn = &all[..all.len().min(2 * room.runs)];
    // They stand one above the other on one scale, so that they can be compared.
    let scale = Scale::over(drawn);
    html! {
        @if !all.is_empty() {
            section {
                h2 { "Time per call" }
                @for histogram in drawn { (histogram.render(scale)) }
                @if drawn.len() < all.len() { p.aside { "The first " (drawn.len()) " of " (all.len()) " are drawn." } }
            }
        }
    }
}

impl Scale {
    fn over(histograms: &[Histogram]) -> Self {
        const MARGIN: f64 = 1.02;
        let fastest = histograms.iter().map(|each| each.latency.min).fold(f64::MAX, f64::min);
        let slowest = histograms.iter().map(|each| each.latency.max).fold(0.0, f64::max);
        let low = fastest.max(1e-9) / MARGIN;
        Self { low, ratio: (slowest * MARGIN / low).max(1.04) }
    }

    fn share(self, seconds: f64) -> f64 {
        (seconds / self.low).max(1.0).log(self.ratio).min(1.0)
    }

    fn time(self, share: f64) -> Nanos {
        Nanos::from_seconds(self.low * self.ratio.powf(share))
    }
}

impl<'a> Histogram<'a> {
    fn of(run: &ChartedRun<'a>, title: &str) -> Option<Self> {
        let bench = run.analysis.summary.benchmark.as_ref().filter(|bench| !bench.times.is_empty())?;
        let side = run.side.map_or("", |side| side.word());
        let label = format!("{side} {title}").trim().into();
        Some(Self { label, latency: bench.latency_seconds?, times: &bench.times })
    }

    fn render(&self, scale: Scale) -> Markup {
        let mut marks = vec![("median", self.latency.median)];
        marks.extend(self.latency.p99_of(self.times.len() as u64).map(|p99| ("p99", p99)));
        html! {
            figure.latency {
                figcaption {
                    h3 { (self.label) " " small { (plural(self.times.len(), "call", "calls")) ", logarithmic scale" } }
                    div.keys {
                        @for (name, seconds) in marks.iter().copied() {
                            span { i.rule.(name) {} (name) " " b { (Nanos::from_seconds(seconds)) } }
                        }
                    }
                }
                div.plot role="img" aria-label={ "Times of " (self.label) } {
                    svg viewBox={ "0 0 " (BINS) " 100" } preserveAspectRatio="none" { (self.bars(scale)) }
                    @for (name, seconds) in marks {
                        div.mark.(name) style=(format!("left:{:.2}%", scale.share(seconds) * 100.0)) {}
                    }
                }
                (axis(TICKS.map(|share| (share, scale.time(share).to_string()))))
            }
        }
    }

    fn bars(&self, scale: Scale) -> Markup {
        let mut counts = [0; BINS];
        for &time in self.times {
            let bin = (scale.share(time) * BINS as f64) as usize;
            counts[bin.min(BINS - 1)] += 1;
        }
        let fullest = counts.into_iter().fold(1, usize::max);
        // One slow call among millions still shows.
        let height = |count: usize| (count as f64 / fullest as f64 * 96.0).max(3.0);
        let edge = |bin: usize| scale.time(bin as f64 / BINS as f64);
        html! {
            @for (bin, count) in counts.into_iter().enumerate() {
                @if count > 0 {
                    rect x={ (bin) ".06" } width=".88" height=(format!("{:.0}", height(count))) {
                        title { (plural(count, "call", "calls")) ": " (edge(bin)) " to " (edge(bin + 1)) }
                    }
                }
            }
        }
    }
}
