//! Bounds how deeply JSON nests. The parser's own bound is fixed, and too low for the phases that a result may have.

use std::io::{self, ErrorKind, Read};

/// Each of a result's 100 levels of phases is a list and an object, and a few more lie around them.
const MAX_DEPTH: usize = 220;

/// Passes JSON on, and fails once that nests more deeply than any result.
pub struct NestingLimit<R> {
    source: R,
    depth: usize,
    place: Place,
}

#[derive(Clone, Copy)]
enum Place {
    Structure,
    InString,
    AfterBackslash,
}

impl<R> NestingLimit<R> {
    pub fn new(source: R) -> Self {
        Self { source, depth: 0, place: Place::Structure }
    }

    fn take_in(&mut self, byte: u8) {
        match (self.place, byte) {
            (Place::Structure, b'[' | b'{') => self.depth += 1,
            (Place::Structure, b']' | b'}') => self.depth = self.depth.saturating_sub(1),
            (Place::Structure, b'"') | (Place::AfterBackslash, _) => self.place = Place::InString,
            (Place::InString, b'"') => self.place = Place::Structure,
            (Place::InString, b'\\') => self.place = Place::AfterBackslash,
            _ => {}
        }
    }
}

impl<R: Read> Read for NestingLimit<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        for &byte in &buffer[..count] {
            self.take_in(byte);
            if self.depth > MAX_DEPTH {
                return Err(io::Error::new(ErrorKind::InvalidData, "it nests more deeply than any result"));
            }
        }
        Ok(count)
    }
}
