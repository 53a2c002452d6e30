//! Which charts over time a report gets.

use std::cmp::Reverse;

use maud::{Markup, html};

use super::axis::TimeAxis;
use super::chart::{Chart, Quantity, Rule};
use super::layer::{Layer, Stroke};
use super::room::{Room, shortened};
use crate::Bytes;
use crate::analysis::{Analysis, Series, Spans, Timeline};
use crate::report::model::{ChartSet, ChartedRun};
use crate::summary::{Gpu, Method};
use crate::warning::Side;
use crate::words::plural;

/// Fewer steps of time than this make no chart.
const LEAST_DETAIL: usize = 31;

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
    while room.detail >= LEAST_DETAIL {
        let sections = html! { @for set in sets { (section(set, room)) } };
        if sections.0.len() <= room.chart_bytes {
            return sections;
        }
        room.detail /= 2;
    }
    html! { p.aside { "The timelines are too large to show here." } }
}

/// The charts of one run, or of two that are overlaid. They share their time, and zoom together.
fn section(set: &ChartSet, room: Room) -> Markup {
    let time = TimeAxis::new(&set.runs, room.detail);
    let runs: Vec<Run> = set.runs.iter().map(|run| Run::new(*run, set.runs.len() > 1, &time, room)).collect();
    let places = runs.iter().map(|run| run.gpus.len()).max().unwrap_or(0);
    let overlays: Vec<Overlay> = (0..places).map(|place| Overlay::at(place, &runs)).collect();
    let left_out = runs.iter().map(|run| run.gpus_left_out).max().unwrap_or(0);
    let phases: Vec<_> = runs.iter().map(Run::phases).collect();

    let mut extras = Vec::new();
    if room.has_extras {
        extras.extend(overlays.iter().map(Overlay::utilisation));
    }
    if overlays.is_empty() {
        extras.push(Chart { phases: phases.clone(), ..host_memory(&runs) });
    } else if room.has_extras {
        extras.push(host_memory(&runs));
    }
    html! {
        section data-seconds=(time.seconds()) data-detail=(room.detail) {
            h2 { (shortened(&set.title, 120)) }
            @for overlay in &overlays {
                @let chart = Chart { phases: phases.clone(), ..overlay.memory(room) };
                @match chart.render(&time) {
                    Some(figure) => { (figure) }
                    None => { p.aside { "The memory of " (shortened(&chart.title, 80)) " is unknown." } }
                }
            }
            @if left_out > 0 {
                p.aside { "Not drawn: " (plural(left_out, "GPU", "GPUs")) " that held no more than these." }
            }
            @for figure in extras.iter().filter_map(|chart| chart.render(&time)) { (figure) }
        }
    }
}

fn host_memory<'a>(runs: &[Run<'a>]) -> Chart<'a> {
    let layers = runs.iter().map(|run| run.layer("this program", &run.analysis.run_timeline.host));
    Chart::new(Quantity::HostMemory, "Host memory".into(), layers.collect())
}

/// A run as it is drawn.
struct Run<'a> {
    side: Option<Side>,
    analysis: &'a Analysis,
    /// The share of the charts' time that it lasted.
    share: f64,
    stroke: Stroke<'a>,
    gpus: Vec<(&'a Gpu, &'a Timeline)>,
    gpus_left_out: usize,
}

impl<'a> Run<'a> {
    /// It shows the GPUs that the program was seen on, or all if there are none. Of too many, it shows the fullest.
    fn new(ChartedRun { side, analysis }: ChartedRun<'a>, is_overlaid: bool, time: &TimeAxis, room: Room) -> Self {
        let mut gpus: Vec<_> = analysis.summary.gpus.iter().zip(&analysis.timelines).collect();
        if gpus.iter().any(|(gpu, _)| gpu.was_used()) {
            gpus.retain(|(gpu, _)| gpu.peak_bytes != Some(Bytes::ZERO));
        }
        let gpus_left_out = gpus.len().saturating_sub(room.gpus);
        if gpus_left_out > 0 {
            gpus.sort_by_key(|(gpu, _)| Reverse(gpu.peak_bytes));
            gpus.truncate(room.gpus);
        }
        let share = if time.has_clock { time.share(analysis.run_timeline.length) } else { 1.0 };
        let stroke = if is_overlaid && side == Some(Side::Before) { Stroke::Dashed } else { Stroke::Solid };
        Self { side, analysis, share, stroke, gpus, gpus_left_out }
    }

    /// In a comparison, a line goes by the name of its side.
    fn layer(&self, name: &'static str, series: &'a Series) -> Layer<'a> {
        Layer { name: self.side.map_or(name, Side::word), series, share: self.share, stroke: self.stroke }
    }

    fn phases(&self) -> (&'static str, &'a Spans) {
        (self.side.map_or("phases", Side::word), &self.analysis.run_timeline.spans)
    }
}

/// The GPUs that share a chart: one from each run.
struct Overlay<'a>(Vec<GpuOfRun<'a>>);

struct GpuOfRun<'a> {
    run: &'a Run<'a>,
    gpu: &'a Gpu,
    timeline: &'a Timeline,
}

impl<'a> Overlay<'a> {
    fn at(place: usize, runs: &'a [Run<'a>]) -> Self {
        let of_run = |run: &'a Run<'a>| run.gpus.get(place).map(|&(gpu, timeline)| GpuOfRun { run, gpu, timeline });
        Self(runs.iter().filter_map(of_run).collect())
    }

    fn label(&self) -> String {
        distinct(self.0.iter().map(|each| each.gpu.label())).join(" and ")
    }

    fn memory(&self, room: Room) -> Chart<'a> {
        let names = self.0.iter().filter_map(|each| each.gpu.name.as_deref());
        let methods = self.0.iter().map(|each| each.gpu.method_words());
        let layers = self.0.iter().flat_map(|each| each.memory_layers(room));
        Chart {
            subtitle: distinct(names.chain(methods)).join(" · "),
            rules: distinct(self.0.iter().flat_map(GpuOfRun::rules)),
            ..Chart::new(Quantity::GpuMemory, self.label(), layers.collect())
        }
    }

    fn utilisation(&self) -> Chart<'a> {
        let layers = self.0.iter().map(|each| each.run.layer("whole card", &each.timeline.busy));
        Chart::new(Quantity::Utilisation, format!("Utilisation of {}", self.label()), layers.collect())
    }
}

impl<'a> GpuOfRun<'a> {
    fn memory_layers(&self, room: Room) -> Vec<Layer<'a>> {
        let Self { run, gpu, timeline } = self;
        if run.side.is_some() || gpu.method == Some(Method::Device) {
            return vec![run.layer("whole card", &timeline.held)];
        }
        let mut layers = vec![
            Layer { stroke: Stroke::Above(&timeline.held), ..run.layer("whole card", &timeline.card) },
            run.layer("this program", &timeline.held),
        ];
        if room.has_extras && gpu.other_processes > Some(0) {
            layers.push(Layer { stroke: Stroke::Hidden, ..run.layer("other processes", &timeline.others) });
        }
        layers
    }

    fn rules(&self) -> Vec<Rule> {
        let summary = &self.run.analysis.summary;
        let budget = summary.budget.map(|budget| budget.bytes);
        let levels = [("budget", budget), ("limit", summary.limit_bytes), ("capacity", self.gpu.total_bytes)];
        levels.into_iter().filter_map(|(name, level)| Some(Rule { name, level: level? })).collect()
    }
}

fn distinct<T: PartialEq>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}
