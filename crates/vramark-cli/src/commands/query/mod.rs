//! `vramark query`: nvidia-smi's query interface, with its flags, its output and its exit codes.

mod arguments;
mod choice;
mod lines;

use std::ffi::OsString;
use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::sync::Arc;

use vramark_core::recording::{Cause, Source};
use vramark_core::words::gpu_label;
use vramark_probe::gpu::{Failure, Selection};
use vramark_probe::query::{self, APP_FIELDS, Field, GPU_FIELDS, Row};
use vramark_probe::sampler::{Board, LaterTick, Patience, Sampler, Waiter};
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
        Ok(arguments) => answer(&arguments).unwrap_or_else(|error| {
            terminal::complain(&error.message);
            error.exit_code
        }),
        Err(error) => {
            let _ = error.print();
            if error.use_stderr() { BAD_ARGUMENT } else { 0 }
        }
    }
}

fn answer(arguments: &Arguments) -> Result<i32, QueryError> {
    let table = if arguments.is_about_processes() { APP_FIELDS } else { GPU_FIELDS };
    if arguments.help_query_gpu || arguments.help_query_compute_apps {
        terminal::out(&lines::help(table)).map_err(|error| QueryError::new(OTHER, format!("{error:#}")))?;
        return Ok(0);
    }
    let mut query = Query::prepare(arguments, table)?;
    let path = arguments.filename.as_deref().unwrap_or(Path::new("standard output"));
    let unwritable = |exit_code, error| QueryError::new(exit_code, cannot_write(path, error));
    let mut out: Box<dyn Write> = match &arguments.filename {
        Some(path) => Box::new(output::create(path).map_err(|error| unwritable(BAD_ARGUMENT, error))?),
        None => Box::new(io::stdout()),
    };
    let has_heading = !arguments.list_gpus && !arguments.format.contains(&FormatWord::NoHeader);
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
    boards: Vec<Board>,
    fields: Vec<&'static Field>,
    /// The failures that the user has been told of, each with its GPU's index.
    told: Vec<(u32, Cause)>,
    /// A GPU that is only late is not among these failures, since it may answer yet.
    first_failure: Option<Failure>,
    has_late_gpu: bool,
}

impl<'a> Query<'a> {
    fn prepare(arguments: &'a Arguments, table: &'static [Field]) -> Result<Self, QueryError> {
        let fields: Result<_, _> = arguments.field_names().iter().map(|name| query::find(table, name)).collect();
        let fields = fields.map_err(|error| QueryError::new(BAD_ARGUMENT, error))?;
        let ids = arguments.ids();
        let sampler = Sampler::new(Root::Nobody, Selection(ids.iter().map(|&id| id.into()).collect()));
        let inventory = sampler
            .inventory(&User)
            .map_err(|failure| QueryError::new(code_for(&failure), failure.of_driver().message()))?;
        let boards = choice::choose(&sampler, inventory.boards, &ids).map_err(|id| {
            QueryError::new(NO_SUCH_GPU, format!("No devices were found for -i {id}; `vramark -L` lists them"))
        })?;
        Ok(Self { arguments, sampler, boards, fields, told: Vec::new(), first_failure: None, has_late_gpu: false })
    }

    /// The lines of the GPUs that answer. It complains of each of the others, once.
    fn ask(&mut self, waiter: &dyn Waiter) -> String {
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
        let line = |row: &Row| lines::row(&self.fields, row, with_units);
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
