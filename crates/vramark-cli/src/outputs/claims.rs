//! Keeps an output from being a file that the same invocation needs, under any of that file's names.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{self, Command};

use anyhow::{Result, bail};
use same_file::Handle;
use vramark_probe::os::{self, Descriptor};
use vramark_probe::{launcher, output};

use super::{Output, STANDARD_OUTPUT, cannot_write, named_files};

/// Whether `-` may stand for standard output.
#[derive(Clone, Copy, PartialEq)]
pub enum Stdout {
    Free,
    Taken,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Input,
    /// The command is sure to use it, if it is a file.
    Argument,
    /// A part of a word, such as a file in a shell's script.
    Mention,
    /// An output that replaces what its file holds.
    Output,
}

#[derive(Default)]
pub struct Claims {
    paths: Vec<(PathBuf, Role)>,
    /// The files behind the outputs that are streams.
    streams: Vec<Handle>,
    has_dash: bool,
}

impl Claims {
    pub fn input(&mut self, path: &Path) {
        self.paths.push((path.into(), Role::Input));
    }

    /// Claims every file that a command's words may name.
    pub fn command(&mut self, command: &Command) {
        self.paths.extend(named_files::arguments(command).into_iter().map(|path| (path, Role::Argument)));
        self.paths.extend(named_files::mentions(command).into_iter().map(|path| (path, Role::Mention)));
    }

    /// Checks that a result can be written, without changing its file.
    pub fn output(&mut self, flag: &str, path: &Path, stdout: Stdout) -> Result<Output> {
        self.check(flag, fill_in(path), stdout, &[Role::Argument, Role::Mention])
    }

    /// The same for a recording. It is there to be read while it grows, so a mere mention does not keep it from its name.
    pub fn recording(&mut self, path: &Path) -> Result<Output> {
        self.check("--output", fill_in(path), Stdout::Taken, &[Role::Argument])
    }

    /// A file that does not exist yet is left to the command, if that names it in one of the roles in `yields_to`.
    fn check(&mut self, flag: &str, path: PathBuf, stdout: Stdout, yields_to: &[Role]) -> Result<Output> {
        if path == Path::new(STANDARD_OUTPUT) {
            self.check_dash(flag, stdout)?;
        } else if let Some(descriptor) = Descriptor::named_by(&path) {
            descriptor.check().map_err(|error| cannot_write(&path, error))?;
            self.check_stream(flag, &path, output::identity(&path))?;
        } else if !path.exists() {
            let roles = self.roles_by_making(&path)?;
            self.claim_file(flag, &path, &roles)?;
            if roles.iter().any(|role| yields_to.contains(role)) {
                return Ok(Output { path: beside(&path), final_name: Some(path) });
            }
        } else if path.is_file() || path.is_dir() {
            // Anything else is left alone: opening a pipe only to close it would end its reader.
            self.check_existing_file(flag, &path)?;
        }
        Ok(Output { path, final_name: None })
    }

    fn check_dash(&mut self, flag: &str, stdout: Stdout) -> Result<()> {
        if stdout == Stdout::Taken {
            bail!(
                "{flag} cannot write to standard output, which is kept for the command or the report; give it a file"
            );
        }
        if self.has_dash {
            bail!("- is named twice, and {flag} would be mixed with another output; give it a file of its own");
        }
        self.has_dash = true;
        self.check_stream(flag, Path::new("standard output"), Handle::stdout().ok())
    }

    /// A stream is only added to, so it may be another stream's file, or a log that the command names.
    fn check_stream(&mut self, flag: &str, name: &Path, file: Option<Handle>) -> Result<()> {
        let Some(file) = file else { return Ok(()) };
        refuse_inputs_and_outputs(flag, name, &self.roles_of(&file))?;
        self.streams.push(file);
        Ok(())
    }

    fn check_existing_file(&mut self, flag: &str, path: &Path) -> Result<()> {
        let mut roles = Vec::new();
        if let Some(file) = try_writing(path)? {
            roles = self.roles_of(&file);
            if self.streams.contains(&file) {
                roles.push(Role::Output);
            }
        }
        self.claim_file(flag, path, &roles)?;
        if !roles.is_empty() {
            let path = path.display();
            bail!("{path} is named in the command, and {flag} would overwrite it; give it a file of its own");
        }
        Ok(())
    }

    /// The file is made for a moment, since only the system knows which other names would lead to it.
    fn roles_by_making(&self, path: &Path) -> Result<Vec<Role>> {
        let Some(file) = try_writing(path)? else { return Ok(Vec::new()) };
        let roles = self.roles_of(&file);
        // Another task may have begun to record to it meanwhile.
        if output::claim(file.as_file()) {
            // Through a link that led nowhere, it is the target that has been made.
            let _ = path.canonicalize().and_then(fs::remove_file);
        }
        Ok(roles)
    }

    fn claim_file(&mut self, flag: &str, path: &Path, roles: &[Role]) -> Result<()> {
        refuse_inputs_and_outputs(flag, path, roles)?;
        self.paths.push((path.into(), Role::Output));
        Ok(())
    }

    fn roles_of(&self, file: &Handle) -> Vec<Role> {
        let mut roles = Vec::new();
        let is_regular = file.as_file().metadata().is_ok_and(|found| found.is_file());
        if is_regular && Handle::stdin().is_ok_and(|stdin| stdin == *file) {
            roles.push(Role::Input);
        }
        for (path, role) in &self.paths {
            if output::identity(path).as_ref() == Some(file) {
                roles.push(*role);
            }
        }
        roles
    }
}

/// Opens or makes the file, and changes nothing in it. `None` if it has no identity, as Windows's `NUL` has not.
fn try_writing(path: &Path) -> Result<Option<Handle>> {
    let file = File::options().append(true).create(true).open(path).map_err(|error| cannot_write(path, error))?;
    Ok(Handle::from_file(file).ok())
}

fn refuse_inputs_and_outputs(flag: &str, name: &Path, roles: &[Role]) -> Result<()> {
    let name = name.display();
    if roles.contains(&Role::Input) {
        bail!("{name} is also an input, and {flag} would overwrite it; give it a file of its own");
    }
    if roles.contains(&Role::Output) {
        bail!("{name} is named twice, and {flag} would overwrite it; give it a file of its own");
    }
    Ok(())
}

fn fill_in(path: &Path) -> PathBuf {
    let Some(text) = path.to_str().filter(|text| text.contains('{')) else { return path.into() };
    let host = os::host_name().unwrap_or_default();
    let rank = launcher::own_place().map_or(0, |place| place.rank);
    let text = text.replace("{host}", &host).replace("{rank}", &rank.to_string());
    text.replace("{pid}", &process::id().to_string()).into()
}

fn beside(path: &Path) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(format!(".vramark-{}", process::id()));
    name.into()
}
