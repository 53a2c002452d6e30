//! Finds the secrets in a command line. One argument can be a whole script, a URL with a query, or JSON, so the line is
//! read name by name, and what follows a name says whether it has a value.

use std::ops::Range;

use super::names::{Secrecy, is_secret_header, is_user_option, password_option_of, secrecy_of};
use super::shapes::{
    bare_password_length, is_known_token, is_small_number, looks_random, secret_of_login, user_info_length,
};

/// No argument can hold it, and no secret goes past it.
pub const BETWEEN_ARGUMENTS: char = '\0';
const MASK: &str = "***";
const QUOTES: [char; 2] = ['"', '\''];
/// How far a word is read on a mere suspicion, which keeps the whole search linear.
const LOOKAHEAD: usize = 1024;

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || "-_.".contains(c)
}

fn ends_word(c: char) -> bool {
    c.is_whitespace() || c == BETWEEN_ARGUMENTS
}

pub struct Scanner<'a> {
    line: &'a str,
    /// Everything before this has been read.
    position: usize,
    secrets: Vec<Range<usize>>,
    /// What the password of the program last named would follow.
    password_option: Option<&'static str>,
}

impl<'a> Scanner<'a> {
    pub fn new(line: &'a str) -> Self {
        Self { line, position: 0, secrets: Vec::new(), password_option: None }
    }

    pub fn masked(mut self) -> String {
        while let Some(gap) = self.line[self.position..].find(is_in_name) {
            let start = self.position + gap;
            if self.line[self.position..start].contains([';', '&', '|']) {
                self.password_option = None;
            }
            self.position = self.end_of(start, |c| !is_in_name(c));
            self.read_after(start..self.position);
        }
        let mut masked = String::new();
        let mut copied = 0;
        for secret in self.secrets {
            masked += &self.line[copied..secret.start];
            masked += MASK;
            copied = secret.end;
        }
        masked + &self.line[copied..]
    }

    fn read_after(&mut self, span: Range<usize>) {
        let name = &self.line[span.clone()];
        let (before, after) = (&self.line[..span.start], &self.line[span.end..]);
        let is_in_path = before.ends_with('/') || after.starts_with('/');
        if is_known_token(name) && !is_in_path {
            self.hide(span);
        } else if after.starts_with("://") {
            self.hide_start_of_word(span.end + "://".len(), user_info_length);
        } else if name.starts_with("KEY-----") && before.ends_with("PRIVATE ") {
            self.hide(span.start + "KEY".len()..self.end_of(span.end, |c| c == BETWEEN_ARGUMENTS));
        } else if let Some(option) = self.password_option.filter(|option| name.starts_with(option)) {
            self.password_option = None;
            self.read_password(span.start + option.len());
        } else if is_user_option(name) || (name.starts_with("-u") && after.starts_with(':')) {
            self.read_login(span);
        } else if let Some(value) = self.assigned_value(span.clone()) {
            self.hide_if_secret(value, secrecy_of(name));
        } else if name.starts_with('-') || name == "Bearer" {
            self.read_option_values(secrecy_of(name));
        } else if after.starts_with(':') {
            self.hide_start_of_word(span.end + 1, bare_password_length);
        } else if let Some(option) = password_option_of(name) {
            self.password_option = Some(option);
        } else if secrecy_of(name) > Secrecy::IfRandom {
            self.read_option_values(Secrecy::IfRandom);
        }
    }

    /// The value in `NAME=VALUE`, `Name: VALUE` or `"name": "VALUE"`, if the name may be a secret's.
    fn assigned_value(&self, name: Range<usize>) -> Option<Range<usize>> {
        let sign_at = self.end_of(name.end, |c| !"\\\"'] ".contains(c));
        let sign = self.line[sign_at..].chars().next().filter(|sign| "=:".contains(*sign))?;
        if secrecy_of(&self.line[name.clone()]) == Secrecy::None {
            return None;
        }
        let is_tight = sign == '=' && sign_at == name.end;
        let start = if is_tight { sign_at + 1 } else { self.end_of(sign_at + 1, |c| c != ' ') };
        let is_header = sign == ':' && sign_at == name.end && is_secret_header(&self.line[name.clone()]);
        if self.begins_argument(name.start) && (is_tight || is_header) {
            return Some(start..self.end_of(start, |c| c == BETWEEN_ARGUMENTS));
        }
        let quote = self.line[..name.start].chars().next_back().filter(|c| QUOTES.contains(c));
        Some(match quote {
            Some(quote) if sign_at == name.end => start..self.closing(start, quote),
            _ if is_header => start..self.end_of(start, |c| c == '\n' || c == BETWEEN_ARGUMENTS),
            _ => self.value_at(start),
        })
    }

    fn read_option_values(&mut self, mut secrecy: Secrecy) {
        if secrecy == Secrecy::None {
            return;
        }
        while let Some(value) = self.next_word() {
            let is_hidden = self.hide_if_secret(value, secrecy);
            let next = self.line[self.position..].trim_start_matches(|c| QUOTES.contains(&c) || ends_word(c));
            if !is_hidden || next.starts_with('-') {
                break;
            }
            // Some programs take several after `--api-key`.
            if secrecy < Secrecy::Several {
                secrecy = Secrecy::IfRandom;
            }
        }
    }

    /// A password may be joined to its option.
    fn read_password(&mut self, option_end: usize) {
        if option_end < self.position {
            self.hide(self.value_at(option_end));
        } else {
            self.read_option_values(Secrecy::Secret);
        }
    }

    fn read_login(&mut self, option: Range<usize>) {
        let login = match self.line[option.end..].chars().next() {
            Some(':') => Some(self.value_at(option.start + "-u".len())),
            Some('=') => Some(self.value_at(option.end + 1)),
            _ => self.next_word(),
        };
        if let Some(login) = login
            && let Some(secret) = secret_of_login(&self.line[login.clone()])
        {
            self.hide(login.start + secret.start..login.start + secret.end);
        }
    }

    fn hide_start_of_word(&mut self, start: usize, secret_length: fn(&str) -> Option<usize>) {
        let characters = self.line[start..].chars().take(LOOKAHEAD).take_while(|&c| !ends_word(c));
        let end = start + characters.map(char::len_utf8).sum::<usize>();
        if let Some(length) = secret_length(&self.line[start..end]) {
            self.hide(start..start + length);
        }
    }

    /// Returns whether it was.
    fn hide_if_secret(&mut self, value: Range<usize>, secrecy: Secrecy) -> bool {
        let first_word = self.line[value.clone()].split(ends_word).next().unwrap_or_default();
        let is_secret = match secrecy {
            Secrecy::None | Secrecy::IfRandom => looks_random(first_word),
            Secrecy::UnlessSmallNumber => !is_small_number(&self.line[value.clone()]),
            Secrecy::Secret | Secrecy::Several => true,
        };
        if is_secret {
            self.hide(value);
        }
        is_secret
    }

    fn hide(&mut self, secret: Range<usize>) {
        if !secret.is_empty() {
            self.position = self.position.max(secret.end);
            self.secrets.push(secret);
        }
    }

    /// The next argument or the next word of a script, unless that is a long option.
    fn next_word(&self) -> Option<Range<usize>> {
        let gap = self.end_of(self.position, |c| !QUOTES.contains(&c));
        let word = if self.line[gap..].starts_with(BETWEEN_ARGUMENTS) {
            gap + 1..self.end_of(gap + 1, |c| c == BETWEEN_ARGUMENTS)
        } else {
            let start = gap + self.line[gap..].len() - self.line[gap..].trim_start_matches([' ', '\t']).len();
            let is_continued = self.line[start..].starts_with("\\\n");
            let start = if is_continued { self.end_of(start + 1, |c| !c.is_whitespace()) } else { start };
            if start == gap {
                return None;
            }
            self.value_at(start)
        };
        (!word.is_empty() && !self.line[word.clone()].starts_with("--")).then_some(word)
    }

    /// A value within a script: what is in its quotes or brackets, or else one word as a shell reads it.
    fn value_at(&self, start: usize) -> Range<usize> {
        let rest = &self.line[start..];
        if let Some(quoted) = rest.strip_prefix("\\\"") {
            let argument = quoted.split(BETWEEN_ARGUMENTS).next().unwrap_or_default();
            return start + 2..start + 2 + argument.find("\\\"").unwrap_or(argument.len());
        }
        match rest.chars().next() {
            Some(quote @ ('"' | '\'')) => start + 1..self.closing(start + 1, quote),
            Some('[') => start + 1..self.closing(start + 1, ']'),
            _ => start..self.end_of_word(start),
        }
    }

    fn end_of_word(&self, start: usize) -> usize {
        let mut end = start;
        loop {
            end = self.unescaped(end, |c| ends_word(c) || ";&|".contains(c) || QUOTES.contains(&c));
            // A quote with a word right after it opens a part of this word. Any other closes something around it.
            let mut next = self.line[end..].chars();
            let Some(quote) = next.next().filter(|c| QUOTES.contains(c)) else { return end };
            if !next.next().is_some_and(is_in_name) {
                return end;
            }
            end = self.closing(end + 1, quote);
            if self.line[end..].starts_with(quote) {
                end += 1;
            }
        }
    }

    /// Whether an argument starts here, other than a shell's script.
    fn begins_argument(&self, start: usize) -> bool {
        let Some(earlier) = self.line[..start].strip_suffix(BETWEEN_ARGUMENTS) else { return start == 0 };
        let previous = earlier.rsplit(BETWEEN_ARGUMENTS).next().unwrap_or_default();
        !(previous.rfind('-') == Some(0) && previous.ends_with('c'))
    }

    fn closing(&self, start: usize, mark: char) -> usize {
        self.unescaped(start, |c| c == mark)
    }

    /// The first match that follows no backslash, or else the argument's end.
    fn unescaped(&self, start: usize, matches: impl Fn(char) -> bool) -> usize {
        let mut is_escaped = false;
        self.end_of(start, |c| {
            let is_end = c == BETWEEN_ARGUMENTS || (matches(c) && !is_escaped);
            is_escaped = c == '\\' && !is_escaped;
            is_end
        })
    }

    fn end_of(&self, start: usize, is_end: impl FnMut(char) -> bool) -> usize {
        self.line[start..].find(is_end).map_or(self.line.len(), |length| start + length)
    }
}
