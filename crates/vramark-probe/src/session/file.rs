//! Keeps a file up with a growing recording, and small.
//!
//! Records are appended as they come. Once the recording is being thinned, a regular file is replaced now and then by what
//! is kept. A stream cannot be, so it is allowed to fall behind, and catches up with a checkpoint.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;
use vramark_core::Nanos;
use vramark_core::analysis::{GrowingRecording, Position, Text};

use super::buffer::RecordingBuffer;
use crate::os;
use crate::output::{self, Opened};

/// A file is replaced when it has grown by this much, or has doubled if that is more.
const REPLACED_AFTER: u64 = 2 << 20;
/// What a stream gets beyond the start of the recording, which is under 80 MB a day.
const STREAM_BYTES_PER_SECOND: f64 = 900.0;

pub struct RecordingFile {
    recording: RecordingBuffer,
    file: File,
    /// Without links. A stream has none.
    path: Option<PathBuf>,
    /// `None` before the header is written.
    written: Option<Position>,
    /// Its size when it was last replaced, and what has been appended since.
    replaced_size: u64,
    appended: u64,
    /// It is sent nothing more until this time.
    resting_until: Nanos,
}

impl RecordingFile {
    /// `file` was opened at `path`, and is empty unless it is a stream.
    pub fn new(recording: RecordingBuffer, file: Opened, path: &Path) -> Self {
        let (file, path) = match file {
            Opened::Replaceable(file) => (file, fs::canonicalize(path).ok()),
            Opened::Stream(stream) => (stream, None),
        };
        Self { recording, file, path, written: None, replaced_size: 0, appended: 0, resting_until: Nanos::ZERO }
    }

    pub fn catch_up(&mut self, now: Nanos) -> io::Result<()> {
        if now < self.resting_until {
            return Ok(());
        }
        let is_thinned = self.recording.lock().is_thinned();
        if !is_thinned || self.appended < REPLACED_AFTER.max(self.replaced_size) {
            self.append_news()?;
        } else if !self.replace()? {
            let size = self.append_news()?;
            self.resting_until = now + Nanos::from_seconds(size as f64 / STREAM_BYTES_PER_SECOND);
        }
        Ok(())
    }

    /// The file ends with the recording's own checkpoint, so that both give one report.
    pub fn finish(mut self) -> io::Result<()> {
        let is_thinned = self.recording.lock().is_thinned();
        if !is_thinned {
            self.append_news()?;
        } else if !self.replace()? {
            let text = self.all_kept(&self.recording.lock());
            self.append(text)?;
        }
        Ok(())
    }

    fn append_news(&mut self) -> io::Result<u64> {
        let recording = self.recording.lock();
        let news = self.written.and_then(|written| recording.text_since(written));
        let text = news.unwrap_or_else(|| self.all_kept(&recording));
        drop(recording);
        self.append(text)
    }

    fn all_kept(&self, recording: &GrowingRecording) -> Text {
        if self.written.is_some() { recording.text_without_header() } else { recording.text() }
    }

    /// Returns its size.
    fn append(&mut self, text: Text) -> io::Result<u64> {
        self.file.write_all(&text.bytes)?;
        self.written = Some(text.end);
        self.appended += text.bytes.len() as u64;
        Ok(text.bytes.len() as u64)
    }

    /// Returns false, with the file as it was, for a stream, a file that has been moved, or a folder that takes no new file.
    fn replace(&mut self) -> io::Result<bool> {
        let Some(path) = self.path.as_ref().filter(|path| output::is_same_file(path, &self.file)) else {
            return Ok(false);
        };
        let text = self.recording.lock().text();
        let Ok((file, name)) = write_beside(&self.file, path, &text.bytes) else { return Ok(false) };
        // This closes the old one, since not every system can replace a file that is open.
        self.file = file;
        let is_replaced = fs::rename(&name, path).is_ok();
        self.file = File::options().append(true).open(path)?;
        output::claim(&self.file);
        if is_replaced {
            self.written = Some(text.end);
            self.replaced_size = text.bytes.len() as u64;
            self.appended = 0;
        }
        Ok(is_replaced)
    }
}

/// Makes a file that is ready to take the place of the `old` one at `path`.
fn write_beside(old: &File, path: &Path, bytes: &[u8]) -> io::Result<(File, TempPath)> {
    let folder = path.parent().unwrap_or(path);
    let new = tempfile::Builder::new().prefix(".vramark-").make_in(folder, |name| File::create_new(name))?;
    let (mut file, name) = new.into_parts();
    os::copy_access(old, &file)?;
    file.write_all(bytes)?;
    Ok((file, name))
}
