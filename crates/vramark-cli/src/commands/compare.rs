//! `vramark compare`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use vramark_core::report::build::{self, ComparedFile};
use vramark_core::verdict::compare::{Growth, Limits, Percent, compare};

use crate::options::Forms;
use crate::outputs::{Claims, Outputs, Stdout};
use crate::waiting::interruptibly;
use crate::{exit, inputs};

#[derive(Args)]
#[command(after_help = "Exit 121 on a regression, and 122 if the two cannot be compared.

Examples:
  vramark compare main.json branch.json
  vramark compare main.jsonl branch.jsonl --max-growth 10% --max-slowdown 20% --markdown summary.md")]
pub struct Arguments {
    /// A recording, a log, or a result saved with --json
    before: PathBuf,
    /// The same, after the change
    after: PathBuf,

    /// How much the GPU peak may grow, overall and in each phase, like 10% or 256MiB
    #[arg(long, value_name = "AMOUNT", allow_hyphen_values = true)]
    max_growth: Option<Growth>,
    /// The same for the peak of host memory
    #[arg(long, value_name = "AMOUNT", allow_hyphen_values = true)]
    max_host_growth: Option<Growth>,
    /// How much longer it may take, like 20%
    #[arg(long, value_name = "PERCENT", allow_hyphen_values = true)]
    max_slowdown: Option<Percent>,
    /// The fields of logs that have no header, like timestamp,memory.used
    #[arg(long, value_name = "LIST")]
    columns: Option<String>,
    #[command(flatten)]
    forms: Forms,
}

pub fn run(arguments: Arguments) -> Result<i32> {
    let Arguments { before, after, max_growth, max_host_growth, max_slowdown, columns, forms } = arguments;
    let mut claims = Claims::default();
    claims.input(&before);
    claims.input(&after);
    let outputs = Outputs::check_all(&forms, &mut claims, Stdout::Free)?;
    let (before, after) =
        interruptibly(move || Ok((read(&before, columns.as_deref())?, read(&after, columns.as_deref())?)))?;

    let limits = Limits { growth: max_growth, host_growth: max_host_growth, slowdown: max_slowdown };
    let comparison = compare(&before.summaries(), &after.summaries(), limits);
    outputs.show_and_write(&comparison, &build::comparison(&comparison, &before, &after))?;
    Ok(exit::for_verdict(comparison.verdict))
}

fn read(path: &Path, columns: Option<&str>) -> Result<ComparedFile> {
    let name = path.display().to_string();
    let analyses = inputs::read(path, None, columns).with_context(|| format!("cannot read {name}"))?.runs;
    Ok(ComparedFile { name, analyses })
}
