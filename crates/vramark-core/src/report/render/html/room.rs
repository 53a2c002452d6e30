//! What keeps a page small.

use maud::{Markup, PreEscaped};

use crate::analysis::BUCKETS;
use crate::report::layout::{clip_apart, clip_middle};
use crate::report::table::MAX_ROWS;
use crate::words::on_one_line;

/// How much a form shows.
#[derive(Clone, Copy)]
pub struct Room {
    /// The steps of time in a chart.
    pub detail: usize,
    pub runs: usize,
    pub gpus: usize,
    /// The rows of a chart across results.
    pub bar_rows: usize,
    /// Whether utilisation, host memory and other processes are drawn too.
    pub has_extras: bool,
    pub chart_bytes: usize,
    pub flame_bytes: usize,
    /// For the answer, for the remarks, and for one table.
    pub text_bytes: usize,
    /// For a report's figures together, and for its tables together.
    pub tables_bytes: usize,
}

/// The most runs whose timelines a page draws.
pub const MAX_DRAWN_RUNS: usize = 8;

/// Its parts add up to less than 2 MiB, and flame graphs to half a MiB more.
pub const PAGE: Room = Room {
    detail: BUCKETS,
    runs: MAX_DRAWN_RUNS,
    gpus: 16,
    bar_rows: MAX_ROWS,
    has_extras: true,
    chart_bytes: 1 << 20,
    flame_bytes: 500 << 10,
    text_bytes: 96 << 10,
    tables_bytes: 288 << 10,
};

pub const FRAGMENT: Room = Room {
    detail: 500,
    runs: 4,
    gpus: 4,
    bar_rows: 24,
    has_extras: false,
    chart_bytes: 32 << 10,
    flame_bytes: 32 << 10,
    text_bytes: 12 << 10,
    tables_bytes: 24 << 10,
};

/// Users' words on one line, made printable. If they are longer than `length`, they give up their middle.
pub fn shortened(words: &str, length: usize) -> String {
    clip_middle(&on_one_line(words), length)
}

/// The same for names that stand together. Each keeps what tells it from the others.
pub fn told_apart<'a>(names: impl Iterator<Item = &'a str>, length: usize) -> Vec<String> {
    clip_apart(&Vec::from_iter(names.map(on_one_line)), length)
}

/// As many of `parts` as fit in `bytes`, and how many do not.
pub fn fitting(parts: impl ExactSizeIterator<Item = Markup>, bytes: usize) -> (Markup, usize) {
    let mut left_out = parts.len();
    let mut html = String::new();
    for PreEscaped(part) in parts {
        if html.len() + part.len() > bytes {
            break;
        }
        html += &part;
        left_out -= 1;
    }
    (PreEscaped(html), left_out)
}
