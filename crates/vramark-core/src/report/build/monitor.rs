//! What a monitor has seen so far.

use crate::Nanos;
use crate::report::model::{Data, Headline, Report, Role, Section, Statement};
use crate::report::table::{Look, MAX_ROWS, Table};
use crate::report::trend::{Trend, Unit};
use crate::words::{gpu_label, known, plural};

/// The field that a monitor adds to nvidia-smi's: the card's highest used memory since the row before.
pub const PEAK_FIELD: &str = "memory.peak";

pub fn monitor(trends: &[Trend], dropped_rows: u64) -> Report<'_> {
    let length = trends.iter().map(Trend::length).max().unwrap_or_default();
    let extent = if length > Nanos::ZERO { length.to_string() } else { "at its start".into() };
    let headline = Headline { subject: format!("monitor of whole cards, {extent}"), ..Headline::default() };
    let mut notes = Vec::new();
    if trends.is_empty() {
        notes.push(Statement::new(Role::Warning, "No GPU was found, so there are no rows."));
    }
    if dropped_rows > 0 {
        let dropped = plural(dropped_rows as usize, "older row is", "older rows are");
        notes.push(Statement::new(Role::Note, format!("{dropped} not kept; raise `max_rows` to see them.")));
    }
    let mut drawn: Vec<&Trend> = trends.iter().filter(|trend| is_worth_a_chart(trend)).collect();
    drawn.sort_by_key(|trend| trend.field != PEAK_FIELD);
    let sections = vec![Section::Trends(drawn), Section::Table(table(trends)), Section::Statements(notes)];
    Report::new(headline, sections, Data::None)
}

/// The peak's chart has all that the other figures for memory would show.
fn is_worth_a_chart(trend: &Trend) -> bool {
    let has_changed = trend.known().min() != trend.known().max();
    match trend.unit {
        Unit::Bytes => trend.field == PEAK_FIELD && trend.length() > Nanos::ZERO,
        Unit::Percent | Unit::Other(_) => has_changed,
    }
}

fn table(trends: &[Trend]) -> Table {
    let shown = |trend: &Trend, value: Option<u64>| Some(value.map_or(known(None), |value| trend.unit.show(value)));
    Table::of("Figures", trends, MAX_ROWS)
        .words("GPU", |trend| Some(gpu_label(trend.gpu, None, None)))
        .words("field", |trend| Some(trend.field))
        .figures("lowest", |trend| shown(trend, trend.known().min()))
        .figures("highest", |trend| shown(trend, trend.known().max()))
        .figures("latest", |trend| shown(trend, trend.values.last().and_then(|&(_, value)| value)))
        .finish(Look::Main)
}
