//! What can be asked of `vramark fit`.

use std::ffi::OsString;

use clap::Args;
use vramark_core::{Bytes, Nanos};

use crate::options::{self, Json};
use crate::parameter::Parameter;

#[derive(Args)]
#[command(after_help = "The command is run several times, traced, without input.

Examples:
  vramark fit -- python infer.py
  vramark fit --limit 11.5GiB --param batch=1..512 -- python infer.py --batch {batch}")]
pub struct Arguments {
    #[command(flatten)]
    pub json: Json,
    /// Find the largest {NAME} in the command that works, instead of the smallest card
    #[arg(long, value_name = "NAME=LOW..HIGH")]
    pub param: Option<Parameter>,
    /// Never let it have more than this on a GPU, context included
    #[arg(long, value_name = "SIZE", allow_hyphen_values = true, value_parser = options::limit)]
    pub limit: Option<Bytes>,
    /// The time limit of a trial. By default 1h for the first, then ten times what that took, and at least 1m
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    pub timeout: Option<Nanos>,
    /// The command to try, with its arguments
    #[arg(required = true, trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    pub command: Vec<OsString>,
}
