//! `vramark bench`

mod arguments;
mod checks;
mod diagnosis;
mod repeat;
mod rows;
mod runner;
mod swept;
mod template;
mod worker;

use std::path::Path;

use anyhow::Result;
use vramark_core::analysis::set_speedups;
use vramark_core::recording::BenchErrorCode;
use vramark_core::report::build;
use vramark_core::summary::Summary;
use vramark_core::sweep::Sweep;
use vramark_core::warning::{BenchWarning, Warning};

pub use self::arguments::Arguments;
use self::rows::{Model, Work};
use self::runner::{Finished, Runner, was_interrupted};
use crate::outputs::{Claims, Outputs, Stdout};
use crate::{child, exit, terminal};

pub fn run(arguments: Arguments) -> Result<i32> {
    let models = arguments.models.iter().map(|name| Model::locate(name)).collect::<Result<Vec<_>>>()?;
    let mut claims = Claims::default();
    for path in models.iter().map(|model| model.path).chain(arguments.onnx.inputs.as_deref()) {
        claims.input(Path::new(path));
    }
    let python = arguments.python.find();
    if let Some(python) = &python {
        claims.input(python);
    }
    checks::check(&arguments, &models)?;
    let runner = Runner::new(&arguments, python)?;
    let rows = rows::all(&arguments, &models, &runner.devices)?;
    for row in &rows {
        if let Work::Command(line) = &row.work {
            claims.command(&child::shell(line));
        }
    }
    let outputs = Outputs::check_all(&arguments.forms, &mut claims, Stdout::Free)?;

    let Finished { mut analyses, mut notes } = runner.run_all(&rows)?;
    if arguments.parameters.iter().any(|swept| swept.name == "batch") {
        notes.push(Warning::Bench(BenchWarning::BatchAsParameter));
    }

    set_speedups(analyses.iter_mut().map(|row| &mut row.summary));
    let summaries: Vec<&Summary> = analyses.iter().map(|row| &row.summary).collect();
    let sweep = Sweep::new(summaries.clone(), notes);
    let report = build::benchmarks(&sweep, &analyses);
    if !outputs.take_stdout() && !summaries.is_empty() {
        outputs.show_and_write(&sweep, &report)?;
    } else {
        for error in summaries.iter().filter_map(|summary| summary.bench_error()) {
            terminal::complain(&error.message);
        }
        outputs.write_all(&sweep, &report)?;
    }
    Ok(exit_code(&arguments, &summaries))
}

fn exit_code(arguments: &Arguments, rows: &[&Summary]) -> i32 {
    if let Some(code) = child::told_to_end() {
        return code;
    }
    if rows.last().is_none_or(|last| was_interrupted(last)) {
        return exit::INTERRUPTED;
    }
    let mut codes: Vec<i32> = rows.iter().flat_map(|row| [code_for_error(row), exit::for_summary(row)]).collect();
    if arguments.require_gpu && !rows.iter().any(|row| row.seen_on_gpu) {
        terminal::complain("--require-gpu: no row was seen on a GPU");
        codes.push(exit::NO_GPU);
    }
    if arguments.budget.budget.is_some() && rows.iter().all(|row| row.budget.is_none()) {
        terminal::complain("the budget could not be judged: no row ran on a GPU");
        codes.push(exit::INCONCLUSIVE);
    }
    exit::first_of(codes)
}

fn code_for_error(summary: &Summary) -> i32 {
    match summary.bench_error().map(|error| &error.code) {
        None => 0,
        Some(BenchErrorCode::CpuFallback) => exit::NO_GPU,
        Some(BenchErrorCode::OutOfMemory) => exit::EXCEEDED,
        Some(_) => exit::FAILED,
    }
}
