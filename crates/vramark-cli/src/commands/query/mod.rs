//! `vramark query`: nvidia-smi's query interface, with its flags, its output and its exit codes.

mod arguments;
mod choice;
mod lines;
pub mod link;
mod table;

use std::ffi::OsString;
use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::sync::Arc;

use vramark_core::recording::{Cause, Source};
use vramark_core::words::gpu_label;
use vramark_probe::gpu::{Failure, Selection};
use vramark_probe::query::{self, Field, Row};
use vramark_probe::sampler::{Board, Inventory, LaterTick, Patience, Sampler, Waiter};
use vramark_probe::tree::Root;
use vramark_probe::{now, output};

pub use self::arguments::{Arguments, recognise};
use self::arguments::{FormatWord, setter_among};
use crate::child::Interrupts;
use crate::outputs::cannot_write;
use crate::terminal;
use crate::waiting::User;

const BAD_ARGUMENT: i32 = 2;
const NO_SUCH_GPU: i32 = 6;
const OTHER: i32 = 255;

/// nvidia-smi's exit code for a failure.
fn code_for(failure: &Failure) -> i32 {
    match failure.cause {
        Cause::Unsupported => 3,
        Cause::NoPermission => 4,
        Cause::NoGpus => NO_SUCH_GPU,
        Cause::DriverNotLoaded => 9,
        Cause::NoLibrary => 12,
        Cause::Lost => 15,
        Cause::VersionMismatch => 18,
        Cause::Slow | Cause::Hung | Cause::Failed => OTHER,
    }
}

struct QueryError {
    exit_code: i32,
    message: String,
}

impl QueryError {
    fn new(exit_code: i32, message: impl ToString) -> Self {
        Self { exit_code, message: message.to_string() }
    }
}

pub fn run(words: &[OsString]) -> i32 {
    if let Some(flag) = setter_among(words) {
        terminal::complain(&format!(
            "{flag} changes a GPU's settings, which vramark never does; use NVIDIA's nvidia-smi"
        ));
        return BAD_ARGUMENT;
    }
    match Arguments::of(words) {
        Ok(arguments) => answer_or_complain(&arguments),
        Err(error) => print_usage(&error),
    }
}

fn print_usage(error: &clap::Error) -> i32 {
    let _ = error.print();
    if error.use_stderr() { BAD_ARGUMENT } else { 0 }
}

fn answer_or_complain(arguments: &Arguments) -> i32 {
    answer(arguments).unwrap_or_else(|error| {
        terminal::complain(&error.message);
        error.exit_code
    })
}

fn answer(arguments: &Arguments) -> Result<i32, QueryError> {
    if arguments.asks_for_help() {
        let help = lines::help(arguments.known_fields());
        terminal::out(&help).map_err(|error| QueryError::new(OTHER, format!("{error:#}")))?;
        return Ok(0);
    }
    let mut query = Query::prepare(arguments)?;
    let path = arguments.filename.as_deref().unwrap_or(Path::new("standard output"));
    let unwritable = |exit_code, error| QueryError::new(exit_code, cannot_write(path, error));
    let mut out: Box<dyn Write> = match &arguments.filename {
        Some(path) => Box::new(output::create(path).map_err(|error| unwritable(BAD_ARGUMENT, error))?),
        None => Box::new(io::stdout()),
    };
    let has_heading = !arguments.field_names().is_empty() && !arguments.format.contains(&FormatWord::NoHeader);
    let mut text = if has_heading { lines::heading(&query.fields) } else { String::new() };
    let start = now();
    text += &query.ask(&User);
    let interrupts = Interrupts::new();
    loop {
        match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
            Ok(()) => {}
            Err(error) if error.kind() == ErrorKind::BrokenPipe => return Ok(0),
            Err(error) => return Err(unwritable(OTHER, error)),
        }
        let Some(period) = arguments.period() else { break };
        let elapsed = now() - start;
        if interrupts.wait(elapsed.next_multiple_of(period) - elapsed).is_some() {
            break;
        }
        text = query.ask(&LaterTick);
    }
    Ok(query.exit_code())
}

struct Query<'a> {
    arguments: &'a Arguments,
    sampler: Arc<Sampler>,
    inventory: Inventory,
    /// Those that were asked about.
    boards: Vec<Board>,
    fields: Vec<&'static Field>,
    /// The failures that the user has been told of, each with its GPU's index.
    told: Vec<(u32, Cause)>,
    /// A GPU that is only late is not among these failures, since it may answer yet.
    first_failure: Option<Failure>,
    has_late_gpu: bool,
}

impl<'a> Query<'a> {
    fn prepare(arguments: &'a Arguments) -> Result<Self, QueryError> {
        let names = if arguments.asks_for_the_table() { table::FIELDS.into() } else { arguments.field_names() };
        let fields: Result<_, _> = names.iter().map(|name| query::find(arguments.known_fields(), name)).collect();
        let fields = fields.map_err(|error| QueryError::new(BAD_ARGUMENT, error))?;
        let ids = arguments.ids();
        let sampler = Sampler::new(Root::Nobody, Selection(ids.iter().map(|&id| id.into()).collect()));
        let inventory = sampler
            .inventory(&User)
            .map_err(|failure| QueryError::new(code_for(&failure), failure.of_driver().message()))?;
        let boards = choice::choose(&sampler, inventory.boards.clone(), &ids).map_err(|id| {
            QueryError::new(NO_SUCH_GPU, format!("No devices were found for -i {id}; `vramark -L` lists them"))
        })?;
        Ok(Self {
            arguments,
            sampler,
            inventory,
            boards,
            fields,
            told: Vec::new(),
            first_failure: None,
            has_late_gpu: false,
        })
    }

    fn ask(&mut self, waiter: &dyn Waiter) -> String {
        let lines = self.lines_of_those_that_answer(waiter);
        if !self.arguments.asks_for_the_table() {
            return lines;
        }
        let mut gpus = query::status(&self.sampler, waiter).gpus;
        gpus.retain(|gpu| self.boards.iter().any(|board| board.index == gpu.index));
        table::heading(&self.inventory) + &lines + &table::processes(&gpus)
    }

    /// It complains of each of the other GPUs, once.
    fn lines_of_those_that_answer(&mut self, waiter: &dyn Waiter) -> String {
        let is_about_processes = self.arguments.is_about_processes();
        let source = if is_about_processes { Source::List } else { Source::Other };
        let mut text = String::new();
        self.has_late_gpu = false;
        for (board, answer) in self.boards.iter().zip(self.lines_of_each_board(waiter)) {
            let failure = match answer {
                Ok(lines) => {
                    text += &lines;
                    continue;
                }
                Err(failure) if is_about_processes && failure.cause == Cause::Unsupported => continue,
                Err(failure) => failure,
            };
            let gpu = gpu_label(board.index, None, None);
            let complaint = if failure.cause == Cause::Hung && waiter.patience_with_questions() == Patience::Tick {
                self.has_late_gpu = true;
                format!("{gpu} is slow to answer, and has no rows until it does.")
            } else {
                self.first_failure.get_or_insert(failure.clone());
                failure.of_gpu(gpu, source).message()
            };
            if !self.told.contains(&(board.index, failure.cause)) {
                terminal::complain(&complaint);
                self.told.push((board.index, failure.cause));
            }
        }
        text
    }

    fn exit_code(&self) -> i32 {
        match &self.first_failure {
            Some(failure) => code_for(failure),
            None if self.has_late_gpu => OTHER,
            None => 0,
        }
    }

    fn lines_of_each_board(&self, waiter: &dyn Waiter) -> Vec<Result<String, Failure>> {
        let with_units = !self.arguments.format.contains(&FormatWord::NoUnits);
        let line = |row: &Row| {
            if self.arguments.asks_for_the_table() {
                table::gpu(&self.fields, row)
            } else {
                lines::row(&self.fields, row, with_units)
            }
        };
        if self.arguments.list_gpus {
            self.boards.iter().map(lines::listing).collect()
        } else if self.arguments.is_about_processes() {
            let each = query::app_rows(&self.sampler, waiter, &self.boards, &self.fields);
            each.into_iter().map(|rows| Ok(rows?.iter().map(line).collect())).collect()
        } else {
            let each = query::gpu_rows(&self.sampler, waiter, &self.boards, &self.fields);
            each.into_iter().map(|row| Ok(line(&row?))).collect()
        }
    }
}
