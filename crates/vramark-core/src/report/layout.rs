//! Text that is measured in a terminal's columns, and its colours.

use anstyle::{AnsiColor, Style};
use textwrap::{Options, WordSplitter};
use unicode_truncate::UnicodeTruncateStr;
use unicode_width::UnicodeWidthStr;

use crate::words::printable;

const WIDTH: usize = 80;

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

pub fn pad(text: &str, width: usize) -> String {
    format!("{text}{}", " ".repeat(width.saturating_sub(text.width())))
}

/// `text`, made printable and broken between words, to stand `indent` columns in. Its first line is not indented.
pub fn wrap(text: &str, indent: usize) -> String {
    // Paths and flags stay whole, so that they can be copied.
    let options = Options::new(WIDTH - indent).break_words(false).word_splitter(WordSplitter::NoHyphenation);
    textwrap::wrap(&printable(text), options).join(&format!("\n{:indent$}", ""))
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
    fn a_line_breaks_only_at_a_space() {
        let path = "/a-long".repeat(5);
        assert_eq!(
            wrap(&format!("see --max-growth {path} now"), 68),
            format!("see\n{0:68}--max-growth\n{0:68}{path}\n{0:68}now", "")
        );
    }
}
