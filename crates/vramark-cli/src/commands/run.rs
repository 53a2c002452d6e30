//! `vramark run`

use std::ffi::OsString;

use anyhow::Result;
use clap::Args;
use vramark_core::Nanos;
use vramark_core::recording::{Header, Kind};
use vramark_core::report::{build, render};
use vramark_probe::gpu::Selection;
use vramark_probe::sampler::Patience;
use vramark_probe::session;

use crate::measure::{Measured, Outcome, Plan, masked_words, measure};
use crate::options::{self, Budget, FailOnLeak, Folded, Forms, Sampling, Tracing};
use crate::outputs::{Claims, Output, Outputs, Stdout};
use crate::{child, exit, terminal};

#[derive(Args)]
#[command(after_help = "The report goes to standard error. The exit code is the command's own, if that failed.

Examples:
  vramark run -- python infer.py
  vramark run --lines --html page.html -- python train.py
  vramark run --budget 8GiB --json result.json -o run.jsonl -- python train.py --batch 32")]
pub struct Arguments {
    #[command(flatten)]
    forms: Forms,
    #[command(flatten)]
    folded: Folded,
    #[command(flatten)]
    sampling: Sampling,
    #[command(flatten)]
    budget: Budget,
    #[command(flatten)]
    leaks: FailOnLeak,
    #[command(flatten)]
    tracing: Tracing,

    /// Exit 123 if the program is not seen on a GPU
    #[arg(long)]
    require_gpu: bool,

    /// The fastest sampling. It slows by itself where the driver is slow
    #[arg(long, value_name = "TIME", default_value = "1ms", value_parser = options::interval, allow_hyphen_values = true)]
    interval: Nanos,

    /// The command to measure, with its arguments
    #[arg(required = true, trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

pub fn run(arguments: Arguments) -> Result<i32> {
    let Arguments { forms, folded, sampling, budget, leaks, tracing, require_gpu, interval, command: words } =
        arguments;
    let mut command = child::command(&words[0]);
    command.args(&words[1..]);
    let mut claims = Claims::default();
    claims.command(&command);
    let mut outputs = Outputs::check_all(&forms, &mut claims, Stdout::Taken)?;
    outputs.add_folded(&folded, &mut claims, Stdout::Taken)?;
    let recording = sampling.output.map(|path| claims.recording(&path)).transpose()?;
    let output = recording.as_ref().map(|recording| recording.path.clone());

    let header = tracing.add_to(Header {
        command: Some(masked_words(&command)),
        budget_bytes: budget.budget,
        lines: folded.folded.is_some(),
        ..session::header(Kind::Run, interval)
    });
    let needs_the_driver = require_gpu || header.budget_bytes.is_some() || header.limit_bytes.is_some();
    let patience = if needs_the_driver { Patience::Full } else { Patience::Brief };
    let plan = Plan { gpus: Selection(sampling.gpu), patience, output, takes_blocks: true, ..Plan::new(header) };
    let Measured { analysis, saved, told_to_end, .. } = match measure(command, plan)? {
        Outcome::Measured(measured) => *measured,
        Outcome::Interrupted(code) | Outcome::CannotRun(code) => {
            if let Some(recording) = &recording {
                // There is none unless the command began.
                let _ = recording.take_final_name();
            }
            return Ok(code);
        }
    };
    let saved = saved.and_then(|()| recording.as_ref().map_or(Ok(()), Output::take_final_name));

    let summary = &analysis.summary;
    let report = build::run(&analysis);
    let written = outputs.write_all(summary, &report);
    terminal::show_on_stderr(&format!("\n{}", render::terminal(&report)));
    let mut codes = vec![exit::for_summary(summary), exit::for_leaks(summary, leaks)];
    codes.extend([saved, written].iter().filter_map(|result| result.as_ref().err()).map(terminal::fail));
    if require_gpu && !summary.seen_on_gpu {
        terminal::complain("--require-gpu: the program was not seen on a GPU");
        codes.push(exit::NO_GPU);
    }
    Ok(match summary.exit_code {
        Some(0) | None => told_to_end.unwrap_or(exit::first_of(codes)),
        Some(own) => own,
    })
}
