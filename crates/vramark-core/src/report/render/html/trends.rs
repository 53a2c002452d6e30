//! A monitor's charts, which share their time.

use maud::{Markup, html};

use super::axis::TimeAxis;
use super::chart::{Chart, Quantity, Scales};
use super::layer::{Layer, Stroke};
use super::room::Room;
use crate::analysis::Series;
use crate::report::trend::{Trend, Unit};
use crate::words::{gpu_label, plural};

const MAX_CHARTS: usize = 16;

pub fn section(trends: &[&Trend], room: Room) -> Markup {
    let (drawn, left_out) = trends.split_at(trends.len().min(MAX_CHARTS));
    let length = drawn.iter().map(|trend| trend.length()).max().unwrap_or_default();
    let time = TimeAxis::of_length(length, room.detail);
    let series: Vec<Series> = drawn.iter().map(|trend| trend.series(length)).collect();
    let charts: Vec<Chart> = drawn.iter().zip(&series).map(|(trend, series)| chart(trend, series)).collect();
    let scales = Scales::over(charts.iter());
    html! {
        section {
            @for figure in charts.iter().filter_map(|chart| chart.render(&time, &scales)) { (figure) }
            @if !left_out.is_empty() { p.aside { "Not drawn: " (plural(left_out.len(), "more chart", "more charts")) "." } }
        }
    }
}

fn chart<'a>(trend: &Trend, series: &'a Series) -> Chart<'a> {
    let quantity = match trend.unit {
        Unit::Bytes => Quantity::GpuMemory,
        Unit::Percent => Quantity::Utilisation,
        Unit::Other(unit) => Quantity::Sensor(unit),
    };
    let layer = Layer { name: "whole card", series, share: 1.0, stroke: Stroke::Solid };
    Chart { subtitle: trend.field.into(), ..Chart::new(quantity, gpu_label(trend.gpu, None, None), vec![layer]) }
}
