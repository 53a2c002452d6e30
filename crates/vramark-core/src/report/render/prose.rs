//! Our messages quote a command in backticks, which a terminal shows as they are, and the other forms as code.

pub enum Part<'a> {
    Words(&'a str),
    Code(&'a str),
}

/// Users' names stand in double quotes, and their backticks stay.
pub fn parts(text: &str) -> Vec<Part<'_>> {
    let mut parts = Vec::new();
    let mut rest = text;
    while let Some((words, code, after)) = next_code(rest) {
        parts.extend([Part::Words(words), Part::Code(code)]);
        rest = after;
    }
    parts.push(Part::Words(rest));
    parts
}

/// What comes before the first code, that code, and what follows it.
fn next_code(text: &str) -> Option<(&str, &str, &str)> {
    let is_outside_quotes = |&(at, _): &(usize, &str)| text[..at].matches('"').count().is_multiple_of(2);
    let (start, _) = text.match_indices('`').find(is_outside_quotes)?;
    let (code, after) = text[start + 1..].split_once('`')?;
    let is_a_command = !code.trim().is_empty() && code.chars().all(|c| c.is_ascii_graphic() || c == ' ');
    (is_a_command && !after.starts_with('`')).then_some((&text[..start], code, after))
}
