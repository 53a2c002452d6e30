//! The axis under a chart, and the time that a run's charts share.

use maud::{Markup, html};

use crate::Nanos;
use crate::analysis::Analysis;
use crate::report::model::ChartedRun;

/// The most intervals between an axis's ticks. `page.js` chooses the same ticks when it zooms.
const INTERVALS: u32 = 6;

/// Labels, each at a share of the chart's width.
pub fn axis(ticks: impl IntoIterator<Item = (f64, String)>) -> Markup {
    html! {
        div.axis {
            @for (share, label) in ticks { span style=(format!("left:{:.2}%", share * 100.0)) { (label) } }
        }
    }
}

/// `2.50 GiB` as `2.5 GiB`.
pub fn without_trailing_zeros(figure: &str) -> String {
    match figure.split_once(' ') {
        Some((number, unit)) if number.contains('.') => {
            format!("{} {unit}", number.trim_end_matches('0').trim_end_matches('.'))
        }
        _ => figure.into(),
    }
}

pub struct TimeAxis {
    length: Nanos,
    /// Without a clock there is only an order.
    pub has_clock: bool,
    /// A log's time of day at the start, in seconds.
    pub clock_at_start: Option<f64>,
    /// How many steps it is drawn in.
    pub detail: usize,
}

impl TimeAxis {
    /// As long as the longest of the runs, and no shorter than `least`.
    pub fn new(runs: &[ChartedRun], least: Nanos, detail: usize) -> Self {
        Self {
            length: runs.iter().map(|run| run.analysis.run_timeline.length).fold(least, Nanos::max),
            has_clock: runs.iter().all(|run| run.analysis.summary.seconds.is_some()),
            clock_at_start: if let [only] = runs { clock_at_start(only.analysis) } else { None },
            detail,
        }
    }

    pub fn of_length(length: Nanos, detail: usize) -> Self {
        Self { length, has_clock: true, clock_at_start: None, detail }
    }

    /// Its length for the script, which takes 0 for an axis without a clock.
    pub fn seconds(&self) -> f64 {
        if self.has_clock { self.length.seconds() } else { 0.0 }
    }

    pub fn share(&self, time: Nanos) -> f64 {
        if self.length == Nanos::ZERO { 1.0 } else { (time.0 as f64 / self.length.0 as f64).min(1.0) }
    }

    pub fn ticks(&self) -> Markup {
        if !self.has_clock {
            return axis([(0.5, "readings in order; their times are unknown".into())]);
        }
        let seconds = self.length.seconds().max(1e-6);
        let units = [(3600.0, "h"), (60.0, "min"), (1.0, "s"), (1e-3, "ms")];
        let (unit_seconds, unit) = units.into_iter().find(|(size, _)| seconds >= 3.0 * size).unwrap_or((1e-6, "µs"));
        let end = seconds / unit_seconds;
        let step = round_up(end / f64::from(INTERVALS));
        let ticks = (0..=INTERVALS).map(|count| f64::from(count) * step).filter(|&tick| tick <= end);
        axis(ticks.map(|tick| (tick / end, without_trailing_zeros(&format!("{tick:.4} {unit}")))))
    }
}

/// `None` unless all the GPUs have one clock, which was never set.
fn clock_at_start(analysis: &Analysis) -> Option<f64> {
    let mut starts = analysis.timelines.iter().map(|timeline| timeline.clock.steady_start());
    let first = starts.next()??;
    starts.all(|start| start.is_some_and(|start| (start - first).abs() < 1.0)).then_some(first)
}

/// To 1, 2 or 5 times a power of ten.
fn round_up(number: f64) -> f64 {
    let power = 10f64.powf(number.log10().floor());
    power * [1.0, 2.0, 5.0].into_iter().find(|factor| factor * power >= number).unwrap_or(10.0)
}
