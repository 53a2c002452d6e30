//! Reads nvidia-smi's logs as recordings of whole cards. `docs/logs.md` says what is accepted.
//!
//! A file becomes `lines`. `csv` or `table` makes a `Reading` of each GPU from those, and the `recorder` makes records
//! of the readings.

mod clock;
mod csv;
mod error;
mod gpu;
mod lines;
mod reading;
mod recorder;
mod table;
mod time;

use std::io::{Read, Seek, SeekFrom};

use self::csv::Dialect;
use self::lines::{Line, Source};
use crate::input::{ReadError, Replay, Replayed};
use crate::recording::Record;

/// How much of a log is studied to learn how it is written.
const HEAD_LINES: usize = 2000;
const HEAD_BYTES: usize = 1 << 20;

pub struct Log<R> {
    source: Source<R>,
    form: Form,
    name: Option<String>,
}

enum Form {
    Csv(Box<Dialect>),
    /// What nvidia-smi prints without arguments.
    Tables,
}

impl<R: Read + Seek> Log<R> {
    /// `name` is what reports call it. `columns` lists the fields of a log without a header, with commas between them.
    pub fn open(mut file: R, name: Option<String>, columns: Option<&str>) -> Result<Self, ReadError> {
        let length = file.seek(SeekFrom::End(0))?;
        let mut source = Source { file, length };
        let head = head(&mut source)?;
        let dialect = Dialect::of(&head, columns, &mut source);

        // Jobs print a table above their CSV log, and a CSV query above their tables. The longer series is the log.
        let csv_rows = dialect.as_ref().map_or(0, |dialect| dialect.rows_with_memory);
        let is_mostly_csv = 2 * csv_rows > head.len();
        let form = if !is_mostly_csv && table::count(source.lines()?)? > csv_rows {
            Form::Tables
        } else {
            Form::Csv(Box::new(dialect?))
        };
        Ok(Self { source, form, name })
    }
}

impl<R: Read + Seek> Replay for Log<R> {
    fn replay(&mut self, each: &mut dyn FnMut(Record)) -> Result<Replayed, ReadError> {
        let lines = self.source.lines()?;
        let mut replayed = match &self.form {
            Form::Csv(dialect) => csv::replay(lines, dialect, each)?,
            Form::Tables => table::replay(lines, each)?,
        };
        replayed.header.name = self.name.clone();
        Ok(replayed)
    }
}

fn head(source: &mut Source<impl Read + Seek>) -> Result<Vec<Line>, ReadError> {
    let mut head = Vec::new();
    let mut bytes = 0;
    for line in source.lines()?.take(HEAD_LINES) {
        let line = line?;
        bytes += line.text.len();
        head.push(line);
        if bytes >= HEAD_BYTES {
            break;
        }
    }
    Ok(head)
}
