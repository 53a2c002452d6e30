//! A group of facts as a table, which is how Markdown and HTML show it.

use crate::report::model::Group;
use crate::report::table::{Look, MAX_ROWS, Table};

struct Line<'a> {
    label: &'a str,
    depth: usize,
    figure: &'a str,
    notes: Vec<&'a str>,
}

pub fn as_table(group: &Group) -> Table {
    let mut lines = Vec::new();
    let mut left_out = 0;
    if let Some(peak) = &group.peak {
        let notes = peak.when.as_deref().into_iter().chain([peak.how.as_str()]).collect();
        lines.push(Line { label: "peak", depth: 0, figure: &peak.figure, notes });
    }
    for fact in &group.facts {
        for value in fact.values.iter().take(MAX_ROWS) {
            let notes = value.notes.iter().map(|note| note.trim()).filter(|note| !note.is_empty()).collect();
            lines.push(Line { label: fact.label, depth: fact.depth, figure: &value.figure, notes });
        }
        left_out += fact.values.len().saturating_sub(MAX_ROWS);
    }
    let table = Table::of("", &lines, usize::MAX)
        .words(group.title.as_deref().unwrap_or("Overall"), |line| Some(line.label))
        .depth(|line| line.depth)
        .words(group.size.as_deref().unwrap_or_default(), |line| Some(line.figure))
        .words("", |line| Some(line.notes.join(", ")))
        .finish(Look::Main);
    Table { left_out, ..table }
}
