//! A chart across results: a row for each, with a bar on each scale.

use maud::{Markup, html};

use super::room::{Room, shortened, told_apart};
use super::tone_class;
use crate::report::bars::{Bar, Bars, Scale};
use crate::report::table::or_dash;

/// How many colours the style sheet has.
const COLOURS: usize = 6;
const MAX_LABEL_LENGTH: usize = 100;

pub fn section(bars: &Bars, room: Room) -> Markup {
    let rows = &bars.rows[..bars.rows.len().min(room.bar_rows)];
    let labels = told_apart(rows.iter().map(|row| row.label.as_str()), MAX_LABEL_LENGTH);
    let length_of = |(position, scale): (usize, &Scale)| {
        let budget = scale.budget.map(|budget| budget.0 as f64);
        rows.iter().filter_map(|row| row.bars[position].value).chain(budget).fold(f64::MIN_POSITIVE, f64::max)
    };
    let lengths: Vec<f64> = bars.scales.iter().enumerate().map(length_of).collect();
    let has_groups = rows.iter().any(|row| row.series > 0);
    html! {
        section {
            h2 { (bars.title) }
            figure.bars style=(format!("--scales:{}", bars.scales.len())) {
                div.headings {
                    span {}
                    @for scale in &bars.scales {
                        span {
                            b { (shortened(&scale.heading, 30)) }
                            @if let Some(budget) = scale.budget { " " small { "budget " (budget) } }
                        }
                    }
                }
                @for (row, label) in rows.iter().zip(&labels) {
                    @let colour = format!("series{}", row.series % COLOURS);
                    div.(colour).group[has_groups && row.series == 0].(row.tone.map_or("", tone_class)) {
                        span { (label) }
                        @for ((bar, scale), &length) in row.bars.iter().zip(&bars.scales).zip(&lengths) {
                            (draw(bar, scale, length))
                        }
                    }
                }
            }
            @if rows.len() < bars.rows.len() {
                p.aside { "The first " (rows.len()) " of " (bars.rows.len()) " are drawn." }
            }
        }
    }
}

fn draw(bar: &Bar, scale: &Scale, length: f64) -> Markup {
    let percent = |value: f64| format!("{:.1}%", 100.0 * value.max(0.0) / length);
    html! {
        span.bar {
            svg aria-hidden="true" {
                @if let Some(value) = bar.value { rect width=(percent(value)) height="100%" {} }
                @if let Some(budget) = scale.budget {
                    @let x = percent(budget.0 as f64);
                    line x1=(x) x2=(x) y1="-3" y2="17" {}
                }
            }
            (or_dash(bar.figure.as_deref().map(|figure| shortened(figure, 30))))
        }
    }
}
