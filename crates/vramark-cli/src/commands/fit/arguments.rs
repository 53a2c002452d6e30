//! What can be asked of `vramark fit`.

use std::ffi::OsString;

use anyhow::{Context, Result, ensure};
use clap::Args;
use vramark_core::{Bytes, Nanos};

use crate::options::{self, Json};

#[derive(Args)]
#[command(
    after_help = "The command is run several times, traced, without input. Tracing has not yet run on a real GPU.

Examples:
  vramark fit -- python infer.py
  vramark fit --limit 11.5GiB --param batch=1..512 -- python infer.py --batch {batch}"
)]
pub struct Arguments {
    #[command(flatten)]
    pub json: Json,
    /// Find the largest {NAME} in the command that works, instead of the smallest card
    #[arg(long, value_name = "NAME=LOW..HIGH", value_parser = parameter)]
    pub param: Option<Parameter>,
    /// Never let it have more than this on a GPU, context included
    #[arg(long, value_name = "SIZE", allow_hyphen_values = true, value_parser = options::limit)]
    pub limit: Option<Bytes>,
    /// The time limit of a trial. By default 1h for the first, then ten times what that took, and at least 1m
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    pub timeout: Option<Nanos>,
    /// The command to try, with its arguments
    #[arg(required = true, trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    pub command: Vec<OsString>,
}

#[derive(Clone)]
pub struct Parameter {
    pub name: String,
    pub low: u32,
    pub high: u32,
}

fn parameter(text: &str) -> Result<Parameter> {
    let parse = || {
        let (name, range) = text.split_once('=')?;
        let (low, high) = range.split_once("..")?;
        Some(Parameter { name: name.into(), low: low.parse().ok()?, high: high.parse().ok()? })
    };
    parse()
        .filter(|found| !found.name.is_empty() && found.low <= found.high)
        .context("write it like batch=1..512, the lower number first")
}

impl Parameter {
    fn placeholder(&self) -> String {
        format!("{{{}}}", self.name)
    }
}

impl Arguments {
    pub fn check(&self) -> Result<()> {
        if let Some(placeholder) = self.param.as_ref().map(Parameter::placeholder) {
            let is_used = self.command.iter().any(|word| word.to_string_lossy().contains(&placeholder));
            ensure!(is_used, "--param: the command has no {placeholder}; put that where the number belongs");
        }
        Ok(())
    }

    /// The command, with a value in the parameter's places.
    pub fn command_with(&self, value: Option<u64>) -> Vec<OsString> {
        let (Some(parameter), Some(value)) = (&self.param, value) else { return self.command.clone() };
        let fill_in = |word: &OsString| match word.to_str() {
            Some(text) => text.replace(&parameter.placeholder(), &value.to_string()).into(),
            None => word.clone(),
        };
        self.command.iter().map(fill_in).collect()
    }
}
