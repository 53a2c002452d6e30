//! A log's lines, whatever ends them.

use std::io::{self, BufRead, Read, Seek};

use crate::input::{MAX_LINE_BYTES, ReadError, decoded};

/// What is left where files were joined: a byte order mark, of this encoding or of another, and DOS's end of file.
const SEAMS: [&str; 3] = ["\u{feff}", "\u{fffd}\u{fffd}", "\u{1a}"];

pub struct Source<R> {
    pub file: R,
    /// The length when it was opened. Reading stops there, so a growing file reads the same each time.
    pub length: u64,
}

impl<R: Read + Seek> Source<R> {
    /// The lines that are not blank, from the start.
    pub fn lines(&mut self) -> io::Result<Lines<impl BufRead>> {
        self.file.rewind()?;
        let bytes = decoded(self.file.by_ref().take(self.length)).bytes();
        Ok(Lines { bytes, number: 0, after_return: false })
    }
}

pub struct Line {
    pub number: u64,
    pub text: String,
    pub has_line_end: bool,
}

impl Line {
    /// The label that `srun -l` or pdsh puts before each line, as in `3: ` or `node07: `, and the rest.
    pub fn split_label(&self) -> (Option<&str>, &str) {
        let text = self.text.trim_start();
        let length = text.find(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c)).unwrap_or(0);
        match text[length..].strip_prefix(": ") {
            Some(rest) if length > 0 => (Some(&text[..length]), rest),
            _ => (None, &self.text),
        }
    }
}

pub struct Lines<R> {
    bytes: io::Bytes<R>,
    number: u64,
    after_return: bool,
}

impl<R: BufRead> Lines<R> {
    fn read_line(&mut self) -> Result<Line, ReadError> {
        self.number += 1;
        let mut bytes = Vec::with_capacity(128);
        let mut has_line_end = false;
        for byte in &mut self.bytes {
            match byte? {
                // Padding, as a crash leaves it.
                0 => {}
                b'\n' if self.after_return && bytes.is_empty() => self.after_return = false,
                end @ (b'\n' | b'\r') => {
                    self.after_return = end == b'\r';
                    has_line_end = true;
                    break;
                }
                _ if bytes.len() == MAX_LINE_BYTES => {
                    return Err(ReadError::Limit { line: self.number, limit: "4 MiB in a line".into() });
                }
                byte => bytes.push(byte),
            }
        }
        let text = String::from_utf8_lossy(&bytes);
        let text = SEAMS.iter().fold(&*text, |text, seam| text.strip_prefix(seam).unwrap_or(text)).to_owned();
        Ok(Line { number: self.number, text, has_line_end })
    }
}

impl<R: BufRead> Iterator for Lines<R> {
    type Item = Result<Line, ReadError>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            match self.read_line() {
                Ok(line) if line.text.trim().is_empty() && line.has_line_end => continue,
                Ok(line) if line.text.trim().is_empty() => return None,
                line => return Some(line),
            }
        }
    }
}

/// As much of a cell or a line as a message needs.
pub fn excerpt(text: &str) -> String {
    text.trim().chars().take(80).collect()
}
