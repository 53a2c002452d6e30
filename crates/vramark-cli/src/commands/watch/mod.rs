//! `vramark watch`

mod live;
mod screen;

use std::io::{self, IsTerminal};
use std::sync::Arc;

use anyhow::{Result, bail};
use clap::Args;
use parking_lot::Mutex;
use vramark_core::Nanos;
use vramark_core::recording::{Header, Kind, Record, Stop};
use vramark_core::report::text;
use vramark_probe::tree::Root;
use vramark_probe::{now, os, tape};

use self::live::Live;
use self::screen::Screen;
use crate::child::Interrupts;
use crate::cli::{self, Json, Sampling};
use crate::measure::Session;
use crate::outputs::{Claims, Outputs, Stdout};
use crate::recorder::Recorder;
use crate::{exit, terminal};

#[derive(Args)]
#[command(after_help = "Press q or Ctrl-C to stop. When not on a terminal, it prints a line per GPU each second.

Examples:
  vramark watch
  vramark watch --pid 4242 --duration 10m -o server.jsonl")]
pub struct Arguments {
    #[command(flatten)]
    json: Json,
    #[command(flatten)]
    sampling: Sampling,

    /// Watch this process and its descendants, until it ends
    #[arg(long)]
    pid: Option<u32>,

    /// Stop after this long, like 30s or 10m
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    duration: Option<Nanos>,

    /// The fastest sampling. It slows by itself where the driver is slow
    #[arg(long, value_name = "TIME", default_value = "5ms", value_parser = cli::interval, allow_hyphen_values = true)]
    interval: Nanos,
}

pub fn run(Arguments { json, sampling, pid, duration, interval }: Arguments) -> Result<i32> {
    let mut claims = Claims::default();
    let outputs = Outputs::check(&json, &mut claims, Stdout::Free)?;
    let recording = sampling.output.map(|path| claims.output("--output", &path, Stdout::Taken)).transpose()?;
    let living = |pid| os::process(pid).filter(|process| !process.dead);
    let target = match pid.map(|pid| (pid, living(pid))) {
        Some((pid, None)) => bail!("--pid {pid}: there is no such process; in a container, use its number in there"),
        Some((pid, Some(process))) => Some((pid, process)),
        None => None,
    };
    let name = target.as_ref().map_or("all GPUs".into(), |(pid, process)| format!("{} ({pid})", process.name));
    let header =
        Header { name: Some(name), ..tape::header(if pid.is_some() { Kind::Attach } else { Kind::Device }, interval) };

    let interrupts = if io::stdout().is_terminal() { Interrupts::without_stopping() } else { Interrupts::new() };
    let live = Arc::new(Mutex::new(Live::new(&header)));
    let fed = live.clone();
    let root = pid.map_or(Root::Nobody, Root::Process);
    let session = Session::start(root, sampling.gpu, &header, move |record: &Record| fed.lock().observe(record))?;
    if let (Err(failure), None) = (session.sampler.inventory(), pid) {
        terminal::complain(
            &vramark_core::warning::DriverWarning::Unusable { cause: failure.cause, detail: failure.detail.clone() }
                .explain()
                .message(),
        );
        return Ok(exit::NO_GPU);
    }
    let recorder = recording.map(|path| Recorder::start(path, session.tape.clone()));

    let shown = !outputs.take_stdout();
    let capable = io::stdout().is_terminal() && std::env::var("TERM").as_deref() != Ok("dumb");
    let mut screen = if shown && capable { Some(Screen::open()?) } else { None };
    let period = if screen.is_some() { Nanos::millis(250) } else { Nanos::secs(1) };
    let start = session.subscription.start;
    let (end, mut next) = (start + duration.unwrap_or(Nanos(u64::MAX)), start);
    let ended =
        || target.as_ref().is_some_and(|(pid, first)| living(*pid).is_none_or(|now| now.started != first.started));
    while now() < end && !ended() && !screen.as_ref().is_some_and(Screen::wants_to_quit) {
        if shown && now() >= next {
            next = start + (now() - start).next_multiple_of(period);
            let view = live.lock().tick(now());
            let open = match &mut screen {
                Some(screen) => screen.draw(&view).is_ok(),
                None => terminal::offer(&view.lines())?,
            };
            if !open {
                break;
            }
        }
        if interrupts.wait((end - now()).min(Nanos::millis(25))).is_some() {
            break;
        }
    }
    let t = now();
    drop(screen);
    let survivors = ended().then(|| session.sampler.tree.lock().living(true));
    let analysis = session.finish(Stop { t, survivors, ..Stop::default() }, |time| interrupts.wait(time).is_none())?;
    let saved = [recorder.map_or(Ok(()), Recorder::finish), outputs.write(&analysis.summary)];
    if shown {
        terminal::out(&format!("\n{}", text::render(&analysis, terminal::stdout_has_color())))?;
    }
    Ok(exit::first_of(saved.iter().filter_map(|result| result.as_ref().err()).map(terminal::fail)))
}
