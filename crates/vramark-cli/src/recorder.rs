//! Copies a recording to its file while it grows, on a thread of its own, so that a slow disk holds nothing up.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::Duration;

use anyhow::Result;
use vramark_probe::output::{self, Opened};
use vramark_probe::session::{RecordingBuffer, RecordingFile};
use vramark_probe::{now, os};

use crate::outputs::cannot_write;
use crate::terminal;

const COPY_PERIOD: Duration = Duration::from_millis(100);
const TIMEOUT: Duration = Duration::from_secs(10);

pub struct Recorder {
    path: PathBuf,
    finish: Sender<()>,
    outcome: Receiver<io::Result<()>>,
}

/// Opens the recording's file or, if another vramark is writing that, one of its own beside it.
fn claim(path: &Path, recording: RecordingBuffer) -> io::Result<RecordingFile> {
    let opened = output::open(path)?;
    let Opened::Replaceable(file) = &opened else { return Ok(RecordingFile::new(recording, opened, path)) };
    if output::claim(file) {
        file.set_len(0)?;
        return Ok(RecordingFile::new(recording, opened, path));
    }
    let host = os::host_name().unwrap_or_default();
    let ending = path.extension().unwrap_or_default().display();
    let other = path.with_extension(format!("{host}-{}.{ending}", std::process::id()));
    let [taken, own] = [path, &other].map(Path::display);
    terminal::complain(&format!(
        "another task is recording to {taken}, so this one uses {own}; put {{rank}} in the name"
    ));
    Ok(RecordingFile::new(recording, Opened::Replaceable(File::create(&other)?), &other))
}

impl Recorder {
    pub fn start(path: PathBuf, recording: RecordingBuffer) -> Self {
        let (finish, finished) = channel();
        let (report, outcome) = channel();
        let target = path.clone();
        let copy = move || {
            let mut file = claim(&target, recording)?;
            loop {
                file.catch_up(now())?;
                if finished.recv_timeout(COPY_PERIOD) != Err(RecvTimeoutError::Timeout) {
                    return file.finish();
                }
            }
        };
        // If the thread cannot start, `finish` finds the channel closed.
        let _ = vramark_probe::spawn("vramark-file", move || drop(report.send(copy())));
        Self { path, finish, outcome }
    }

    pub fn finish(self) -> Result<()> {
        drop(self.finish);
        let outcome = self.outcome.recv_timeout(TIMEOUT).unwrap_or(Err(ErrorKind::TimedOut.into()));
        outcome.map_err(|error| cannot_write(&self.path, error))
    }
}
