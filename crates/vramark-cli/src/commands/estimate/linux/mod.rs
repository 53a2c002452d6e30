//! Runs a command on the simulated card, once or in a search, and reports. A module uses only those listed before it:
//!
//! 1. what the program runs in: `libraries`, `machine`, `sandbox`
//! 2. what is learnt of it meanwhile: `messages`, `denials`, `obstacles`, `standstill`, `watch`
//! 3. `trial`, `search`

mod denials;
mod libraries;
mod machine;
mod messages;
mod obstacles;
mod sandbox;
mod search;
mod standstill;
mod trial;
mod watch;

use anyhow::{Result, bail};
use vramark_core::cards::{Card, UNLIMITED};
use vramark_core::recording::Obstacle;
use vramark_core::report::{build, render};
use vramark_core::summary::{Estimated, ParameterSearch};
use vramark_core::warning::{EstimateWarning, Warning};

use self::machine::Machine;
use self::sandbox::Sandbox;
use self::search::Search;
use self::trial::{Attempt, Streams, Trial, TrialRunner};
use super::Arguments;
use crate::outputs::{Claims, Output, Outputs, Stdout};
use crate::recorder::Recorder;
use crate::{child, exit, terminal};

pub fn estimate(arguments: &Arguments, card: Option<&'static Card>) -> Result<i32> {
    let mut claims = Claims::default();
    claims.command(child::command(&arguments.command[0]).args(&arguments.command[1..]));
    let mut outputs = Outputs::check_all(&arguments.forms, &mut claims, Stdout::Taken)?;
    outputs.add_folded(&arguments.folded, &mut claims, Stdout::Taken)?;
    let recording = arguments.output.as_ref().map(|path| claims.recording(path)).transpose()?;
    if obstacles::launches_several_ranks(&arguments.command) {
        bail!(Warning::Estimate(EstimateWarning::Obstacle(Obstacle::SeveralRanks)).message());
    }
    let sandbox = if arguments.no_sandbox { Sandbox::Off } else { Sandbox::check(&arguments.writable)? };
    let machine = Machine::start(card.unwrap_or(&UNLIMITED))?;
    if let Some(gap) = sandbox.gap() {
        terminal::complain(&Warning::Estimate(EstimateWarning::Unconfined(gap)).message());
    }

    let runner = TrialRunner { arguments, card, machine, sandbox };
    let Some(parameter) = &arguments.param else {
        return Ok(match runner.run(&arguments.command, Streams::Shown)? {
            Attempt::Ran(trial) => report(&trial, None, &outputs, recording),
            Attempt::NotStarted { exit_code } => exit_code,
        });
    };
    let search = Search::run(&runner, parameter)?;
    let of_report = search.shown.map(|trial| report(&trial, Some(&search.result), &outputs, recording));
    Ok(search.stopped.or(of_report).unwrap_or(exit::FAILED))
}

/// Returns the exit code.
fn report(trial: &Trial, search: Option<&ParameterSearch>, outputs: &Outputs, recording: Option<Output>) -> i32 {
    let summary = &trial.summary;
    let report = build::estimate(summary, &trial.estimate, search);
    let saved = recording.map_or(Ok(()), |output| save(trial, &output));
    let written = outputs.write_all(&Estimated { summary, search }, &report);
    match (summary.peak_bytes, summary.warnings.first()) {
        (None, Some(why)) => terminal::complain(&why.message()),
        _ => terminal::show_on_stderr(&format!("\n{}", render::terminal(&report))),
    }
    let mut codes = vec![trial.exit_code, exit::for_summary(summary)];
    codes.extend([saved, written].iter().filter_map(|result| result.as_ref().err()).map(terminal::fail));
    exit::first_of(codes)
}

fn save(trial: &Trial, output: &Output) -> Result<()> {
    Recorder::start(output.path.clone(), trial.recording.clone()).finish()?;
    output.take_final_name()
}
