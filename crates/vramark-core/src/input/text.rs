//! The one place where bytes become text.

use std::io::{BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

/// `source` as UTF-8. A byte order mark is honoured, and bad bytes are replaced.
pub fn decoded(source: impl Read) -> impl BufRead {
    let mut decoder = DecodeReaderBytesBuilder::new();
    BufReader::new(decoder.encoding(Some(encoding_rs::UTF_8)).bom_override(true).strip_bom(true).build(source))
}
