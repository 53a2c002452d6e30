//! `vramark query`: nvidia-smi's query interface, with its flags, its output and its exit codes.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::{ArgGroup, Parser};
use vramark_core::Nanos;
use vramark_core::recording::{Cause, Source};
use vramark_core::report::csv::cell;
use vramark_core::report::layout::printable;
use vramark_probe::gpu::{Failure, Selection};
use vramark_probe::now;
use vramark_probe::query::{self, APP_FIELDS, Field, GPU_FIELDS, Row, Value};
use vramark_probe::sampler::{Board, Sampler};
use vramark_probe::tree::Root;

use crate::child::Interrupts;
use crate::outputs::cannot_write;
use crate::terminal;

const BAD_ARGUMENT: i32 = 2;
const NO_SUCH_GPU: i32 = 6;
const OTHER: i32 = 255;

#[derive(Parser)]
#[command(
    max_term_width = 110,
    args_override_self = true,
    group = ArgGroup::new("what").required(true),
    after_help = "These flags also work without the word `query`, and under a link named nvidia-smi.

Examples:
  vramark query --query-gpu=name,memory.used --format=csv
  vramark --query-gpu=timestamp,memory.used --format=csv,noheader,nounits -lms 100 -f log.csv"
)]
pub struct Arguments {
    /// Print these fields of each GPU
    #[arg(long, group = "what", value_name = "FIELDS")]
    query_gpu: Option<String>,
    /// Print these fields of each compute process
    #[arg(long, group = "what", value_name = "FIELDS")]
    query_compute_apps: Option<String>,
    /// List the GPUs and their MIG instances
    #[arg(short = 'L', long, group = "what")]
    list_gpus: bool,
    /// List the fields of --query-gpu
    #[arg(long, group = "what")]
    help_query_gpu: bool,
    /// List the fields of --query-compute-apps
    #[arg(long, group = "what")]
    help_query_compute_apps: bool,

    /// csv, with noheader and nounits if wanted
    #[arg(long, value_delimiter = ',', value_parser = format_word, default_value = "csv")]
    format: Vec<String>,
    /// Only these GPUs, by index, UUID, PCI address or serial number
    #[arg(short, long, value_name = "LIST", allow_hyphen_values = true)]
    id: Option<String>,
    /// Repeat every so many seconds; 5 if not given
    #[arg(short, long = "loop", value_name = "SECONDS", num_args = 0..=1, default_missing_value = "5", value_parser = clap::value_parser!(u32).range(1..))]
    loop_seconds: Option<u32>,
    /// Repeat every so many milliseconds; also spelt -lms
    #[arg(long, value_name = "MS", value_parser = clap::value_parser!(u32).range(1..))]
    loop_ms: Option<u32>,
    /// Write to this file instead
    #[arg(short, long, value_name = "FILE")]
    filename: Option<PathBuf>,
}

fn format_word(word: &str) -> Result<String, &'static str> {
    let word = word.trim();
    ["csv", "noheader", "nounits"].contains(&word).then(|| word.into()).ok_or("it can have csv, noheader and nounits")
}

/// The query's arguments, if this command line is one.
pub fn recognise(words: &[OsString]) -> Option<&[OsString]> {
    const STARTS: [&str; 9] =
        ["--query-", "--help-query-", "--format", "--id", "--list-gpus", "--loop", "--filename", "-L", "-l"];
    let linked = Path::new(words.first()?).file_stem().is_some_and(|name| name == "nvidia-smi");
    let first = words.get(1)?.to_string_lossy();
    let is_flag = STARTS.iter().chain(&["-i", "-f"]).any(|start| first.starts_with(start));
    if linked && first == "--version" {
        None
    } else if first == "query" {
        Some(&words[2..])
    } else {
        (linked || is_flag).then(|| &words[1..])
    }
}

/// An exit code, and what to say.
struct Refusal(i32, String);

pub fn run(words: &[OsString]) -> i32 {
    const SETTERS: [&str; 12] = ["-pm", "-pl", "-e", "-c", "-r", "-ac", "-rac", "-lgc", "-rgc", "-lmc", "-mig", "-am"];
    if let Some(flag) = SETTERS.iter().find(|flag| words.iter().any(|word| word == *flag)) {
        terminal::complain(&format!(
            "{flag} changes a GPU's settings, which vramark never does; use NVIDIA's nvidia-smi"
        ));
        return BAD_ARGUMENT;
    }
    let spell_out = |word: &OsString| match word.to_str().and_then(|word| word.strip_prefix("-lms")) {
        Some("") => "--loop-ms".into(),
        Some(value) => format!("--loop-ms={}", value.trim_start_matches('=')).into(),
        None => word.clone(),
    };
    match Arguments::try_parse_from(["vramark query".into()].into_iter().chain(words.iter().map(spell_out))) {
        Ok(arguments) => answer(&arguments).unwrap_or_else(|Refusal(code, message)| {
            terminal::complain(&message);
            code
        }),
        Err(error) => {
            let _ = error.print();
            if error.use_stderr() { BAD_ARGUMENT } else { 0 }
        }
    }
}

fn code_for(failure: &Failure) -> i32 {
    match failure.cause {
        Cause::Unsupported => 3,
        Cause::NoPermission => 4,
        Cause::NoGpus => NO_SUCH_GPU,
        Cause::DriverNotLoaded => 9,
        Cause::NoLibrary => 12,
        Cause::Lost => 15,
        Cause::VersionMismatch => 18,
        Cause::Hung | Cause::Failed => OTHER,
    }
}

fn answer(arguments: &Arguments) -> Result<i32, Refusal> {
    let of_apps = arguments.query_compute_apps.is_some() || arguments.help_query_compute_apps;
    let table = if of_apps { APP_FIELDS } else { GPU_FIELDS };
    if arguments.help_query_gpu || arguments.help_query_compute_apps {
        return terminal::out(&help(table)).map(|()| 0).map_err(|error| Refusal(OTHER, format!("{error:#}")));
    }
    let names = arguments
        .query_gpu
        .iter()
        .chain(&arguments.query_compute_apps)
        .flat_map(|list| list.trim_end_matches(',').split(','));
    let fields: Result<Vec<_>, _> = names.map(|name| query::find(table, name)).collect();
    let fields = fields.map_err(|error| Refusal(BAD_ARGUMENT, error.to_string()))?;

    let ids: Vec<&str> = arguments.id.iter().flat_map(|list| list.split(',')).map(str::trim).collect();
    let sampler = Sampler::new(Root::Nobody, Selection(ids.iter().map(|&id| id.into()).collect()));
    let inventory = sampler.inventory().map_err(|failure| {
        Refusal(
            code_for(&failure),
            vramark_core::warning::DriverWarning::Unusable { cause: failure.cause, detail: failure.detail.clone() }
                .explain()
                .message(),
        )
    })?;
    let boards = choose(&sampler, inventory.boards, &ids)?;

    let path = arguments.filename.as_deref().unwrap_or(Path::new("standard output"));
    let unwritable = |code, error| Refusal(code, cannot_write(path, error).to_string());
    let mut out: Box<dyn Write> = match &arguments.filename {
        Some(path) => Box::new(File::create(path).map_err(|error| unwritable(BAD_ARGUMENT, error))?),
        None => Box::new(io::stdout()),
    };
    let wants = |word: &str| arguments.format.iter().any(|given| given == word);
    let with_units = !wants("nounits");
    let mut text = match fields.iter().map(|field| field.heading()).collect::<Vec<_>>() {
        headings if headings.is_empty() || wants("noheader") => String::new(),
        headings => headings.join(", ") + "\n",
    };
    let period =
        arguments.loop_ms.map(|ms| Nanos::millis(ms.into())).or(arguments.loop_seconds.map(|s| Nanos::secs(s.into())));
    let (start, interrupts, mut failed) = (now(), Interrupts::new(), Vec::<(u32, i32)>::new());
    loop {
        let lines = |rows: Vec<Row>| rows.iter().map(|row| line(&fields, row, with_units)).collect();
        let answers: Vec<Result<String, Failure>> = match () {
            () if arguments.list_gpus => boards.iter().map(listing).collect(),
            () if of_apps => {
                query::app_rows(&sampler, &boards, &fields).into_iter().map(|rows| rows.map(lines)).collect()
            }
            () => query::gpu_rows(&sampler, &boards, &fields)
                .into_iter()
                .map(|row| row.map(|row| lines(vec![row])))
                .collect(),
        };
        for (board, answer) in boards.iter().zip(answers) {
            match answer {
                Ok(lines) => text += &lines,
                Err(failure) if of_apps && failure.cause == Cause::Unsupported => {}
                Err(_) if failed.iter().any(|&(index, _)| index == board.index) => {}
                Err(failure) => {
                    let (label, source) =
                        (format!("GPU {}", board.index), if of_apps { Source::List } else { Source::Other });
                    terminal::complain(
                        &vramark_core::warning::DriverWarning::GpuFailed {
                            gpu: label.clone(),
                            source,
                            cause: failure.cause,
                            detail: failure.detail.clone(),
                        }
                        .explain()
                        .message(),
                    );
                    failed.push((board.index, code_for(&failure)));
                }
            }
        }
        match out.write_all(std::mem::take(&mut text).as_bytes()).and_then(|()| out.flush()) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => return Ok(0),
            written => written.map_err(|error| unwritable(OTHER, error))?,
        }
        if period
            .is_none_or(|period| interrupts.wait((now() - start).next_multiple_of(period) - (now() - start)).is_some())
        {
            return Ok(failed.first().map_or(0, |&(_, code)| code));
        }
    }
}

fn line(fields: &[&Field], row: &Row, with_units: bool) -> String {
    let print = |(field, value): (&&Field, &Result<Value, Failure>)| match value {
        Ok(Value::Text(text)) => cell(text),
        _ => field.print(value, with_units),
    };
    fields.iter().zip(row).map(print).collect::<Vec<_>>().join(", ") + "\n"
}

fn listing(board: &Board) -> Result<String, Failure> {
    let shown = |text: Option<String>| printable(&text.unwrap_or("[Unknown Error]".into()));
    let gpu = board.device.clone()?.identity();
    let mut text = format!("GPU {}: {} (UUID: {})\n", gpu.index, shown(gpu.name), shown(gpu.uuid));
    for instance in board.instances.iter().map(|instance| instance.identity()) {
        let name = shown(instance.name);
        let profile = name.rsplit_once("MIG ").map_or("", |(_, profile)| profile);
        text +=
            &format!("  MIG {profile:<11} Device {:>2}: (UUID: {})\n", instance.mig.unwrap_or(0), shown(instance.uuid));
    }
    Ok(text)
}

fn help(fields: &[Field]) -> String {
    let entry = |field: &Field| {
        let names: Vec<_> = field.names().map(|name| format!("\"{name}\"")).collect();
        let unit = if field.unit.is_empty() { String::new() } else { format!(" In {}.", field.unit) };
        format!("{}\n{}.{unit}\n", names.join(" or "), field.help)
    };
    fields.iter().map(entry).collect::<Vec<_>>().join("\n")
}

/// The GPUs that `ids` name, in that order.
fn choose(sampler: &Arc<Sampler>, boards: Vec<Board>, ids: &[&str]) -> Result<Vec<Board>, Refusal> {
    if ids.is_empty() {
        return Ok(boards);
    }
    let needed = if ids.iter().all(|id| id.len() < 4 || id.starts_with("GPU-")) { &[][..] } else { &boards };
    let keys: Vec<_> = ["pci.bus_id", "serial"].iter().flat_map(|name| query::find(GPU_FIELDS, name)).collect();
    let others = query::gpu_rows(sampler, needed, &keys);
    let named = |id: &str, at: usize| {
        let is_id = |value: &Result<Value, Failure>| match value {
            Ok(Value::Text(text)) => {
                text == id || pci_address(id).is_some_and(|address| Some(address) == pci_address(text))
            }
            _ => false,
        };
        Selection(vec![id.into()]).includes(&boards[at].identity())
            || others.get(at).into_iter().flatten().flatten().any(is_id)
    };
    let find = |&id: &&str| match (0..boards.len()).find(|&at| named(id, at)) {
        Some(at) => Ok(boards[at].clone()),
        None => Err(Refusal(NO_SUCH_GPU, format!("No devices were found for -i {id}; `vramark -L` lists them"))),
    };
    ids.iter().map(find).collect()
}

/// Device, bus and domain, from an address with or without its domain and function.
fn pci_address(text: &str) -> Option<[u32; 3]> {
    let mut parts = text.strip_suffix(".0").unwrap_or(text).rsplit(':').map(|part| u32::from_str_radix(part, 16).ok());
    Some([parts.next()??, parts.next()??, parts.next().unwrap_or(Some(0))?])
}
