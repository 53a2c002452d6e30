//! The search for the largest value of a parameter that fits the card, with a line on standard error for each trial.

use anyhow::Result;
use vramark_core::summary::{ParameterSearch, Room, TriedValue};
use vramark_core::words::printable;

use super::trial::{Attempt, Streams, Trial, TrialRunner};
use crate::parameter::Parameter;
use crate::{child, terminal};

pub struct Search {
    pub result: ParameterSearch,
    /// That of the largest value that fits or, if none does, of the only one that was tried.
    pub shown: Option<Trial>,
    /// The exit code, if something has stopped it.
    pub stopped: Option<i32>,
}

impl Search {
    pub fn run(runner: &TrialRunner, parameter: &Parameter) -> Result<Self> {
        let result = ParameterSearch { parameter: parameter.name.clone(), ..ParameterSearch::default() };
        let mut search = Self { result, shown: None, stopped: None };
        let bracket = parameter.largest_value(|value| search.fits(runner, parameter, value))?;
        search.result.value = bracket.fits;
        search.result.too_large_value = bracket.does_not_fit;
        search.result.is_complete = search.stopped.is_none();
        Ok(search)
    }

    /// `None` if the search must stop.
    fn fits(&mut self, runner: &TrialRunner, parameter: &Parameter, value: u64) -> Result<Option<bool>> {
        let setting = format!("{}={value}", printable(&parameter.name));
        terminal::err(&format!("run {:<3} {setting:<17}", self.result.trials.len() + 1));
        let trial = match runner.run(&parameter.fill_in(&runner.arguments.command, value), Streams::Captured)? {
            Attempt::Ran(trial) => *trial,
            Attempt::NotStarted { exit_code } => {
                terminal::err("\n");
                self.stopped = Some(exit_code);
                return Ok(None);
            }
        };
        let verdict = verdict(&trial);
        let peak_bytes = trial.summary.peak_bytes;
        let outcome = match verdict {
            Some(Room::Fits) if !trial.summary.complete => "fits so far",
            Some(room) => room.words(),
            None => "stopped",
        };
        let tried = TriedValue { value, verdict, peak_bytes, complete: trial.summary.complete };
        terminal::err(&format!("{outcome:<19}estimate {}\n", tried.estimate_in_words()));
        self.result.trials.push(tried);
        if verdict.is_none() {
            self.stopped = Some(trial.exit_code);
            show_failure(&trial, self.shown.is_some());
        }
        if verdict == Some(Room::Fits) || self.shown.is_none() {
            self.shown = Some(trial);
        }
        Ok(verdict.map(|room| room == Room::Fits))
    }
}

/// A run that stopped out of order may not have come to the parameter at all.
fn verdict(trial: &Trial) -> Option<Room> {
    let was_interrupted = child::told_to_end().is_some();
    if trial.estimate.ending.was_orderly() && !was_interrupted { trial.estimate.verdict } else { None }
}

/// Unless the report is of another trial, it gives the reason itself.
fn show_failure(trial: &Trial, with_reason: bool) {
    terminal::quote_end(&trial.output, terminal::LINES_OF_A_FAILURE);
    if with_reason && let Some(why) = trial.summary.warnings.first() {
        terminal::complain(&why.message());
    }
}
