//! `vramark fit`

mod adapting;
mod cards;
mod search;
mod trial;

use std::ffi::OsString;

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde::Serialize;
use vramark_core::analysis::Enforcement;
use vramark_core::report::layout::{BOLD, paint, printable, wrap};
use vramark_core::report::text::known;
use vramark_core::summary::SCHEMA;
use vramark_core::warning::{FitWarning, Warning};
use vramark_core::{Bytes, Nanos};
use vramark_probe::gpu::Selection;
use vramark_probe::sampler::Sampler;
use vramark_probe::tracing;
use vramark_probe::tree::Root;

use self::adapting::Run;
use self::search::Least;
use self::trial::{Bench, Outcome, Trial};
use crate::cli::{self, Json};
use crate::outputs::{Claims, Outputs, Stdout};
use crate::{exit, terminal};

const STEP: Bytes = Bytes::mib(64);
/// After the first run.
const TRIALS: u32 = 9;

#[derive(Args)]
#[command(
    after_help = "The command is run several times, traced, without input. Tracing has not yet run on a real GPU.

Examples:
  vramark fit -- python infer.py
  vramark fit --limit 11.5GiB --param batch=1..512 -- python infer.py --batch {batch}"
)]
pub struct Arguments {
    #[command(flatten)]
    json: Json,
    /// Find the largest {NAME} in the command that works, instead of the smallest card
    #[arg(long, value_name = "NAME=LOW..HIGH", value_parser = parameter)]
    param: Option<Parameter>,
    /// Never let it have more than this on a GPU, context included
    #[arg(long, value_name = "SIZE", allow_hyphen_values = true, value_parser = cli::limit)]
    limit: Option<Bytes>,
    /// The time limit of a trial. By default 1h for the first, then ten times what that took, and at least 1m
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    timeout: Option<Nanos>,
    /// The command to try, with its arguments
    #[arg(required = true, trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

#[derive(Clone)]
struct Parameter {
    name: String,
    low: u32,
    high: u32,
}

fn parameter(text: &str) -> Result<Parameter> {
    let parse = || {
        let (name, range) = text.split_once('=')?;
        let (low, high) = range.split_once("..")?;
        Some(Parameter { name: name.into(), low: low.parse().ok()?, high: high.parse().ok()? })
    };
    parse()
        .filter(|found| !found.name.is_empty() && found.low <= found.high)
        .context("write it like batch=1..512, the lower number first")
}

#[derive(Default, Serialize)]
struct Fit {
    schema: u32,
    /// Whether the search came to its end.
    complete: bool,
    /// The smallest limit that worked; with a parameter, the limit that was given.
    limit_bytes: Option<Bytes>,
    /// For a program that adapts, the smallest limit that it ran under. Then `limit_bytes` is unknown.
    adapted_limit_bytes: Option<Bytes>,
    value: Option<u64>,
    /// What the first run took, and the largest limit or the smallest value that did not fit.
    peak_bytes: Option<Bytes>,
    too_small_bytes: Option<Bytes>,
    too_large_value: Option<u64>,
    card_gigabytes: Option<u32>,
    /// The time and the host memory under `limit_bytes`, against the first run's.
    slowdown: Option<f64>,
    extra_host_bytes: Option<Bytes>,
    warnings: Vec<Warning>,
    trials: Vec<Trial>,
}

impl Fit {
    /// Compares the run under `limit` with the first, and puts that in words.
    fn note_cost_under(&mut self, limit: Bytes) -> Option<String> {
        let (first, tight) =
            (self.trials.first()?, self.trials.iter().rfind(|trial| trial.limit_bytes == Some(limit))?);
        let slowdown = tight.own_seconds / first.own_seconds;
        self.slowdown = Some(slowdown);
        self.extra_host_bytes = tight.host_peak_bytes.zip(first.host_peak_bytes).map(|(tight, first)| tight - first);
        Some(format!("{slowdown:.2} times as long, and {} more host memory", known(self.extra_host_bytes)))
    }

    fn adapts(&self) -> bool {
        let fitted = self.trials.iter().filter(|trial| trial.outcome == Outcome::Fits);
        let runs: Vec<Run> = fitted.filter_map(Run::of).collect();
        runs.split_first().is_some_and(|(first, limited)| adapting::adapts(first, limited))
    }

    /// The trial that the answer rests on.
    fn deciding_trial(&self) -> Option<&Trial> {
        let is_answer = |trial: &&Trial| (trial.limit_bytes, trial.value) == (self.limit_bytes, self.value);
        self.trials.iter().filter(|trial| trial.outcome == Outcome::Fits).rfind(is_answer)
    }
}

struct Search<'a> {
    arguments: &'a Arguments,
    bench: Bench,
    fit: Fit,
    /// The exit code, once something has stopped the search.
    stopped: Option<i32>,
}

pub fn run(arguments: Arguments) -> Result<i32> {
    ensure!(tracing::is_available(), "cannot trace here: {}", tracing::NEEDS);
    let outputs = Outputs::check(&arguments.json, &mut Claims::default(), Stdout::Free)?;
    if let Some(Parameter { name, .. }) = &arguments.param {
        let used = arguments.command.iter().any(|word| word.to_string_lossy().contains(&format!("{{{name}}}")));
        ensure!(used, "--param: the command has no {{{name}}}; put that where the number belongs");
    }
    let sampler = Sampler::new(Root::Nobody, Selection::default());
    if let Err(failure) = sampler.inventory() {
        terminal::complain(
            &vramark_core::warning::DriverWarning::Unusable { cause: failure.cause, detail: failure.detail.clone() }
                .explain()
                .message(),
        );
        return Ok(exit::NO_GPU);
    }
    let mut search = Search {
        arguments: &arguments,
        bench: Bench::new(sampler),
        fit: Fit { schema: SCHEMA, ..Fit::default() },
        stopped: None,
    };
    let answer = match &arguments.param {
        Some(parameter) => search.largest_value(parameter)?,
        None => search.smallest_limit()?,
    };
    let Search { mut fit, stopped, .. } = search;
    fit.complete = stopped.is_none();
    fit.peak_bytes =
        fit.trials.first().filter(|first| first.outcome == Outcome::Fits).and_then(|first| first.peak_bytes);
    let worth_telling = |warning: &&Warning| ["preallocation", "untraced_memory"].contains(&warning.code());
    fit.warnings =
        fit.trials.iter().take(1).flat_map(|first| &first.summary.warnings).filter(worth_telling).cloned().collect();
    let lacked_room = fit.trials.iter().any(Trial::lacked_room);
    let unexplained = fit.trials.iter().any(|trial| trial.enforcement == Enforcement::PerhapsPassed);
    let went_without =
        fit.adapted_limit_bytes.is_none() && fit.deciding_trial().is_some_and(|trial| trial.went_without);
    for (applies, warning) in [
        (fit.adapted_limit_bytes.is_some(), FitWarning::Adapts),
        (went_without, FitWarning::WentWithout),
        (lacked_room, FitWarning::CardRanOut),
        (unexplained, FitWarning::UnexplainedGrowth),
    ] {
        if applies {
            fit.warnings.push(Warning::Fit(warning));
        }
    }
    outputs.write(&fit)?;
    if !outputs.take_stdout() && !answer.is_empty() {
        let mut lines: Vec<String> = answer.iter().map(|line| wrap(&printable(line), 0)).collect();
        lines[0] = paint(terminal::stdout_has_color(), BOLD, &lines[0]);
        lines
            .extend(fit.warnings.iter().map(|warning| format!("warning: {}", wrap(&printable(&warning.message()), 9))));
        terminal::out(&format!("\n{}\n", lines.join("\n")))?;
    }
    let found = if arguments.param.is_some() {
        fit.value.is_some()
    } else {
        fit.limit_bytes.or(fit.adapted_limit_bytes).is_some()
    };
    Ok(stopped.unwrap_or(if found {
        0
    } else if lacked_room {
        exit::INCONCLUSIVE
    } else {
        exit::EXCEEDED
    }))
}

impl Search<'_> {
    /// Whether it fits; `None` if the search must stop.
    fn attempt(&mut self, limit: Option<Bytes>, value: Option<u64>) -> Result<Option<bool>> {
        let Arguments { command, param, timeout, .. } = self.arguments;
        let setting = param.as_ref().zip(value).map(|(param, value)| (&param.name, value.to_string()));
        let fill_in = |word: &OsString| match (word.to_str(), &setting) {
            (Some(text), Some((name, value))) => text.replace(&format!("{{{name}}}"), value).into(),
            _ => word.clone(),
        };
        let words: Vec<OsString> = command.iter().map(fill_in).collect();
        // A larger parameter may rightly take far longer.
        let first = self
            .fit
            .trials
            .first()
            .filter(|_| param.is_none())
            .map(|first| Nanos::from_seconds(10.0 * first.seconds).max(Nanos::secs(60)));
        let timeout = timeout.or(first).unwrap_or(Nanos::secs(3600));

        let under = limit.map_or("no limit".into(), |limit| format!("limit {limit}"));
        let label = setting.as_ref().map_or(under, |(name, value)| format!("{}={value}", printable(name)));
        terminal::err(&format!("run {:<3} {label:<17}", self.fit.trials.len() + 1));
        let trial = match self.bench.run(&words, limit, value, timeout)? {
            Ok(trial) => trial,
            Err(code) => {
                self.stopped = Some(code);
                terminal::err("\n");
                return Ok(None);
            }
        };
        let (word, stop) = match trial.outcome {
            Outcome::Fits => ("fits", None),
            Outcome::OutOfMemory if trial.exit_code == Some(0) => ("does not fit", None),
            Outcome::OutOfMemory => ("out of memory", None),
            Outcome::Interrupted => ("interrupted", Some((130, String::new()))),
            Outcome::NoGpu => (
                "no GPU used",
                Some((exit::NO_GPU, "the command was not seen on a GPU, so there is nothing to fit".into())),
            ),
            Outcome::TimedOut => {
                ("timed out", Some((exit::FAILED, format!("the command did not end in {timeout}; raise --timeout"))))
            }
            Outcome::Failed => (
                "failed",
                Some((
                    exit::FAILED,
                    format!(
                        "the command failed with exit code {}, and with no sign of running out of GPU memory",
                        trial.exit_code.unwrap_or(0)
                    ),
                )),
            ),
            Outcome::NotEnforced => {
                let why = trial.summary.warnings.iter().find(|warning| warning.code() == "limit_not_enforced");
                ("not enforced", Some((exit::FAILED, why.map(|warning| warning.message()).unwrap_or_default())))
            }
        };
        terminal::err(&format!(
            "{word:<15}peak {:<10}{}\n",
            known(trial.peak_bytes),
            Nanos::from_seconds(trial.seconds)
        ));
        let lines_shown = match trial.outcome {
            Outcome::Failed | Outcome::TimedOut => 40,
            // Only its words say that it ran out, and it may have failed of something else after them.
            Outcome::OutOfMemory if !trial.refused && trial.exit_code != Some(0) => 1,
            _ => 0,
        };
        let lines: Vec<&str> = trial.output.trim_end().lines().collect();
        for line in &lines[lines.len().saturating_sub(lines_shown)..] {
            terminal::err(&format!("  | {}\n", printable(line)));
        }
        stop.iter().filter(|(_, why)| !why.is_empty()).for_each(|(_, why)| terminal::complain(why));
        self.stopped = stop.map(|(code, _)| code);
        let fits = trial.outcome == Outcome::Fits;
        self.fit.trials.push(trial);
        Ok(self.stopped.is_none().then_some(fits))
    }

    /// What the trials were up against.
    fn place(&self) -> String {
        let limit = self.arguments.limit.filter(|_| !self.fit.trials.iter().any(Trial::lacked_room));
        limit.map_or("in what this GPU has free".into(), |limit| format!("in {limit}"))
    }

    fn smallest_limit(&mut self) -> Result<Vec<String>> {
        let given = self.arguments.limit;
        match self.attempt(given, None)? {
            None => return Ok(Vec::new()),
            Some(false) => {
                self.fit.too_small_bytes = given.filter(|_| !self.fit.trials[0].lacked_room());
                return Ok(vec![format!("It does not fit {}.", self.place())]);
            }
            Some(true) => {}
        }
        let takes = self.fit.trials[0].peak_bytes.unwrap_or_default();
        let card =
            self.fit.trials[0].summary.gpus.iter().filter_map(|gpu| gpu.total_bytes).max().unwrap_or(takes.times(2.0));
        let mut least = Least::new(takes.0.div_ceil(STEP.0), given.unwrap_or(card).0.div_ceil(STEP.0), TRIALS);
        let as_limit = |steps: u64| Bytes(steps * STEP.0).min(given.unwrap_or(Bytes(u64::MAX)));
        while let Some(steps) = least.next() {
            let Some(fits) = self.attempt(Some(as_limit(steps)), None)? else { break };
            least.note(steps, fits);
        }
        let fit = &mut self.fit;
        (fit.limit_bytes, fit.too_small_bytes) =
            (least.worked.map(as_limit), (least.failed > 0).then(|| as_limit(least.failed)));
        let (smallest, adapts) = (fit.limit_bytes, fit.adapts());
        if adapts {
            fit.adapted_limit_bytes = fit.limit_bytes.take();
        }
        let (None, Some(least)) = (self.stopped, smallest) else {
            if adapts {
                return Ok(vec![format!("It takes {takes}, and adapts to less.")]);
            }
            let bounds = [
                fit.too_small_bytes.map(|size| format!("more than {size}")),
                smallest.map(|size| format!("at most {size}")),
            ];
            let bounds = bounds.into_iter().flatten().collect::<Vec<_>>().join(" and ");
            let bounds = if bounds.is_empty() { "an unknown amount" } else { &bounds };
            return Ok(vec![format!("It takes {takes}. So far, it needs {bounds}.")]);
        };
        let cost = fit.note_cost_under(least);
        let (mut lines, wanted) = if adapts {
            (vec![format!("It takes {takes}, and adapts to less, so its need is unknown.")], takes)
        } else {
            (vec![format!("It takes {takes}, needs {least}.")], least)
        };
        let (what, under) = if adapts {
            ("all that it takes", format!("It still ran under a limit of {least}, where"))
        } else {
            ("that", "Under that limit".into())
        };
        fit.card_gigabytes = cards::smallest_for(wanted).map(|(size, _)| size);
        lines.push(match cards::smallest_for(wanted) {
            Some((size, offers)) => {
                format!("The smallest common card for {what} is one of {size} GB, which offers about {offers}.")
            }
            None => "No common card offers that much.".into(),
        });
        lines.extend(cost.map(|cost| format!("{under} it took {cost}.")));
        Ok(lines)
    }

    fn largest_value(&mut self, Parameter { name, low, high }: &Parameter) -> Result<Vec<String>> {
        let (limit, low, high) = (self.arguments.limit, u64::from(*low), u64::from(*high));
        self.fit.limit_bytes = limit;
        let mut next = Some(low);
        while let Some(value) = next {
            match self.attempt(limit, Some(value))? {
                Some(true) => self.fit.value = Some(value),
                Some(false) => self.fit.too_large_value = Some(value),
                None => break,
            }
            next = self
                .fit
                .value
                .map(|works| works.midpoint(self.fit.too_large_value.unwrap_or(high + 1)))
                .filter(|&next| Some(next) > self.fit.value);
        }
        let place = self.place();
        let peak = |value| {
            known(self.fit.trials.iter().find(|trial| trial.value == Some(value)).and_then(|trial| trial.peak_bytes))
        };
        Ok(Vec::from_iter(match (self.fit.value, self.fit.too_large_value, self.stopped) {
            (None, None, _) => None,
            (None, Some(_), _) => Some(format!("Not even {name}={low} fits {place}.")),
            (Some(value), Some(fails), Some(_)) => {
                Some(format!("So far, {name}={value} fits {place}, and {name}={fails} does not."))
            }
            (Some(value), None, Some(_)) => Some(format!("So far, {name}={value} fits {place}.")),
            (Some(value), None, None) => {
                Some(format!("Even {name}={value}, the top of the range, fits {place}. It takes {}.", peak(value)))
            }
            (Some(value), Some(_), None) => {
                Some(format!("The largest {name} that fits {place} is {value}. It takes {}.", peak(value)))
            }
        }))
    }
}
