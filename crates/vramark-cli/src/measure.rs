//! Runs one command under a session, from its start to its analysis.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use vramark_core::Nanos;
use vramark_core::analysis::Analysis;
use vramark_core::recording::{Header, Kind, mask_secrets};
use vramark_probe::gpu::Selection;
use vramark_probe::sampler::Patience;
use vramark_probe::session::{self, CommandEnd, CommandRecording, CommandSession, Marker, RecordingBuffer};
use vramark_probe::tracing::TracerTotals;

use crate::child::Supervisor;
use crate::recorder::Recorder;
use crate::waiting::{ANALYSIS_GRACE, Ending, Interrupted, Interruptible, RECORDING_GRACE};
use crate::{exit, terminal};

pub struct Plan {
    pub header: Header,
    pub gpus: Selection,
    /// How long the command is held for a driver that is slow to start.
    pub patience: Patience,
    /// Where the recording is saved.
    pub output: Option<PathBuf>,
    /// Called once the command is running.
    pub on_start: Option<Box<dyn FnOnce(Marker)>>,
    /// Called once it has ended, with its exit code, while records can still be added.
    pub on_end: Option<Box<dyn FnOnce(Marker, i32)>>,
    /// After this long the whole tree is killed, as is whatever outlives the command.
    pub timeout: Option<Nanos>,
    /// Blocks in the command's processes become phases.
    pub takes_blocks: bool,
}

impl Plan {
    pub fn new(header: Header) -> Self {
        Self {
            header,
            gpus: Selection::default(),
            patience: Patience::Full,
            output: None,
            on_start: None,
            on_end: None,
            timeout: None,
            takes_blocks: false,
        }
    }
}

/// The header for a command whose sampling the user has no say in.
pub fn default_header() -> Header {
    session::header(Kind::Run, Nanos::millis(1))
}

pub enum Outcome {
    Measured(Box<Measured>),
    /// vramark was told to end before the command began, or before its analysis was done. This is the exit code for that.
    Interrupted(i32),
    /// The user has been told why, and this is the exit code.
    CannotRun(i32),
}

pub struct Measured {
    pub recording: RecordingBuffer,
    pub analysis: Analysis,
    pub tracer: Option<TracerTotals>,
    /// Whether the recording reached its file.
    pub saved: Result<()>,
    /// The exit code for a signal that came after the command's end.
    pub told_to_end: Option<i32>,
}

pub fn measure(mut command: Command, plan: Plan) -> Result<Outcome> {
    let supervisor = Supervisor::new();
    let mut session = match start_session(&supervisor, &mut command, &plan)? {
        Start::Recording(session) => *session,
        Start::Interrupted(code) => return Ok(Outcome::Interrupted(code)),
    };
    if plan.takes_blocks {
        session.take_blocks_of(&mut command);
    }
    let pid = match supervisor.spawn(&mut command) {
        Ok(pid) => pid,
        Err(error) => return Ok(Outcome::CannotRun(explain_failure_to_start(&command, &error))),
    };
    // It may own the far ends of pipes.
    drop(command);
    if let Some(on_start) = plan.on_start {
        on_start(session.marker());
    }
    let recorder = plan.output.map(|path| Recorder::start(path, session.recording().clone()));

    let end = supervisor.wait(pid, session.tree(), plan.timeout);
    if let Some(on_end) = plan.on_end {
        on_end(session.marker(), end.exit_code);
    }
    finish_session(&supervisor, session, end, recorder)
}

pub enum Start {
    Recording(Box<CommandSession>),
    /// With the exit code for that.
    Interrupted(i32),
}

/// It may change `command`'s environment.
pub fn start_session(supervisor: &Supervisor, command: &mut Command, plan: &Plan) -> Result<Start> {
    let waiter = Interruptible::new(&supervisor.interrupts);
    let session = CommandSession::start(command, &plan.header, plan.gpus.clone(), plan.patience, &waiter);
    if let Some(code) = waiter.exit_code().or_else(|| supervisor.interrupts.wait(Nanos::ZERO)) {
        return Ok(Start::Interrupted(code));
    }
    Ok(Start::Recording(Box::new(session?)))
}

pub fn finish_session(
    supervisor: &Supervisor,
    session: CommandSession,
    end: CommandEnd,
    recorder: Option<Recorder>,
) -> Result<Outcome> {
    let mut ending = Ending::new(&supervisor.interrupts);
    let CommandRecording { recording, tracer } = session.finish(end, |time| ending.sleep(time));
    let (analysis, saved) = match analyse_and_save(&recording, recorder, &mut ending) {
        Err(error) if error.is::<Interrupted>() => return Ok(Outcome::Interrupted(terminal::fail(&error))),
        result => result?,
    };
    Ok(Outcome::Measured(Box::new(Measured { recording, analysis, tracer, saved, told_to_end: ending.exit_code() })))
}

/// Returns the analysis, and whether the recording reached its file. That is waited for even if the analysis is not.
pub fn analyse_and_save(
    recording: &RecordingBuffer,
    recorder: Option<Recorder>,
    ending: &mut Ending,
) -> Result<(Analysis, Result<()>)> {
    let recording = recording.clone();
    let analysis = ending.wait_for(ANALYSIS_GRACE, move || Ok(recording.lock().analyse()));
    let saved = match recorder {
        Some(recorder) => ending.wait_for(RECORDING_GRACE, move || recorder.finish()),
        None => Ok(()),
    };
    let saved = saved.context("the recording is not whole");
    if let (Err(_), Err(error)) = (&analysis, &saved) {
        terminal::fail(error);
    }
    Ok((analysis.context("there is no report")?, saved))
}

/// The command's words as they may be stored and shown.
pub fn masked_words(command: &Command) -> Vec<String> {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    mask_secrets(&words.map(|word| word.to_string_lossy().into_owned()).collect::<Vec<_>>())
}

/// Returns the exit code.
fn explain_failure_to_start(command: &Command, error: &io::Error) -> i32 {
    let program = masked_words(command).into_iter().next().unwrap_or_default();
    if error.kind() != ErrorKind::NotFound {
        let remedy = "make it executable, or put its interpreter before it";
        terminal::complain(&format!("cannot run {program}: {error}; {remedy}"));
        return exit::CANNOT_EXECUTE;
    }
    let remedy = if program.contains('/') && Path::new(&program).is_file() {
        "its interpreter is missing: check its #! line"
    } else if program.contains([' ', '=']) {
        "vramark runs no shell: give the words unquoted, or use sh -c '...'"
    } else {
        "check its spelling, and PATH"
    };
    terminal::complain(&format!("cannot run {program}: command not found; {remedy}"));
    exit::NOT_FOUND
}
