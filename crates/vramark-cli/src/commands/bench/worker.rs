//! Runs one row in a fresh Python, which tells of its phases and times through a pipe while it is measured.

use std::fs;
use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Read, Write};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, bail};
use serde::Serialize;
use tempfile::TempDir;
use vramark_core::analysis::Analysis;
use vramark_core::recording::{Bench, BenchError, Header, Parameters, Record};
use vramark_core::report::layout::progress_bar;
use vramark_core::summary::Summary;
use vramark_probe::sampler::Patience;
use vramark_probe::session::{Mark, Marker, RecordingBuffer};

use super::arguments::{Device, OnnxOptions, Timing};
use super::diagnosis::{Symptoms, diagnose};
use super::rows::Model;
use crate::measure::{Measured, Outcome, Plan, measure};
use crate::terminal;
use crate::transcript::{Listener, Transcript};

macro_rules! harness {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../../../../python/vramark/_harness/", $name)))),*] };
}

/// The command carries the harness, so the user's Python needs no vramark of its own.
const HARNESS: [(&str, &str); 14] = harness![
    "__init__.py",
    "cuda.py",
    "onnx_errors.py",
    "onnx_inputs.py",
    "onnx_model.py",
    "onnx_placement.py",
    "onnx_roles.py",
    "onnx_shapes.py",
    "out_of_memory.txt",
    "problem.py",
    "pytorch.py",
    "streams.py",
    "timing.py",
    "worker.py"
];
const START: &str = "import sys
sys.version_info >= (3, 10) or sys.exit('vramark bench needs Python 3.10 or later; choose one with --python')
sys.path[:] = [sys.argv[1]] + [folder for folder in sys.path if folder]
from vramark_harness.worker import main; main()";

/// No mark is longer, and what else comes through the pipe is not kept.
const MAX_MARK_BYTES: u64 = 4 << 20;

/// One row, as its worker is told of it.
#[derive(Serialize)]
pub struct Job<'a> {
    #[serde(flatten)]
    pub model: Model<'a>,
    pub device: Device,
    pub batch: Option<u32>,
    /// A function's keywords, or an ONNX model's dimensions and threads.
    pub values: &'a Parameters,
    #[serde(flatten)]
    pub timing: &'a Timing,
    #[serde(flatten)]
    pub onnx: &'a OnnxOptions,
    /// The worker adds to these, and sends them back.
    pub facts: &'a Bench,
}

pub struct Workers {
    python: PathBuf,
    folder: TempDir,
    visible_gpus: usize,
}

impl Workers {
    pub fn new(python: PathBuf, visible_gpus: usize) -> Result<Self> {
        let folder =
            unpack_harness().context("cannot write to the temporary folder; free some space, or set TMPDIR")?;
        Ok(Self { python, folder, visible_gpus })
    }

    /// `None` if vramark was told to end before the row began.
    pub fn row(&self, job: &Job, label: &str, header: Header) -> Result<Option<Analysis>> {
        let (marks, their_marks) = io::pipe()?;
        let (their_replies, replies) = io::pipe()?;
        let (listener, output) = Listener::start()?;
        let mut command = Command::new(&self.python);
        command.args(["-c", START]).arg(self.folder.path()).env("ORT_DISABLE_TELEMETRY", "1");
        command.stdin(their_replies).stdout(their_marks).stderr(output);

        let conversation = Conversation { job: serde_json::to_string(job)?, label: label.into(), marks, replies };
        // Until the worker reports, this is all that is known of the row.
        let asked = job.facts.clone();
        let on_start = move |marker: Marker| {
            marker.mark(Mark::Record(Record::Bench(Box::new(asked))));
            // Without the thread the pipes close, and the worker fails.
            let _ = vramark_probe::spawn("vramark-marks", move || conversation.serve(&marker));
        };
        terminal::progress(&progress_bar(label, Some(0.0)));
        let patience = if job.device == Device::Cpu { Patience::Brief } else { Patience::Full };
        let outcome = measure(command, Plan { patience, on_start: Some(Box::new(on_start)), ..Plan::new(header) });
        terminal::progress(&progress_bar(label, None));
        let Measured { recording, analysis, .. } = match outcome? {
            Outcome::Measured(measured) => *measured,
            Outcome::Interrupted(_) => return Ok(None),
            Outcome::CannotRun(_) => bail!("bench needs a working Python; name one with --python"),
        };
        match self.untold_error(job, &analysis.summary, &listener.finish()) {
            None => Ok(Some(analysis)),
            Some(error) => {
                record_error(&recording, error);
                Ok(Some(recording.lock().analyse()))
            }
        }
    }

    fn untold_error(&self, job: &Job, summary: &Summary, transcript: &Transcript) -> Option<BenchError> {
        let benchmark = summary.benchmark.as_ref()?;
        diagnose(&Symptoms {
            device: job.device,
            visible_gpus: self.visible_gpus,
            is_function: job.model.function.is_some(),
            exit_code: summary.exit_code?,
            workers_error: benchmark.error.as_ref(),
            timed_calls: benchmark.runs,
            seen_on_gpu: summary.seen_on_gpu,
            output: &transcript.end(),
            lacked_memory: transcript.lacked().memory,
        })
    }
}

fn unpack_harness() -> io::Result<TempDir> {
    let folder = tempfile::Builder::new().prefix("vramark-").tempdir()?;
    let package = folder.path().join("vramark_harness");
    fs::create_dir(&package)?;
    for (name, text) in HARNESS {
        fs::write(package.join(name), text)?;
    }
    Ok(folder)
}

/// Repeats the recording's last account of the benchmark with the error, which then replaces it.
fn record_error(recording: &RecordingBuffer, error: BenchError) {
    let last = recording.lock().scan().bench.clone().unwrap_or_default();
    recording.append(&Record::Bench(Box::new(Bench { error: Some(error), ..last })));
}

/// The worker reads its job, and then waits for an empty line after each of its marks.
struct Conversation {
    job: String,
    label: String,
    marks: PipeReader,
    replies: PipeWriter,
}

impl Conversation {
    /// A worker that has died shows in its exit code, so failures to write are ignored.
    fn serve(mut self, marker: &Marker) {
        let _ = writeln!(self.replies, "{}", self.job);
        let mut marks = BufReader::new(self.marks);
        let mut line = Vec::new();
        while let Ok(1..) = (&mut marks).take(MAX_MARK_BYTES).read_until(b'\n', &mut line) {
            match serde_json::from_slice(&std::mem::take(&mut line)) {
                Ok(Mark::Progress(done)) => terminal::progress(&progress_bar(&self.label, Some(done))),
                Ok(mark) => marker.mark(mark),
                // Python's start-up files can print before the worker takes the pipe over.
                Err(_) => continue,
            }
            let _ = writeln!(self.replies);
        }
    }
}
