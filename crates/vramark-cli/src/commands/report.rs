//! `vramark report`

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use serde::Serialize;
use vramark_core::analysis::{Analysis, set_speedups};
use vramark_core::job::{Job, Member};
use vramark_core::report::build;
use vramark_core::summary::Results;

use crate::options::{Budget, Forms};
use crate::outputs::{Claims, Outputs, Stdout};
use crate::{exit, inputs, terminal};

/// As many runs as a page draws.
const DRAWN: usize = 8;

#[derive(Args)]
#[command(after_help = "Examples:
  vramark report run.jsonl
  vramark report run.jsonl --budget 12GiB --json -
  vramark report job-*.jsonl --html job.html")]
pub struct Arguments {
    #[command(flatten)]
    forms: Forms,
    #[command(flatten)]
    budget: Budget,

    /// The fields of an nvidia-smi log that has no header, such as timestamp,index,memory.used
    #[arg(long, value_name = "LIST")]
    columns: Option<String>,

    /// Recordings or nvidia-smi logs. `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

pub fn run(Arguments { forms, budget, columns, files }: Arguments) -> Result<i32> {
    let mut claims = Claims::default();
    files.iter().for_each(|path| claims.input(path));
    let outputs = Outputs::check_all(&forms, &mut claims, Stdout::Free)?;

    let (mut runs, mut names, mut unread) = (Vec::new(), Vec::new(), Vec::new());
    for path in &files {
        match inputs::read(path, budget.budget, columns.as_deref())
            .with_context(|| format!("cannot read {}", path.display()))
        {
            Err(error) => {
                terminal::fail(&error);
                unread.push(format!("{error:#}"));
            }
            Ok(analysis) => {
                names.push(path.to_string_lossy());
                runs.push(analysis);
                forget_charts(&mut runs);
            }
        }
    }
    let mut codes: Vec<i32> = runs.iter().map(|run| exit::for_summary(&run.summary)).collect();
    codes.extend(unread.first().map(|_| exit::FAILED));

    if let ([only], 1) = (&runs[..], files.len()) {
        let report = build::run(only);
        outputs.show(&report)?;
        outputs.write_all(&only.summary, &report)?;
    } else if runs.iter().any(|run| run.summary.benchmark.is_none()) {
        let named: Vec<_> = names.iter().zip(&runs).map(|(name, run)| (&**name, &run.summary)).collect();
        let job = Job::new(&named, &unread);
        let report = build::job(&job, &runs);
        outputs.show(&report)?;
        let results = Results::new(runs.iter().map(|run| &run.summary).collect(), job.warnings.clone());
        outputs.write_all(&Whole { results, job: &job }, &report)?;
        codes.push(exit::for_verdict(job.budget.map(|budget| budget.verdict)));
    } else if !runs.is_empty() {
        set_speedups(runs.iter_mut().map(|run| &mut run.summary));
        let results = Results::new(runs.iter().map(|run| &run.summary).collect(), Vec::new());
        let report = build::benchmarks(&runs, &[]);
        outputs.show(&report)?;
        outputs.write_all(&results, &report)?;
    }
    Ok(exit::first_of(codes))
}

#[derive(Serialize)]
struct Whole<'a> {
    #[serde(flatten)]
    results: Results<'a>,
    #[serde(flatten)]
    job: &'a Job<'a>,
}

/// Only the fullest runs are drawn, so memory need not grow with the timelines of the rest.
fn forget_charts(runs: &mut [Analysis]) {
    let drawn = runs.iter_mut().filter(|run| !run.timelines.is_empty() && run.summary.benchmark.is_none());
    let mut drawn: Vec<_> = drawn.collect();
    if drawn.len() > DRAWN {
        drawn.sort_by_cached_key(|run| Job::new(&[("", &run.summary)], &[]).ranks.first().map(Member::nearness));
        drawn.split_off(DRAWN).into_iter().for_each(|run| (run.timelines, run.run_timeline) = Default::default());
    }
}
