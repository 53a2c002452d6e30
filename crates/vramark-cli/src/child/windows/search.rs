//! Finds a program as a shell would. Rust alone knows only `.exe`, and looks beside vramark before it looks on PATH.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

/// What can be started without a file association.
const RUNNABLE: &str = ".com;.exe;.bat;.cmd";

pub fn command(program: &OsStr) -> Command {
    let mut command = Command::new(find(program).as_deref().unwrap_or(program));
    // A PATH that is set, if only to what it was, is searched first.
    if let Some(path) = env::var_os("PATH") {
        command.env("PATH", path);
    }
    command
}

pub fn shell(line: &str) -> Command {
    let mut command = Command::new("cmd.exe");
    // With /S it takes off the outer quotes and no others. It does not understand Rust's way of quoting.
    command.args(["/D", "/S", "/C"]).raw_arg(format!("\"{line}\""));
    command
}

pub fn is_executable(path: &Path) -> bool {
    path.is_file()
}

/// The program with the ending under which it is found.
fn find(program: &OsStr) -> Option<OsString> {
    let names = possible_names(program);
    let within = |folder: PathBuf| names.iter().find(|name| folder.join(name).is_file()).cloned();
    let has_folder = Path::new(program).file_name() != Some(program);
    if has_folder {
        return within(PathBuf::new());
    }
    let path = env::var_os("PATH").unwrap_or_default();
    let on_path = env::split_paths(&path).filter(|folder| !folder.as_os_str().is_empty()).find_map(within);
    if on_path.is_some() || env::var_os("NoDefaultCurrentDirectoryInExePath").is_some() {
        return on_path;
    }
    // The working folder comes last, as cmd.exe puts it first and PowerShell leaves it out.
    Some(Path::new(".").join(within(PathBuf::new())?).into())
}

fn possible_names(program: &OsStr) -> Vec<OsString> {
    let mut names = Vec::new();
    if Path::new(program).extension().is_some() {
        names.push(program.to_owned());
    }
    let listed = env::var("PATHEXT").unwrap_or(RUNNABLE.into()).to_lowercase();
    for ending in listed.split(';').filter(|ending| RUNNABLE.split(';').any(|known| known == *ending)) {
        let mut name = program.to_owned();
        name.push(ending);
        names.push(name);
    }
    names
}
