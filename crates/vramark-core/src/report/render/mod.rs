//! The forms of a report. None of them decides what it says.

mod csv;
mod folded;
mod groups;
mod html;
mod markdown;
mod prose;
mod terminal;

use serde::Serialize;

pub use self::csv::{csv, csv_cell};
pub use self::folded::folded;
pub use self::html::{MAX_DRAWN_RUNS, html_fragment, html_page};
pub use self::markdown::markdown;
pub use self::terminal::{plain_text, terminal, terminal_statement};

/// A result as indented JSON with a final newline.
pub fn json(result: &impl Serialize) -> String {
    serde_json::to_string_pretty(result).expect("results have string keys only") + "\n"
}
