//! Who held each peak: a table that adds up to it, and its stacks.

use std::cmp::Reverse;

use crate::Bytes;
use crate::recording::LinesView;
use crate::report::layout::clip_start;
use crate::report::model::{PeakStacks, Role, Section, Statement};
use crate::report::table::{Look, Table};
use crate::summary::{Gpu, HeldStack, Line, Summary};
use crate::words::{distinct_ending, known, plural};

const MAX_TABLES: usize = 16;
/// How many lines a table has, where it is one of few and one of many.
const MOST_LINES: usize = 15;
const FEWEST_LINES: usize = 5;
const MAX_PATH_WIDTH: usize = 40;

/// A GPU's peak, or one rank's share of a GPU.
struct Held<'a> {
    title: String,
    /// A rank on a GPU that it shares.
    is_part: bool,
    peak: Option<Bytes>,
    lines: &'a [Line],
    stacks: &'a [HeldStack],
    /// What the peak has beyond the lines.
    rest: Vec<Row>,
}

#[derive(Clone)]
struct Row {
    name: String,
    function: Option<String>,
    bytes: Option<Bytes>,
    allocations: Option<u64>,
    note: Option<String>,
}

impl Row {
    fn rest(name: &str, bytes: Option<Bytes>, note: &str) -> Self {
        Self { name: name.into(), function: None, bytes, allocations: None, note: Some(note.into()) }
    }
}

/// Each result comes with what to call it, where there are several. The largest peak comes first.
pub fn sections<'a>(results: &[(Option<String>, &'a Summary)]) -> Vec<Section<'a>> {
    let mut all = Vec::new();
    let mut has_drivers_view = false;
    for (name, summary) in results {
        for gpu in summary.gpus.iter().filter(|gpu| !gpu.lines.is_empty()) {
            let title = name.as_ref().map_or(gpu.label(), |name| format!("{name}, {}", gpu.label()));
            all.extend(on_gpu(title, gpu));
            has_drivers_view |= gpu.lines_view == Some(LinesView::Driver);
        }
    }
    all.sort_by_key(|held| Reverse(held.peak));
    let most_lines = if all.len() <= 2 { MOST_LINES } else { FEWEST_LINES };
    let mut sections: Vec<_> =
        all.iter().take(MAX_TABLES).map(|held| Section::Table(table(held, most_lines))).collect();

    let mut notes = Vec::new();
    if all.len() > MAX_TABLES {
        notes.push(format!("The lines of {} smaller peaks are in the JSON.", all.len() - MAX_TABLES));
    }
    if all.iter().flat_map(|held| held.lines).any(|line| line.borrowed_bytes > Bytes::ZERO) {
        notes.push(BORROWED.into());
    }
    if has_drivers_view {
        notes.push(DRIVERS_VIEW.into());
    }
    sections.push(Section::Statements(notes.into_iter().map(|note| Statement::new(Role::Note, note)).collect()));
    let stacks = |held: Held<'a>| PeakStacks { title: held.title, is_part: held.is_part, stacks: held.stacks };
    sections.push(Section::Stacks(all.into_iter().map(stacks).collect()));
    sections
}

const BORROWED: &str = "Borrowed memory was allocated by a thread with no frames of yours, such as autograd's. It \
    counts to the line where the main thread stood.";
const DRIVERS_VIEW: &str = "The lines are the driver's view: where a framework keeps a cache of its own, that counts \
    to the line that made it grow.";

fn on_gpu(title: String, gpu: &Gpu) -> Vec<Held<'_>> {
    let ranks: Vec<_> = gpu.ranks.iter().filter(|share| !share.lines.is_empty()).collect();
    let mut all = Vec::new();
    if ranks.len() > 1 {
        for share in &ranks {
            let rest = share.live_peak_bytes.map(|alive| share.peak_bytes - alive);
            all.push(Held {
                title: format!("rank {} on {title}", share.rank),
                is_part: true,
                peak: Some(share.peak_bytes),
                lines: &share.lines,
                stacks: &share.stacks,
                rest: vec![Row::rest("the rest", rest, "cache and overhead")],
            });
        }
    }
    let mut rest = Vec::new();
    if gpu.cache_bytes != Some(Bytes::ZERO) {
        rest.push(Row::rest("cache", gpu.cache_bytes, "kept for reuse"));
    }
    rest.push(Row::rest("overhead", gpu.overhead_bytes, "context, kernels"));
    let title = match ranks[..] {
        [only] => format!("{title} (rank {})", only.rank),
        _ => title,
    };
    all.insert(0, Held { title, is_part: false, peak: gpu.peak_bytes, lines: &gpu.lines, stacks: &gpu.stacks, rest });
    all
}

fn table(held: &Held, most_lines: usize) -> Table {
    // One more line takes no more room than saying that there is one.
    let (shown, smaller) =
        held.lines.split_at(if held.lines.len() > most_lines + 1 { most_lines } else { held.lines.len() });
    let files: Vec<&str> = shown.iter().filter_map(|line| line.file.as_deref()).collect();
    let mut rows: Vec<Row> = shown.iter().map(|line| row(line, &files)).collect();
    if !smaller.is_empty() {
        rows.push(Row {
            name: plural(smaller.len(), "more line", "more lines"),
            function: None,
            bytes: Some(smaller.iter().map(|line| line.bytes).sum()),
            allocations: Some(smaller.iter().map(|line| line.allocations).fold(0, u64::saturating_add)),
            note: None,
        });
    }
    rows.extend(held.rest.iter().cloned());
    let share = |row: &Row| Some(format!("{:.0}%", 100.0 * row.bytes?.0 as f64 / held.peak?.0.max(1) as f64));
    Table::of("What held the peak", &rows, usize::MAX)
        .words(&held.title, |row| Some(&row.name))
        .words("function", |row| Some(row.function.as_deref().unwrap_or_default()))
        .figures("held", |row| Some(known(row.bytes)))
        .figures("share", share)
        .figures("count", |row| Some(row.allocations.map(|count| count.to_string()).unwrap_or_default()))
        .words("", |row| Some(row.note.as_deref().unwrap_or_default()))
        .finish(Look::Inset)
}

fn row(line: &Line, files: &[&str]) -> Row {
    let note = match line.borrowed_bytes {
        Bytes::ZERO => None,
        borrowed if borrowed.to_string() == line.bytes.to_string() => Some("borrowed".into()),
        borrowed => Some(format!("{borrowed} borrowed")),
    };
    Row {
        name: file_and_line(line.file.as_deref(), line.line, files),
        function: line.function.clone(),
        bytes: Some(line.bytes),
        allocations: Some(line.allocations),
        note,
    }
}

/// With as much of the path as tells it from the other `files`.
pub fn file_and_line(file: Option<&str>, line: Option<u32>, files: &[&str]) -> String {
    match file.zip(line) {
        Some((file, line)) => format!("{}:{line}", clip_start(distinct_ending(file, files), MAX_PATH_WIDTH)),
        None => "no line of yours".into(),
    }
}
