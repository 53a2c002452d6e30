//! Runs a shell command over and over in one measurement, and times each run.

use std::io::PipeWriter;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use vramark_core::analysis::Analysis;
use vramark_core::recording::{Bench, FIRST_CALL_PHASE, TIMED_PHASE, WARM_UP_PHASE};
use vramark_core::report::layout::progress_bar;
use vramark_core::{Bytes, Nanos};
use vramark_probe::session::{CommandEnd, CommandSession, Mark};
use vramark_probe::{now, timing};

use super::arguments::Timing;
use super::diagnosis;
use crate::child::{self, Supervisor};
use crate::measure::{Outcome, Plan, Start, finish_session, start_session};
use crate::settling::Cards;
use crate::terminal;
use crate::transcript::Listener;
use crate::waiting::Interruptible;

/// How often a shell is started with nothing to do, to find what that takes.
const EMPTY_RUNS: usize = 10;
/// By how much the memory of such a shell varies.
const EMPTY_SHELL_NOISE: Bytes = Bytes::mib(1);

/// `None` if vramark was told to end before the row began.
pub fn row(line: &str, asked: &Bench, timing: &Timing, plan: &Plan, cards: &mut Cards) -> Result<Option<Analysis>> {
    let mut supervisor = Supervisor::new();
    let mut environment = child::shell(line);
    let Start::Recording(session) = start_session(&supervisor, &mut environment, plan)? else { return Ok(None) };
    supervisor.expect_many_shells(session.tree());
    let (listener, errors) = Listener::start()?;
    let shell = Launcher { supervisor: &supervisor, session: &session, environment, errors };
    let label = plan.header.name.as_deref().unwrap_or_default();
    let mut runs = Runs {
        shell,
        line,
        label,
        timing,
        cards,
        may_use_gpu: true,
        bench: asked.clone(),
        times: Vec::new(),
        largest_process: Bytes::ZERO,
    };
    terminal::progress(&progress_bar(label, Some(0.0)));
    let ending = runs.make_all();
    terminal::progress(&progress_bar(label, None));
    let exit_code = match ending {
        Ok(()) => 0,
        Err(Stop::Failed(code)) => code,
        Err(Stop::Interrupted(code)) => {
            runs.bench.interrupted = true;
            code
        }
        Err(Stop::NoShell(error)) => return Err(error).context("cannot start the shell for --command"),
    };
    let end = CommandEnd { at: now(), exit_code, largest_process: runs.own_largest_process(), has_orphans: true };

    // The listener hears the end of the output only once nobody can write any more.
    let Runs { shell, mut bench, times, .. } = runs;
    drop(shell);
    let transcript = listener.finish();
    if exit_code == 0 {
        bench.notes.extend(diagnosis::of_hidden_failure(line, &transcript.end()));
    } else if !bench.interrupted {
        bench.error = Some(diagnosis::of_exit(exit_code, &transcript.end(), transcript.lacked().memory));
    }
    let marker = session.marker();
    for record in timing::records(&times, bench) {
        marker.mark(Mark::Record(record));
    }
    Ok(match finish_session(&supervisor, *session, end, None)? {
        Outcome::Measured(measured) => Some(measured.analysis),
        Outcome::Interrupted(_) | Outcome::CannotRun(_) => None,
    })
}

/// Why the runs did not come to their end. The numbers are exit codes.
enum Stop {
    Failed(i32),
    Interrupted(i32),
    NoShell(std::io::Error),
}

struct Launcher<'a> {
    supervisor: &'a Supervisor,
    session: &'a CommandSession,
    /// It is never run. It has what the session adds to the environment.
    environment: Command,
    errors: PipeWriter,
}

struct Run {
    time: Nanos,
    largest_process: Bytes,
}

impl Launcher<'_> {
    fn run(&self, line: &str) -> Result<Run, Stop> {
        let mut command = child::shell(line);
        command.envs(self.environment.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(self.errors.try_clone().map_err(Stop::NoShell)?);
        // Until it has become the shell, the child is a copy of vramark, whose memory must not be sampled.
        let tree = self.session.tree().lock();
        let start = now();
        let pid = self.supervisor.spawn(&mut command).map_err(Stop::NoShell)?;
        drop(tree);
        let end = self.supervisor.wait(pid, self.session.tree(), None);
        match (child::told_to_end(), end.exit_code) {
            (Some(code), _) => Err(Stop::Interrupted(code)),
            (None, 0) => Ok(Run { time: end.at - start, largest_process: end.largest_process }),
            (None, code) => Err(Stop::Failed(code)),
        }
    }
}

struct Runs<'a> {
    shell: Launcher<'a>,
    line: &'a str,
    label: &'a str,
    timing: &'a Timing,
    cards: &'a mut Cards,
    may_use_gpu: bool,
    bench: Bench,
    times: Vec<Nanos>,
    largest_process: Bytes,
}

impl Runs<'_> {
    fn make_all(&mut self) -> Result<(), Stop> {
        // The least, so that a command is never made to look faster than it was.
        let empty_runs = (0..EMPTY_RUNS).map(|_| Ok(self.shell.run("")?.time));
        self.bench.shell_ns = empty_runs.collect::<Result<Vec<_>, _>>()?.into_iter().min();

        self.bench.first_ns = Some(self.in_phase(FIRST_CALL_PHASE, Self::call)?);
        let so_far = self.shell.session.recording().lock().analyse().summary;
        self.may_use_gpu = so_far.peak_at_most_bytes > Some(Bytes::ZERO);
        if self.timing.warmup != Some(0) {
            self.in_phase(WARM_UP_PHASE, Self::warm_up)?;
        }
        self.in_phase(TIMED_PHASE, Self::time_calls)
    }

    fn in_phase<T>(&mut self, name: &str, work: fn(&mut Self) -> Result<T, Stop>) -> Result<T, Stop> {
        self.await_idle_cards();
        self.shell.session.marker().mark(Mark::Enter(name.into()));
        let result = work(self);
        self.shell.session.marker().mark(Mark::Leave(()));
        result
    }

    fn warm_up(&mut self) -> Result<(), Stop> {
        let start = now();
        while !self.timing.counts().is_warm(self.bench.warmup, now() - start) {
            self.call()?;
            self.bench.warmup += 1;
        }
        Ok(())
    }

    fn time_calls(&mut self) -> Result<(), Stop> {
        let start = now();
        loop {
            let time = self.call()?;
            self.times.push(time);
            let done = self.timing.counts().share_done(self.times.len(), now() - start);
            if done >= 1.0 {
                return Ok(());
            }
            terminal::progress(&progress_bar(self.label, Some(done)));
        }
    }

    fn call(&mut self) -> Result<Nanos, Stop> {
        self.await_idle_cards();
        let pause = self.timing.pause().unwrap_or_default();
        if let Some(code) = child::told_to_end().or_else(|| self.shell.supervisor.interrupts.wait(pause)) {
            return Err(Stop::Interrupted(code));
        }
        let run = self.shell.run(self.line)?;
        self.largest_process = self.largest_process.max(run.largest_process);
        Ok(run.time - self.bench.shell_ns.unwrap_or_default())
    }

    /// The last run's memory would otherwise be added to the next one's.
    fn await_idle_cards(&mut self) {
        if self.may_use_gpu {
            self.cards.settle(&Interruptible::new(&self.shell.supervisor.interrupts));
        }
    }

    /// The kernel counts what a child had as a copy of vramark. A count that an empty shell reaches too says nothing
    /// of the command, and leaves only the samples.
    fn own_largest_process(&self) -> Bytes {
        let of_empty_shell = self.shell.run("").map_or(Bytes::ZERO, |run| run.largest_process);
        if self.largest_process > of_empty_shell + EMPTY_SHELL_NOISE { self.largest_process } else { Bytes::ZERO }
    }
}
