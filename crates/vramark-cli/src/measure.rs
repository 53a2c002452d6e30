//! Measures one command from start to end.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Weak};

use anyhow::{Context, Result, bail};
use parking_lot::Mutex;
use vramark_core::Nanos;
use vramark_core::analysis::{Analysis, Scan};
use vramark_core::recording::{Header, Kind, Record, Stop, mask_secrets};
use vramark_probe::gpu::Selection;
use vramark_probe::sampler::{Board, Edge, Inventory, Sampler, Sink, Subscription, Tap};
use vramark_probe::tape::Tape;
use vramark_probe::tracing::Tracer;
use vramark_probe::tree::Root;
use vramark_probe::{channel, now};

use crate::child::Supervisor;
use crate::recorder::Recorder;
use crate::{exit, terminal};

/// How long a dead process's memory is given to leave.
const SETTLING: Nanos = Nanos::secs(3);

pub type OnStart = Box<dyn FnOnce(Tap, Weak<Tracer>)>;

pub struct Plan {
    pub header: Header,
    pub gpus: Vec<String>,
    pub recording: Option<PathBuf>,
    /// Called once the command is running.
    pub on_start: Option<OnStart>,
    /// After this long the whole tree is killed, as is whatever outlives the command.
    pub timeout: Option<Nanos>,
    /// Blocks in the command's processes become phases.
    pub takes_blocks: bool,
}

impl Plan {
    pub fn new(header: Header) -> Self {
        Self { header, gpus: Vec::new(), recording: None, on_start: None, timeout: None, takes_blocks: false }
    }
}

pub enum Outcome {
    /// The user has been told why, and this is the exit code.
    NotStarted(i32),
    Measured {
        tracer: Option<Arc<Tracer>>,
        analysis: Box<Analysis>,
        recorded: Result<()>,
    },
}

/// A recording under way.
pub struct Session {
    pub sampler: Arc<Sampler>,
    pub subscription: Subscription,
    pub tape: Tape,
    kind: Kind,
    survey: Arc<Mutex<Scan>>,
}

impl Session {
    pub fn start(root: Root, gpus: Vec<String>, header: &Header, mut also: impl Sink + 'static) -> Result<Self> {
        let selection = Selection(gpus);
        let sampler = Sampler::new(root, selection.clone());
        if let Ok(Inventory { boards, count, .. }) = sampler.inventory() {
            let instances = boards.iter().flat_map(|board| &board.instances).map(|instance| instance.identity());
            let found: Vec<_> = boards.iter().map(Board::identity).chain(instances).collect();
            if let Some(choice) = selection.unmatched(&found) {
                bail!("--gpu {choice}: there is no such GPU among the {count} here; `vramark` lists them");
            }
        }
        let (tape, survey) = (Tape::new(header), Arc::new(Mutex::new(Scan::default())));
        let (sink_tape, sink_survey) = (tape.clone(), survey.clone());
        let sink = move |record: &Record| {
            also.record(record);
            sink_tape.append(record);
            sink_survey.lock().observe(record);
        };
        let subscription = sampler.subscribe(Box::new(sink), header.interval_ns.into(), Edge::Eager);
        Ok(Self { sampler, subscription, tape, kind: header.kind, survey })
    }

    /// Where a conclusion depends on entries leaving with the program, waits for that while `pause` returns true.
    pub fn finish(self, stop: Stop, mut pause: impl FnMut(Nanos) -> bool) -> Result<Analysis> {
        let (deadline, ended) = (stop.t + SETTLING, stop.survivors.is_some());
        self.subscription.stop(stop, Edge::Eager);
        let unsettled = || ended && self.survey.lock().awaits_departures(self.kind);
        while unsettled() && now() < deadline && pause(Nanos::millis(10)) {
            self.subscription.tap.look(Edge::Eager);
        }
        if unsettled() {
            self.subscription.tap.look(Edge::Last);
        }
        self.subscription.end();
        self.tape.analyse().context("cannot read the recording back from the temporary folder")
    }
}

pub fn measure(mut command: Command, mut plan: Plan) -> Result<Outcome> {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    let words: Vec<String> = words.map(|word| word.to_string_lossy().into_owned()).collect();
    plan.header.command = Some(mask_secrets(&words));

    let supervisor = Supervisor::new();
    let tracer =
        plan.header.traced.then(|| Tracer::new(plan.header.limit_bytes)).transpose().context("cannot trace here")?;
    let weak = tracer.as_ref().map_or(Weak::new(), Arc::downgrade);
    let fed = weak.clone();
    let feed = move |record: &Record| _ = fed.upgrade().inspect(|tracer| tracer.observe(record));
    let session = Session::start(Root::NewChildren, plan.gpus, &plan.header, feed)?;
    if let Some(tracer) = &tracer {
        tracer.preload_into(&mut command);
        tracer.follow(session.subscription.tap.clone()).context("cannot trace here")?;
    }
    if let Some(code) = supervisor.interrupts.wait(Nanos::ZERO) {
        return Ok(Outcome::NotStarted(code));
    }
    // Without a temporary folder there are no phases, which is no reason to refuse the rest.
    let channel = plan.takes_blocks.then(|| channel::Reader::open_for(&mut command).ok()).flatten();
    let pid = match supervisor.spawn(&mut command) {
        Ok(pid) => pid,
        Err(error) => return Ok(Outcome::NotStarted(cannot_start(&plan.header, &error))),
    };
    // It may own the far ends of pipes.
    drop(command);
    plan.on_start.into_iter().for_each(|on_start| on_start(session.subscription.tap.clone(), weak.clone()));
    let recorder = plan.recording.map(|path| Recorder::start(path, session.tape.clone()));
    channel.iter().for_each(|channel| channel.follow(session.subscription.tap.clone()));
    let exit = supervisor.wait(pid, &session.sampler.tree, plan.timeout);
    tracer.as_ref().inspect(|tracer| tracer.poll(&session.subscription.tap));
    channel.inspect(|channel| channel.close(&session.subscription.tap));

    session.subscription.tap.host_peak(exit.largest_process);
    let survivors = if exit.has_orphans { session.sampler.tree.lock().living(true) } else { Vec::new() };
    let stop = Stop { t: exit.at, exit_code: Some(exit.code), survivors: Some(survivors), ..Stop::default() };
    let analysis = session.finish(stop, |time| supervisor.interrupts.wait(time).is_none())?;
    if let Some(tracer) = &tracer {
        tracer.close();
    }
    let recorded = recorder.map_or(Ok(()), Recorder::finish);
    Ok(Outcome::Measured { analysis: Box::new(analysis), recorded, tracer })
}

fn cannot_start(header: &Header, error: &std::io::Error) -> i32 {
    let program = header.command.iter().flatten().next().map_or("", String::as_str);
    let (code, remedy) = match error.kind() {
        ErrorKind::NotFound if std::path::Path::new(program).is_file() && program.contains('/') => {
            (exit::NOT_FOUND, "its interpreter is missing: check its #! line")
        }
        ErrorKind::NotFound if program.contains([' ', '=']) => {
            (exit::NOT_FOUND, "vramark runs no shell: give the words unquoted, or use sh -c '...'")
        }
        ErrorKind::NotFound => (exit::NOT_FOUND, "check its spelling, and PATH"),
        _ => (exit::CANNOT_EXECUTE, "make it executable, or put its interpreter before it"),
    };
    let cause = if code == exit::NOT_FOUND { "command not found".into() } else { error.to_string() };
    terminal::complain(&format!("cannot run {program}: {cause}; {remedy}"));
    code
}
