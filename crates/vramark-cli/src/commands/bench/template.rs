//! Puts values in the places of `{NAME}` in a shell command. A value stays text there: the shell splits it into words
//! unless it stands in quotes, but takes none of it for its own syntax.

use anyhow::{Result, ensure};

#[derive(Clone, Copy, PartialEq)]
pub enum Shell {
    Posix,
    Cmd,
}

/// How the shell will read the next character of a command.
#[derive(Default)]
struct Place {
    quote: Option<char>,
    /// The quotes that were open before each `(` that has not been closed. Within `$(...)` quoting starts afresh.
    outer_quotes: Vec<Option<char>>,
    is_in_backticks: bool,
    is_escaped: bool,
    follows_dollar: bool,
}

impl Place {
    fn pass(&mut self, c: char, shell: Shell) {
        let follows_dollar = std::mem::replace(&mut self.follows_dollar, c == '$');
        if std::mem::take(&mut self.is_escaped) {
            return;
        }
        match (shell, self.quote, c) {
            (_, Some(open), _) if c == open => self.quote = None,
            (_, None, '"') | (Shell::Posix, None, '\'') => self.quote = Some(c),
            (Shell::Cmd, None, '^') => self.is_escaped = true,
            (Shell::Cmd, ..) | (Shell::Posix, Some('\''), _) => {}
            (Shell::Posix, _, '\\') => self.is_escaped = true,
            (Shell::Posix, _, '`') => self.is_in_backticks = !self.is_in_backticks,
            (Shell::Posix, quote, '(') if quote.is_none() || follows_dollar => {
                self.outer_quotes.push(self.quote.take());
            }
            (Shell::Posix, None, ')') => self.quote = self.outer_quotes.pop().flatten(),
            _ => {}
        }
    }
}

/// Outside quotes. A `~` is left to stand for the home folder.
const POSIX_SYNTAX: &str = "\\\"'$`;&|<>()*?[]{}#!";

impl Shell {
    pub const OWN: Self = if cfg!(windows) { Self::Cmd } else { Self::Posix };

    fn as_text(self, value: &str, place: &Place) -> Result<String> {
        let cannot_escape = match self {
            Self::Cmd => "\"%",
            Self::Posix if place.is_in_backticks => POSIX_SYNTAX,
            Self::Posix => "",
        };
        let is_safe = !value.contains(|c| c == '\n' || cannot_escape.contains(c));
        ensure!(is_safe, "--param: the shell would not take {value:?} as text; give it a --command of its own");
        Ok(match (self, place.quote) {
            (Self::Posix, Some('\'')) => value.replace('\'', r"'\''"),
            (Self::Posix, Some(_)) => escaped(value, "\\\"$`", '\\'),
            (Self::Posix, None) => escaped(value, POSIX_SYNTAX, '\\'),
            (Self::Cmd, Some(_)) => value.into(),
            (Self::Cmd, None) => escaped(value, "^&|<>()", '^'),
        })
    }

    /// Other braces are left as they are, and so is `${NAME}`, which is the shell's own.
    pub fn fill_in(self, template: &str, values: &[(String, String)]) -> Result<String> {
        let mut filled = String::new();
        let mut place = Place::default();
        let mut rest = template;
        while let Some(c) = rest.chars().next() {
            if !place.follows_dollar
                && let Some((value, after)) = value_at_start(rest, values)
            {
                filled += &self.as_text(value, &place)?;
                place.is_escaped = false;
                rest = after;
            } else {
                filled.push(c);
                place.pass(c, self);
                rest = &rest[c.len_utf8()..];
            }
        }
        Ok(filled)
    }
}

fn escaped(value: &str, special: &str, escape: char) -> String {
    let mut escaped = String::new();
    for c in value.chars() {
        if special.contains(c) {
            escaped.push(escape);
        }
        escaped.push(c);
    }
    escaped
}

/// The value of the `{NAME}` that `text` starts with, and what follows that.
fn value_at_start<'a>(text: &'a str, values: &'a [(String, String)]) -> Option<(&'a str, &'a str)> {
    let (name, after) = text.strip_prefix('{')?.split_once('}')?;
    values.iter().find(|(known, _)| known == name).map(|(_, value)| (value.as_str(), after))
}

pub fn has_place_for(template: &str, name: &str) -> bool {
    template.match_indices(&format!("{{{name}}}")).any(|(at, _)| !template[..at].ends_with('$'))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled(shell: Shell, template: &str, value: &str) -> Option<String> {
        shell.fill_in(template, &[("n".into(), value.into()), ("m".into(), "2".into())]).ok()
    }

    #[test]
    fn only_the_named_places_are_filled_and_only_once() {
        let found = filled(Shell::Posix, "a -{n} '{n}' {m} ${n} {other} awk '{print}'", "{m}");
        assert_eq!(found.unwrap(), r"a -\{m\} '{m}' 2 ${n} {other} awk '{print}'");
        assert!(has_place_for("a {n}", "n") && !has_place_for("a ${n}", "n"));
    }

    #[test]
    #[cfg(unix)]
    fn a_real_shell_gets_the_value_as_text_within_any_quotes() {
        let value = r#"a;b'c"d$(echo)`e`\*&#"#;
        let line = filled(Shell::Posix, r#"printf '%s\n' {n} '{n}' "{n}" \'{n} "\"'{n}""#, value).unwrap();
        let printed = String::from_utf8(crate::child::shell(&line).output().unwrap().stdout).unwrap();
        assert_eq!(printed, format!("{value}\n{value}\n{value}\n'{value}\n\"'{value}\n"));
    }

    #[test]
    #[cfg(unix)]
    fn quoting_starts_afresh_in_a_substitution() {
        let line = filled(Shell::Posix, r#"printf %s "$(printf %s {n} '{n}') ({n})""#, "a;$b*").unwrap();
        assert_eq!(crate::child::shell(&line).output().unwrap().stdout, b"a;$b*a;$b* (a;$b*)");
        assert_eq!(filled(Shell::Posix, "echo `cat {n}`", "a;b"), None);
    }

    #[test]
    fn several_flags_can_be_one_value() {
        assert_eq!(filled(Shell::Posix, "run {n}", "-fa on --x=1").unwrap(), "run -fa on --x=1");
    }

    #[test]
    fn cmd_has_rules_of_its_own() {
        assert_eq!(
            filled(Shell::Cmd, r#"a 'x' {n} "C:\" {n} "{n}""#, "b&c").unwrap(),
            r#"a 'x' b^&c "C:\" b^&c "b&c""#
        );
        assert_eq!(filled(Shell::Cmd, "a {n}", "%PATH%"), None);
    }
}
