//! nvidia-smi's flags for queries.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{ArgGroup, CommandFactory, FromArgMatches, Parser};
use vramark_core::Nanos;
use vramark_probe::query::{APP_FIELDS, Field, GPU_FIELDS};

#[derive(Parser)]
#[command(
    max_term_width = 110,
    args_override_self = true,
    group = ArgGroup::new("what").required(true),
    after_help = "These flags work after `vramark query`, after `vramark`, and under a link to it named nvidia-smi.
Such a link passes all else to the next nvidia-smi on PATH. If there is none, it prints the default table.

Examples:
  vramark query --query-gpu=name,memory.used --format=csv
  vramark --query-gpu=timestamp,memory.used --format=csv,noheader,nounits -lms 100 -f log.csv"
)]
pub struct Arguments {
    /// Print these fields of each GPU
    #[arg(long, group = "what", value_name = "FIELDS")]
    pub query_gpu: Option<String>,
    /// Print these fields of each compute process
    #[arg(long, group = "what", value_name = "FIELDS")]
    pub query_compute_apps: Option<String>,
    /// List the GPUs and their MIG instances
    #[arg(short = 'L', long, group = "what")]
    pub list_gpus: bool,
    /// List the fields of --query-gpu
    #[arg(long, group = "what")]
    pub help_query_gpu: bool,
    /// List the fields of --query-compute-apps
    #[arg(long, group = "what")]
    pub help_query_compute_apps: bool,

    /// csv, with noheader and nounits if wanted
    #[arg(long, value_delimiter = ',', value_parser = format_word, default_value = "csv", requires = "what")]
    pub format: Vec<FormatWord>,
    /// Only these GPUs, by index, UUID, PCI address or serial number
    #[arg(short, long, value_name = "LIST", allow_hyphen_values = true)]
    pub id: Option<String>,
    /// Repeat every so many seconds; 5 if not given
    #[arg(short, long = "loop", value_name = "SECONDS", num_args = 0..=1, default_missing_value = "5", value_parser = clap::value_parser!(u32).range(1..))]
    loop_seconds: Option<u32>,
    /// Repeat every so many milliseconds; also spelt -lms
    #[arg(long, value_name = "MS", value_parser = clap::value_parser!(u32).range(1..))]
    loop_ms: Option<u32>,
    /// Write to this file instead
    #[arg(short, long, value_name = "FILE")]
    pub filename: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum FormatWord {
    Csv,
    NoHeader,
    NoUnits,
}

fn format_word(word: &str) -> Result<FormatWord, &'static str> {
    match word.trim() {
        "csv" => Ok(FormatWord::Csv),
        "noheader" => Ok(FormatWord::NoHeader),
        "nounits" => Ok(FormatWord::NoUnits),
        _ => Err("it can have csv, noheader and nounits"),
    }
}

impl Arguments {
    pub fn of(words: &[OsString]) -> Result<Self, clap::Error> {
        Self::parse_as(Self::command().bin_name("vramark query"), words)
    }

    /// There, a call that asks for nothing gets the default table.
    pub fn of_the_link(words: &[OsString]) -> Result<Self, clap::Error> {
        Self::parse_as(Self::command().bin_name("nvidia-smi").mut_group("what", |what| what.required(false)), words)
    }

    fn parse_as(command: clap::Command, words: &[OsString]) -> Result<Self, clap::Error> {
        // clap would take `-lms` for three short flags.
        let spell_out = |word: &OsString| match word.to_str().and_then(|word| word.strip_prefix("-lms")) {
            Some("") => "--loop-ms".into(),
            Some(value) => format!("--loop-ms={}", value.trim_start_matches('=')).into(),
            None => word.clone(),
        };
        Self::from_arg_matches(&command.no_binary_name(true).try_get_matches_from(words.iter().map(spell_out))?)
    }

    pub fn asks_for_help(&self) -> bool {
        self.help_query_gpu || self.help_query_compute_apps
    }

    pub fn asks_for_the_table(&self) -> bool {
        !self.list_gpus && !self.asks_for_help() && self.field_names().is_empty()
    }

    pub fn known_fields(&self) -> &'static [Field] {
        if self.is_about_processes() { APP_FIELDS } else { GPU_FIELDS }
    }

    pub fn is_about_processes(&self) -> bool {
        self.query_compute_apps.is_some() || self.help_query_compute_apps
    }

    pub fn field_names(&self) -> Vec<&str> {
        match self.query_gpu.as_ref().or(self.query_compute_apps.as_ref()) {
            Some(list) => list.trim_end_matches(',').split(',').collect(),
            None => Vec::new(),
        }
    }

    pub fn ids(&self) -> Vec<&str> {
        self.id.iter().flat_map(|list| list.split(',')).map(str::trim).collect()
    }

    /// `None` if the query is made only once.
    pub fn period(&self) -> Option<Nanos> {
        match (self.loop_ms, self.loop_seconds) {
            (Some(milliseconds), _) => Some(Nanos::millis(milliseconds.into())),
            (None, seconds) => seconds.map(|seconds| Nanos::secs(seconds.into())),
        }
    }
}

/// The query's arguments, if this command line is one.
pub fn recognise(words: &[OsString]) -> Option<&[OsString]> {
    const STARTS: [&str; 11] = [
        "--query-",
        "--help-query-",
        "--format",
        "--id",
        "--list-gpus",
        "--loop",
        "--filename",
        "-L",
        "-l",
        "-i",
        "-f",
    ];
    let first = words.get(1)?.to_string_lossy();
    let is_flag = STARTS.iter().any(|start| first.starts_with(start));
    if first == "query" { Some(&words[2..]) } else { is_flag.then(|| &words[1..]) }
}

/// The first of nvidia-smi's flags among `words` that would change a GPU's settings.
pub fn setter_among(words: &[OsString]) -> Option<&'static str> {
    const SETTERS: [&str; 12] = ["-pm", "-pl", "-e", "-c", "-r", "-ac", "-rac", "-lgc", "-rgc", "-lmc", "-mig", "-am"];
    // After a subcommand such as `dmon`, the same letters mean other things.
    if !words.first()?.to_string_lossy().starts_with('-') {
        return None;
    }
    SETTERS.into_iter().find(|flag| words.iter().any(|word| word == flag))
}
