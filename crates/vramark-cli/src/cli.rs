//! The subcommands.

use clap::{Parser, Subcommand};

use crate::commands;
use crate::options::Json;

/// How much GPU memory does a program need, and how fast does it run?
///
/// Without a subcommand, it shows the GPUs and their processes.
#[derive(Parser)]
#[command(name = "vramark", version, max_term_width = 110, args_conflicts_with_subcommands = true)]
#[command(after_help = "Examples:\n  vramark\n  vramark run -- python infer.py")]
pub struct Cli {
    #[command(flatten)]
    pub json: Json,
    #[command(subcommand)]
    pub command: Option<Command>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Measure the peak GPU memory, host memory and time of a command
    Run(commands::run::Arguments),
    /// Measure the latency and memory of models or commands, over devices, batches and parameters
    Bench(commands::bench::Arguments),
    /// Find the smallest card, or the largest batch, with which a command works
    Fit(commands::fit::Arguments),
    /// Estimate whether a command fits a card, without a GPU
    Estimate(commands::estimate::Arguments),
    /// Show the GPUs live, or a process that is already running
    Watch(commands::watch::Arguments),
    /// Answer nvidia-smi's queries
    Query(commands::query::Arguments),
    /// Report on recordings, saved results, a whole job, or nvidia-smi's logs
    Report(commands::report::Arguments),
    /// Show what changed between two results, and fail on a regression
    Compare(commands::compare::Arguments),
    /// Check what can be measured here, with known sizes
    Doctor(commands::doctor::Arguments),
    /// Print a shell's completions
    #[command(after_help = "Example:\n  vramark completions bash > ~/.local/share/bash-completion/completions/vramark")]
    Completions { shell: clap_complete::Shell },
    #[command(subcommand, hide = true)]
    Helper(commands::helper::Job),
}
