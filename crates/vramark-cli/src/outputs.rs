//! The files that a user asked for. Each is checked before the work starts, and left as it is until there is a result.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use serde::Serialize;
use vramark_core::report::model::Report;
use vramark_core::report::render;

use crate::options::{Forms, Json};
use crate::terminal;

/// Whether `-` may stand for standard output.
#[derive(Clone, Copy, PartialEq)]
pub enum Stdout {
    Free,
    Taken,
}

/// Keeps any two files of one invocation from being the same.
#[derive(Default)]
pub struct Claims(Vec<PathBuf>);

pub fn cannot_write(path: &Path, error: io::Error) -> anyhow::Error {
    let remedy = match error.kind() {
        ErrorKind::NotFound => "create its folder, or choose another path",
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => "free some space, or choose another disk",
        ErrorKind::IsADirectory => "name a file in it",
        _ => "choose another path",
    };
    anyhow!("cannot write {}: {error}; {remedy}", path.display())
}

fn fill_in(path: &Path) -> PathBuf {
    let Some(text) = path.to_str().filter(|text| text.contains('{')) else { return path.into() };
    let host = vramark_probe::os::host_name().unwrap_or_default();
    let rank = vramark_probe::launcher::own_place().map_or(0, |place| place.rank);
    let text = text.replace("{host}", &host).replace("{rank}", &rank.to_string());
    text.replace("{pid}", &std::process::id().to_string()).into()
}

impl Claims {
    pub fn input(&mut self, path: &Path) {
        self.0.extend(path.canonicalize());
    }

    /// Checks that a file can be written, without changing it, and returns its path with the names filled in.
    pub fn output(&mut self, flag: &str, path: &Path, stdout: Stdout) -> Result<PathBuf> {
        let path = fill_in(path);
        let real = match fs::metadata(&path) {
            _ if path == Path::new("-") && stdout == Stdout::Taken => {
                bail!("{flag} cannot write to standard output here, which has another use; give it a file")
            }
            _ if path == Path::new("-") => path.clone(),
            // Opening a pipe only to close it would end its reader.
            Ok(found) if !found.is_file() && !found.is_dir() => return Ok(path),
            found => {
                let opened = File::options().append(true).create(true).open(&path).and_then(|_| path.canonicalize());
                let real = opened.map_err(|error| cannot_write(&path, error))?;
                if found.is_err() {
                    let _ = fs::remove_file(&real);
                }
                real
            }
        };
        if self.0.contains(&real) {
            bail!("{} is named twice, and {flag} would overwrite it; give it a file of its own", path.display());
        }
        self.0.push(real);
        Ok(path)
    }
}

type Render = fn(&Report) -> String;

pub struct Outputs {
    json: Option<PathBuf>,
    forms: Vec<(PathBuf, Render)>,
}

impl Outputs {
    pub fn check(json: &Json, claims: &mut Claims, stdout: Stdout) -> Result<Self> {
        let json = json.json.as_ref().map(|path| claims.output("--json", path, stdout)).transpose()?;
        Ok(Self { json, forms: Vec::new() })
    }

    pub fn check_all(forms: &Forms, claims: &mut Claims, stdout: Stdout) -> Result<Self> {
        let mut outputs = Self::check(&forms.json, claims, stdout)?;
        let asked: [(_, _, Render); 3] = [
            ("--html", &forms.html, render::html_page),
            ("--markdown", &forms.markdown, render::markdown),
            ("--csv", &forms.csv, render::csv),
        ];
        for (flag, path, render) in asked {
            if let Some(path) = path {
                outputs.forms.push((claims.output(flag, path, stdout)?, render));
            }
        }
        Ok(outputs)
    }

    /// Whether one of them is standard output, where the text report would be in its way.
    pub fn take_stdout(&self) -> bool {
        self.json.iter().chain(self.forms.iter().map(|(path, _)| path)).any(|path| path == Path::new("-"))
    }

    /// Prints a report, unless standard output is taken.
    pub fn show(&self, report: &Report) -> Result<()> {
        if self.take_stdout() { Ok(()) } else { terminal::show(&render::terminal(report)) }
    }

    pub fn show_and_write(&self, result: &impl Serialize, report: &Report) -> Result<()> {
        self.show(report)?;
        self.write_all(result, report)
    }

    pub fn write(&self, result: &impl Serialize) -> Result<()> {
        self.json.as_ref().map_or(Ok(()), |path| save(path, &render::json(result)))
    }

    /// A file that fails does not keep the others from being written. The first error is returned.
    pub fn write_all(&self, result: &impl Serialize, report: &Report) -> Result<()> {
        let mut written = self.write(result);
        for (path, render) in &self.forms {
            written = written.and(save(path, &render(report)));
        }
        written
    }
}

pub fn save(path: &Path, text: &str) -> Result<()> {
    if path == Path::new("-") { terminal::out(text) } else { fs::write(path, text).map_err(|e| cannot_write(path, e)) }
}
