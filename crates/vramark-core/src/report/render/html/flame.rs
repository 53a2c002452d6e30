//! Flame graphs of the stacks at a peak. Each call is a bar under its caller, as wide as the memory that it holds.

use std::cmp::Reverse;

use maud::{Markup, html};

use super::room::{Room, shortened};
use crate::Bytes;
use crate::recording::Frame;
use crate::report::model::PeakStacks;
use crate::summary::HeldStack;
use crate::words::{NO_FRAMES, file_name};

const MAX_GRAPHS: usize = 16;
const MAX_NAME_LENGTH: usize = 120;
/// More than fit on any page.
const MAX_BARS: usize = 10_000;

struct Bar<'a> {
    /// The top bar, which stands for everything, has none.
    frame: Option<&'a Frame>,
    depth: usize,
    start: Bytes,
    bytes: Bytes,
}

pub fn section(all: &[PeakStacks], room: Room) -> Markup {
    let drawn = &all[..all.len().min(MAX_GRAPHS)];
    html! {
        section {
            h2 { "Stacks at the peak" }
            @for peak in drawn { (in_as_much_detail_as_fits(peak, room.flame_bytes / drawn.len())) }
            @if drawn.len() < all.len() {
                p.aside { "The largest " (drawn.len()) " of " (all.len()) " peaks are drawn." }
            }
        }
    }
}

fn in_as_much_detail_as_fits(peak: &PeakStacks, room: usize) -> Markup {
    let mut bars = bars(peak.stacks);
    let mut is_whole = bars.len() < MAX_BARS;
    loop {
        let figure = figure(&peak.title, &bars, is_whole);
        if figure.0.len() <= room || bars.len() == 1 {
            return figure;
        }
        bars.truncate(bars.len() * 3 / 4);
        is_whole = false;
    }
}

/// The widest first, and each after its caller, so that any number of the first make a graph.
fn bars(stacks: &[HeldStack]) -> Vec<Bar<'_>> {
    let total = |stacks: &[&HeldStack]| stacks.iter().map(|stack| stack.bytes).sum::<Bytes>();
    let mut sorted: Vec<&HeldStack> = stacks.iter().collect();
    sorted.sort_by(|a, b| a.frames.cmp(&b.frames));
    let mut waiting = vec![(Bar { frame: None, depth: 0, start: Bytes::ZERO, bytes: total(&sorted) }, &sorted[..])];
    let mut bars = Vec::new();
    while bars.len() < MAX_BARS
        && let Some((bar, inside)) = waiting.pop()
    {
        let mut callees: Vec<_> = inside.chunk_by(|a, b| a.frames.get(bar.depth) == b.frames.get(bar.depth)).collect();
        callees.sort_by_cached_key(|inside| Reverse(total(inside)));
        let mut start = bar.start;
        for inside in callees {
            let Some(frame) = inside[0].frames.get(bar.depth) else { continue };
            let callee = Bar { frame: Some(frame), depth: bar.depth + 1, start, bytes: total(inside) };
            start = start + callee.bytes;
            waiting.insert(waiting.partition_point(|(other, _)| other.bytes < callee.bytes), (callee, inside));
        }
        bars.push(bar);
    }
    bars
}

fn figure(title: &str, bars: &[Bar], is_whole: bool) -> Markup {
    let total = bars[0].bytes;
    let rows = bars.iter().map(|bar| bar.depth + 1).max().unwrap_or(1);
    html! {
        figure.flame {
            figcaption {
                h3 { (shortened(title, MAX_NAME_LENGTH)) small { (total.to_string()) " alive" } }
                span.keys { span { i.own {} "your code" } span { i.other {} "libraries" } }
            }
            div.bars style={ "--rows:" (rows) ";--start:0;--span:" (total.0.max(1)) } {
                @for each in bars { (bar(each, rows)) }
            }
            @if !is_whole {
                p.aside { "The smallest calls are left out. " code { "--folded" } " writes them all." }
            }
        }
    }
}

fn bar(bar: &Bar, rows: usize) -> Markup {
    let style = format!("--at:{};--bytes:{};--row:{}", bar.start.0, bar.bytes.0, bar.depth);
    html! {
        b.own[bar.frame.is_some_and(|frame| frame.own)] style=(style) {
            @match bar.frame {
                Some(frame) => { (shortened(&frame.function, MAX_NAME_LENGTH)) " " small { (place(frame)) } }
                None if rows == 1 => (NO_FRAMES),
                None => "all",
            }
        }
    }
}

/// A package's file goes by its path within the installation.
fn place(frame: &Frame) -> String {
    let file = frame.file.as_deref().unwrap_or_default();
    let file = shortened(file.rsplit_once("-packages/").map_or(file_name(file), |(_, inside)| inside), MAX_NAME_LENGTH);
    frame.line.map_or(file.clone(), |line| format!("{file}:{line}"))
}
