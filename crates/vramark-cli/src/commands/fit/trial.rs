//! One run of the command, and what it shows.

use std::ffi::OsString;
use std::process::{Command, Stdio};
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::Serialize;
use vramark_core::analysis::{Analysis, Enforcement};
use vramark_core::recording::{Header, RefusedBy};
use vramark_core::summary::Summary;
use vramark_core::{Bytes, Nanos};
use vramark_probe::lacked::Lacked;
use vramark_probe::query;
use vramark_probe::sampler::Sampler;

use crate::child::{self, Interrupts};
use crate::measure::{self, Plan, default_header, measure};
use crate::settling::Cards;
use crate::transcript::Listener;
use crate::waiting::{Interruptible, User};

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
            && refusals.any(|refused| refused.refusal.by == RefusedBy::Driver)
    }
}

pub enum Attempt {
    Ran(Box<Trial>),
    NotStarted { exit_code: i32 },
}

pub struct TrialRunner {
    cards: Cards,
    /// The most that any trial has cost a card beyond its peak. A limit stands for a card, so this comes off it.
    unlisted_overhead: Bytes,
    interrupts: Interrupts,
}

impl TrialRunner {
    pub fn new(sampler: Arc<Sampler>) -> Self {
        let idle = query::status(&sampler, &User).gpus;
        let cards = Cards::new(sampler, &Vec::from_iter(&idle));
        Self { cards, unlisted_overhead: Bytes::ZERO, interrupts: Interrupts::new() }
    }

    pub fn run(
        &mut self,
        words: &[OsString],
        limit: Option<Bytes>,
        value: Option<u64>,
        timeout: Nanos,
    ) -> Result<Attempt> {
        let waiter = Interruptible::new(&self.interrupts);
        self.cards.settle(&waiter);
        if let Some(exit_code) = waiter.exit_code() {
            return Ok(Attempt::NotStarted { exit_code });
        }
        let (listener, output) = Listener::start()?;
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
        let limit_bytes = limit.map(|limit| limit - self.unlisted_overhead);
        let header = Header { traced: true, limit_bytes, ..default_header() };
        let measured = match measure(command, Plan { timeout: Some(timeout), ..Plan::new(header) })? {
            measure::Outcome::Measured(measured) => *measured,
            measure::Outcome::Interrupted(exit_code) | measure::Outcome::CannotRun(exit_code) => {
                return Ok(Attempt::NotStarted { exit_code });
            }
        };
        let tracer = measured.tracer.context("it was not traced")?;
        let Analysis { summary, enforcement, unlisted_overhead, .. } = measured.analysis;
        self.unlisted_overhead = self.unlisted_overhead.max(unlisted_overhead);
        let transcript = listener.finish();
        let refused = tracer.went_without || summary.gpus.iter().any(|gpu| !gpu.refusals.is_empty());
        let seconds = summary.seconds.unwrap_or_default();
        Ok(Attempt::Ran(Box::new(Trial {
            limit_bytes: limit,
            value,
            outcome: outcome(&summary, enforcement, refused, transcript.lacked(), timeout),
            exit_code: summary.exit_code,
            seconds,
            peak_bytes: summary.peak_bytes,
            host_peak_bytes: summary.host_peak_bytes,
            summary,
            enforcement,
            refused,
            went_without: tracer.went_without,
            own_seconds: (Nanos::from_seconds(seconds) - tracer.time_paused).seconds(),
            output: transcript.end(),
        })))
    }
}

fn outcome(summary: &Summary, enforcement: Enforcement, refused: bool, lacked: Lacked, timeout: Nanos) -> Outcome {
    let allocated =
        summary.gpus.iter().any(|gpu| gpu.traced_peak_bytes.max(gpu.managed_peak_bytes) > Some(Bytes::ZERO));
    match summary.exit_code {
        _ if child::told_to_end().is_some() => Outcome::Interrupted,
        // Refused everything, it has carried on without the GPU.
        Some(0) if refused && !allocated => Outcome::OutOfMemory,
        // A limit with a loophole voids only a success. A context exists for a moment even if it is then refused.
        Some(code) if refused && code != 0 => Outcome::OutOfMemory,
        _ if enforcement == Enforcement::Escaped => Outcome::NotEnforced,
        // Its context grew past the limit, where a card of that size would have failed it.
        _ if enforcement != Enforcement::Kept => Outcome::OutOfMemory,
        Some(0) if !summary.seen_on_gpu => Outcome::NoGpu,
        Some(0) => Outcome::Fits,
        _ if lacked.gpu_memory => Outcome::OutOfMemory,
        _ if summary.seconds >= Some(timeout.seconds()) => Outcome::TimedOut,
        _ => Outcome::Failed,
    }
}
