//! Reads nvidia-smi's logs as recordings of whole cards. `docs/logs.md` says what is accepted.
//!
//! A file becomes `lines`. `csv` or `table` makes a `Reading` of each GPU from those, and the `recorder` makes records
//! of the readings.

mod clock;
mod csv;
mod error;
mod gpu;
mod lines;
mod pace;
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
/// One before it and one after it are no loop.
const TABLES_AROUND_A_JOB: usize = 2;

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
        let dialect = Dialect::of(&head, columns, &mut source).map(Box::new);
        let form = match dialect {
            // Most of its first lines are rows, so the rest need not be counted.
            Ok(dialect) if dialect.samples > 1 && 2 * dialect.rows > head.len() => Form::Csv(dialect),
            dialect => Census::of(&mut source)?.longer_series(dialect)?,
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

/// Jobs print a table above their CSV log, and a CSV query above their tables. This counts both.
#[derive(Default)]
struct Census {
    tables: usize,
    gpus_in_tables: usize,
    rows_of_queries: usize,
}

impl Census {
    fn of(source: &mut Source<impl Read + Seek>) -> Result<Self, ReadError> {
        let mut census = Self::default();
        for line in source.lines()? {
            let line = line?;
            let (_, text) = line.split_label();
            if table::is_banner(text) {
                census.tables += 1;
            } else if table::is_figures(text) {
                census.gpus_in_tables += 1;
            } else if csv::is_row_of_query(text) {
                census.rows_of_queries += 1;
            }
        }
        Ok(census)
    }

    fn longer_series(&self, dialect: Result<Box<Dialect>, ReadError>) -> Result<Form, ReadError> {
        let has_table = self.tables > 0 || self.gpus_in_tables > 0;
        match dialect {
            Ok(dialect) if !has_table => Ok(Form::Csv(dialect)),
            Ok(dialect) if dialect.samples > 0 && self.tables <= dialect.samples.max(TABLES_AROUND_A_JOB) => {
                Ok(Form::Csv(dialect))
            }
            // A table must not stand in for a longer CSV log that cannot be read.
            Err(error) if !has_table || self.rows_of_queries > self.gpus_in_tables => Err(error),
            _ => Ok(Form::Tables),
        }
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
