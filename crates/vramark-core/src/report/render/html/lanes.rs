//! The calls of phases under a chart. No two in a lane overlap, so neither do their names.

use maud::{Markup, html};

use super::axis::TimeAxis;
use super::room::told_apart;
use crate::analysis::{Span, Track};
use crate::warning::Side;

/// The most lanes for one depth of phases, which threads or processes may be in side by side.
const MAX_ABREAST: usize = 3;
const MAX_NAME_LENGTH: usize = 120;
/// A narrow block keeps so many of its name's last characters, which is where names tend to differ.
const TAIL_LENGTH: usize = 5;

/// The phases of the program, or of one rank.
pub struct Lanes {
    side: Option<Side>,
    track: Track,
    /// By depth, and then by time.
    spans: Vec<Span>,
}

impl Lanes {
    /// `spans` are sorted.
    pub fn of_each_track(spans: Vec<Span>, side: Option<Side>) -> Vec<Self> {
        let tracks = spans.chunk_by(|a, b| a.track == b.track);
        tracks.map(|spans| Self { side, track: spans[0].track, spans: spans.to_vec() }).collect()
    }

    /// Like `phase of rank 1`, with `noun` for its first word.
    fn label(&self, noun: &str) -> String {
        let rank = self.track.rank().map(|rank| format!(" of rank {rank}")).unwrap_or_default();
        let side = self.side.map(|side| format!(" {}", side.word())).unwrap_or_default();
        format!("{noun}{rank}{side}")
    }

    pub fn render(&self, time: &TimeAxis) -> Markup {
        let lanes = self.spans.chunk_by(|a, b| a.depth == b.depth).flat_map(abreast);
        html! {
            div.lanes data-name=(self.label("phase")) {
                span { (self.label("phases")) }
                @for spans in lanes { (lane(&spans, time)) }
            }
        }
    }
}

/// Puts each span into the first lane that is free. What finds none is merged into the last.
fn abreast(spans: &[Span]) -> Vec<Vec<Span>> {
    let mut lanes: Vec<Vec<Span>> = Vec::new();
    for span in spans {
        if let Some(free) = lanes.iter_mut().find(|lane| lane.last().is_some_and(|last| last.to <= span.from)) {
            free.push(span.clone());
        } else if lanes.len() < MAX_ABREAST {
            lanes.push(vec![span.clone()]);
        } else if let Some(last) = lanes[MAX_ABREAST - 1].last_mut() {
            last.to = last.to.max(span.to);
            last.name.take_if(|name| Some(&*name) != span.name.as_ref());
        }
    }
    lanes
}

fn lane(spans: &[Span], time: &TimeAxis) -> Markup {
    let names = told_apart(spans.iter().map(|span| span.name.as_deref().unwrap_or("several phases")), MAX_NAME_LENGTH);
    html! {
        div.lane data-depth=(spans[0].depth) {
            @for (span, name) in spans.iter().zip(names) {
                @let (head, tail) = name.split_at(tail_of(&name));
                b style=(format!("--at:{:.6};--to:{:.6}", time.share(span.from), time.share(span.to))) {
                    span { (head) } (tail)
                }
            }
        }
    }
}

/// Where its tail begins. A short name has none.
fn tail_of(name: &str) -> usize {
    let is_long = name.chars().count() > 2 * TAIL_LENGTH;
    name.char_indices().nth_back(TAIL_LENGTH - 1).filter(|_| is_long).map_or(name.len(), |(at, _)| at)
}
