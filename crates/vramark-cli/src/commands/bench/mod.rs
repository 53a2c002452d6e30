//! `vramark bench`

mod arguments;
mod diagnosis;
mod worker;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use vramark_core::analysis::{Analysis, set_speedups};
use vramark_core::recording::{BenchError, BenchErrorCode, Header};
use vramark_core::report::build;
use vramark_core::summary::{Results, Summary};
use vramark_core::warning::{BenchWarning, Warning};
use vramark_probe::query::{self, visible};
use vramark_probe::sampler::Sampler;

pub use self::arguments::Arguments;
use self::arguments::{Device, Job, Model};
use self::worker::Workers;
use crate::measure::default_header;
use crate::outputs::{Claims, Outputs, Stdout};
use crate::waiting::User;
use crate::{child, exit, terminal};

pub fn run(arguments: Arguments) -> Result<i32> {
    let models = arguments.models.iter().map(|name| Model::locate(name)).collect::<Result<Vec<_>>>()?;
    let mut claims = Claims::default();
    for path in models.iter().map(|model| model.path).chain(arguments.settings.inputs.as_deref()) {
        claims.input(Path::new(path));
    }
    let python = arguments.python.find();
    if let Some(python) = &python {
        claims.input(python);
    }
    let outputs = Outputs::check_all(&arguments.forms, &mut claims, Stdout::Free)?;
    arguments.settings.check_against(&models)?;

    let python = python.context("bench needs Python, and there is none on PATH; name one with --python")?;
    let mut sweep = Sweep::new(&arguments, python)?;
    for model in &models {
        sweep.run_model(model)?;
    }
    let Sweep { mut rows, notes, .. } = sweep;

    set_speedups(rows.iter_mut().map(|row| &mut row.summary));
    let summaries: Vec<&Summary> = rows.iter().map(|row| &row.summary).collect();
    let report = build::benchmarks(&rows, &notes);
    let results = Results::new(summaries.clone(), notes.clone());
    if !outputs.take_stdout() && !summaries.is_empty() {
        outputs.show_and_write(&results, &report)?;
    } else {
        for error in summaries.iter().filter_map(|summary| summary.bench_error()) {
            terminal::complain(&error.message);
        }
        outputs.write_all(&results, &report)?;
    }
    Ok(exit_code(&arguments, &summaries))
}

/// Each model on each device, at each batch size.
struct Sweep<'a> {
    arguments: &'a Arguments,
    workers: Workers,
    devices: Vec<Device>,
    batches: Vec<Option<u32>>,
    rows: Vec<Analysis>,
    notes: Vec<Warning>,
    is_interrupted: bool,
}

impl<'a> Sweep<'a> {
    fn new(arguments: &'a Arguments, python: PathBuf) -> Result<Self> {
        let visible_gpus = if arguments.device == [Device::Cpu] { 0 } else { count_visible_gpus() };
        let devices = match (&arguments.device[..], visible_gpus) {
            ([], 0) => vec![Device::Cpu],
            ([], _) => vec![Device::Cpu, Device::Cuda(None)],
            (chosen, _) => chosen.to_vec(),
        };
        let batches = match &arguments.batch[..] {
            [] => vec![None],
            chosen => chosen.iter().copied().map(Some).collect(),
        };
        let workers = Workers::new(python, visible_gpus)?;
        Ok(Self { arguments, workers, devices, batches, rows: Vec::new(), notes: Vec::new(), is_interrupted: false })
    }

    fn run_model(&mut self, model: &Model) -> Result<()> {
        for &device in &self.devices {
            for &batch in &self.batches {
                if self.is_interrupted {
                    return Ok(());
                }
                let job = Job { model, device, batch, settings: &self.arguments.settings };
                let Some(row) = self.workers.row(&job, self.header(&job))? else {
                    self.is_interrupted = true;
                    return Ok(());
                };
                self.is_interrupted =
                    row.summary.exit_code == Some(exit::INTERRUPTED) || child::told_to_end().is_some();
                match row.summary.bench_error().cloned() {
                    // Nobody asked for this device, so a model that cannot use it has not failed.
                    Some(BenchError { code: BenchErrorCode::CpuFallback, message })
                        if self.arguments.device.is_empty() =>
                    {
                        self.notes
                            .push(Warning::Bench(BenchWarning::CudaLeftOut { model: model.name.into(), why: message }));
                        break;
                    }
                    Some(BenchError { code: BenchErrorCode::BadModel, .. }) => {
                        self.rows.push(row);
                        return Ok(());
                    }
                    _ => self.rows.push(row),
                }
            }
        }
        Ok(())
    }

    fn header(&self, job: &Job) -> Header {
        // A CPU row beside GPU rows has nothing to keep within a budget.
        let is_exempt = job.device == Device::Cpu && self.devices.len() > 1;
        let budget_bytes = if is_exempt { None } else { self.arguments.budget.budget };
        self.arguments.tracing.add_to(Header { name: Some(job.model.name.into()), budget_bytes, ..default_header() })
    }
}

fn count_visible_gpus() -> usize {
    let mut gpus = query::status(&Sampler::of_all_gpus(), &User).gpus;
    visible::number(&mut gpus, || None);
    gpus.iter().filter(|gpu| gpu.cuda_index.is_some()).count()
}

fn exit_code(arguments: &Arguments, rows: &[&Summary]) -> i32 {
    if let Some(code) = child::told_to_end() {
        return code;
    }
    if rows.last().is_none_or(|last| last.exit_code == Some(exit::INTERRUPTED)) {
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
