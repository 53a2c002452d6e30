//! Runs a helper of vramark's own for its output.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::process::{Command, Stdio};

use vramark_core::Nanos;
use vramark_probe::now;

const POLL_PERIOD: Nanos = Nanos::millis(5);

/// Returns the output, or why there is none.
pub fn captured(command: &mut Command, timeout: Nanos) -> Result<String, String> {
    run(command, timeout)
        .unwrap_or_else(|error| Err(format!("cannot run {}: {error}", command.get_program().display())))
}

/// Files take the output, since a pipe that nobody reads would stop the helper.
fn run(command: &mut Command, timeout: Nanos) -> io::Result<Result<String, String>> {
    let output = tempfile::tempfile()?;
    let errors = tempfile::tempfile()?;
    let mut child = command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(errors.try_clone()?).spawn()?;
    let deadline = now() + timeout;
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        if now() > deadline {
            child.kill()?;
            return Ok(Err(format!("no answer in {timeout}")));
        }
        std::thread::sleep(POLL_PERIOD.into());
    };
    if status.success() {
        return Ok(Ok(text_of(output)?));
    }
    Ok(Err(text_of(errors)?.lines().last().map_or(status.to_string(), String::from)))
}

fn text_of(mut file: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
