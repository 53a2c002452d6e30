//! vramark under the name `nvidia-smi`. It answers queries, and leaves the rest to the tool that the link hides.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::error::ErrorKind;
use same_file::is_same_file;
use vramark_core::words::printable;
use vramark_probe::query::{self, FieldError};
use vramark_probe::sampler::Sampler;

use super::arguments::{Arguments, setter_among};
use super::{BAD_ARGUMENT, OTHER};
use crate::waiting::User;
use crate::{child, terminal};

const NAME: &str = "nvidia-smi";
/// Lists the programs that a call has been passed to. A copy of vramark or a wrapper may pass it back.
const TRIED: &str = "VRAMARK_TRIED_NVIDIA_SMI";

pub fn is_the_link(program: &Path) -> bool {
    program.file_stem().is_some_and(|name| name.eq_ignore_ascii_case(NAME))
}

pub fn run(words: &[OsString]) -> i32 {
    if words.first().is_some_and(|word| word == "query") {
        return super::run(&words[1..]);
    }
    let parsed = Arguments::of_the_link(words);
    if !parsed.as_ref().is_ok_and(is_for_vramark)
        && let Some(program) = next_on_path()
    {
        return pass_on(&program, words);
    }
    match parsed {
        Ok(arguments) => super::answer_or_complain(&arguments),
        Err(_) if words == ["--version"] => terminal::out(&versions()).map_or(OTHER, |()| 0),
        Err(error) if error.kind() == ErrorKind::UnknownArgument || setter_among(words).is_some() => refuse(words),
        Err(error) => super::print_usage(&error),
    }
}

/// A field that vramark does not have may be one that NVIDIA's tool has.
fn is_for_vramark(arguments: &Arguments) -> bool {
    let is_lacking = |name: &&str| {
        matches!(query::find(arguments.known_fields(), name), Err(FieldError::Unread(_) | FieldError::Unknown(_)))
    };
    let names = arguments.field_names();
    arguments.list_gpus || !(names.is_empty() || names.iter().any(is_lacking))
}

fn already_tried() -> Vec<PathBuf> {
    env::var_os(TRIED).map(|list| env::split_paths(&list).collect()).unwrap_or_default()
}

fn next_on_path() -> Option<PathBuf> {
    let own = env::current_exe().ok()?;
    let tried = already_tried();
    let is_vramark = |program: &Path| {
        let is_link_to_another = program.canonicalize().is_ok_and(|target| target.ends_with("vramark"));
        is_link_to_another || is_same_file(program, &own).unwrap_or(false)
    };
    which::which_all(NAME).ok()?.find(|program| !is_vramark(program) && !tried.contains(program))
}

fn pass_on(program: &Path, words: &[OsString]) -> i32 {
    let mut tried = already_tried();
    tried.push(program.into());
    let mut command = std::process::Command::new(program);
    command.args(words).env(TRIED, env::join_paths(tried).unwrap_or_default());
    child::hand_over(&mut command).unwrap_or_else(|error| {
        terminal::complain(&format!("cannot run {}: {error}; fix it, or take it off PATH", program.display()));
        OTHER
    })
}

/// Installers cut the last two lines at the colon.
fn versions() -> String {
    let mut text = format!("vramark {}\n", env!("CARGO_PKG_VERSION"));
    let Ok(inventory) = Sampler::of_all_gpus().inventory(&User) else { return text };
    for (label, version) in [("DRIVER version", inventory.version), ("CUDA Version", inventory.cuda_version)] {
        if let Some(version) = version {
            text += &format!("{label:<20}: {}\n", printable(&version));
        }
    }
    text
}

fn refuse(words: &[OsString]) -> i32 {
    let typed: Vec<_> = words.iter().map(|word| word.to_string_lossy()).collect();
    let why = match setter_among(words) {
        Some(flag) => format!("{flag} changes a GPU's settings, which vramark never does"),
        None => "it answers only --query-gpu, --query-compute-apps and -L, and prints the default table".into(),
    };
    terminal::complain(&format!(
        "`{NAME} {}` needs NVIDIA's own {NAME}, which is not on PATH. This one is a link to vramark: {why}",
        typed.join(" ")
    ));
    BAD_ARGUMENT
}
