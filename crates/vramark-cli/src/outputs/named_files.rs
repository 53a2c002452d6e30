//! The files that a command's words may name. Most of the guesses lead to no file, which does no harm.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use crate::child;

const QUOTES: [char; 2] = ['"', '\''];

/// Its program, its words, the values of its options, its Python modules, and the files that its scripts write to.
pub fn arguments(command: &Command) -> Vec<PathBuf> {
    let search_path = env::var_os("PATH").unwrap_or_default();
    let folders = env::split_paths(&search_path).chain([PathBuf::new()]);
    // A program that cannot start has an exit code of its own, and nothing is written then.
    let mut paths: Vec<PathBuf> =
        folders.map(|folder| folder.join(command.get_program())).filter(|path| child::is_executable(path)).collect();
    paths.extend(command.get_args().map(PathBuf::from));
    let words = words_of(command);
    for word in &words {
        paths.extend(word.split_once('=').map(|(_, value)| value.into()));
        paths.extend(word.split('>').skip(1).filter_map(first_part).map(PathBuf::from));
    }
    paths.extend(python_modules(&words));
    paths
}

/// The parts of its words, such as the files in a shell's script.
pub fn mentions(command: &Command) -> Vec<PathBuf> {
    let words = words_of(command);
    words.iter().flat_map(|word| parts_of(word).chain(word.split(QUOTES))).map(PathBuf::from).collect()
}

fn words_of(command: &Command) -> Vec<String> {
    command.get_args().map(|word| word.to_string_lossy().into_owned()).collect()
}

fn parts_of(word: &str) -> impl Iterator<Item = &str> {
    let parts = word.split(|c: char| c.is_whitespace() || ";&|<>=,:@".contains(c));
    parts.map(|part| part.trim_matches(QUOTES)).filter(|part| !part.is_empty())
}

fn first_part(text: &str) -> Option<&str> {
    match text.trim_start().strip_prefix(QUOTES) {
        Some(quoted) => quoted.split(QUOTES).next(),
        None => parts_of(text).next(),
    }
}

/// The files behind `-m MODULE`, `-um MODULE` and `-mMODULE`.
fn python_modules(words: &[String]) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    let mut parts = words.iter().flat_map(|word| parts_of(word)).peekable();
    while let Some(part) = parts.next() {
        let is_short_option = part.starts_with('-') && !part.starts_with("--");
        if is_short_option && let Some((_, joined)) = part.split_once('m') {
            let module = if joined.is_empty() { parts.peek().copied().unwrap_or_default() } else { joined };
            let stem = module.replace('.', "/");
            paths.extend([".py", "/__main__.py", "/__init__.py"].map(|ending| format!("{stem}{ending}").into()));
        }
    }
    paths
}
