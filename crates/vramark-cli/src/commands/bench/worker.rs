//! Runs one row in a fresh Python, which tells of its phases and times through a pipe while it is measured.

use std::fs;
use std::io::{self, BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::Command;
use std::sync::Weak;

use anyhow::{Context, Result};
use tempfile::TempDir;
use vramark_core::analysis::Analysis;
use vramark_core::recording::{Bench, BenchError, BenchErrorCode, Header, Record};
use vramark_core::report::layout::progress_bar;
use vramark_core::summary::Summary;
use vramark_probe::marks::Mark;
use vramark_probe::sampler::Tap;
use vramark_probe::tracing::Tracer;

use super::Job;
use crate::measure::{Outcome, Plan, measure};
use crate::terminal;
use crate::transcript::{Listener, Transcript};

macro_rules! harness {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../../../../python/vramark/_harness/", $name)))),*] };
}

/// The command carries the harness, so the user's Python needs no vramark of its own.
const HARNESS: [(&str, &str); 10] = harness![
    "__init__.py",
    "cuda.py",
    "onnx_errors.py",
    "onnx_inputs.py",
    "onnx_model.py",
    "out_of_memory.txt",
    "problem.py",
    "pytorch.py",
    "timing.py",
    "worker.py"
];
const START: &str = "import sys
sys.version_info >= (3, 10) or sys.exit('vramark bench needs Python 3.10 or later; choose one with --python')
sys.path[:] = [sys.argv[1]] + [folder for folder in sys.path if folder]
from vramark_harness.worker import main; main()";

pub struct Workers {
    python: PathBuf,
    folder: TempDir,
}

impl Workers {
    pub fn new(python: PathBuf) -> Result<Self> {
        let unpack = || {
            let folder = tempfile::Builder::new().prefix("vramark-").tempdir()?;
            let package = folder.path().join("vramark_harness");
            fs::create_dir(&package)?;
            HARNESS.iter().try_for_each(|(name, text)| fs::write(package.join(name), text)).map(|()| folder)
        };
        Ok(Self {
            python,
            folder: unpack().context("cannot write to the temporary folder; free some space, or set TMPDIR")?,
        })
    }

    /// `None` if vramark was told to end before the row began.
    pub fn row(&self, job: &Job, header: Header) -> Result<Option<Analysis>> {
        let ((marks, their_marks), (their_replies, mut replies)) = (io::pipe()?, io::pipe()?);
        let (listener, output) = Listener::start()?;
        let mut command = Command::new(&self.python);
        command.args(["-c", START]).arg(self.folder.path()).env("ORT_DISABLE_TELEMETRY", "1");
        command.stdin(their_replies).stdout(their_marks).stderr(output);

        let label = format!("{} {} {}", header.name.as_deref().unwrap_or_default(), job.device, job.batch.unwrap_or(1));
        let (text, shown) = (serde_json::to_string(job)? + "\n", label.clone());
        // Until the worker reports, this is all that is known of the row.
        let batch = job.batch.unwrap_or(1).into();
        let bench =
            Bench { device: Some(job.device.into()), batch, clock: job.settings.clock.clone(), ..Bench::default() };
        let serve = move |tap: Tap, tracer: Weak<Tracer>| {
            tap.write(&Record::Bench(Box::new(bench)));
            let _ = vramark_probe::spawn("vramark-marks", move || {
                let _ = replies.write_all(text.as_bytes());
                for line in BufReader::new(marks).lines().map_while(Result::ok) {
                    match serde_json::from_str(&line) {
                        Ok(Mark::Progress(done)) => terminal::progress(&progress_bar(&shown, Some(done))),
                        Ok(mark) => {
                            tracer.upgrade().inspect(|tracer| tracer.poll(&tap));
                            mark.apply(&tap);
                        }
                        // Python's start-up files can print before the worker takes the pipe over.
                        Err(_) => continue,
                    }
                    let _ = replies.write_all(b"\n");
                }
            });
        };
        terminal::progress(&progress_bar(&label, Some(0.0)));
        let outcome = measure(command, Plan { on_start: Some(Box::new(serve)), ..Plan::new(header) });
        terminal::progress(&progress_bar(&label, None));
        let mut analysis = match outcome? {
            Outcome::Measured { analysis, .. } => *analysis,
            Outcome::NotStarted(129..) => return Ok(None),
            Outcome::NotStarted(_) => anyhow::bail!("bench needs a working Python; name one with --python"),
        };
        analysis.summary.command = None;
        diagnose(&mut analysis.summary, job, &listener.finish());
        Ok(Some(analysis))
    }
}

/// The last few lines that say anything, each after a line break.
fn last_words(said: &str) -> String {
    let lines: Vec<&str> = said.lines().filter(|line| !line.trim().is_empty()).collect();
    let end_of = |line: &str| line.chars().skip(line.chars().count().saturating_sub(600)).collect::<String>();
    lines[lines.len().saturating_sub(3)..].iter().map(|line| format!("\n{}", end_of(line))).collect()
}

/// Adds the failures that the worker could not tell of itself.
fn diagnose(summary: &mut Summary, job: &Job, transcript: &Transcript) {
    let last_words = last_words(&transcript.end());
    let (on_cuda, has_gpu) =
        (job.device != "cpu", job.visible > job.device.strip_prefix("cuda:").and_then(|n| n.parse().ok()).unwrap_or(0));
    let Some(bench) = &mut summary.benchmark else { return };
    let (code, message) = match (summary.exit_code.unwrap_or(0), &bench.error) {
        (_, Some(error)) if error.code == BenchErrorCode::Crashed && on_cuda && !has_gpu => (
            BenchErrorCode::CpuFallback,
            format!("CUDA shows no such GPU here; run `vramark doctor`. {}", error.message),
        ),
        (130, _) | (_, Some(_)) => return,
        (0, None) if bench.runs == 0 => {
            (BenchErrorCode::Crashed, format!("the process ended before it had timed anything{last_words}"))
        }
        (0, None) if on_cuda && job.function.is_some() && !(summary.seen_on_gpu && has_gpu) => (
            BenchErrorCode::CpuFallback,
            format!("it was asked for {} and was not seen on that GPU; check that it uses its device", job.device),
        ),
        (0, None) => return,
        (137, None) => {
            (BenchErrorCode::Crashed, format!("it was killed, as happens when the host runs out of memory{last_words}"))
        }
        (code, None) if transcript.lacked().memory => {
            (BenchErrorCode::OutOfMemory, format!("it ended with {code}{last_words}"))
        }
        (code @ 129..=192, None) if cfg!(unix) => {
            (BenchErrorCode::Crashed, format!("it died of signal {}{last_words}", code - 128))
        }
        (code, None) => (BenchErrorCode::Crashed, format!("it ended with exit code {code}{last_words}")),
    };
    bench.error = Some(BenchError { code, message });
}
