//! A report as text for a terminal, in colour.

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use crate::Verdict;
use crate::report::layout::{BAD, BOLD, CAUTION, DIM, GOOD, clip, clip_apart, pad, paint, without_color, wrap};
use crate::report::model::{Fact, Group, Headline, Peak, Report, Role, Section, Statement, Tone};
use crate::report::table::{Column, Look, Row, Table};
use crate::words::{more_in_json, printable};

/// Where a run's outcome and a card's size start.
const RIGHT_COLUMN: usize = 56;
/// The width of a fact's label, and of each of its figures.
const FACT_COLUMN: usize = 10;
const MAX_VALUES: usize = 8;
const MAX_CELL_WIDTH: usize = 48;

pub fn terminal(report: &Report) -> String {
    let mut paragraphs = Vec::new();
    if !report.headline.is_minor {
        paragraphs.push(vec![headline(&report.headline)]);
    }
    for section in &report.sections {
        paragraphs.push(match section {
            Section::Statements(statements) => statements.iter().map(terminal_statement).collect(),
            Section::Figures(groups) => groups.iter().flat_map(figures).collect(),
            Section::Layers(groups) => groups.iter().flat_map(layers).collect(),
            Section::Table(each) if !each.is_minor => table(each),
            Section::Table(_) | Section::Charts(_) | Section::Trends(_) | Section::Bars(_) | Section::Stacks(_) => {
                continue;
            }
        });
    }
    let text_of = |lines: &Vec<String>| lines.iter().map(|line| format!("{}\n", line.trim_end())).collect::<String>();
    paragraphs.iter().map(text_of).collect::<Vec<_>>().join("\n")
}

pub fn plain_text(report: &Report) -> String {
    without_color(&terminal(report))
}

fn headline(Headline { subject, outcome, .. }: &Headline) -> String {
    const SUBJECT_WIDTH: usize = RIGHT_COLUMN - "vramark  ".len();
    let name = paint(BOLD, "vramark");
    match outcome {
        Some(outcome) => format!("{name}  {}{}", cell(subject, SUBJECT_WIDTH), printable(outcome)),
        None => format!("{name}  {}", clip(subject, 200)),
    }
}

/// Text that fills `width` columns, of which the last two are always blank.
fn cell(text: &str, width: usize) -> String {
    pad(&clip(text, width - 2), width)
}

/// It has no final newline.
pub fn terminal_statement(Statement { role, text }: &Statement) -> String {
    const LABEL_WIDTH: usize = 8;
    let (label, style) = match *role {
        Role::Answer(tone) => return paint(style_of(tone), &wrap(text, 0)),
        Role::Finding => ("finding:", BAD),
        Role::Error | Role::Budget(Verdict::Fail) => ("error:", BAD),
        Role::Warning | Role::BlindSpot | Role::Budget(Verdict::Inconclusive) => ("warning:", CAUTION),
        Role::Budget(Verdict::Pass) => ("budget:", DIM),
        Role::Note => ("note:", DIM),
    };
    let indent = LABEL_WIDTH + 1;
    // An error may quote a traceback. A line break in anything else is a user's, and is spelt out.
    let lines = if *role == Role::Error { text.lines().collect() } else { vec![text.as_str()] };
    let lines: Vec<String> = lines.iter().map(|line| wrap(line, indent)).collect();
    format!("{} {}", paint(style, &pad(label, LABEL_WIDTH)), lines.join(&format!("\n{:indent$}", "")))
}

fn style_of(tone: Tone) -> Style {
    match tone {
        Tone::Plain => Style::new(),
        Tone::Good => GOOD,
        Tone::Caution => CAUTION,
        Tone::Bad => BAD,
    }
}

fn indented(depth: usize, text: &str) -> String {
    "  ".repeat(depth) + text
}

fn figures(group: &Group) -> Vec<String> {
    let facts = group.facts.iter().filter(|fact| !fact.is_minor);
    let Some(title) = &group.title else { return facts.flat_map(overall_fact).collect() };
    let mut lines = vec![cell(title, RIGHT_COLUMN) + group.size.as_deref().unwrap_or_default()];
    lines.extend(group.peak.as_ref().map(peak));
    lines.extend(facts.flat_map(fact));
    lines
}

fn peak(Peak { figure, when, how, trend }: &Peak) -> String {
    let label = pad("peak", FACT_COLUMN);
    let figure = paint(BOLD, &pad(figure, FACT_COLUMN));
    let when = when.as_deref().unwrap_or_default();
    format!("  {label}{figure}{when:<11} {}  {}", sparkline(trend), paint(DIM, how))
}

fn sparkline(shares: &[Option<f64>]) -> String {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let bar = |share: f64| BARS[(share.min(1.0) * 7.0).round() as usize];
    shares.iter().map(|share| share.map_or(' ', bar)).collect()
}

fn fact(fact: &Fact) -> Vec<String> {
    let line = |cells: &[&str]| {
        let cells = cells.iter().map(|cell| pad(&printable(cell), FACT_COLUMN - 1));
        indented(1, &cells.collect::<Vec<_>>().join(" "))
    };
    let label = indented(fact.depth, fact.label);
    let mut lines = Vec::new();
    for value in fact.values.iter().take(MAX_VALUES) {
        let mut cells = vec![label.as_str(), &value.figure];
        cells.extend(value.notes.iter().map(String::as_str));
        lines.push(line(&cells));
    }
    if fact.values.len() > MAX_VALUES {
        lines.push(line(&["", "", &more_in_json(fact.values.len() - MAX_VALUES)]));
    }
    lines
}

/// Its figure lines up with those of the groups above it.
fn overall_fact(fact: &Fact) -> Vec<String> {
    const LABEL_WIDTH: usize = FACT_COLUMN + 2;
    let texts = fact.values.iter().map(|value| format!("{}  {}", value.figure, value.notes.join("  ")));
    texts.map(|text| pad(fact.label, LABEL_WIDTH) + &wrap(&text, LABEL_WIDTH)).collect()
}

fn layers(group: &Group) -> Vec<String> {
    let title = printable(group.title.as_deref().unwrap_or_default());
    let mut lines = vec![format!("{title}  {}", group.size.as_deref().unwrap_or_default())];
    for fact in &group.facts {
        let label = indented(fact.depth, fact.label);
        for value in &fact.values {
            lines.push(printable(&format!("  {label:<24}{:>9}   {}", value.figure, value.notes.join("  "))));
        }
    }
    lines
}

/// How a table is set.
struct Setting {
    depth: usize,
    heading: Style,
    gap: usize,
    least_first_width: usize,
    sets_figures_right: bool,
    max_rows: usize,
}

impl Setting {
    fn of(look: Look) -> Self {
        let main = Self {
            depth: 0,
            heading: BOLD,
            gap: 2,
            least_first_width: 0,
            sets_figures_right: true,
            max_rows: usize::MAX,
        };
        match look {
            Look::Main => main,
            Look::Inset => Self { depth: 1, ..main },
            Look::Status => Self { heading: DIM, ..main },
            Look::Phases => {
                Self { depth: 1, heading: DIM, gap: 3, least_first_width: 7, sets_figures_right: false, max_rows: 40 }
            }
        }
    }

    fn line(&self, cells: &[String], columns: &[Column], widths: &[usize]) -> String {
        let mut line = String::new();
        for ((cell, column), width) in cells.iter().zip(columns).zip(widths) {
            let room = " ".repeat(width - cell.width());
            if column.holds_figures && self.sets_figures_right {
                line += &format!("{room}{cell}");
            } else {
                line += &format!("{cell}{room}");
            }
            line += &" ".repeat(self.gap);
        }
        line.trim_end().into()
    }
}

fn table(table: &Table) -> Vec<String> {
    let setting = Setting::of(table.look);
    let (rows, rest) = table.rows.split_at(table.rows.len().min(setting.max_rows));
    let headings: Vec<String> = table.columns.iter().map(|column| column.heading.clone()).collect();
    let headings = clip_apart(&headings, MAX_CELL_WIDTH);
    let body = clipped_cells(rows, headings.len());
    let width_of = |column: usize| {
        let widest = body.iter().chain([&headings]).map(|cells| cells[column].width()).max().unwrap_or(0);
        if column == 0 { widest.max(setting.least_first_width) } else { widest }
    };
    let widths: Vec<usize> = (0..headings.len()).map(width_of).collect();

    let mut lines = vec![paint(setting.heading, &setting.line(&headings, &table.columns, &widths))];
    for (row, cells) in rows.iter().zip(&body) {
        lines.push(paint(row.tone.map(style_of).unwrap_or_default(), &setting.line(cells, &table.columns, &widths)));
        for detail in &row.details {
            let style = if detail.is_aside { DIM } else { Style::new() };
            lines.push(format!("     {}", paint(style, &printable(&detail.text))));
        }
    }
    if let left_out @ 1.. = rest.len() + table.left_out {
        lines.push(more_in_json(left_out));
    }
    lines.iter().map(|line| indented(setting.depth, line)).collect()
}

fn clipped_cells(rows: &[Row], columns: usize) -> Vec<Vec<String>> {
    let mut body = vec![Vec::new(); rows.len()];
    for column in 0..columns {
        let cell = |row: &Row| indented(if column == 0 { row.depth } else { 0 }, &row.cells[column]);
        for (cells, cell) in body.iter_mut().zip(clip_apart(&Vec::from_iter(rows.iter().map(cell)), MAX_CELL_WIDTH)) {
            cells.push(cell);
        }
    }
    body
}
