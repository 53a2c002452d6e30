//! Puts values in the places of `{NAME}` in a shell command. A value stays text there: the shell splits it into words
//! unless it stands in quotes, but takes none of it for its own syntax.

use anyhow::{Result, ensure};

#[derive(Clone, Copy, PartialEq)]
pub enum Shell {
    Posix,
    Cmd,
}

impl Shell {
    pub const OWN: Self = if cfg!(windows) { Self::Cmd } else { Self::Posix };

    fn escape_character(self) -> char {
        if self == Self::Cmd { '^' } else { '\\' }
    }

    /// `quote` is the one that is open.
    fn as_text(self, value: &str, quote: Option<char>) -> Result<String> {
        let special = match (self, quote) {
            (Self::Posix, Some('\'')) => return Ok(value.replace('\'', r"'\''")),
            (Self::Posix, Some(_)) => "\\\"$`",
            (Self::Posix, None) => "\\\"'$`;&|<>()*?[]{}#~!",
            (Self::Cmd, Some(_)) => "",
            (Self::Cmd, None) => "^&|<>()",
        };
        let unsafe_characters = if self == Self::Cmd { "\"%\n" } else { "\n" };
        let is_safe = !value.contains(|c| unsafe_characters.contains(c));
        ensure!(is_safe, "--param: the shell would not take {value:?} as text; give it a --command of its own");
        let mut escaped = String::new();
        for c in value.chars() {
            if special.contains(c) {
                escaped.push(self.escape_character());
            }
            escaped.push(c);
        }
        Ok(escaped)
    }

    /// Other braces are left as they are, and so is `${NAME}`, which is the shell's own.
    pub fn fill_in(self, template: &str, values: &[(String, String)]) -> Result<String> {
        let mut filled = String::new();
        let mut quote = None;
        let mut is_escaped = false;
        let mut rest = template;
        while let Some(c) = rest.chars().next() {
            let is_variable = template[..template.len() - rest.len()].ends_with('$');
            if let Some((value, after)) = value_at_start(rest, values).filter(|_| !is_variable) {
                filled += &self.as_text(value, quote)?;
                rest = after;
                is_escaped = false;
                continue;
            }
            let is_quote = !is_escaped && (c == '"' || (c == '\'' && self == Self::Posix));
            if is_quote && quote.is_none() {
                quote = Some(c);
            } else if is_quote && quote == Some(c) {
                quote = None;
            }
            let escapes_work = quote.is_none() || (self == Self::Posix && quote == Some('"'));
            is_escaped = !is_escaped && escapes_work && c == self.escape_character();
            filled.push(c);
            rest = &rest[c.len_utf8()..];
        }
        Ok(filled)
    }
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
