//! How a benchmark's calls were spread, as histograms of a fixed size.

use super::markup::{aside, axis, text};
use super::{Room, groups};
use crate::Nanos;
use crate::report::document::Document;
use crate::summary::Latency;
use crate::words::plural;

const BINS: usize = 60;

/// Logarithmic, so that a few slow calls do not squeeze the rest. Over a narrow range it is as good as linear.
#[derive(Clone, Copy)]
struct Scale {
    low: f64,
    ratio: f64,
}

impl Scale {
    fn over(latencies: impl Iterator<Item = Latency>) -> Self {
        let (low, high) = latencies.fold((f64::MAX, 0.0), |(low, high), each| (each.min.min(low), each.max.max(high)));
        let low = low.max(1e-9) / 1.02;
        Self { low, ratio: (high * 1.02 / low).max(1.04) }
    }

    fn share(&self, seconds: f64) -> f64 {
        (seconds / self.low).max(1.0).log(self.ratio).min(1.0)
    }

    fn time(&self, share: f64) -> Nanos {
        Nanos::from_seconds(self.low * self.ratio.powf(share))
    }
}

pub fn render(document: &Document, room: Room) -> String {
    let mut rows = Vec::new();
    for (title, runs) in groups(document) {
        let timed = runs.iter().filter_map(|(side, analysis)| {
            let bench = analysis.summary.benchmark.as_ref().filter(|bench| !bench.times.is_empty())?;
            Some((format!("{side} {title}"), bench.latency_seconds?, &bench.times))
        });
        let scale = Scale::over(timed.clone().map(|(_, latency, _)| latency));
        rows.extend(timed.map(|row| (row, scale)));
    }
    let count = rows.len();
    rows.truncate(2 * room.runs);
    let html: String =
        rows.iter().map(|((label, latency, times), scale)| histogram(label.trim(), *latency, times, scale)).collect();
    let class = if document.overlaid { "" } else { "grid" };
    let more = (count > rows.len()).then(|| aside(&format!("The first {} of {count} are drawn.", rows.len())));
    let more = more.unwrap_or_default();
    if count == 0 {
        html
    } else {
        format!("<section><h2>Time per call</h2><div class='{class}'>{html}</div>{more}</section>")
    }
}

fn histogram(label: &str, latency: Latency, times: &[f64], scale: &Scale) -> String {
    let mut bins = [0usize; BINS];
    times.iter().for_each(|&time| bins[((scale.share(time) * BINS as f64) as usize).min(BINS - 1)] += 1);
    let fullest = bins.iter().copied().fold(1, usize::max) as f64;
    let bar = |(bin, &count): (usize, &usize)| {
        let [from, to] = [bin, bin + 1].map(|edge| scale.time(edge as f64 / BINS as f64));
        // One slow call among millions still shows.
        let (height, calls) = ((count as f64 / fullest * 96.0).max(3.0), plural(count, "call", "calls"));
        format!("<rect x='{bin}.06' width='.88' height='{height:.0}'><title>{calls}: {from} to {to}</title></rect>")
    };
    let bars: String = bins.iter().enumerate().filter(|&(_, &count)| count > 0).map(bar).collect();
    let (mut keys, mut marks) = (String::new(), String::new());
    for (name, seconds) in [("median", latency.median), ("p99", latency.p99)] {
        keys += &format!("<span><i class='rule {name}'></i>{name} <b>{}</b></span>", Nanos::from_seconds(seconds));
        marks += &format!("<div class='mark {name}' style='left:{:.2}%'></div>", scale.share(seconds) * 100.0);
    }
    let axis = axis([0.1, 0.3667, 0.6333, 0.9].into_iter().map(|share| (share, scale.time(share).to_string())));
    let (label, calls) = (text(label, 80), plural(times.len(), "call", "calls"));
    format!(
        "<figure class='latency'><figcaption><h3>{label} <small>{calls}, logarithmic scale</small></h3>\
         <div class='keys'>{keys}</div></figcaption><div class='plot' role='img' aria-label='Times of {label}'>\
         <svg viewBox='0 0 {BINS} 100' preserveAspectRatio='none'>{bars}</svg>{marks}</div>{axis}</figure>\n"
    )
}
