//! `vramark compare`

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use vramark_core::analysis::Analysis;
use vramark_core::report;
use vramark_core::summary::Summary;
use vramark_core::verdict::compare::{Growth, Limits, Percent, compare};

use crate::options::Forms;
use crate::outputs::{Claims, Outputs, Stdout};
use crate::{exit, inputs, terminal};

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
    /// How much longer it may take, like 20%
    #[arg(long, value_name = "PERCENT", allow_hyphen_values = true)]
    max_slowdown: Option<Percent>,
    /// The fields of logs that have no header, like timestamp,memory.used
    #[arg(long, value_name = "LIST")]
    columns: Option<String>,
    #[command(flatten)]
    forms: Forms,
}

fn summaries(side: &[Analysis]) -> Vec<&Summary> {
    side.iter().map(|each| &each.summary).collect()
}

pub fn run(Arguments { before, after, max_growth, max_slowdown, columns, forms }: Arguments) -> Result<i32> {
    let (mut claims, paths) = (Claims::default(), [&before, &after]);
    paths.iter().for_each(|path| claims.input(path));
    let outputs = Outputs::check_all(&forms, &mut claims, Stdout::Free)?;
    let read = |path: &PathBuf| {
        inputs::read_any(path, columns.as_deref()).with_context(|| format!("cannot read {}", path.display()))
    };
    let (old, new) = (read(&before)?, read(&after)?);

    let comparison = compare(&summaries(&old), &summaries(&new), Limits { growth: max_growth, slowdown: max_slowdown });
    let [first, second] = paths.map(|path| path.to_string_lossy());
    let document = report::comparison::document(&comparison, [&first, &second], [&old, &new]);
    if !outputs.take_stdout() {
        terminal::out(&report::terminal::render(&document, terminal::stdout_has_color()))?;
    }
    outputs.write_all(&comparison, &document)?;
    Ok(exit::for_verdict(comparison.verdict))
}
