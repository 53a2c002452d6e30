//! A table in a page. Where it is too wide, the style sheet sets each row as a block, with the headings in its cells.

use maud::{Markup, html};

use super::room::{shortened, told_apart};
use super::tone_class;
use crate::report::table::{Row, Table};
use crate::words::more_in_json;

/// In pixels: the room for a table on a phone, a character with some to spare, and the space around a cell.
const NARROWEST: usize = 330;
const CHARACTER: usize = 8;
const PADDING: usize = 23;
/// Longer words may be broken over lines.
const UNBROKEN: usize = 12;
pub const MAX_NAME_LENGTH: usize = 64;
pub const MAX_CELL_LENGTH: usize = 200;

/// It takes no more than `bytes`, and no cell more than `length` characters.
pub fn table(table: &Table, bytes: usize, length: usize) -> Markup {
    let headings = told_apart(table.columns.iter().map(|column| column.heading.as_str()), length);
    let of_column = |column: usize| told_apart(table.rows.iter().map(|row| row.cells[column].as_str()), length);
    let columns: Vec<Vec<String>> = (0..headings.len()).map(of_column).collect();
    let width = least_width(table, &headings, &columns);
    let is_wide = width > NARROWEST && table.columns.iter().any(|column| column.holds_figures);
    let row = |(number, row): (usize, &Row)| {
        html! {
            tr class=[row.tone.map(tone_class)] {
                @for (position, column) in table.columns.iter().enumerate() {
                    @let cell = &columns[position][number];
                    @let is_labelled = is_wide && position > 0;
                    td.words[!column.holds_figures].blank[is_wide && matches!(cell.as_str(), "" | "-")]
                        data-label=[is_labelled.then_some(&headings[position])] {
                        @if position == 0 { ("  ".repeat(row.depth)) }
                        (cell)
                    }
                }
            }
            @for detail in &row.details {
                tr { td.words colspan=(row.cells.len()) { (shortened(&detail.text, MAX_CELL_LENGTH)) } }
            }
        }
    };
    let rows = those_that_fit(table, table.rows.iter().enumerate().map(row).collect(), bytes);
    let left_out = table.left_out + table.rows.len() - rows.len();
    html! {
        div.scrolls.wide[is_wide] style=[is_wide.then(|| format!("--width:{width}"))] {
            table {
                @if left_out > 0 { caption.aside { (more_in_json(left_out)) } }
                tr {
                    @for (column, heading) in table.columns.iter().zip(&headings) {
                        th.words[!column.holds_figures].long[heading.chars().count() > UNBROKEN] { (heading) }
                    }
                }
                @for row in rows { (row) }
            }
        }
    }
}

/// Roughly, in pixels.
fn least_width(table: &Table, headings: &[String], columns: &[Vec<String>]) -> usize {
    let mut width = 0;
    for ((column, heading), cells) in table.columns.iter().zip(headings).zip(columns) {
        let longest = cells.iter().map(|cell| cell.chars().count()).max().unwrap_or(0);
        let longest = if column.holds_figures { longest } else { longest.min(UNBROKEN) };
        width += longest.max(heading.chars().count().min(UNBROKEN)) * CHARACTER + PADDING;
    }
    width
}

/// The rows that stand out get their room first.
fn those_that_fit(table: &Table, rows: Vec<Markup>, mut bytes: usize) -> Vec<Markup> {
    let mut numbered: Vec<(usize, Markup)> = rows.into_iter().enumerate().collect();
    numbered.sort_by_key(|&(number, _)| std::cmp::Reverse(table.rows[number].tone));
    let mut kept = Vec::new();
    for (number, row) in numbered {
        let Some(left) = bytes.checked_sub(row.0.len()) else { break };
        bytes = left;
        kept.push((number, row));
    }
    kept.sort_by_key(|&(number, _)| number);
    kept.into_iter().map(|(_, row)| row).collect()
}
