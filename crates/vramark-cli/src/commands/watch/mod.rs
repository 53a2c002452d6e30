//! `vramark watch`

mod alerts;
mod live;
mod origins;
mod screen;

use std::io::{self, IsTerminal};
use std::sync::Arc;

use anyhow::{Result, bail};
use clap::Args;
use parking_lot::Mutex;
use vramark_core::Nanos;
use vramark_core::recording::{Header, Kind, Record, Stop};
use vramark_core::report::{build, render};
use vramark_probe::gpu::Selection;
use vramark_probe::sampler::Sampler;
use vramark_probe::session::{self, Session};
use vramark_probe::tree::Root;
use vramark_probe::{now, os};

use self::alerts::Alerts;
use self::live::Live;
use self::origins::Introductions;
use self::screen::Screen;
use crate::child::Interrupts;
use crate::measure::analyse_and_save;
use crate::options::{self, Budget, FailOnLeak, Forms, Sampling};
use crate::outputs::{Claims, Outputs, Stdout};
use crate::recorder::Recorder;
use crate::waiting::{Ending, Interruptible};
use crate::{exit, terminal};

#[derive(Args)]
#[command(after_help = "Press q or Ctrl-C to stop. When not on a terminal, it prints a line per GPU each second.

Examples:
  vramark watch
  vramark watch --pid 4242 --duration 10m -o server.jsonl
  vramark watch --pid 4242 --duration 8h --fail-on-leak --html night.html")]
pub struct Arguments {
    #[command(flatten)]
    forms: Forms,
    #[command(flatten)]
    sampling: Sampling,
    #[command(flatten)]
    budget: Budget,
    #[command(flatten)]
    leaks: FailOnLeak,

    /// Watch this process and its descendants, until it ends
    #[arg(long)]
    pid: Option<u32>,

    /// Stop after this long, like 30s or 10m
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    duration: Option<Nanos>,

    /// The fastest sampling. It slows by itself where the driver is slow
    #[arg(long, value_name = "TIME", default_value = "5ms", value_parser = options::interval, allow_hyphen_values = true)]
    interval: Nanos,
}

/// How often the view is drawn on a terminal, and printed elsewhere.
const SCREEN_PERIOD: Nanos = Nanos::millis(250);
const LINES_PERIOD: Nanos = Nanos::secs(1);
/// How soon a key or the end of the process is noticed.
const POLL_PERIOD: Nanos = Nanos::millis(25);

/// The process that is watched.
struct Target {
    pid: u32,
    process: os::Process,
}

impl Target {
    fn find(pid: u32) -> Result<Self> {
        match os::process(pid) {
            Some(process) if !process.dead => Ok(Self { pid, process }),
            _ => bail!("--pid {pid}: there is no such process; in a container, use its number in there"),
        }
    }

    fn has_ended(&self) -> bool {
        os::process(self.pid).is_none_or(|now| now.dead || now.started != self.process.started)
    }
}

pub fn run(Arguments { forms, sampling, budget, leaks, pid, duration, interval }: Arguments) -> Result<i32> {
    let mut claims = Claims::default();
    let outputs = Outputs::check_all(&forms, &mut claims, Stdout::Free)?;
    let output = sampling.output.map(|path| claims.recording(&path)).transpose()?;
    let target = pid.map(Target::find).transpose()?;
    let (kind, name) = match &target {
        Some(Target { pid, process }) => (Kind::Attach, format!("{} ({pid})", process.name)),
        None => (Kind::Device, "all GPUs".into()),
    };
    let header = Header { name: Some(name), budget_bytes: budget.budget, ..session::header(kind, interval) };

    let interrupts = if io::stdout().is_terminal() { Interrupts::without_stopping() } else { Interrupts::new() };
    let sampler = Sampler::new(pid.map_or(Root::Nobody, Root::Process), Selection(sampling.gpu));
    let waiter = Interruptible::new(&interrupts);
    let inventory = sampler.inventory(&waiter);
    if let Some(code) = waiter.exit_code() {
        return Ok(code);
    }
    sampler.check_selection()?;
    if target.is_none()
        && let Err(failure) = inventory
    {
        terminal::complain(&failure.of_driver().message());
        return Ok(exit::NO_GPU);
    }
    let live = Arc::new(Mutex::new(Live::new(&header)));
    let observer = live.clone();
    let session = Session::start(&sampler, &header, move |record: &Record| observer.lock().observe(record));
    let recorder = output.map(|output| Recorder::start(output.path, session.recording().clone()));

    let shown = !outputs.take_stdout();
    let has_screen = io::stdout().is_terminal() && std::env::var("TERM").as_deref() != Ok("dumb");
    let mut screen = if shown && has_screen { Some(Screen::open()?) } else { None };
    let period = if screen.is_some() { SCREEN_PERIOD } else { LINES_PERIOD };
    let start = session.started_at();
    let end = start + duration.unwrap_or(Nanos(u64::MAX));
    let has_target_ended = || target.as_ref().is_some_and(Target::has_ended);
    let mut next_view_at = start;
    let mut alerts = Alerts::default();
    let mut introductions = Introductions::default();
    while now() < end && !has_target_ended() && !screen.as_ref().is_some_and(Screen::wants_to_quit) {
        if shown && now() >= next_view_at {
            next_view_at = start + (now() - start).next_multiple_of(period);
            let view = live.lock().tick(now());
            alerts.look_if_due(session.recording());
            let is_still_read = match &mut screen {
                Some(screen) => screen.draw(&view, alerts.current()).is_ok(),
                None => terminal::offer(&view.lines(&mut introductions, &alerts.take_news()))?,
            };
            if !is_still_read {
                break;
            }
        }
        if interrupts.wait((end - now()).min(POLL_PERIOD)).is_some() {
            break;
        }
    }
    let t = now();
    drop(screen);

    let mut ending = Ending::new(&interrupts);
    let survivors = has_target_ended().then(|| session.survivors(|time| ending.sleep(time)));
    let recording = session.finish(Stop { t, survivors, ..Stop::default() }, |time| ending.sleep(time));
    let (analysis, saved) = analyse_and_save(&recording, recorder, &mut ending)?;
    let told_to_end = ending.exit_code();
    drop(interrupts);

    let summary = &analysis.summary;
    let report = build::run(&analysis);
    let written = [saved, outputs.write_all(summary, &report)];
    if shown {
        terminal::show(&format!("\n{}", render::terminal(&report)))?;
    }
    let mut codes = vec![exit::for_summary(summary), exit::for_leaks(summary, leaks)];
    codes.extend(written.iter().filter_map(|result| result.as_ref().err()).map(terminal::fail));
    Ok(told_to_end.unwrap_or(exit::first_of(codes)))
}
