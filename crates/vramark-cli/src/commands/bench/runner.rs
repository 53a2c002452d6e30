//! Runs the rows one after another.

use std::path::PathBuf;

use anyhow::{Context, Result};
use vramark_core::analysis::Analysis;
use vramark_core::recording::{BenchError, BenchErrorCode, Header};
use vramark_core::report::build;
use vramark_core::report::render::MAX_DRAWN_RUNS;
use vramark_core::status::GpuStatus;
use vramark_core::summary::Summary;
use vramark_core::warning::{BenchWarning, Warning};
use vramark_probe::query::{self, visible};
use vramark_probe::sampler::Sampler;

use super::arguments::{Arguments, Device};
use super::repeat;
use super::rows::{Row, Work};
use super::worker::{Job, Workers};
use crate::measure::{Plan, default_header, masked_words};
use crate::settling::Cards;
use crate::waiting::{Interruptible, User};
use crate::{child, exit, terminal};

pub struct Runner<'a> {
    arguments: &'a Arguments,
    /// Those that models are to run on.
    pub devices: Vec<Device>,
    /// Commands need none.
    workers: Option<Workers>,
    cards: Cards,
}

#[derive(Default)]
pub struct Finished {
    pub analyses: Vec<Analysis>,
    pub notes: Vec<Warning>,
}

impl Finished {
    fn note_missing(&mut self, missing: usize, rows: usize) {
        if missing > 0 {
            self.notes.push(Warning::Bench(BenchWarning::RowsMissing { missing, rows }));
        }
    }
}

impl<'a> Runner<'a> {
    pub fn new(arguments: &'a Arguments, python: Option<PathBuf>) -> Result<Self> {
        let sampler = Sampler::of_all_gpus();
        let mut gpus = Vec::new();
        if arguments.device != [Device::Cpu] {
            gpus = query::status(&sampler, &User).gpus;
            visible::number(&mut gpus, || None);
        }
        let visible: Vec<&GpuStatus> = gpus.iter().filter(|gpu| gpu.cuda_index.is_some()).collect();
        let devices = match &arguments.device[..] {
            [] if visible.is_empty() => vec![Device::Cpu],
            [] => vec![Device::Cpu, Device::Cuda(None)],
            chosen => chosen.to_vec(),
        };
        let mut workers = None;
        if !arguments.models.is_empty() {
            let python = python.context("bench needs Python, and there is none on PATH; name one with --python")?;
            workers = Some(Workers::new(python, visible.len())?);
        }
        // A command can choose other GPUs than those that are visible here.
        Ok(Self { arguments, devices, workers, cards: Cards::new(sampler, &Vec::from_iter(&gpus)) })
    }

    pub fn run_all(mut self, rows: &[Row]) -> Result<Finished> {
        let mut finished = Finished::default();
        let mut bad_models: Vec<usize> = Vec::new();
        let mut left_out: Vec<&Row> = Vec::new();
        for (position, row) in rows.iter().enumerate() {
            if bad_models.contains(&row.subject) || left_out.iter().any(|other| would_fall_back_too(row, other)) {
                continue;
            }
            let Some(mut analysis) = self.run(row)? else {
                finished.note_missing(rows.len() - position, rows.len());
                break;
            };
            if !terminal::shows_progress() {
                let line = build::finished_row(&analysis.summary);
                terminal::err(&format!("row {} of {}: {line}\n", position + 1, rows.len()));
            }
            let is_interrupted = was_interrupted(&analysis.summary) || child::told_to_end().is_some();
            // A command's host peak starts from what vramark itself holds.
            if finished.analyses.len() >= MAX_DRAWN_RUNS {
                analysis.forget_timelines();
            }
            match analysis.summary.bench_error().cloned() {
                // Nobody asked for this device, so a model that cannot use it has not failed.
                Some(BenchError { code: BenchErrorCode::CpuFallback, message }) if self.arguments.device.is_empty() => {
                    let model = if has_keywords(row) { analysis.summary.label() } else { row.name.clone() };
                    finished.notes.push(Warning::Bench(BenchWarning::CudaLeftOut { model, why: message }));
                    left_out.push(row);
                }
                Some(BenchError { code: BenchErrorCode::BadModel, .. }) => {
                    bad_models.push(row.subject);
                    finished.analyses.push(analysis);
                }
                _ => finished.analyses.push(analysis),
            }
            if is_interrupted {
                finished.note_missing(rows.len() - position - 1, rows.len());
                break;
            }
        }
        Ok(finished)
    }

    /// `None` if vramark was told to end before the row began.
    fn run(&mut self, row: &Row) -> Result<Option<Analysis>> {
        self.cards.settle(&Interruptible::new(&child::Interrupts::new()));
        if child::told_to_end().is_some() {
            return Ok(None);
        }
        let Arguments { commands, timing, onnx, budget, tracing, .. } = self.arguments;
        let header =
            tracing.add_to(Header { name: Some(row.name.clone()), budget_bytes: budget.budget, ..default_header() });
        match &row.work {
            Work::Command(line) => {
                let plan = Plan::new(Header { command: Some(masked_words(&child::shell(line))), ..header });
                repeat::row(line, &row.asked, timing, &plan, &mut self.cards)
            }
            &Work::Model { model, device, batch, ref values } => {
                // A CPU row beside GPU rows has nothing to keep within a budget.
                let is_exempt = device == Device::Cpu && (self.devices.len() > 1 || !commands.is_empty());
                let header = Header { budget_bytes: if is_exempt { None } else { budget.budget }, ..header };
                let job = Job { model, device, batch, values, timing, onnx, facts: &row.asked };
                self.workers.as_ref().expect("models have workers").row(&job, &row.label(), header)
            }
        }
    }
}

/// A command may also fail with that exit code.
pub fn was_interrupted(row: &Summary) -> bool {
    row.exit_code == Some(exit::INTERRUPTED) && row.bench_error().is_none()
}

fn has_keywords(row: &Row) -> bool {
    matches!(&row.work, Work::Model { model, values, .. } if !model.is_onnx() && !values.is_empty())
}

/// A function's keywords may decide whether it uses the GPU.
fn would_fall_back_too(row: &Row, fell_back: &Row) -> bool {
    row.subject == fell_back.subject
        && row.asked.device == fell_back.asked.device
        && (!has_keywords(row) || row.asked.parameters == fell_back.asked.parameters)
}
