//! The cells of a line.

use std::collections::BTreeMap;
use std::io::{Cursor, SeekFrom};

use csv::{Position, Reader, ReaderBuilder, StringRecord};

use crate::import::error::MAX_COLUMNS;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Separator {
    #[default]
    Comma,
    Semicolon,
    Tab,
    Bar,
    /// Two or more, as in aligned text.
    Spaces,
}

impl Separator {
    /// The likeliest comes last, where `max_by_key` settles a tie.
    pub const ALL: [Self; 5] = [Self::Spaces, Self::Bar, Self::Tab, Self::Semicolon, Self::Comma];

    fn byte(self) -> u8 {
        match self {
            Self::Comma => b',',
            Self::Semicolon => b';',
            Self::Tab | Self::Spaces => b'\t',
            Self::Bar => b'|',
        }
    }
}

/// Gives a CSV reader one line at a time, so that a stray quote in an error message cannot swallow the rows after it.
#[derive(Default)]
pub struct Splitter {
    /// They are kept, since a reader is costly to build.
    readers: BTreeMap<u8, Reader<Cursor<Vec<u8>>>>,
}

impl Splitter {
    /// Finds at most one cell more than [`MAX_COLUMNS`].
    pub fn split(&mut self, line: &str, separator: Separator, cells: &mut StringRecord) {
        let line = unwrapped(line);
        let mut line = match separator {
            Separator::Spaces => {
                line.split("  ").filter(|cell| !cell.is_empty()).take(MAX_COLUMNS + 1).collect::<Vec<_>>().join("\t")
            }
            // A quote counts only at the very start of a cell, and nvidia-smi's style puts a space there.
            _ if line.contains('"') => line.replace(" \"", "\""),
            _ => line.to_owned(),
        };
        if line.len() > MAX_COLUMNS
            && let Some((end, _)) = line.match_indices(char::from(separator.byte())).nth(MAX_COLUMNS)
        {
            line.truncate(end);
        }
        let reader = self.readers.entry(separator.byte()).or_insert_with_key(|&byte| {
            ReaderBuilder::new().delimiter(byte).has_headers(false).flexible(true).from_reader(Cursor::default())
        });
        *reader.get_mut() = Cursor::new(line.into_bytes());
        let rewound = reader.seek_raw(SeekFrom::Start(0), Position::new());
        if rewound.and_then(|()| reader.read_record(cells)).is_err() {
            cells.clear();
        }
    }
}

/// The row that a spreadsheet took for a single cell and quoted, or else the line itself.
pub fn unwrapped(line: &str) -> &str {
    let inner = line.strip_prefix('"').and_then(|rest| rest.trim_end_matches([';', ',']).strip_suffix('"'));
    inner.filter(|inner| !inner.contains('"')).unwrap_or(line)
}

/// A cell without its padding, or what a spreadsheet adds to keep it text.
pub fn bare(cell: &str) -> &str {
    cell.trim().trim_start_matches('=').trim_matches(['"', '\'']).trim()
}

/// Whether a cell says that there is no value, as `[N/A]` does.
pub fn is_placeholder(cell: &str) -> bool {
    const DASHES: [&str; 6] = ["", "-", "--", "–", "—", "?"];
    const EXPORTED: [&str; 9] = ["n/a", "n.a.", "na", "nan", "null", "none", "#n/a", "#nv", "\\n"];
    const OF_THE_DRIVER: [&str; 4] = ["err!", "unknown", "unknown error", "not supported"];
    let mut words = DASHES.iter().chain(&EXPORTED).chain(&OF_THE_DRIVER);
    (cell.starts_with('[') && cell.ends_with(']')) || words.any(|word| word.eq_ignore_ascii_case(cell))
}
