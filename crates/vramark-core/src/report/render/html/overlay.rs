//! What goes into the charts of one GPU, or of the same GPU before and after a change.

use super::axis::TimeAxis;
use super::chart::{Chart, Quantity, Rule};
use super::lanes::Lanes;
use super::layer::{Layer, Stroke};
use super::mark::{self, Mark};
use super::room::Room;
use crate::analysis::{Analysis, Series, Timeline};
use crate::report::model::ChartedRun;
use crate::summary::{Gpu, Method};
use crate::verdict::compare::{Pair, gpu_partners};
use crate::warning::Side;
use crate::{Bytes, Nanos};

/// A run as it is drawn.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    side: Option<Side>,
    pub analysis: &'a Analysis,
    /// The share of the charts' time that it lasted.
    share: f64,
    stroke: Stroke<'a>,
}

impl<'a> Run<'a> {
    pub fn new(ChartedRun { side, analysis }: ChartedRun<'a>, is_overlaid: bool, time: &TimeAxis) -> Self {
        let share = if time.has_clock { time.share(analysis.run_timeline.length) } else { 1.0 };
        let stroke = if is_overlaid && side == Some(Side::Before) { Stroke::Dashed } else { Stroke::Solid };
        Self { side, analysis, share, stroke }
    }

    /// In a comparison, a line goes by the name of its side.
    pub fn layer(&self, name: &'static str, series: &'a Series) -> Layer<'a> {
        Layer { name: self.side.map_or(name, Side::word), series, share: self.share, stroke: self.stroke }
    }

    /// The phases that ran on a GPU, or without one all of them.
    pub fn lanes(&self, gpu: Option<&Timeline>, moments: &[Nanos], time: &TimeAxis) -> Vec<Lanes> {
        let spans = &self.analysis.run_timeline.spans;
        let tracks = gpu.map_or_else(|| spans.tracks(), |gpu| gpu.tracks.clone());
        Lanes::of_each_track(spans.of(&tracks).thinned(time.detail / 8, moments), self.side)
    }

    fn gpu(self, position: usize) -> Option<GpuOfRun<'a>> {
        let gpu = self.analysis.summary.gpus.get(position)?;
        Some(GpuOfRun { run: self, gpu, timeline: self.analysis.timelines.get(position)? })
    }
}

/// The GPUs that share a chart: at most one from each run.
pub struct Overlay<'a>(Vec<GpuOfRun<'a>>);

struct GpuOfRun<'a> {
    run: Run<'a>,
    gpu: &'a Gpu,
    timeline: &'a Timeline,
}

impl<'a> Overlay<'a> {
    pub fn all(runs: &[Run<'a>]) -> Vec<Self> {
        let [before, after] = *runs else {
            let gpus = runs.iter().flat_map(|&run| (0..).map_while(move |position| run.gpu(position)));
            return gpus.map(|gpu| Self(vec![gpu])).collect();
        };
        let overlay = |positions: Pair<Option<usize>>| {
            let gpus = [positions.before.and_then(|at| before.gpu(at)), positions.after.and_then(|at| after.gpu(at))];
            Self(gpus.into_iter().flatten().collect())
        };
        let partners = gpu_partners(Pair { before, after }.map(|run| &run.analysis.summary));
        partners.into_iter().map(overlay).filter(|overlay| !overlay.0.is_empty()).collect()
    }

    pub fn was_used(&self) -> bool {
        self.0.iter().any(|each| each.gpu.was_used())
    }

    /// That is known, and it refused nothing.
    pub fn was_unused(&self) -> bool {
        self.0.iter().all(|each| each.gpu.peak_bytes == Some(Bytes::ZERO) && each.gpu.refusals.is_empty())
    }

    /// One that the program ran out of is fuller than any other.
    pub fn fullness(&self) -> impl Ord + use<> {
        self.0.iter().map(|each| (each.gpu.out_of_memory.is_some(), each.gpu.peak_bytes)).max()
    }

    fn label(&self) -> String {
        distinct(self.0.iter().map(|each| each.gpu.label())).join(" and ")
    }

    pub fn memory(&self, time: &TimeAxis, room: Room) -> Chart<'a> {
        let names = self.0.iter().filter_map(|each| each.gpu.name.as_deref());
        let methods = self.0.iter().map(|each| each.gpu.method_words());
        let layers = self.0.iter().flat_map(|each| each.memory_layers(room));
        let mut chart = Chart::new(Quantity::GpuMemory, self.label(), layers.collect());
        chart.subtitle = distinct(names.chain(methods)).join(" · ");
        chart.rules = distinct(self.0.iter().flat_map(GpuOfRun::rules));
        for each in &self.0 {
            let marks: Vec<Mark> = mark::all(each.gpu, &each.own_layer(), time);
            let moments: Vec<Nanos> = marks.iter().filter_map(|mark| mark.t).collect();
            chart.lanes.extend(each.run.lanes(Some(each.timeline), &moments, time));
            chart.marks.extend(marks);
        }
        chart
    }

    pub fn utilisation(&self) -> Chart<'a> {
        let layers = self.0.iter().map(|each| each.run.layer("whole card", &each.timeline.busy));
        Chart::new(Quantity::Utilisation, format!("Utilisation of {}", self.label()), layers.collect())
    }
}

impl<'a> GpuOfRun<'a> {
    fn is_whole_card(&self) -> bool {
        self.gpu.method == Some(Method::Device)
    }

    fn own_layer(&self) -> Layer<'a> {
        self.run.layer(if self.is_whole_card() { "whole card" } else { "this program" }, &self.timeline.held)
    }

    fn doubt_layer(&self) -> Layer<'a> {
        let name = match self.run.side {
            None => "at most",
            Some(Side::Before) => "before, at most",
            Some(Side::After) => "after, at most",
        };
        Layer {
            name,
            series: &self.timeline.at_most,
            share: self.run.share,
            stroke: Stroke::Doubt(&self.timeline.held),
        }
    }

    fn memory_layers(&self, room: Room) -> Vec<Layer<'a>> {
        let Self { run, gpu, timeline } = self;
        if run.side.is_some() || self.is_whole_card() {
            return vec![self.doubt_layer(), self.own_layer()];
        }
        let card = Layer { stroke: Stroke::Above(&timeline.held), ..run.layer("whole card", &timeline.card) };
        let mut layers = vec![card, self.doubt_layer(), self.own_layer()];
        if room.has_extras && gpu.other_processes > Some(0) {
            layers.push(Layer { stroke: Stroke::Hidden, ..run.layer("other processes", &timeline.others) });
        }
        layers
    }

    fn rules(&self) -> Vec<Rule> {
        let summary = &self.run.analysis.summary;
        let highest_drawn = self.timeline.held.highest().map(Bytes);
        let levels = [
            ("missed", "peak between readings", self.gpu.peak_bytes.filter(|&peak| Some(peak) > highest_drawn)),
            ("budget", "budget", summary.budget.map(|budget| budget.bytes)),
            ("limit", "limit", summary.limit_bytes),
            ("capacity", "capacity", self.gpu.total_bytes),
        ];
        levels.into_iter().filter_map(|(class, name, level)| Some(Rule { class, name, level: level? })).collect()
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
