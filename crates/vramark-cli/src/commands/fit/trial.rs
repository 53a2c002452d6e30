//! One run of the command, and what it shows.

use std::ffi::OsString;
use std::process::{Command, Stdio};
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::Serialize;
use vramark_core::analysis::{Analysis, Enforcement};
use vramark_core::recording::{BARE_CARD, Header, Kind, RefusedBy};
use vramark_core::summary::Summary;
use vramark_core::{Bytes, Nanos};
use vramark_probe::sampler::Sampler;
use vramark_probe::{now, query, tape};

use crate::child::{self, Interrupts};
use crate::measure::{self, Plan, measure};
use crate::transcript::Listener;

const SETTLING: Nanos = Nanos::secs(3);

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Fits,
    OutOfMemory,
    Failed,
    TimedOut,
    NotEnforced,
    NoGpu,
    Interrupted,
}

#[derive(Serialize)]
pub struct Trial {
    pub limit_bytes: Option<Bytes>,
    pub value: Option<u64>,
    pub outcome: Outcome,
    pub exit_code: Option<i32>,
    pub seconds: f64,
    pub peak_bytes: Option<Bytes>,
    pub host_peak_bytes: Option<Bytes>,
    #[serde(skip)]
    pub summary: Summary,
    #[serde(skip)]
    pub enforcement: Enforcement,
    /// Whether it was refused memory, and whether it never got that afterwards.
    #[serde(skip)]
    pub refused: bool,
    #[serde(skip)]
    pub went_without: bool,
    /// Its time, less the tracer's pauses.
    #[serde(skip)]
    pub own_seconds: f64,
    /// The end of what the command printed.
    #[serde(skip)]
    pub output: String,
}

impl Trial {
    /// Whether it failed since the real card ran out before the limit did.
    pub fn lacked_room(&self) -> bool {
        let mut refusals = self.summary.gpus.iter().flat_map(|gpu| &gpu.refusals);
        self.limit_bytes.is_some()
            && self.outcome == Outcome::OutOfMemory
            && refusals.any(|refusal| refusal.by == RefusedBy::Driver)
    }
}

pub struct Bench {
    pub sampler: Arc<Sampler>,
    /// What the cards held before the first trial.
    idle: Vec<Option<Bytes>>,
    interrupts: Interrupts,
}

fn used(sampler: &Arc<Sampler>) -> Vec<Option<Bytes>> {
    query::status(sampler).gpus.iter().map(|gpu| gpu.used_bytes).collect()
}

impl Bench {
    pub fn new(sampler: Arc<Sampler>) -> Self {
        Self { idle: used(&sampler), sampler, interrupts: Interrupts::new() }
    }

    /// Waits for the last trial's memory to leave the cards. Returns the exit code if vramark was told to end.
    fn settle(&mut self) -> Option<i32> {
        let deadline = now() + SETTLING;
        loop {
            let cards = used(&self.sampler);
            if now() > deadline
                || cards.iter().zip(&self.idle).all(|(now, idle)| *now <= idle.map(|idle| idle + BARE_CARD))
            {
                self.idle = cards;
                return None;
            } else if let Some(code) = self.interrupts.wait(Nanos::millis(100)) {
                return Some(code);
            }
        }
    }

    /// The error is the exit code of a command that was not started.
    pub fn run(
        &mut self,
        words: &[OsString],
        limit: Option<Bytes>,
        value: Option<u64>,
        timeout: Nanos,
    ) -> Result<Result<Trial, i32>> {
        if let Some(code) = self.settle() {
            return Ok(Err(code));
        }
        let (listener, output) = Listener::start()?;
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
        let header = Header { traced: true, limit_bytes: limit, ..tape::header(Kind::Run, Nanos::millis(1)) };
        let (analysis, tracer) = match measure(command, Plan { timeout: Some(timeout), ..Plan::new(header) })? {
            measure::Outcome::NotStarted(code) => return Ok(Err(code)),
            measure::Outcome::Measured { analysis, tracer, .. } => (analysis, tracer.context("it was not traced")?),
        };
        let Analysis { summary, enforcement, .. } = *analysis;
        let transcript = listener.finish();

        let went_without = tracer.went_without();
        let refused = went_without || summary.gpus.iter().any(|gpu| !gpu.refusals.is_empty());
        let allocated =
            summary.gpus.iter().any(|gpu| gpu.traced_peak_bytes.max(gpu.managed_peak_bytes) > Some(Bytes::ZERO));
        let outcome = match summary.exit_code {
            _ if child::told_to_end() => Outcome::Interrupted,
            // Refused everything, it has carried on without the GPU.
            Some(0) if refused && !allocated => Outcome::OutOfMemory,
            // A limit with a loophole voids only a success. A context exists for a moment even if it is then refused.
            Some(code) if refused && code != 0 => Outcome::OutOfMemory,
            _ if enforcement == Enforcement::Escaped => Outcome::NotEnforced,
            // Its context grew past the limit, where a card of that size would have failed it.
            _ if enforcement != Enforcement::Kept => Outcome::OutOfMemory,
            Some(0) if !summary.seen_on_gpu => Outcome::NoGpu,
            Some(0) => Outcome::Fits,
            _ if transcript.lacked().gpu_memory => Outcome::OutOfMemory,
            _ if summary.seconds >= Some(timeout.seconds()) => Outcome::TimedOut,
            _ => Outcome::Failed,
        };
        let Summary { exit_code, seconds, peak_bytes, host_peak_bytes, .. } = summary;
        Ok(Ok(Trial {
            limit_bytes: limit,
            value,
            outcome,
            exit_code,
            seconds: seconds.unwrap_or_default(),
            peak_bytes,
            host_peak_bytes,
            summary,
            enforcement,
            refused,
            went_without,
            own_seconds: (Nanos::from_seconds(seconds.unwrap_or_default()) - tracer.paused()).seconds(),
            output: transcript.end(),
        }))
    }
}
