//! `vramark helper`: jobs that start CUDA, and so need a process of their own. It is not a public interface.

use std::io;
use std::process::Command;
use std::thread::sleep;

use anyhow::Result;
use clap::Subcommand;
use vramark_core::Nanos;
use vramark_probe::cuda::{Cuda, CudaError};

use crate::{child, exit, terminal};

/// The exit codes for the failures that have a remedy of their own.
pub const OUT_OF_MEMORY: i32 = 2;
pub const NO_LIBRARY: i32 = 3;

pub const TIMEOUT: Nanos = Nanos::secs(60);
/// Long enough for the driver and the system's counters to show the memory.
const HOLD_TIME: Nanos = Nanos::millis(200);

#[derive(Subcommand)]
pub enum Job {
    /// Print each visible device's UUID.
    Uuids,
    /// Hold so many bytes on each visible device, print a line, and hold on until one comes back.
    Hold { bytes: usize },
}

/// The command that runs a job, without the job's own words.
pub fn command() -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.arg("helper");
    Ok(command)
}

/// Its errors are quoted by the vramark that started it, so they have no label.
pub fn run(job: Job) -> Result<i32> {
    vramark_probe::spawn("deadline", || {
        sleep(TIMEOUT.into());
        terminal::err(&format!("CUDA did not answer in {TIMEOUT}\n"));
        child::leave(exit::FAILED)
    })?;
    match work(job) {
        Ok(output) => terminal::out(&output).map(|()| 0),
        Err(error) => {
            terminal::err(&format!("{error}\n"));
            Ok(match error {
                CudaError::NoLibrary(_) => NO_LIBRARY,
                _ if error.is_out_of_memory() => OUT_OF_MEMORY,
                _ => exit::FAILED,
            })
        }
    }
}

fn work(job: Job) -> Result<String, CudaError> {
    let cuda = Cuda::start()?;
    match job {
        Job::Uuids => Ok(cuda.uuids()?.join("\n") + "\n"),
        Job::Hold { bytes } => {
            for device in cuda.devices()? {
                cuda.enter(device)?;
                cuda.allocate(bytes)?;
                sleep(HOLD_TIME.into());
            }
            _ = terminal::out("held\n");
            _ = io::stdin().read_line(&mut String::new());
            Ok(String::new())
        }
    }
}
