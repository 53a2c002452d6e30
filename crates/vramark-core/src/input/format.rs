//! Tells what kind of file a user has given.

use std::collections::HashMap;
use std::io::{BufRead, Read, Seek};

use serde::de::IgnoredAny;
use serde_json::Value;

use super::replay::{MAX_LINE_BYTES, ReadError};
use super::text::decoded;

/// How gzip, zip and zstd files begin.
const COMPRESSED: [&[u8]; 3] = [b"\x1f\x8b", b"PK\x03\x04", b"\x28\xb5\x2f\xfd"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Recording,
    /// What `--json` writes.
    SavedResult,
    /// Anything else, which may be a log.
    Other,
}

impl Format {
    /// Goes by the first line that is not blank, and leaves `file` at its start.
    pub fn of(file: &mut (impl Read + Seek)) -> Result<Self, ReadError> {
        let mut start = Vec::new();
        file.rewind()?;
        file.by_ref().take(MAX_LINE_BYTES as u64).read_to_end(&mut start)?;
        file.rewind()?;
        if COMPRESSED.iter().any(|signature| start.starts_with(signature)) {
            return Err(ReadError::Compressed);
        }
        for line in decoded(start.as_slice()).lines() {
            match line?.trim() {
                "" => continue,
                first => return Ok(Self::of_first_line(first)),
            }
        }
        Err(ReadError::Empty)
    }

    fn of_first_line(line: &str) -> Self {
        match serde_json::from_str::<Value>(line) {
            Ok(value) if value["vramark"].is_u64() => Self::Recording,
            _ if has_key(line, "schema") => Self::SavedResult,
            // The line is damaged or cut, or is the first of indented JSON.
            Err(_) if line.starts_with("{\"vramark\"") => Self::Recording,
            Err(_) if line == "{" || line.starts_with("{\"schema\"") => Self::SavedResult,
            _ => Self::Other,
        }
    }
}

/// The values are only skipped, so they may nest to any depth.
fn has_key(object: &str, key: &str) -> bool {
    serde_json::from_str::<HashMap<String, IgnoredAny>>(object).is_ok_and(|keys| keys.contains_key(key))
}
