//! The options that several subcommands share.

use std::path::PathBuf;

use clap::Args;
use vramark_core::recording::Header;
use vramark_core::{Bytes, Nanos};

#[derive(Args)]
pub struct Json {
    /// Write the result as JSON. `-` is standard output, except with run and estimate
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
}

#[derive(Args)]
pub struct Forms {
    #[command(flatten)]
    pub json: Json,
    /// Write the result as a page with charts, which works offline
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// Write the result as Markdown, for a pull request or a step summary
    #[arg(long, value_name = "FILE")]
    pub markdown: Option<PathBuf>,
    /// Write the result as CSV
    #[arg(long, value_name = "FILE")]
    pub csv: Option<PathBuf>,
}

#[derive(Args)]
pub struct Folded {
    /// Write the stacks at the peak, for flame graph viewers. In a run, it implies --lines
    #[arg(long, value_name = "FILE")]
    pub folded: Option<PathBuf>,
}

#[derive(Args)]
pub struct Budget {
    /// The most that the program may hold on any one GPU, like 8GiB. Exit 121 if over, 122 if not known
    #[arg(long, value_name = "SIZE", allow_hyphen_values = true)]
    pub budget: Option<Bytes>,
}

#[derive(Args, Clone, Copy)]
pub struct FailOnLeak {
    /// Exit 121 if a leak is found, of GPU or of host memory
    #[arg(long)]
    pub fail_on_leak: bool,
}

#[derive(Args)]
pub struct Tracing {
    /// Also count every CUDA allocation, for an exact peak (Linux)
    #[arg(long)]
    trace: bool,

    /// Find the source lines that hold the memory. It implies --trace
    #[arg(long)]
    lines: bool,

    /// Behave as on a card with only this much to give, context included. It implies --trace
    #[arg(long, value_name = "SIZE", allow_hyphen_values = true, value_parser = limit)]
    limit: Option<Bytes>,
}

impl Tracing {
    pub fn add_to(&self, header: Header) -> Header {
        let lines = self.lines || header.lines;
        Header { traced: self.trace || lines || self.limit.is_some(), lines, limit_bytes: self.limit, ..header }
    }
}

pub fn limit(text: &str) -> anyhow::Result<Bytes> {
    let limit = text.parse()?;
    anyhow::ensure!(limit > Bytes::ZERO, "a limit must be above zero");
    Ok(limit)
}

/// What to sample, and where to keep it.
#[derive(Args)]
pub struct Sampling {
    /// Write the recording. {host}, {rank} and {pid} are filled in
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,

    /// Watch only these GPUs, by nvidia-smi's index or by UUID, like 0,2
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = gpu_choice)]
    pub gpu: Vec<String>,
}

fn gpu_choice(text: &str) -> Result<String, &'static str> {
    let text = text.trim();
    let is_uuid =
        ["GPU-", "MIG-"].iter().any(|prefix| text.len() > prefix.len() && text.to_uppercase().starts_with(prefix));
    if is_uuid || text.parse::<u32>().is_ok() {
        Ok(text.into())
    } else {
        Err("name a GPU by its index, like 0, or by the start of its UUID, like GPU-9e8d")
    }
}

pub fn interval(text: &str) -> anyhow::Result<Nanos> {
    Ok(vramark_core::units::checked_interval(text.parse()?)?)
}
