//! `vramark bench`

mod worker;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, value_parser};
use serde::Serialize;
use vramark_core::analysis::{Analysis, set_speedups};
use vramark_core::recording::{BenchError, BenchErrorCode, Header, Kind};
use vramark_core::report::document::Document;
use vramark_core::summary::{Results, Summary};
use vramark_core::warning::{BenchWarning, Warning};
use vramark_core::{Nanos, report};
use vramark_probe::gpu::Selection;
use vramark_probe::query::{self, visible};
use vramark_probe::sampler::Sampler;
use vramark_probe::tape;
use vramark_probe::tree::Root;

use self::worker::Workers;
use crate::cli::{Budget, Forms, Tracing};
use crate::outputs::{Claims, Outputs, Stdout};
use crate::python::Python;
use crate::{child, exit, terminal};

const MAX_RUNS: i64 = 10_000_000;

#[derive(Args)]
#[command(
    after_help = "Each row comes from a fresh process. FUNCTION(device, batch) sets a model up, and returns what is to be timed.

Examples:
  vramark bench model.onnx
  vramark bench models.py:resnet18 --device cpu,cuda --batch 1,8,32 --warmup 10 --runs 100"
)]
pub struct Arguments {
    /// MODEL.onnx, or FILE.py:FUNCTION
    #[arg(required = true, value_name = "MODEL")]
    models: Vec<String>,

    /// cpu, cuda or cuda:N. By default the CPU and, where usable, CUDA
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = device)]
    device: Vec<String>,
    /// Batch sizes; 1 by default
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = value_parser!(u32).range(1..))]
    batch: Vec<u32>,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    forms: Forms,
    #[command(flatten)]
    budget: Budget,
    #[command(flatten)]
    tracing: Tracing,
    /// Exit 123 unless a row is seen on a GPU
    #[arg(long)]
    require_gpu: bool,
    #[command(flatten)]
    python: Python,
}

/// What every row's worker is told.
#[derive(Args, Serialize)]
struct Settings {
    /// Calls after the first that are not timed. By default 10, or as many as fit in a second
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(..=MAX_RUNS))]
    warmup: Option<u32>,
    /// Calls that are timed. By default as many as fit in two seconds, and at least 10
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=MAX_RUNS))]
    runs: Option<u32>,
    /// `cuda` times a function's GPU rows with CUDA events
    #[arg(long, default_value = "wall", value_parser = ["wall", "cuda"])]
    clock: String,

    /// An input's shape, like images=1x3x640x640
    #[arg(long = "shape", value_name = "INPUT=SHAPE", value_parser = shape, help_heading = "ONNX models")]
    shapes: Vec<(String, Vec<u32>)>,
    /// A named dimension's size, like sequence_length=512
    #[arg(long = "dim", value_name = "NAME=SIZE", value_delimiter = ',', value_parser = dimension, help_heading = "ONNX models")]
    dims: Vec<(String, u32)>,
    /// Real inputs, saved with numpy.savez
    #[arg(long, value_name = "FILE.npz", help_heading = "ONNX models")]
    inputs: Option<String>,
    /// Threads for each operator
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=4096), help_heading = "ONNX models")]
    threads: Option<u32>,
    /// An option of the CUDA provider, like cudnn_conv_algo_search=HEURISTIC
    #[arg(long = "provider-option", value_name = "KEY=VALUE", value_parser = pair, help_heading = "ONNX models")]
    provider_options: Vec<(String, String)>,
    /// Keep inputs and outputs on the device, so that host copies are not timed
    #[arg(long, help_heading = "ONNX models")]
    io_binding: bool,
}

#[derive(Serialize)]
struct Job<'a> {
    path: &'a str,
    function: Option<&'a str>,
    device: &'a str,
    batch: Option<u32>,
    /// How many GPUs CUDA shows.
    visible: usize,
    #[serde(flatten)]
    settings: &'a Settings,
}

fn device(text: &str) -> Result<String> {
    let text = text.trim().to_lowercase();
    let numbered = text.strip_prefix("cuda:").is_some_and(|number| number.parse::<u8>().is_ok());
    ensure!(text == "cpu" || text == "cuda" || numbered, "a device is cpu, cuda or cuda:N");
    Ok(text)
}

fn pair(text: &str) -> Result<(String, String)> {
    text.rsplit_once('=').map(|(name, value)| (name.into(), value.into())).context("write it as NAME=VALUE")
}

fn shape(text: &str) -> Result<(String, Vec<u32>)> {
    let (name, sizes) = pair(text)?;
    let sizes: Result<_, _> = sizes.split_terminator(['x', ',']).map(|size| size.trim().parse()).collect();
    Ok((name, sizes.ok().context("write the shape like 1x3x224x224")?))
}

fn dimension(text: &str) -> Result<(String, u32)> {
    let (name, size) = pair(text)?;
    Ok((
        name.clone(),
        size.trim()
            .parse()
            .ok()
            .filter(|&size| size > 0 || !name.contains("batch"))
            .context("the size must be a whole number, and a batch at least 1")?,
    ))
}

/// The file, and the function in it if it is Python.
fn locate(model: &str) -> Result<(&str, Option<&str>)> {
    let (path, function) = match model.rsplit_once(':') {
        Some((path, function)) if path.ends_with(".py") && !function.is_empty() => (path, Some(function)),
        _ if model.trim_end_matches(':').ends_with(".py") => {
            bail!("{model}: name the function too, as FILE.py:FUNCTION")
        }
        _ => (model, None),
    };
    ensure!(Path::new(path).is_file(), "{path}: there is no such file; give MODEL.onnx or FILE.py:FUNCTION");
    Ok((path, function))
}

pub fn run(arguments: Arguments) -> Result<i32> {
    let Arguments { models, device, batch, settings, forms, budget, tracing, require_gpu, python } = arguments;
    let located = models.iter().map(|model| locate(model)).collect::<Result<Vec<_>>>()?;
    let mut claims = Claims::default();
    located
        .iter()
        .map(|(path, _)| *path)
        .chain(settings.inputs.as_deref())
        .for_each(|path| claims.input(Path::new(path)));
    let outputs = Outputs::check_all(&forms, &mut claims, Stdout::Free)?;
    let has_onnx = located.iter().any(|(_, function)| function.is_none());
    ensure!(
        settings.clock == "wall" || !has_onnx,
        "--clock cuda cannot time ONNX Runtime, which has a stream of its own"
    );
    let Settings { shapes, dims, inputs, threads, provider_options, io_binding, .. } = &settings;
    let for_onnx =
        shapes.len() + dims.len() + provider_options.len() > 0 || inputs.is_some() || threads.is_some() || *io_binding;
    ensure!(has_onnx || !for_onnx, "the options for ONNX models do nothing for a function; leave them out");
    let python: PathBuf =
        python.find().context("bench needs Python, and there is none on PATH; name one with --python")?;
    let workers = Workers::new(python)?;

    let chosen = !device.is_empty();
    let visible = if chosen && device == ["cpu"] { 0 } else { visible_gpus() };
    let devices =
        if chosen { device } else { ["cpu", "cuda"].map(String::from)[..1 + usize::from(visible > 0)].to_vec() };
    let batches: Vec<Option<u32>> = if batch.is_empty() { vec![None] } else { batch.into_iter().map(Some).collect() };
    let (mut rows, mut notes) = (Vec::<Analysis>::new(), Vec::new());
    'models: for (name, &(path, function)) in models.iter().zip(&located) {
        'devices: for device in &devices {
            for &batch in &batches {
                // A CPU row beside GPU rows has nothing to keep within a budget.
                let budget_bytes = budget.budget.filter(|_| device != "cpu" || devices.len() == 1);
                let header =
                    Header { name: Some(name.clone()), budget_bytes, ..tape::header(Kind::Run, Nanos::millis(1)) };
                let Some(row) = workers.row(
                    &Job { path, function, device, batch, visible, settings: &settings },
                    tracing.add_to(header),
                )?
                else {
                    break 'models;
                };
                let (error, interrupted) =
                    (error_of(&row.summary).cloned(), row.summary.exit_code == Some(130) || child::told_to_end());
                match error {
                    Some(BenchError { code: BenchErrorCode::CpuFallback, message }) if !chosen => {
                        notes.push(Warning::Bench(BenchWarning::CudaLeftOut { model: name.to_string(), why: message }));
                        continue 'devices;
                    }
                    _ => rows.push(row),
                }
                match error_of(&rows[rows.len() - 1].summary).map(|error| &error.code) {
                    _ if interrupted => break 'models,
                    Some(BenchErrorCode::BadModel) => continue 'models,
                    _ => {}
                }
            }
        }
    }

    set_speedups(rows.iter_mut().map(|row| &mut row.summary));
    let summaries: Vec<&Summary> = rows.iter().map(|row| &row.summary).collect();
    if !outputs.take_stdout() && !summaries.is_empty() {
        terminal::out(&report::bench::render(&summaries, &notes, terminal::stdout_has_color()))?;
    } else {
        summaries.iter().filter_map(|summary| error_of(summary)).for_each(|error| terminal::complain(&error.message));
    }
    outputs.write_all(&Results::new(summaries.clone(), notes.clone()), &Document::of_benchmarks(&rows, &notes))?;
    if summaries.last().is_none_or(|last| last.exit_code == Some(130)) || child::told_to_end() {
        return Ok(summaries.last().and_then(|last| last.exit_code).filter(|&code| code > 128).unwrap_or(130));
    }
    let mut codes: Vec<i32> =
        summaries.iter().flat_map(|summary| [code_for_error(summary), exit::for_summary(summary)]).collect();
    if require_gpu && !summaries.iter().any(|summary| summary.seen_on_gpu) {
        terminal::complain("--require-gpu: no row was seen on a GPU");
        codes.push(exit::NO_GPU);
    }
    if budget.budget.is_some() && summaries.iter().all(|summary| summary.budget.is_none()) {
        terminal::complain("the budget could not be judged: no row ran on a GPU");
        codes.push(exit::INCONCLUSIVE);
    }
    Ok(exit::first_of(codes))
}

fn visible_gpus() -> usize {
    let mut gpus = query::status(&Sampler::new(Root::Nobody, Selection::default())).gpus;
    visible::number(&mut gpus, || None);
    gpus.iter().filter(|gpu| gpu.cuda_index.is_some()).count()
}

fn error_of(summary: &Summary) -> Option<&BenchError> {
    summary.benchmark.as_ref()?.error.as_ref()
}

fn code_for_error(summary: &Summary) -> i32 {
    match error_of(summary).map(|error| &error.code) {
        None => 0,
        Some(BenchErrorCode::CpuFallback) => exit::NO_GPU,
        Some(BenchErrorCode::OutOfMemory) => exit::EXCEEDED,
        Some(_) => exit::FAILED,
    }
}
