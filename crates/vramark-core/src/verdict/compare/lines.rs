//! Which lines hold more or less than they did. A line may have moved, been edited, or be in another checkout.

use std::cmp::Reverse;

use serde::Serialize;

use super::pairing::Pair;
use crate::Bytes;
use crate::summary::{Line, Summary};
use crate::words::file_name;

/// Each is tried against each, so only a result's largest are compared.
const MAX_LINES: usize = 1000;

/// Its place is the one after the change, if it still has one.
#[derive(Debug, Serialize)]
pub struct LineChange {
    /// Which of several results it concerns.
    pub result: Option<String>,
    pub file: Option<String>,
    pub function: Option<String>,
    /// Each is `None` where the line held nothing at that peak.
    pub line: Option<u32>,
    pub line_before: Option<u32>,
    pub before_bytes: Bytes,
    pub after_bytes: Bytes,
    pub growth_bytes: i64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Text {
    Different,
    Unknown,
    SameButForNumbers,
    Same,
}

/// The evidence that two lines are one, from the strongest.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Likeness {
    text: Text,
    same_function: bool,
    /// How many parts their paths have in common, from the end.
    shared_path: usize,
    /// It counts only where there is no text to go by.
    same_bytes: bool,
    /// How far apart they stand, counted among the lines of their functions that hold memory.
    distance: Reverse<usize>,
}

struct Placed {
    line: Line,
    /// How many of its function's lines come before it.
    order: usize,
}

/// Those that changed, from the one that grew most. There are none unless both results have lines.
pub fn changes(results: Pair<&Summary>, name: Option<&str>) -> Vec<LineChange> {
    if !results.before.has_lines() || !results.after.has_lines() {
        return Vec::new();
    }
    let lines = results.map(on_all_gpus);
    let change = |Pair { before, after }: Pair<Option<&Line>>| {
        let place = after.or(before)?;
        let [before_bytes, after_bytes] = [before, after].map(|line| line.map_or(Bytes::ZERO, |line| line.bytes));
        Some(LineChange {
            result: name.map(String::from),
            file: place.file.clone(),
            function: place.function.clone(),
            line: after.and_then(|line| line.line),
            line_before: before.and_then(|line| line.line),
            before_bytes,
            after_bytes,
            growth_bytes: after_bytes.0.wrapping_sub(before_bytes.0) as i64,
        })
    };
    let mut changes: Vec<LineChange> = pairs(&lines.before, &lines.after).into_iter().filter_map(change).collect();
    changes.retain(|change| change.growth_bytes != 0);
    changes.sort_by_key(|change| Reverse(change.growth_bytes));
    changes
}

/// What each line held at each GPU's peak, added up, since a change may move it to another GPU.
fn on_all_gpus(summary: &Summary) -> Vec<Placed> {
    let mut lines = Line::merged(summary.gpus.iter().flat_map(|gpu| gpu.lines.iter().cloned()));
    lines.truncate(MAX_LINES);
    let placed = |line: &Line| {
        let is_earlier = |it: &&Line| it.file == line.file && it.function == line.function && it.line < line.line;
        Placed { line: line.clone(), order: lines.iter().filter(is_earlier).count() }
    };
    lines.iter().map(placed).collect()
}

/// Every line once. The most alike are paired first.
fn pairs<'a>(before: &'a [Placed], after: &'a [Placed]) -> Vec<Pair<Option<&'a Line>>> {
    let mut candidates = Vec::new();
    for (earlier, old) in before.iter().enumerate() {
        for (later, new) in after.iter().enumerate() {
            candidates.extend(likeness(old, new).map(|likeness| (Reverse(likeness), earlier, later)));
        }
    }
    candidates.sort_unstable();
    let unpaired = |all: &'a [Placed]| -> Vec<Option<&Line>> { all.iter().map(|placed| Some(&placed.line)).collect() };
    let mut old = unpaired(before);
    let mut new = unpaired(after);
    let mut pairs = Vec::new();
    for (_, earlier, later) in candidates {
        if old[earlier].is_some() && new[later].is_some() {
            pairs.push(Pair { before: old[earlier].take(), after: new[later].take() });
        }
    }
    pairs.extend(old.into_iter().flatten().map(|line| Pair { before: Some(line), after: None }));
    pairs.extend(new.into_iter().flatten().map(|line| Pair { before: None, after: Some(line) }));
    pairs
}

/// `None` unless two of the three agree: the text, the function, and the file's name. A line whose text
/// differs must also stand in the same place.
fn likeness(old: &Placed, new: &Placed) -> Option<Likeness> {
    let text = match old.line.fingerprint.zip(new.line.fingerprint) {
        Some((old, new)) if old == new => Text::Same,
        Some((old, new)) if old.has_shape_of(new) => Text::SameButForNumbers,
        Some(_) => Text::Different,
        None => Text::Unknown,
    };
    let [old_file, new_file] = [old, new].map(|placed| placed.line.file.as_deref().unwrap_or_default());
    let same_function = old.line.function == new.line.function;
    let agreements = [text > Text::Unknown, same_function, file_name(old_file) == file_name(new_file)];
    let distance = old.order.abs_diff(new.order);
    if agreements.iter().filter(|&&agrees| agrees).count() < 2 || (text == Text::Different && distance > 0) {
        return None;
    }
    Some(Likeness {
        text,
        same_function,
        shared_path: old_file.rsplit('/').zip(new_file.rsplit('/')).take_while(|(old, new)| old == new).count(),
        same_bytes: text == Text::Unknown && old.line.bytes == new.line.bytes,
        distance: Reverse(distance),
    })
}
