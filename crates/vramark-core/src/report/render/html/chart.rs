//! One chart over time. Its words are HTML, which keeps its size while the shapes stretch.

use maud::{Markup, html};

use super::axis::{TimeAxis, without_trailing_zeros};
use super::layer::{Layer, Stroke};
use super::room::shortened;
use crate::Bytes;
use crate::analysis::Spans;

const MIB: u64 = 1 << 20;
/// A chart is this much higher than what it has to show.
const HEADROOM: f64 = 1.04;

pub struct Chart<'a> {
    pub quantity: Quantity,
    pub title: String,
    pub subtitle: String,
    pub layers: Vec<Layer<'a>>,
    pub rules: Vec<Rule>,
    /// Each run's phases, with their label.
    pub phases: Vec<(&'static str, &'a Spans)>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Quantity {
    GpuMemory,
    Utilisation,
    HostMemory,
}

/// A level line. Its name is also its class in the style sheet.
#[derive(PartialEq)]
pub struct Rule {
    pub name: &'static str,
    pub level: Bytes,
}

impl Quantity {
    fn class(self) -> &'static str {
        match self {
            Self::GpuMemory => "memory",
            Self::Utilisation => "busy",
            Self::HostMemory => "host",
        }
    }

    fn unit(self) -> &'static str {
        if self == Self::Utilisation { "%" } else { "B" }
    }

    fn show(self, value: u64) -> String {
        if self == Self::Utilisation { format!("{value}%") } else { Bytes(value).to_string() }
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

impl Scale {
    fn of(chart: &Chart) -> Option<Self> {
        let drawn = chart.layers.iter().filter(|layer| !matches!(layer.stroke, Stroke::Hidden));
        let highest = drawn.filter_map(|layer| layer.series.highest()).max()?;
        let near_rules = chart.rules.iter().filter(|rule| rule.is_near(highest));
        let reach = near_rules.map(|rule| rule.level.0).fold(highest, u64::max);
        let (least_reach, step) = match chart.quantity {
            Quantity::GpuMemory => (MIB, (reach / 5).max(MIB / 4).next_power_of_two()),
            Quantity::HostMemory => (MIB, (reach / 3).max(MIB / 2).next_power_of_two()),
            Quantity::Utilisation => (100, (reach / 2).max(50)),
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
        Self { quantity, title, subtitle: String::new(), layers, rules: Vec::new(), phases: Vec::new() }
    }

    /// `None` if nothing is known.
    pub fn render(&self, time: &TimeAxis) -> Option<Markup> {
        let scale = Scale::of(self)?;
        let title = shortened(&self.title, 80);
        Some(html! {
            figure.(self.quantity.class()) {
                figcaption {
                    h3 { (title) " " small { (shortened(&self.subtitle, 120)) } }
                    (self.keys(&scale))
                }
                div.chart data-unit=(self.quantity.unit()) role="img" aria-label={ (title) " over time" } {
                    (self.plot(&scale, time))
                    (time.ticks())
                    @for (label, spans) in &self.phases { (time.lanes(label, spans)) }
                }
            }
        })
    }

    /// The layers of which anything is known, each with its peak.
    fn known_layers(&self) -> impl Iterator<Item = (&Layer<'a>, u64)> {
        self.layers.iter().filter_map(|layer| Some((layer, layer.series.highest()?)))
    }

    fn keys(&self, scale: &Scale) -> Markup {
        html! {
            div.keys {
                @for (layer, peak) in self.known_layers() {
                    @match layer.stroke {
                        Stroke::Solid | Stroke::Dashed => {
                            span { i.(layer.stroke.class()) {} (layer.name) ", peak " b { (self.quantity.show(peak)) } }
                        }
                        Stroke::Above(_) => { span.later { i.stacked {} "rest of the card" } }
                        Stroke::Hidden => {}
                    }
                }
                @for rule in &self.rules {
                    span.later {
                        i.rule.(rule.name) {} (rule.name) " " b { (rule.level) }
                        @if !rule.is_near(scale.highest) { ", above the chart" }
                    }
                }
            }
        }
    }

    fn plot(&self, scale: &Scale, time: &TimeAxis) -> Markup {
        let label = |level| if level == 0 { "0".into() } else { without_trailing_zeros(&self.quantity.show(level)) };
        html! {
            div.plot {
                @for level in scale.grid() { div.level style=(scale.place(level)) { span { (label(level)) } } }
                @for (layer, peak) in self.known_layers() {
                    (layer.svg(time.detail, scale.top))
                    @if let Some(share) = self.peak_to_mark(layer, peak, time) {
                        div.peak.(layer.stroke.class()) style=(format!("--at:{share:.5};{}", scale.place(peak))) {}
                    }
                }
                @for rule in self.rules.iter().filter(|rule| rule.is_near(scale.highest)) {
                    div.rule.(rule.name) style=(scale.place(rule.level.0)) {}
                }
            }
        }
    }

    /// When the program's GPU memory first reached its peak, as a share of the chart's time.
    fn peak_to_mark(&self, layer: &Layer, peak: u64, time: &TimeAxis) -> Option<f64> {
        let is_line = matches!(layer.stroke, Stroke::Solid | Stroke::Dashed);
        if self.quantity != Quantity::GpuMemory || !is_line || peak == 0 {
            return None;
        }
        let ranges = layer.series.ranges(time.detail);
        let step = ranges.iter().position(|range| range.is_some_and(|range| range.high == peak))?;
        Some((step as f64 + 0.5) / time.detail as f64 * layer.share)
    }
}
