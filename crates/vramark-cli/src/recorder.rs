//! Copies a recording to its file while it grows, on a thread of its own, so that a slow disk holds nothing up.

use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::Duration;

use anyhow::Result;
use vramark_probe::os;
use vramark_probe::output::{self, Opened};
use vramark_probe::session::RecordingBuffer;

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
fn claim(path: &Path) -> io::Result<File> {
    let file = match output::open(path)? {
        Opened::Replaceable(file) => file,
        Opened::Stream(stream) => return Ok(stream),
    };
    // Where locks are more than advice, one would keep readers from a growing recording.
    let is_taken = cfg!(unix) && matches!(file.try_lock(), Err(TryLockError::WouldBlock));
    if !is_taken {
        file.set_len(0)?;
        return Ok(file);
    }
    let host = os::host_name().unwrap_or_default();
    let ending = path.extension().unwrap_or_default().display();
    let other = path.with_extension(format!("{host}-{}.{ending}", std::process::id()));
    let [taken, own] = [path, &other].map(Path::display);
    terminal::complain(&format!(
        "another task is recording to {taken}, so this one uses {own}; put {{rank}} in the name"
    ));
    File::create(other)
}

impl Recorder {
    pub fn start(path: PathBuf, mut recording: RecordingBuffer) -> Self {
        let (finish, finished) = channel();
        let (report, outcome) = channel();
        let target = path.clone();
        let mut copy = move || {
            let mut file = claim(&target)?;
            loop {
                io::copy(&mut recording, &mut file)?;
                if finished.recv_timeout(COPY_PERIOD) != Err(RecvTimeoutError::Timeout) {
                    return io::copy(&mut recording, &mut file).map(drop);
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
