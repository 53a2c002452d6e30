//! How counts, sizes, commands, GPUs and ranks are put in words.

use serde_json::Value;

use crate::units::Bytes;

/// The most items that a list spells out.
const MAX_SPELT: usize = 6;

/// What stands for a stack that could not be read.
pub const NO_FRAMES: &str = "(no frames)";

/// What stands for a line break in a page.
pub const LINE_BREAK: &str = " ↵ ";

pub fn plural(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

/// A figure, or the word for its absence.
pub fn known(bytes: Option<Bytes>) -> String {
    bytes.map_or("unknown".into(), |bytes| bytes.to_string())
}

pub fn range(at_least: Bytes, at_most: Option<Bytes>) -> String {
    match at_most {
        Some(at_most) if at_most == at_least => at_least.to_string(),
        Some(at_most) => format!("{at_least} to {at_most}"),
        None => format!("{at_least} or more"),
    }
}

/// A parameter's value as the user wrote it, so text has no quotes.
pub fn spell_value(value: &Value) -> String {
    value.as_str().map_or(value.to_string(), String::from)
}

/// The end of a sentence that says in which phase something happened, if it was in one.
pub fn in_phase(phase: Option<&str>) -> String {
    phase.map(|phase| format!(" in the phase \"{phase}\"")).unwrap_or_default()
}

/// What stands in a report for the end of a long list.
pub fn more_in_json(count: usize) -> String {
    format!("and {count} more, in the JSON")
}

/// Users' text, with the characters spelt out that would steer a terminal or reorder a line.
pub fn printable(text: &str) -> String {
    let mut printable = String::new();
    for c in text.chars() {
        if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            printable.extend(c.escape_default());
        } else {
            printable.push(c);
        }
    }
    printable
}

/// For a page, where `\n` would look like a fault.
pub fn on_one_line(text: &str) -> String {
    text.lines().collect::<Vec<_>>().join(LINE_BREAK).replace('\t', " ")
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// As few of a path's last parts as tell it from the others.
pub fn distinct_ending<'a>(path: &'a str, all: &[&str]) -> &'a str {
    let mut endings = path.rmatch_indices('/').map(|(slash, _)| &path[slash..]);
    let distinct = endings.find(|ending| all.iter().all(|&other| other == path || !other.ends_with(ending)));
    distinct.map_or(path, |ending| &ending[1..])
}

/// A command as one would type it.
pub fn shell_words(command: &[String]) -> String {
    let plain = |word: &str| !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_./=:,+@%*".contains(c));
    let quote = |word: &String| if plain(word) { word.clone() } else { format!("'{}'", word.replace('\'', r"'\''")) };
    command.iter().map(quote).collect::<Vec<_>>().join(" ")
}

/// How people name a GPU or a MIG instance. `host` is for where there are several machines.
pub fn gpu_label(index: u32, mig: Option<u32>, host: Option<&str>) -> String {
    let mut label = format!("GPU {index}");
    if let Some(instance) = mig {
        label += &format!(" MIG {instance}");
    }
    if let Some(host) = host {
        label += &format!(" of {host}");
    }
    label
}

/// Ranks in a few words, like `ranks 0-3, 7`.
pub fn spell_ranks(ranks: impl IntoIterator<Item = u32>) -> String {
    let mut ranks = Vec::from_iter(ranks);
    ranks.sort_unstable();
    ranks.dedup();
    let ranges: Vec<&[u32]> = ranks.chunk_by(|rank, next| rank.checked_add(1) == Some(*next)).collect();
    let spell = |range: &&[u32]| match range {
        [first, .., last] => format!("{first}-{last}"),
        _ => range[0].to_string(),
    };
    let spelt: Vec<String> = ranges.iter().take(MAX_SPELT).map(spell).collect();
    let rest = ranges.iter().skip(MAX_SPELT).map(|range| range.len()).sum();
    let noun = if ranks.len() == 1 { "rank" } else { "ranks" };
    format!("{noun} {}", and_more(&spelt, rest))
}

/// The first few names, and how many more there are.
pub fn spell_names(names: &[String]) -> String {
    let (spelt, rest) = names.split_at(names.len().min(MAX_SPELT));
    and_more(spelt, rest.len())
}

fn and_more(spelt: &[String], rest: usize) -> String {
    match rest {
        0 => spelt.join(", "),
        _ => format!("{} and {rest} more", spelt.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_direction_marks_stay_text() {
        assert_eq!(printable("a\x1b[2J\n\u{9b}\u{202e}é"), r"a\u{1b}[2J\n\u{9b}\u{202e}é");
    }

    #[test]
    fn ranks_are_spelt_in_ranges_and_the_rest_is_counted() {
        assert_eq!(spell_ranks([3]), "rank 3");
        assert_eq!(spell_ranks([7, 0, 1, 2, 3, 3]), "ranks 0-3, 7");
        assert_eq!(spell_ranks([0, 2, 4, 6, 8, 10, 12, 13, 20]), "ranks 0, 2, 4, 6, 8, 10 and 3 more");
    }
}
