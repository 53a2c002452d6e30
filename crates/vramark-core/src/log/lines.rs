//! A file's lines as text, whatever its encoding and line ends.

use std::borrow::Cow;
use std::io::{BufRead, BufReader, Read, Seek};

use encoding_rs::{UTF_16BE, UTF_16LE, WINDOWS_1252};

use crate::input::{MAX_LINE_BYTES, ReadError};

#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub number: u64,
    pub text: &'a str,
    /// A line end follows it.
    pub ended: bool,
}

/// Hands over the lines that are not blank in the first `length` bytes, for as long as `each` returns true.
pub fn each_line(
    source: &mut (impl Read + Seek),
    length: u64,
    mut each: impl FnMut(Line) -> Result<bool, ReadError>,
) -> Result<(), ReadError> {
    let mut start = Vec::new();
    source.rewind()?;
    source.by_ref().take(64).read_to_end(&mut start)?;
    source.rewind()?;
    // In UTF-16, every other byte of Latin text is zero.
    let zeros = |from| start.iter().skip(from).step_by(2).filter(|&&byte| byte == 0).count() * 4 > start.len();
    let unmarked = (zeros(0) != zeros(1)).then(|| if zeros(1) { UTF_16LE } else { UTF_16BE });
    let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
    let decoder = decoder.encoding(unmarked).bom_override(true).utf8_passthru(true).strip_bom(true);
    let mut input = BufReader::with_capacity(1 << 16, decoder.build(source.take(length)));

    let (mut begun, mut number, mut after_return) = (Vec::new(), 1, false);
    let mut hand_over = |bytes: &[u8], number, ended| match decode(bytes).trim_start_matches('\u{feff}') {
        text if text.trim_ascii().is_empty() => Ok(true),
        text => each(Line { number, text, ended }),
    };
    loop {
        let chunk = input.fill_buf()?;
        let (size, mut from) = (chunk.len(), 0);
        if size == 0 {
            return hand_over(&begun, number, false).map(drop);
        } else if begun.len() + memchr::memchr2(b'\n', b'\r', chunk).unwrap_or(size) > MAX_LINE_BYTES {
            return Err(ReadError::Limit { line: number, limit: "4 MiB in a line".into() });
        }
        for end in memchr::memchr2_iter(b'\n', b'\r', chunk) {
            let mut line = &chunk[from..end];
            if !begun.is_empty() {
                begun.extend(line);
                line = &begun;
            }
            if !hand_over(line, number, true)? {
                return Ok(());
            }
            number += u64::from(!(after_return && line.is_empty() && chunk[end] == b'\n'));
            (from, after_return) = (end + 1, chunk[end] == b'\r');
            begun.clear();
        }
        begun.extend(&chunk[from..]);
        input.consume(size);
    }
}

fn decode(bytes: &[u8]) -> Cow<'_, str> {
    // A crash leaves zeros, and so does PowerShell when it appends. DOS ends a file with 0x1a.
    if memchr::memchr2(0, 0x1a, bytes).is_some() {
        let kept: Vec<u8> = bytes.iter().copied().filter(|byte| !matches!(byte, 0 | 0x1a | 0xfe | 0xff)).collect();
        return decode(&kept).into_owned().into();
    }
    str::from_utf8(bytes).map_or_else(|_| WINDOWS_1252.decode_without_bom_handling(bytes).0, Cow::from)
}
