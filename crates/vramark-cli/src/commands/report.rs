//! `vramark report`

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use serde::Serialize;
use vramark_core::Bytes;
use vramark_core::analysis::{Analysis, set_speedups};
use vramark_core::job::{Job, Member};
use vramark_core::report::build;
use vramark_core::report::render::MAX_DRAWN_RUNS;
use vramark_core::summary::{Benchmark, Estimated, ParameterSearch, Results};
use vramark_core::sweep::Sweep;
use vramark_core::verdict::budget;
use vramark_core::warning::{JobWarning, Warning};

use crate::inputs::Contents;
use crate::options::{Budget, FailOnLeak, Folded, Forms};
use crate::outputs::{Claims, Outputs, Stdout};
use crate::waiting::interruptibly;
use crate::{exit, inputs, terminal};

#[derive(Args)]
#[command(after_help = "Examples:
  vramark report run.jsonl
  vramark report run.jsonl --budget 12GiB --json -
  vramark report job-*.jsonl --html job.html
  vramark report fp32.json int8.json --html both.html")]
pub struct Arguments {
    #[command(flatten)]
    forms: Forms,
    #[command(flatten)]
    folded: Folded,
    #[command(flatten)]
    budget: Budget,
    #[command(flatten)]
    leaks: FailOnLeak,

    /// The fields of an nvidia-smi log that has no header, such as timestamp,index,memory.used
    #[arg(long, value_name = "LIST")]
    columns: Option<String>,

    /// Recordings, results saved with --json, or nvidia-smi logs. `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

pub fn run(Arguments { forms, folded, budget, leaks, columns, files }: Arguments) -> Result<i32> {
    let mut claims = Claims::default();
    for path in &files {
        claims.input(path);
    }
    let mut outputs = Outputs::check_all(&forms, &mut claims, Stdout::Free)?;
    outputs.add_folded(&folded, &mut claims, Stdout::Free)?;
    let mut read = interruptibly(move || Ok(ReadFiles::of(&files, budget.budget, columns.as_deref())))?;
    if folded.folded.is_some() && !read.runs.is_empty() && !read.runs.iter().any(has_stacks) {
        bail!("--folded needs stacks, and there are none; make a recording with `vramark run --lines -o FILE`");
    }
    if read.is_list
        && let Some(run) = read.runs.iter().find(|run| run.summary.estimate.is_some())
    {
        bail!("{} is an estimate, and so no part of a job; report on it alone", name_of(run));
    }
    let are_benchmarks = read.runs.iter().all(|run| run.summary.benchmark.is_some());
    if are_benchmarks && budget.budget.is_some() {
        exempt_cpu_rows(&mut read.runs);
    }

    let mut codes: Vec<i32> = read.runs.iter().map(|run| exit::for_summary(&run.summary)).collect();
    codes.extend(read.runs.iter().map(|run| exit::for_leaks(&run.summary, leaks)));
    if read.has_failed {
        codes.push(exit::FAILED);
    }
    match &read.runs[..] {
        [] => {}
        [only] if !read.is_list => report_one(only, read.search.as_ref(), &outputs)?,
        _ if are_benchmarks => codes.push(report_benchmarks(&mut read, &outputs)?),
        _ => codes.push(report_job(&read, &outputs)?),
    }
    Ok(exit::first_of(codes))
}

#[derive(Default)]
struct ReadFiles {
    runs: Vec<Analysis>,
    /// There are several files, or the one holds a list of results.
    is_list: bool,
    search: Option<ParameterSearch>,
    /// One for each file that gave no run, now or when a list was saved.
    unreadable: Vec<Warning>,
    has_failed: bool,
    /// What saved benchmarks say of how their rows were run.
    notes: Vec<Warning>,
}

impl ReadFiles {
    fn of(files: &[PathBuf], budget: Option<Bytes>, columns: Option<&str>) -> Self {
        let mut read = Self { is_list: files.len() > 1, ..Self::default() };
        for path in files {
            let name = path.display().to_string();
            match inputs::read(path, budget, columns) {
                Ok(contents) => read.add(contents, &name, files.len() > 1),
                Err(error) => {
                    let error = format!("cannot read {name}: {error:#}");
                    terminal::complain(&error);
                    read.unreadable.push(Warning::Job(JobWarning::UnreadableFile { error }));
                    read.has_failed = true;
                }
            }
        }
        read
    }

    fn add(&mut self, Contents { runs, is_list, warnings, search }: Contents, name: &str, is_one_of_several: bool) {
        self.is_list |= is_list;
        self.search = search;
        for warning in warnings {
            match warning.code() {
                "unreadable_file" => self.unreadable.push(warning),
                // These are found anew, from all the results together.
                "missing_ranks" | "duplicate_ranks" | "stray_context" | "inputs_differ" => {}
                _ if self.notes.contains(&warning) => {}
                _ => self.notes.push(warning),
            }
        }
        let count = runs.len();
        for (position, mut run) in runs.into_iter().enumerate() {
            // A result that has been in such a report before keeps the name that it had there.
            let file = &mut run.summary.file;
            if run.summary.benchmark.is_none() && count > 1 {
                file.get_or_insert(format!("{name} ({})", position + 1));
            } else if is_one_of_several {
                file.get_or_insert(name.into());
            }
            self.runs.push(run);
        }
        forget_undrawn_timelines(&mut self.runs);
    }

    fn job(&self) -> Job<'_> {
        let names: Vec<String> = self.runs.iter().map(name_of).collect();
        let named: Vec<_> = names.iter().zip(&self.runs).map(|(name, run)| (name.as_str(), &run.summary)).collect();
        Job::new(&named, &self.unreadable)
    }
}

/// A saved result has only the lines. Where nothing was alive at the peak, there are neither.
fn has_stacks(run: &Analysis) -> bool {
    run.summary.has_lines() && run.summary.gpus.iter().all(|gpu| gpu.lines.is_empty() || !gpu.stacks.is_empty())
}

/// One file can hold many benchmarks.
fn name_of(Analysis { summary, .. }: &Analysis) -> String {
    let file = summary.file.as_deref().unwrap_or("the result");
    if summary.benchmark.is_some() { format!("{} in {file}", summary.label()) } else { file.into() }
}

/// As in `bench`, a row on the CPU beside rows on a GPU has nothing to keep within a budget.
fn exempt_cpu_rows(rows: &mut [Analysis]) {
    let is_on_cpu = |row: &Analysis| row.summary.benchmark.as_ref().is_some_and(Benchmark::is_on_cpu);
    if !rows.iter().all(is_on_cpu) {
        for row in rows.iter_mut().filter(|row| is_on_cpu(row)) {
            budget::set(&mut row.summary, None);
        }
    }
}

/// Only the fullest runs of a job are drawn, so memory need not grow with the timelines of the rest.
fn forget_undrawn_timelines(runs: &mut [Analysis]) {
    let mut with_timelines: Vec<_> =
        runs.iter_mut().filter(|run| !run.timelines.is_empty() && run.summary.benchmark.is_none()).collect();
    if with_timelines.len() <= MAX_DRAWN_RUNS {
        return;
    }
    with_timelines.sort_by_cached_key(|run| Job::new(&[("", &run.summary)], &[]).ranks.first().map(Member::nearness));
    for run in with_timelines.split_off(MAX_DRAWN_RUNS) {
        run.forget_timelines();
    }
}

fn report_one(run: &Analysis, search: Option<&ParameterSearch>, outputs: &Outputs) -> Result<()> {
    let summary = &run.summary;
    match &summary.estimate {
        Some(estimate) => {
            outputs.show_and_write(&Estimated { summary, search }, &build::estimate(summary, estimate, search))
        }
        None => outputs.show_and_write(summary, &build::run(run)),
    }
}

/// Returns the exit code for their budget, which does not pass while a rank's benchmark is missing.
fn report_benchmarks(read: &mut ReadFiles, outputs: &Outputs) -> Result<i32> {
    set_speedups(read.runs.iter_mut().map(|row| &mut row.summary));
    let job = read.job();
    let missing = job.warnings.iter().filter(|warning| warning.tells_of_a_blind_spot());
    let warnings = read.notes.iter().chain(missing).cloned().collect();
    let sweep = Sweep::new(read.runs.iter().map(|row| &row.summary).collect(), warnings);
    outputs.show_and_write(&sweep, &build::benchmarks(&sweep, &read.runs))?;
    Ok(exit::for_verdict(job.budget.map(|budget| budget.verdict)))
}

/// A job's JSON.
#[derive(Serialize)]
struct JobResults<'a> {
    #[serde(flatten)]
    results: Results<'a>,
    #[serde(flatten)]
    job: &'a Job<'a>,
}

/// Returns the exit code for the job's budget.
fn report_job(read: &ReadFiles, outputs: &Outputs) -> Result<i32> {
    let runs = &read.runs;
    let job = read.job();
    let results = Results::new(runs.iter().map(|run| &run.summary).collect(), job.warnings.clone());
    outputs.show_and_write(&JobResults { results, job: &job }, &build::job(&job, runs))?;
    Ok(exit::for_verdict(job.budget.map(|budget| budget.verdict)))
}
