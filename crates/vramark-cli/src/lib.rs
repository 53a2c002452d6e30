//! The `vramark` command.

mod allocator;
mod child;
mod cli;
mod commands;
mod exit;
mod inputs;
mod measure;
mod options;
mod outputs;
mod parameter;
mod python;
mod recorder;
mod settling;
mod terminal;
mod transcript;
mod waiting;

use clap::{CommandFactory, Parser};

use crate::cli::{Cli, Command};
use crate::commands::query::link;

pub fn main() {
    allocator::give_back_large_buffers();
    let words: Vec<_> = std::env::args_os().collect();
    if let [program, rest @ ..] = words.as_slice()
        && link::is_the_link(program.as_ref())
    {
        child::leave(link::run(rest));
    }
    if let Some(query) = commands::query::recognise(&words) {
        child::leave(commands::query::run(query));
    }
    let code = match Cli::try_parse_from(words) {
        Ok(cli) => dispatch(cli).unwrap_or_else(|error| terminal::fail(&error)),
        Err(error) => {
            let _ = error.print();
            if error.use_stderr() { exit::FAILED } else { 0 }
        }
    };
    child::leave(code)
}

fn dispatch(cli: Cli) -> anyhow::Result<i32> {
    match cli.command {
        None => commands::status::run(cli.json),
        Some(Command::Run(arguments)) => commands::run::run(arguments),
        Some(Command::Bench(arguments)) => commands::bench::run(arguments),
        Some(Command::Fit(arguments)) => commands::fit::run(arguments),
        Some(Command::Estimate(arguments)) => commands::estimate::run(arguments),
        Some(Command::Watch(arguments)) => commands::watch::run(arguments),
        Some(Command::Query(_)) => unreachable!("queries are recognised before parsing, as their exit codes differ"),
        Some(Command::Report(arguments)) => commands::report::run(arguments),
        Some(Command::Compare(arguments)) => commands::compare::run(arguments),
        Some(Command::Doctor(arguments)) => commands::doctor::run(arguments),
        Some(Command::Helper(job)) => commands::helper::run(job),
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "vramark", &mut script);
            terminal::out(&String::from_utf8_lossy(&script)).map(|()| 0)
        }
    }
}
