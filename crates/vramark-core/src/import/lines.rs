//! A log's lines, whatever ends them.

use std::io::{self, BufRead, Read, Seek};

use crate::input::{MAX_LINE_BYTES, ReadError, decoded};

/// What is left where files were joined: a byte order mark, of this encoding or of another, and DOS's end of file.
const SEAMS: [&str; 3] = ["\u{feff}", "\u{fffd}\u{fffd}", "\u{1a}"];
/// What a crash leaves in a file.
const PADDING: u8 = 0;
const NO_BREAK_SPACE: char = '\u{a0}';

pub struct Source<R> {
    pub file: R,
    /// The length when it was opened. Reading stops there, so a growing file reads the same each time.
    pub length: u64,
}

impl<R: Read + Seek> Source<R> {
    /// The lines that are not blank, from the start.
    pub fn lines(&mut self) -> io::Result<Lines<impl BufRead>> {
        self.file.rewind()?;
        let input = decoded(self.file.by_ref().take(self.length));
        Ok(Lines { input, number: 0, after_return: false })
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
    input: R,
    number: u64,
    after_return: bool,
}

impl<R: BufRead> Lines<R> {
    fn read_line(&mut self) -> Result<Line, ReadError> {
        self.number += 1;
        let mut bytes = Vec::new();
        let mut end = self.read_to_line_end(&mut bytes)?;
        if self.after_return && bytes.is_empty() && end == Some(b'\n') {
            end = self.read_to_line_end(&mut bytes)?;
        }
        self.after_return = end == Some(b'\r');

        let mut text = String::from_utf8(bytes).map_err(io::Error::other)?;
        for seam in SEAMS {
            if text.starts_with(seam) {
                text.drain(..seam.len());
            }
        }
        // What is copied from a web page has these for its spaces.
        if text.contains(NO_BREAK_SPACE) {
            text = text.replace(NO_BREAK_SPACE, " ");
        }
        Ok(Line { number: self.number, text, has_line_end: end.is_some() })
    }

    /// Gives the byte that ends the line, unless the file ends first.
    fn read_to_line_end(&mut self, bytes: &mut Vec<u8>) -> Result<Option<u8>, ReadError> {
        loop {
            let buffer = self.input.fill_buf()?;
            if buffer.is_empty() {
                return Ok(None);
            }
            let length = buffer.iter().take_while(|&&byte| !matches!(byte, b'\n' | b'\r' | PADDING)).count();
            bytes.extend_from_slice(&buffer[..length]);
            let stop = buffer.get(length).copied();
            self.input.consume(length + usize::from(stop.is_some()));
            if bytes.len() > MAX_LINE_BYTES {
                return Err(ReadError::long_line(self.number));
            }
            if let Some(b'\n' | b'\r') = stop {
                return Ok(stop);
            }
        }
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
