//! A report as one self-contained page, or as a fragment for a notebook. The charts need no script.

mod axis;
mod bars;
mod chart;
mod flame;
mod lanes;
mod latency;
mod layer;
mod mark;
mod overlay;
mod room;
mod table;
mod timelines;
mod trends;

use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};

pub use self::room::MAX_DRAWN_RUNS;
use self::room::{FRAGMENT, PAGE, Room, fitting, shortened};
use self::table::{MAX_CELL_LENGTH, MAX_NAME_LENGTH, table};
use super::groups;
use super::prose::{self, Part};
use crate::report::model::{Gist, Group, Report, Role, Section, Statement, Tone};
use crate::words::{LINE_BREAK, more_in_json};

const STYLE: &str = include_str!("report.css");
const PAGE_STYLE: &str = include_str!("page.css");
const FLAME_STYLE: &str = include_str!("flame.css");
const BARS_STYLE: &str = include_str!("bars.css");
const SCRIPT: &str = concat!(include_str!("reading.js"), include_str!("page.js"), include_str!("flame.js"));

const MAX_SENTENCE_LENGTH: usize = 2000;

/// Holds no script and no id, and styles nothing outside itself.
pub fn html_fragment(report: &Report) -> String {
    let fragment = html! {
        // The last two classes keep a notebook from reading users' dollar signs as mathematics.
        div class="vramark tex2jax_ignore mathjax_ignore" {
            style { (PreEscaped(STYLE)) }
            (body(report, FRAGMENT))
        }
    };
    fragment.into_string()
}

pub fn html_page(report: &Report) -> String {
    // Browsers hash a script after they have made its line ends uniform.
    let script = SCRIPT.replace('\r', "");
    let hash = BASE64_STANDARD.encode(Sha256::digest(&script));
    let policy = format!(
        "default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{hash}'; base-uri 'none'; form-action 'none'"
    );
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(policy);
                meta name="viewport" content="width=device-width,initial-scale=1";
                title { "vramark: " (shortened(&report.headline.subject, 80)) }
                style { (PreEscaped(STYLE)) (PreEscaped(PAGE_STYLE)) }
            }
            body {
                main.vramark { (body(report, PAGE)) }
                script { (PreEscaped(script)) }
            }
        }
    };
    page.into_string() + "\n"
}

fn body(report: &Report, room: Room) -> Markup {
    let table_count = report.sections.iter().filter(|section| matches!(section, Section::Table(_))).count();
    let bytes_per_table = room.text_bytes.min(room.tables_bytes / table_count.max(1));
    let remarks = report.remarks();
    html! {
        p.subject { b { "vramark" } " " code { (shortened(&report.headline.subject, 600)) } }
        (answer(report, room))
        @for section in &report.sections {
            @match section {
                Section::Charts(sets) => { (latency::histograms(sets, room)) (timelines::sections(sets, room)) }
                Section::Trends(all) => { (trends::section(all, room)) }
                Section::Bars(bars) => { style { (PreEscaped(BARS_STYLE)) } (bars::section(bars, room)) }
                Section::Stacks(peaks) => { style { (PreEscaped(FLAME_STYLE)) } (flame::section(peaks, room)) }
                Section::Figures(all) | Section::Layers(all) => { (figures(all, room)) }
                Section::Table(each) => { section { h2 { (each.title) } (table(each, bytes_per_table, MAX_NAME_LENGTH)) } }
                // They stand first and last, as the answer and the remarks.
                Section::Statements(_) => {}
            }
        }
        @if !remarks.is_empty() {
            section { h2 { "Warnings and notes" } (statements(&remarks, room)) }
        }
    }
}

/// Without a gist, the first answer is the heading.
fn answer(report: &Report, room: Room) -> Markup {
    let answer = report.answer();
    match (&report.headline.gist, answer.as_slice()) {
        (Some(Gist { main, details }), all) => html! {
            h1 {
                (shortened(main, MAX_SENTENCE_LENGTH))
                @if !details.is_empty() { " " small { (shortened(&details.join("; "), MAX_SENTENCE_LENGTH)) "." } }
            }
            (statements(all, room))
        },
        (None, [first, rest @ ..]) if first.role == Role::Answer(Tone::Plain) => html! {
            h1 { (shortened(&first.text, MAX_SENTENCE_LENGTH)) }
            (statements(rest, room))
        },
        (None, [first, rest @ ..]) if matches!(first.role, Role::Answer(_)) => html! {
            h1.says.verdict.(tone_class(first.role.tone())) { (said(first)) }
            (statements(rest, room))
        },
        (None, all) => statements(all, room),
    }
}

fn statements(all: &[&Statement], room: Room) -> Markup {
    as_many_as_fit(all.iter().map(|each| statement(each)), room.text_bytes)
}

fn statement(statement: &Statement) -> Markup {
    let tone = statement.role.tone();
    let is_verdict = matches!(statement.role, Role::Answer(_) | Role::Budget(_)) && tone != Tone::Plain;
    html! { p.says.(tone_class(tone)).verdict[is_verdict] { (said(statement)) } }
}

fn said(Statement { role, text }: &Statement) -> Markup {
    let sign = match role.tone() {
        Tone::Plain => "i",
        Tone::Caution => "!",
        Tone::Good => "✓",
        Tone::Bad => "✕",
    };
    // An error may quote a traceback.
    let text = if *role == Role::Error {
        shortened(text, MAX_SENTENCE_LENGTH).replace(LINE_BREAK, "\n")
    } else {
        shortened(text, MAX_SENTENCE_LENGTH)
    };
    html! {
        i aria-hidden="true" { (sign) }
        span {
            @for part in prose::parts(&text) {
                @match part {
                    Part::Words(words) => { (words) }
                    Part::Code(code) => { code { (code) } }
                }
            }
        }
    }
}

fn tone_class(tone: Tone) -> &'static str {
    match tone {
        Tone::Plain => "plain",
        Tone::Caution => "caution",
        Tone::Good => "good",
        Tone::Bad => "bad",
    }
}

fn figures(all: &[Group], room: Room) -> Markup {
    let tables = all.iter().map(|group| table(&groups::as_table(group), room.text_bytes, MAX_CELL_LENGTH));
    html! { section.figures { h2 { "Figures" } (as_many_as_fit(tables, room.tables_bytes)) } }
}

fn as_many_as_fit(parts: impl ExactSizeIterator<Item = Markup>, bytes: usize) -> Markup {
    let (shown, left_out) = fitting(parts, bytes);
    html! {
        (shown)
        @if left_out > 0 { p.aside { (more_in_json(left_out)) } }
    }
}
