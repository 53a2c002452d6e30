//! One chart over time. Its words are HTML, which keeps its size while the shapes stretch.

use std::collections::BTreeMap;
use std::ops::Range;

use maud::{Markup, html};

use super::axis::{TimeAxis, without_trailing_zeros};
use super::lanes::Lanes;
use super::layer::{Layer, Stroke};
use super::mark::{Kind, Mark};
use super::room::shortened;
use crate::Bytes;
use crate::report::trend::Unit;

const MIB: u64 = 1 << 20;
/// A chart is this much higher than what it has to show.
const HEADROOM: f64 = 1.04;
/// The most tracks of phases under a chart.
const MAX_LANES: usize = 8;
/// The most gaps that are shaded. A line breaks at all of them.
const MAX_GAPS: usize = 100;
/// A sensor's first reading comes a moment after the start, which is no gap worth a word.
const SLIGHT_DELAY: f64 = 0.02;

pub struct Chart<'a> {
    pub quantity: Quantity,
    pub title: String,
    pub subtitle: String,
    pub layers: Vec<Layer<'a>>,
    pub rules: Vec<Rule>,
    pub marks: Vec<Mark>,
    pub lanes: Vec<Lanes>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Quantity {
    GpuMemory,
    Utilisation,
    HostMemory,
    /// In this unit.
    Sensor(&'static str),
}

/// A level line.
#[derive(PartialEq)]
pub struct Rule {
    pub class: &'static str,
    pub name: &'static str,
    pub level: Bytes,
}

impl Quantity {
    fn class(self) -> &'static str {
        match self {
            Self::GpuMemory => "memory",
            Self::Utilisation | Self::Sensor(_) => "busy",
            Self::HostMemory => "host",
        }
    }

    fn unit(self) -> &'static str {
        match self {
            Self::GpuMemory | Self::HostMemory => "B",
            Self::Utilisation => "%",
            Self::Sensor(unit) => unit,
        }
    }

    fn show(self, value: u64) -> String {
        match self {
            Self::GpuMemory | Self::HostMemory => Unit::Bytes.show(value),
            Self::Utilisation => Unit::Percent.show(value),
            Self::Sensor(unit) => Unit::Other(unit).show(value),
        }
    }
}

/// A chart's vertical scale.
struct Scale {
    /// The highest figure that is drawn.
    highest: u64,
    top: f64,
    /// Between the grid's lines.
    step: u64,
}

/// All the charts of one quantity on a page share their scale, so that they can be compared.
pub struct Scales(BTreeMap<Quantity, Scale>);

impl Scales {
    pub fn over<'a>(charts: impl Iterator<Item = &'a Chart<'a>>) -> Self {
        let mut alike: BTreeMap<Quantity, Vec<&Chart>> = BTreeMap::new();
        for chart in charts {
            alike.entry(chart.quantity).or_default().push(chart);
        }
        Self(alike.iter().filter_map(|(&quantity, charts)| Some((quantity, Scale::of(quantity, charts)?))).collect())
    }
}

impl Scale {
    fn of(quantity: Quantity, charts: &[&Chart]) -> Option<Self> {
        let highest = charts.iter().filter_map(|chart| chart.highest()).max()?;
        let near_rules = charts.iter().flat_map(|chart| &chart.rules).filter(|rule| rule.is_near(highest));
        let reach = near_rules.map(|rule| rule.level.0).fold(highest, u64::max);
        let (least_reach, step) = match quantity {
            Quantity::GpuMemory => (MIB, (reach / 5).max(MIB / 4).next_power_of_two()),
            Quantity::HostMemory => (MIB, (reach / 3).max(MIB / 2).next_power_of_two()),
            Quantity::Utilisation => (100, (reach / 2).max(50)),
            Quantity::Sensor(_) => (10, (reach / 3).max(1).next_multiple_of(10)),
        };
        Some(Self { highest, top: reach.max(least_reach) as f64 * HEADROOM, step })
    }

    fn grid(&self) -> impl Iterator<Item = u64> {
        (0..=self.top as u64 / self.step).map(|count| count * self.step)
    }

    /// The style that puts something at the height of `value`.
    fn place(&self, value: u64) -> String {
        format!("bottom:{:.2}%", value as f64 / self.top * 100.0)
    }
}

impl Rule {
    /// A level far above the figures would flatten them.
    fn is_near(&self, highest: u64) -> bool {
        self.level.0 / 4 <= highest || highest == 0
    }
}

impl<'a> Chart<'a> {
    pub fn new(quantity: Quantity, title: String, layers: Vec<Layer<'a>>) -> Self {
        Self {
            quantity,
            title,
            subtitle: String::new(),
            layers,
            rules: Vec::new(),
            marks: Vec::new(),
            lanes: Vec::new(),
        }
    }

    /// Of all that is drawn. `None` if nothing is known.
    fn highest(&self) -> Option<u64> {
        let drawn = self.known_layers().filter(|(layer, _)| !matches!(layer.stroke, Stroke::Hidden));
        let highest = drawn.map(|(_, highest)| highest).max()?;
        Some(self.marks.iter().map(|mark| mark.held.0).fold(highest, u64::max))
    }

    /// `None` if nothing is known.
    pub fn render(&self, time: &TimeAxis, scales: &Scales) -> Option<Markup> {
        let scale = self.highest().and(scales.0.get(&self.quantity))?;
        let title = shortened(&self.title, 80);
        let gaps = self.gaps(time);
        Some(html! {
            figure.(self.quantity.class()) {
                figcaption {
                    h3 { (title) " " small { (shortened(&self.subtitle, 120)) } }
                    (self.keys(scale, !gaps.is_empty()))
                }
                div.chart data-unit=(self.quantity.unit()) role="img" aria-label={ (title) " over time" } {
                    (self.plot(scale, &gaps, time))
                    (time.ticks())
                    @for lanes in self.lanes.iter().take(MAX_LANES) { (lanes.render(time)) }
                }
                @if self.lanes.len() > MAX_LANES {
                    p.aside { "The phases of " (self.lanes.len() - MAX_LANES) " more are not drawn." }
                }
            }
        })
    }

    /// The layers of which anything is known, each with its peak.
    fn known_layers(&self) -> impl Iterator<Item = (&Layer<'a>, u64)> {
        self.layers.iter().filter_map(|layer| Some((layer, layer.series.highest()?)))
    }

    fn gaps(&self, time: &TimeAxis) -> Vec<Range<f64>> {
        let lines = self.known_layers().filter(|(layer, _)| matches!(layer.stroke, Stroke::Solid | Stroke::Dashed));
        lines
            .flat_map(|(layer, _)| layer.gaps(time.detail))
            .filter(|gap| gap.end > SLIGHT_DELAY)
            .take(MAX_GAPS)
            .collect()
    }

    fn keys(&self, scale: &Scale, has_gaps: bool) -> Markup {
        let setbacks = self.marks.iter().map(|mark| mark.kind).filter(|&kind| kind != Kind::Peak);
        let mut setbacks: Vec<&str> = setbacks.map(Kind::name).collect();
        setbacks.dedup();
        let has_doubt = self.known_layers().any(|(layer, _)| matches!(layer.stroke, Stroke::Doubt(_)));
        html! {
            div.keys {
                @for (layer, peak) in self.known_layers() {
                    @match layer.stroke {
                        Stroke::Solid | Stroke::Dashed => {
                            span { i.(layer.stroke.class()) {} (layer.name) ", peak " b { (self.quantity.show(peak)) } }
                        }
                        Stroke::Above(_) => { span.later { i.stacked {} "rest of the card" } }
                        Stroke::Doubt(_) | Stroke::Hidden => {}
                    }
                }
                @if has_doubt { span.later { i.doubt {} "at most" } }
                @if !setbacks.is_empty() { span.later { i.refusal {} (setbacks.join(", ")) } }
                @if has_gaps { span.later { i.gap {} "not measured" } }
                @for rule in &self.rules {
                    span.later {
                        i.rule.(rule.class) {} (rule.name) " " b { (rule.level) }
                        @if !rule.is_near(scale.highest) { ", above the chart" }
                    }
                }
            }
        }
    }

    fn plot(&self, scale: &Scale, gaps: &[Range<f64>], time: &TimeAxis) -> Markup {
        let label = |level| if level == 0 { "0".into() } else { without_trailing_zeros(&self.quantity.show(level)) };
        html! {
            div.plot {
                @for gap in gaps { div.gap style=(format!("--at:{:.6};--to:{:.6}", gap.start, gap.end)) {} }
                @for level in scale.grid() { div.level style=(scale.place(level)) { span { (label(level)) } } }
                @for (layer, _) in self.known_layers() { (layer.svg(time.detail, scale.top)) }
                @for rule in self.rules.iter().filter(|rule| rule.is_near(scale.highest)) {
                    div.rule.(rule.class) style=(scale.place(rule.level.0)) {}
                }
                @for mark in &self.marks { (mark.render(&scale.place(mark.held.0))) }
            }
        }
    }
}
