//! Which charts over time a report gets.

use std::cmp::Reverse;

use maud::{Markup, html};

use super::axis::TimeAxis;
use super::chart::{Chart, Quantity, Scales};
use super::overlay::{Overlay, Run};
use super::room::{Room, shortened, told_apart};
use crate::Nanos;
use crate::analysis::Analysis;
use crate::report::model::{ChartSet, ChartedRun};
use crate::words::plural;

/// Fewer steps of time than this make no chart.
const LEAST_DETAIL: usize = 31;

/// The charts of one run, or of two that are overlaid. They share their time, and zoom together.
struct Section<'a> {
    title: String,
    time: TimeAxis,
    /// The fullest first.
    gpus: Vec<Chart<'a>>,
    gpus_left_out: usize,
    extras: Vec<Chart<'a>>,
}

/// A section for each set of runs that has timelines.
pub fn sections(sets: &[ChartSet], room: Room) -> Markup {
    let mut drawable = Vec::new();
    for set in sets {
        let runs: Vec<ChartedRun> = set.runs.iter().copied().filter(|run| has_timelines(run.analysis)).collect();
        let title = if sets.len() > 1 && !set.title.is_empty() { &set.title } else { "Timeline" };
        if !runs.is_empty() {
            drawable.push(ChartSet { title: title.into(), runs });
        }
    }
    let drawn = &drawable[..drawable.len().min(room.runs)];
    html! {
        (in_as_much_detail_as_fits(drawn, room))
        @if drawn.len() < drawable.len() {
            p.aside { "Timelines are drawn for the first " (drawn.len()) " of " (drawable.len()) " runs." }
        }
    }
}

fn has_timelines(analysis: &Analysis) -> bool {
    !analysis.timelines.is_empty() || analysis.run_timeline.host.highest().is_some()
}

fn in_as_much_detail_as_fits(sets: &[ChartSet], room: Room) -> Markup {
    let mut room = Room { gpus: room.gpus / sets.len().max(1), ..room };
    let titles = told_apart(sets.iter().map(|set| set.title.as_str()), 120);
    let shared_length = shared_length(sets);
    while room.detail >= LEAST_DETAIL {
        let sections: Vec<Section> =
            sets.iter().zip(&titles).map(|(set, title)| Section::new(set, title, shared_length, room)).collect();
        let scales = Scales::over(sections.iter().flat_map(|section| section.gpus.iter().chain(&section.extras)));
        let markup = html! { @for section in &sections { (section.render(&scales)) } };
        if markup.0.len() <= room.chart_bytes {
            return markup;
        }
        room.detail /= 2;
    }
    html! { p.aside { "The timelines are too large to show here." } }
}

/// The ranks of a job are read against one another. How long a benchmark ran says nothing.
fn shared_length(sets: &[ChartSet]) -> Nanos {
    let analyses = sets.iter().flat_map(|set| &set.runs).map(|run| run.analysis);
    let timed = analyses.filter(|analysis| analysis.summary.benchmark.is_none() && analysis.summary.seconds.is_some());
    timed.map(|analysis| analysis.run_timeline.length).max().unwrap_or_default()
}

impl<'a> Section<'a> {
    fn new(set: &ChartSet<'a>, title: &str, least_length: Nanos, room: Room) -> Self {
        let time = TimeAxis::new(&set.runs, least_length, room.detail);
        let runs: Vec<Run> = set.runs.iter().map(|run| Run::new(*run, set.runs.len() > 1, &time)).collect();
        let mut overlays = Overlay::all(&runs);
        if overlays.iter().any(Overlay::was_used) {
            overlays.retain(|overlay| !overlay.was_unused());
        }
        overlays.sort_by_key(|overlay| Reverse(overlay.fullness()));
        let gpus_left_out = overlays.len().saturating_sub(room.gpus);
        overlays.truncate(room.gpus);

        let mut extras = Vec::new();
        if room.has_extras {
            extras.extend(overlays.iter().map(Overlay::utilisation));
        }
        let layers = runs.iter().map(|run| run.layer("this program", &run.analysis.run_timeline.host));
        let host = Chart::new(Quantity::HostMemory, "Host memory".into(), layers.collect());
        if overlays.is_empty() {
            extras.push(Chart { lanes: runs.iter().flat_map(|run| run.lanes(None, &[], &time)).collect(), ..host });
        } else if room.has_extras {
            extras.push(host);
        }
        let gpus = overlays.iter().map(|overlay| overlay.memory(&time, room)).collect();
        Self { title: title.into(), time, gpus, gpus_left_out, extras }
    }

    fn render(&self, scales: &Scales) -> Markup {
        html! {
            section data-seconds=(self.time.seconds()) data-detail=(self.time.detail) data-clock=[self.time.clock_at_start] {
                h2 { (self.title) }
                @for chart in &self.gpus {
                    @match chart.render(&self.time, scales) {
                        Some(figure) => { (figure) }
                        None => { p.aside { "The memory of " (shortened(&chart.title, 80)) " is unknown." } }
                    }
                }
                @if self.gpus_left_out > 0 {
                    p.aside { "Not drawn: " (plural(self.gpus_left_out, "GPU", "GPUs")) " that held no more than these." }
                }
                @for figure in self.extras.iter().filter_map(|chart| chart.render(&self.time, scales)) { (figure) }
            }
        }
    }
}
