//! Text that is measured in a terminal's columns, and its colours.

use std::collections::{BTreeMap, BTreeSet};

use anstyle::{AnsiColor, Style};
use textwrap::{Options, WordSplitter};
use unicode_truncate::UnicodeTruncateStr;
use unicode_width::UnicodeWidthStr;

use crate::words::printable;

const WIDTH: usize = 80;
/// A space at which no line breaks.
const TIE: char = '\u{a0}';

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const CAUTION: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

/// Text is always painted. Whoever prints it knows whether the colours must come off again.
pub fn paint(style: Style, text: &str) -> String {
    format!("{style}{text}{style:#}")
}

pub fn without_color(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string()
}

/// `text`, made printable and cut to `width` columns.
pub fn clip(text: &str, width: usize) -> String {
    let text = printable(text);
    if text.width() <= width {
        return text;
    }
    let (kept, _) = text.unicode_truncate(width - 1);
    format!("{kept}…")
}

/// The same, but it keeps the end.
pub fn clip_start(text: &str, width: usize) -> String {
    let text = printable(text);
    if text.width() <= width {
        return text;
    }
    let (kept, _) = text.unicode_truncate_start(width - 1);
    format!("…{kept}")
}

/// The same, but it keeps both ends.
pub fn clip_middle(text: &str, width: usize) -> String {
    let text = printable(text);
    if text.width() <= width {
        return text;
    }
    let (head, head_width) = text.unicode_truncate(width / 2);
    format!("{head}…{}", text.unicode_truncate_start(width - 1 - head_width).0)
}

/// Clips names that stand together. Those that would then read alike keep the part in which they differ.
pub fn clip_apart(names: &[String], width: usize) -> Vec<String> {
    let mut alike: BTreeMap<String, BTreeSet<&str>> = BTreeMap::new();
    for name in names {
        alike.entry(clip_middle(name, width)).or_default().insert(name);
    }
    let clipped = |name: &String| {
        let plain = clip_middle(name, width);
        let others = &alike[&plain];
        // The nearest in order have the longest start in common with it.
        let neighbours =
            others.range(..name.as_str()).next_back().into_iter().chain(others.range(name.as_str()..).nth(1));
        match neighbours.map(|other| common_start(name, other)).max() {
            Some(shared) => clip_around(name, shared, width),
            None => plain,
        }
    };
    names.iter().map(clipped).collect()
}

/// In bytes.
fn common_start(one: &str, other: &str) -> usize {
    one.chars().zip(other.chars()).take_while(|(a, b)| a == b).map(|(c, _)| c.len_utf8()).sum()
}

/// Keeps both ends, and what is on either side of the byte `at`.
fn clip_around(text: &str, at: usize, width: usize) -> String {
    let (before, after) = text.split_at(at);
    clip_middle(before, width / 2) + &clip_middle(after, width - width / 2)
}

pub fn pad(text: &str, width: usize) -> String {
    format!("{text}{}", " ".repeat(width.saturating_sub(text.width())))
}

/// `text`, made printable and broken between words, to stand `indent` columns in. Its first line is not indented.
pub fn wrap(text: &str, indent: usize) -> String {
    // Paths and flags stay whole, so that they can be copied.
    let options = Options::new(WIDTH - indent).break_words(false).word_splitter(WordSplitter::NoHyphenation);
    let lines = textwrap::wrap(&with_figures_tied(&printable(text)), options).join(&format!("\n{:indent$}", ""));
    lines.replace(TIE, " ")
}

/// Ties each number to its unit, and each GPU to its number, so that no line breaks between them.
fn with_figures_tied(text: &str) -> String {
    const UNITS: [&str; 11] = ["B", "KiB", "MiB", "GiB", "TiB", "ns", "µs", "ms", "s", "min", "h"];
    let is_unit = |word: &str| UNITS.contains(&word.trim_end_matches(|c: char| c.is_ascii_punctuation()));
    let is_digit = |c: char| c.is_ascii_digit();
    let words: Vec<&str> = text.split(' ').collect();
    let mut tied = String::from(words[0]);
    for pair in words.windows(2) {
        let (before, word) = (pair[0], pair[1]);
        let belong_together =
            (before.ends_with(is_digit) && is_unit(word)) || (before == "GPU" && word.starts_with(is_digit));
        tied.push(if belong_together { TIE } else { ' ' });
        tied += word;
    }
    tied
}

pub fn bar(full: usize, width: usize) -> String {
    "█".repeat(full) + &"░".repeat(width - full)
}

/// Redraws a terminal's last line with the share of some work that is done, or with `None` clears it.
pub fn progress_bar(label: &str, done: Option<f64>) -> String {
    const CLEAR_LINE: &str = "\r\x1b[K";
    const LENGTH: usize = 24;
    let Some(done) = done else { return CLEAR_LINE.into() };
    let done = done.clamp(0.0, 1.0);
    let bar = bar((done * LENGTH as f64) as usize, LENGTH);
    format!("{CLEAR_LINE}{bar} {:3.0}%  {}", done * 100.0, clip(label, 46))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_characters_are_clipped_by_columns() {
        assert_eq!(clip("모델을 불러오기", 8), "모델을 …");
    }

    #[test]
    fn long_names_keep_what_tells_them_apart() {
        let names =
            ["int8", "fp32", "fp16", "fp32"].map(|kind| format!("models/encoder-large-{kind}-exported-2026.onnx"));
        let expected = ["models…arge-int8-e….onnx", "models…ge-fp32-exp….onnx", "models…ge-fp16-exp….onnx"];
        assert_eq!(clip_apart(&names, 24)[..3], expected);
        assert_eq!(clip_apart(&names[..1], 24), ["models/encod…d-2026.onnx"]);
    }

    #[test]
    fn a_figure_stays_on_one_line() {
        assert_eq!(
            wrap("it held 1.5 GiB, on a GPU 12.", 68).split("\n").map(str::trim).collect::<Vec<_>>(),
            ["it held", "1.5 GiB, on", "a GPU 12."]
        );
    }

    #[test]
    fn a_line_breaks_only_at_a_space() {
        let path = "/a-long".repeat(5);
        assert_eq!(
            wrap(&format!("see --max-growth {path} now"), 68),
            format!("see\n{0:68}--max-growth\n{0:68}{path}\n{0:68}now", "")
        );
    }
}
