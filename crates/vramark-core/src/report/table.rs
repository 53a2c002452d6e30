//! A report's tables, and the one way to make them.

use std::cmp::Reverse;

use super::model::Tone;
use crate::Verdict;

/// The most rows of a table that anyone would read.
pub const MAX_ROWS: usize = 200;

pub struct Table {
    pub title: &'static str,
    pub look: Look,
    pub columns: Vec<Column>,
    pub rows: Vec<Row>,
    /// How many more rows there would be.
    pub left_out: usize,
    pub is_minor: bool,
}

/// How a terminal sets a table. The other forms set them all alike.
#[derive(Clone, Copy, PartialEq)]
pub enum Look {
    /// What the report is about.
    Main,
    /// A table under a run's figures.
    Inset,
    /// A run's own phases, which are set like its figures.
    Phases,
    /// The GPUs as they are now.
    Status,
}

pub struct Column {
    pub heading: String,
    /// Figures are set to the right, and words to the left.
    pub holds_figures: bool,
}

#[derive(Default)]
pub struct Row {
    /// How far its first cell is indented.
    pub depth: usize,
    pub cells: Vec<String>,
    /// Lines under the row, outside the columns.
    pub details: Vec<Detail>,
    /// Only a row that stands out has one.
    pub tone: Option<Tone>,
}

pub struct Detail {
    pub text: String,
    pub is_aside: bool,
}

/// Makes a table column by column, with a row for each item. A column that no row has a cell in is left out.
pub struct TableBuilder<'a, T> {
    items: Vec<&'a T>,
    table: Table,
}

impl Table {
    /// Starts a table of the first `most` items.
    pub fn of<'a, T>(title: &'static str, items: &'a [T], most: usize) -> TableBuilder<'a, T> {
        Self::of_judged(title, items, most, |_| None)
    }

    /// The same, but the items that failed get their rows first, and then those in doubt.
    pub fn of_judged<'a, T>(
        title: &'static str,
        items: &'a [T],
        most: usize,
        verdict: impl Fn(&T) -> Option<Verdict>,
    ) -> TableBuilder<'a, T> {
        let tone = |item: &T| Tone::of_row(verdict(item));
        let mut shown: Vec<usize> = (0..items.len()).collect();
        shown.sort_by_cached_key(|&position| Reverse(tone(&items[position])));
        shown.truncate(most);
        shown.sort_unstable();
        let left_out = items.len() - shown.len();
        let items: Vec<&T> = shown.into_iter().map(|position| &items[position]).collect();
        let rows = items.iter().map(|item| Row { tone: tone(item), ..Row::default() }).collect();
        let table = Self { title, look: Look::Main, columns: Vec::new(), rows, left_out, is_minor: false };
        TableBuilder { items, table }
    }
}

impl<'a, T> TableBuilder<'a, T> {
    pub fn words<C: ToString>(self, heading: &str, cell: impl Fn(&'a T) -> Option<C>) -> Self {
        self.column(Column { heading: heading.into(), holds_figures: false }, cell)
    }

    pub fn figures<C: ToString>(self, heading: &str, cell: impl Fn(&'a T) -> Option<C>) -> Self {
        self.column(Column { heading: heading.into(), holds_figures: true }, cell)
    }

    fn column<C: ToString>(mut self, column: Column, cell: impl Fn(&'a T) -> Option<C>) -> Self {
        let cells: Vec<Option<C>> = self.items.iter().copied().map(cell).collect();
        if cells.iter().any(Option::is_some) {
            self.table.columns.push(column);
            for (row, cell) in self.table.rows.iter_mut().zip(cells) {
                row.cells.push(or_dash(cell));
            }
        }
        self
    }

    pub fn depth(mut self, depth: impl Fn(&'a T) -> usize) -> Self {
        for (row, item) in self.table.rows.iter_mut().zip(&self.items) {
            row.depth = depth(item);
        }
        self
    }

    pub fn details(mut self, details: impl Fn(&'a T) -> Vec<Detail>) -> Self {
        for (row, item) in self.table.rows.iter_mut().zip(&self.items) {
            row.details = details(item);
        }
        self
    }

    pub fn finish(self, look: Look) -> Table {
        Table { look, ..self.table }
    }
}

/// A cell, or the mark of a missing one.
pub fn or_dash(cell: Option<impl ToString>) -> String {
    cell.map_or("-".into(), |cell| cell.to_string())
}
