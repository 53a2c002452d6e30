//! A report as Markdown, for a pull request or a GitHub step summary.

use super::groups;
use super::prose::{self, Part};
use crate::report::layout::clip_middle;
use crate::report::model::{Gist, Report, Section, Statement, Tone};
use crate::report::table::Table;
use crate::words::{more_in_json, on_one_line};

const MAX_CELL_WIDTH: usize = 200;
const MAX_SENTENCE_WIDTH: usize = 2000;

pub fn markdown(report: &Report) -> String {
    let mut blocks = vec![format!("### vramark: {}", escape(&report.headline.subject, MAX_CELL_WIDTH))];
    blocks.extend(report.headline.gist.as_ref().map(gist));
    blocks.extend(report.answer().into_iter().map(statement));
    for section in &report.sections {
        match section {
            Section::Figures(all) | Section::Layers(all) => {
                blocks.extend(all.iter().map(|group| table(&groups::as_table(group))));
            }
            Section::Table(each) => blocks.push(table(each)),
            // The statements stand first and last, as the answer and the remarks.
            Section::Statements(_)
            | Section::Charts(_)
            | Section::Trends(_)
            | Section::Bars(_)
            | Section::Stacks(_) => {}
        }
    }
    blocks.extend(report.remarks().into_iter().map(statement));
    blocks.join("\n\n") + "\n"
}

fn gist(Gist { main, details }: &Gist) -> String {
    let details: String = details.iter().map(|detail| format!("; {detail}")).collect();
    statement(&Statement::answer(Tone::Plain, format!("{main}{details}.")))
}

/// Each starts with a mark of ours, so that users' text never starts a line.
fn statement(statement: &Statement) -> String {
    let mark = match statement.role.tone() {
        Tone::Plain => "▪",
        Tone::Good => "✅",
        Tone::Caution => "⚠️",
        Tone::Bad => "❌",
    };
    let text = clip_middle(&statement.text.replace('\n', " "), MAX_SENTENCE_WIDTH);
    let parts = prose::parts(&text).into_iter().map(|part| match part {
        Part::Words(words) => escape(words, MAX_SENTENCE_WIDTH),
        Part::Code(code) => format!("`{code}`"),
    });
    format!("{mark} {}", String::from_iter(parts))
}

fn table(table: &Table) -> String {
    let cell = |text: &str| escape(text.trim_matches(' '), MAX_CELL_WIDTH);
    let headings = table.columns.iter().map(|column| cell(&column.heading));
    let alignments = table.columns.iter().map(|column| if column.holds_figures { "--:" } else { ":--" });
    let mut lines = vec![line(0, headings), line(0, alignments.map(String::from))];
    for row in &table.rows {
        lines.push(line(row.depth, row.cells.iter().map(|text| cell(text))));
        lines.extend(row.details.iter().map(|detail| line(row.depth + 1, [cell(&detail.text)])));
    }
    if table.left_out > 0 {
        lines.push(line(0, [more_in_json(table.left_out)]));
    }
    lines.join("\n")
}

fn line(depth: usize, cells: impl IntoIterator<Item = String>) -> String {
    format!("| {}{} |", "&nbsp;".repeat(4 * depth), Vec::from_iter(cells).join(" | "))
}

/// Users' text, cut to `width`, so that it makes no markup, link, mention, formula or emoji.
fn escape(text: &str, width: usize) -> String {
    let text = clip_middle(&on_one_line(text), width);
    let mut escaped = String::new();
    let mut rest = text.chars().peekable();
    while let Some(c) = rest.next() {
        let is_in_word = rest.peek().is_some_and(|next| !next.is_whitespace());
        match c {
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '&' => escaped += "&amp;",
            // GitHub finds mentions and references after it has read the escapes, so a word joiner breaks them up.
            '@' | '#' => escaped.extend(['\\', c, '\u{2060}']),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' => escaped.extend(['\\', c]),
            ':' if is_in_word => escaped += "\\:",
            '.' if escaped.to_lowercase().ends_with("www") => escaped += "\\.",
            _ => escaped.push(c),
        }
    }
    escaped
}
