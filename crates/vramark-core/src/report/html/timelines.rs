//! Which charts over time a document gets.

use super::chart::{Chart, Frame, Layer, Look, Unit};
use super::markup::{aside, text};
use super::{Room, Run, groups};
use crate::Bytes;
use crate::analysis::{Analysis, Timeline};
use crate::report::document::Document;
use crate::summary::{Gpu, Method};
use crate::words::plural;

/// Gives up detail until the charts fit their room.
pub fn render(document: &Document, room: Room) -> String {
    let has_course = |run: &Run| !run.1.timelines.is_empty() || run.1.run_timeline.host.highest().is_some();
    let mut groups = groups(document);
    groups.iter_mut().for_each(|(_, runs)| runs.retain(has_course));
    groups.retain(|(_, runs)| !runs.is_empty());
    let count = groups.len();
    groups.truncate(room.runs);

    let draw = |detail| -> String {
        let room = Room { detail, gpus: room.gpus / groups.len().max(1), ..room };
        let titled = |title: &str| document.runs.len() > 1 && !title.is_empty();
        let one = |(title, runs): &(&str, Vec<Run>)| {
            section(if titled(title) { title } else { "Timeline" }, runs, document.overlaid, room)
        };
        groups.iter().map(one).collect()
    };
    let mut tries = std::iter::successors(Some(room.detail), |detail| Some(detail / 2).filter(|&half| half > 30));
    let html = tries.find_map(|detail| Some(draw(detail)).filter(|html| html.len() <= room.chart_bytes));
    let mut html = html.unwrap_or_else(|| aside("The timelines are too large to show here."));
    if count > groups.len() {
        html += &aside(&format!("Timelines are drawn for the first {} of {count} runs.", groups.len()));
    }
    html
}

/// The GPUs that the run was seen on, fullest first if not all can be drawn. Where there is none, all the others.
fn shown(analysis: &Analysis, most: usize) -> Vec<(&Gpu, &Timeline)> {
    let mut gpus: Vec<_> = analysis.summary.gpus.iter().zip(&analysis.timelines).collect();
    if gpus.iter().any(|(gpu, _)| gpu.peak_bytes > Some(Bytes::ZERO)) {
        gpus.retain(|(gpu, _)| gpu.peak_bytes != Some(Bytes::ZERO));
    }
    if gpus.len() > most {
        gpus.sort_by_key(|(gpu, _)| std::cmp::Reverse(gpu.peak_bytes));
        gpus.truncate(most);
    }
    gpus
}

/// The charts of one run, or of two that are overlaid: they share their time, and zoom together.
fn section(title: &str, runs: &[Run], overlaid: bool, room: Room) -> String {
    let frame = Frame {
        length: runs.iter().map(|run| run.1.run_timeline.length).max().unwrap_or_default(),
        timed: runs.iter().all(|run| run.1.summary.seconds.is_some()),
        detail: room.detail,
    };
    let layer = |at: usize, name, series| Layer {
        name: if overlaid { runs[at].0 } else { name },
        series,
        share: if frame.timed { frame.share(runs[at].1.run_timeline.length) } else { 1.0 },
        look: if at + 1 < runs.len() { Look::Dashed } else { Look::Solid },
    };
    let chart = |class, title, unit, layers| Chart {
        class,
        title,
        subtitle: String::new(),
        unit,
        layers,
        rules: Vec::new(),
        phases: Vec::new(),
    };
    let phases: Vec<_> =
        runs.iter().map(|run| (if overlaid { run.0 } else { "phases" }, &run.1.run_timeline.spans)).collect();

    let gpus: Vec<_> = runs.iter().map(|run| shown(run.1, room.gpus)).collect();
    let (mut memory, mut extras) = (String::new(), String::new());
    for place in 0..gpus.iter().map(Vec::len).max().unwrap_or(0) {
        let here =
            || gpus.iter().enumerate().filter_map(|(at, gpus)| gpus.get(place).map(|&(gpu, line)| (at, gpu, line)));
        let label = distinct(here().map(|(_, gpu, _)| gpu.label())).join(" and ");
        let (mut layers, mut rules) = (Vec::new(), Vec::new());
        for (at, gpu, timeline) in here() {
            let (summary, whole) = (&runs[at].1.summary, gpu.method == Some(Method::Device));
            let beside = |name, series, look| Layer { look, ..layer(at, name, series) };
            layers.extend((!overlaid && !whole).then(|| beside("whole card", &timeline.card, Look::Stacked)));
            layers.push(layer(at, if whole { "whole card" } else { "this program" }, &timeline.held));
            let others = !overlaid && room.extras && gpu.other_processes > Some(0);
            layers.extend(others.then(|| beside("other processes", &timeline.others, Look::Hidden)));
            let budget = summary.budget.map(|budget| budget.bytes);
            let levels = [("budget", budget), ("limit", summary.limit_bytes), ("capacity", gpu.total_bytes)];
            rules.extend(levels.into_iter().filter_map(|(name, level)| Some((name, level?))));
        }
        let names = distinct(here().filter_map(|(_, gpu, _)| gpu.name.clone()));
        let methods = distinct(here().map(|(_, gpu, _)| gpu.method.map_or("no figure", Method::words).to_owned()));
        let (subtitle, rules) = ([names, methods].concat().join(" · "), distinct(rules.into_iter()));
        let held =
            Chart { subtitle, rules, phases: phases.clone(), ..chart("memory", label.clone(), Unit::Bytes, layers) };
        memory += &held.render(&frame).unwrap_or_else(|| aside(&format!("The memory of {label} is unknown.")));
        let busy = here().map(|(at, _, timeline)| layer(at, "whole card", &timeline.busy)).collect();
        let busy = chart("busy", format!("Utilisation of {label}"), Unit::Percent, busy);
        extras.extend(room.extras.then(|| busy.render(&frame)).flatten());
    }
    let hosts = runs.iter().enumerate().map(|(at, run)| layer(at, "this program", &run.1.run_timeline.host)).collect();
    let no_gpu = memory.is_empty();
    let host = Chart {
        phases: if no_gpu { phases } else { Vec::new() },
        ..chart("host", "Host memory".into(), Unit::Bytes, hosts)
    };
    extras.extend((room.extras || no_gpu).then(|| host.render(&frame)).flatten());

    let left_out = runs.iter().zip(&gpus).map(|(run, gpus)| shown(run.1, usize::MAX).len() - gpus.len()).max();
    if let Some(count @ 1..) = left_out {
        memory += &aside(&format!("Not drawn: {} that held no more than these.", plural(count, "GPU", "GPUs")));
    }
    let title = text(title, 120);
    let seconds = if frame.timed { frame.length.seconds() } else { 0.0 };
    format!(
        "<section data-seconds='{seconds}' data-detail='{}'><h2>{title}</h2>{memory}{extras}</section>",
        room.detail
    )
}

fn distinct<T: PartialEq>(items: impl Iterator<Item = T>) -> Vec<T> {
    items.fold(Vec::new(), |mut kept, item| {
        if !kept.contains(&item) {
            kept.push(item);
        }
        kept
    })
}
