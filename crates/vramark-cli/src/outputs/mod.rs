//! The files that a user asked for. Each is checked before the work starts, and left as it is until there is a result.

mod claims;
mod named_files;

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use same_file::Handle;
use serde::Serialize;
use vramark_core::report::model::Report;
use vramark_core::report::render;
use vramark_probe::os::Descriptor;
use vramark_probe::output;

pub use self::claims::{Claims, Stdout};
use crate::options::{Folded, Forms, Json};
use crate::terminal;

const STANDARD_OUTPUT: &str = "-";

pub fn cannot_write(path: &Path, error: io::Error) -> anyhow::Error {
    let remedy = match error.kind() {
        ErrorKind::NotFound => "create its folder, or choose another path",
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => "free some space, or choose another disk",
        ErrorKind::FileTooLarge => "raise the limit on a file's size (ulimit -f), or choose another disk",
        ErrorKind::IsADirectory => "name a file in it",
        _ => "choose another path",
    };
    anyhow!("cannot write {}: {error}; {remedy}", path.display())
}

/// An output that has passed its checks.
pub struct Output {
    /// Where it is to be written.
    pub path: PathBuf,
    /// The name that was asked for, if the command may make a file of that name itself. `path` is then beside it.
    final_name: Option<PathBuf>,
}

impl Output {
    fn is_stdout(&self) -> bool {
        if self.path == Path::new(STANDARD_OUTPUT) {
            return true;
        }
        match Descriptor::named_by(&self.path) {
            Some(descriptor) => descriptor.is_stdout(),
            None => output::identity(&self.path).is_some_and(|file| Some(file) == Handle::stdout().ok()),
        }
    }

    fn save(&self, text: &str) -> Result<()> {
        if self.path == Path::new(STANDARD_OUTPUT) {
            return terminal::out(text);
        }
        let written = output::create(&self.path).and_then(|mut file| file.write_all(text.as_bytes()));
        written.map_err(|error| cannot_write(&self.path, error))?;
        self.take_final_name()
    }

    /// Call it once the output is written and the command has ended.
    pub fn take_final_name(&self) -> Result<()> {
        let Some(name) = &self.final_name else { return Ok(()) };
        if name.exists() {
            let [name, own] = [name, &self.path].map(|path| path.display());
            bail!("the command has written {name}, so vramark's output is in {own}; give it a file of its own");
        }
        fs::rename(&self.path, name).map_err(|error| cannot_write(name, error))
    }
}

type Render = fn(&Report) -> String;

pub struct Outputs {
    json: Option<Output>,
    forms: Vec<(Output, Render)>,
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

    pub fn add_folded(&mut self, Folded { folded }: &Folded, claims: &mut Claims, stdout: Stdout) -> Result<()> {
        if let Some(path) = folded {
            self.forms.push((claims.output("--folded", path, stdout)?, render::folded));
        }
        Ok(())
    }

    /// Whether one of them is standard output, where the text report would be in its way.
    pub fn take_stdout(&self) -> bool {
        self.json.iter().chain(self.forms.iter().map(|(output, _)| output)).any(Output::is_stdout)
    }

    /// Prints a report, unless standard output is taken.
    pub fn show(&self, report: &Report) -> Result<()> {
        if self.take_stdout() { Ok(()) } else { terminal::show(&render::terminal(report)) }
    }

    /// The files are written even if standard output fails.
    pub fn show_and_write(&self, result: &impl Serialize, report: &Report) -> Result<()> {
        let shown = self.show(report);
        self.write_all(result, report).and(shown)
    }

    pub fn write(&self, result: &impl Serialize) -> Result<()> {
        self.json.as_ref().map_or(Ok(()), |output| output.save(&render::json(result)))
    }

    /// A file that fails does not keep the others from being written. The error names each one that failed.
    pub fn write_all(&self, result: &impl Serialize, report: &Report) -> Result<()> {
        let mut errors = Vec::from_iter(self.write(result).err());
        for (output, render) in &self.forms {
            errors.extend(output.save(&render(report)).err());
        }
        let messages: Vec<String> = errors.iter().map(|error| format!("{error:#}")).collect();
        if messages.is_empty() { Ok(()) } else { Err(anyhow!(messages.join(". Also, "))) }
    }
}
