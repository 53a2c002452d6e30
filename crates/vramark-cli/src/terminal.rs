//! The standard streams. A closed one is never a reason to panic.

use std::io::{self, ErrorKind, IsTerminal, Write};

use anstream::stream::RawStream;
use anstream::{AutoStream, ColorChoice};
use anyhow::Context;
use vramark_core::report::layout::{BAD, paint, without_color};
use vramark_core::words::printable;
use vramark_probe::os::enable_escapes;

use crate::exit;
use crate::waiting::Interrupted;

/// Painted text as a stream should get it. It is stripped beforehand, so that it still goes out in one write, and
/// the reports of ranks that share a terminal stay whole.
fn for_stream(stream: &impl RawStream, painted: &str) -> String {
    let has_color = AutoStream::choice(stream) != ColorChoice::Never && enable_escapes();
    if has_color { painted.into() } else { without_color(painted) }
}

/// Prints painted text on standard output.
pub fn show(painted: &str) -> anyhow::Result<()> {
    out(&for_stream(&io::stdout(), painted))
}

pub fn show_on_stderr(painted: &str) {
    err(&for_stream(&io::stderr(), painted));
}

/// Returns false if the reader has left, as `head` does, which is no error.
pub fn offer(text: &str) -> anyhow::Result<bool> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        result => result.map(|()| true).context("cannot write to standard output"),
    }
}

pub fn out(text: &str) -> anyhow::Result<()> {
    offer(text).map(drop)
}

pub fn err(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

pub fn shows_progress() -> bool {
    io::stderr().is_terminal() && std::env::var("TERM").as_deref() != Ok("dumb") && enable_escapes()
}

/// Shows a progress bar, if somebody is looking.
pub fn progress(bar: &str) {
    if shows_progress() {
        err(bar);
    }
}

pub fn complain(message: &str) {
    show_on_stderr(&format!("{} {}\n", paint(BAD, "vramark:"), printable(message)));
}

/// How much of its output is shown when a command has failed.
pub const LINES_OF_A_FAILURE: usize = 40;

/// Shows the last lines of what a command printed.
pub fn quote_end(output: &str, count: usize) {
    let lines: Vec<&str> = output.trim_end().lines().collect();
    for line in &lines[lines.len().saturating_sub(count)..] {
        err(&format!("  | {}\n", printable(line)));
    }
}

/// Prints an error, and returns the exit code for it.
pub fn fail(error: &anyhow::Error) -> i32 {
    complain(&format!("{error:#}"));
    error.downcast_ref().map_or(exit::FAILED, |Interrupted { exit_code }| *exit_code)
}
