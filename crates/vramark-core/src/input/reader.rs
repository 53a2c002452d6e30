//! Reads a recording from a file, whole up to a cut last line.

use std::io::{BufRead, Read, Seek};

use serde::de::IgnoredAny;
use serde_json::Value;

use super::replay::{MAX_LINE_BYTES, ReadError, Replay, Replayed};
use super::text::decoded;
use crate::recording::{Header, MAX_GPUS, Record, VERSION};

const CHECKPOINT_START: &[u8] = b"{\"checkpoint\"";
const MAX_CHECKPOINT_BYTES: u64 = 256 << 20;

/// A recording in a file, or in anything else that can be rewound.
pub struct Reader<R> {
    source: R,
    /// The lines found by the first replay. Later ones stop there, so a growing file reads the same each time.
    line_count: Option<u64>,
}

/// What a line after the header holds.
enum Line {
    Record(Record),
    /// An object without a type, which a later version may write.
    Unknown,
    Header,
    Damaged,
}

impl<R: Read + Seek> Reader<R> {
    pub fn new(source: R) -> Self {
        Self { source, line_count: None }
    }
}

impl<R: Read + Seek> Replay for Reader<R> {
    fn replay(&mut self, each: &mut dyn FnMut(Record)) -> Result<Replayed, ReadError> {
        self.source.rewind()?;
        let mut input = decoded(&mut self.source);
        let mut header = None;
        let mut damaged_lines = 0;
        let mut number = 0;
        let mut buffer = Vec::new();
        while self.line_count != Some(number) {
            buffer.clear();
            if input.by_ref().take(MAX_LINE_BYTES as u64).read_until(b'\n', &mut buffer)? == 0 {
                break;
            }
            number += 1;
            let is_checkpoint = header.is_some() && buffer.trim_ascii_start().starts_with(CHECKPOINT_START);
            if !buffer.ends_with(b"\n") && buffer.len() == MAX_LINE_BYTES {
                if !is_checkpoint {
                    return Err(ReadError::long_line(number));
                }
                input.by_ref().take(MAX_CHECKPOINT_BYTES).read_until(b'\n', &mut buffer)?;
                if buffer.len() as u64 > MAX_CHECKPOINT_BYTES {
                    return Err(ReadError::Limit { line: number, limit: "256 MiB in a checkpoint".into() });
                }
            }
            let has_line_end = buffer.ends_with(b"\n");
            let line = buffer.trim_ascii();
            if line.is_empty() {
                continue;
            }
            if header.is_none() {
                header = Some(parse_header(line)?);
                continue;
            }
            match if is_checkpoint { parse_checkpoint(line, has_line_end) } else { parse_line(line) } {
                Line::Record(record) if record.gpu() >= Some(MAX_GPUS) => {
                    return Err(ReadError::Limit { line: number, limit: format!("{MAX_GPUS} GPUs") });
                }
                Line::Record(record) => each(record),
                Line::Unknown => {}
                Line::Header => return Err(ReadError::Second(number)),
                Line::Damaged if has_line_end => damaged_lines += 1,
                // The rest of this line may yet be written, and the next replay must not see it either.
                Line::Damaged => {
                    number -= 1;
                    break;
                }
            }
        }
        self.line_count = Some(number);
        Ok(Replayed { damaged_lines, ..Replayed::whole(header.ok_or(ReadError::Empty)?) })
    }
}

fn parse_header(line: &[u8]) -> Result<Header, ReadError> {
    let value: Value = serde_json::from_slice(line).map_err(ReadError::Header)?;
    match value["vramark"].as_u64() {
        Some(version) if version > VERSION => Err(ReadError::Newer(version)),
        _ => serde_json::from_value(value).map_err(ReadError::Header),
    }
}

/// Only a last line can be cut. Any other damage is for the analysis to find, since it cannot do without this line.
fn parse_checkpoint(line: &[u8], has_line_end: bool) -> Line {
    if !has_line_end && serde_json::from_slice::<IgnoredAny>(line).is_err() {
        return Line::Damaged;
    }
    Line::Record(Record::Checkpoint(String::from_utf8_lossy(line).into()))
}

fn parse_line(line: &[u8]) -> Line {
    if let Ok(record) = serde_json::from_slice(line) {
        return Line::Record(record);
    }
    match serde_json::from_slice(line) {
        Ok(Value::Object(keys)) if keys.contains_key("vramark") => Line::Header,
        Ok(Value::Object(keys)) if keys.contains_key("checkpoint") => parse_checkpoint(line, true),
        Ok(Value::Object(keys)) if !keys.contains_key("type") => Line::Unknown,
        _ => Line::Damaged,
    }
}
