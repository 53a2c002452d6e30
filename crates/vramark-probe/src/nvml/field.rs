//! A field of nvidia-smi's query interface: how it is named, read and printed.

use std::time::SystemTime;

use vramark_core::recording::Cause;

use super::reading::RowReader;
use crate::gpu::{Failure, Value};

pub struct Field {
    /// Its name, then its aliases, with spaces between.
    pub(super) names: &'static str,
    pub unit: &'static str,
    pub help: &'static str,
    pub(super) read: fn(&RowReader) -> Result<Value, Failure>,
}

impl Field {
    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.names.split(' ')
    }

    pub fn name(&self) -> &'static str {
        self.names().next().unwrap_or_default()
    }

    pub fn heading(&self) -> String {
        if self.unit.is_empty() { self.name().into() } else { format!("{} [{}]", self.name(), self.unit) }
    }

    /// A value as nvidia-smi prints it. Text is as the driver gave it, and may not be safe for a terminal.
    pub fn print(&self, value: &Result<Value, Failure>, with_unit: bool) -> String {
        let unit = if with_unit && !self.unit.is_empty() { format!(" {}", self.unit) } else { String::new() };
        match value {
            Ok(Value::Whole(number)) => format!("{number}{unit}"),
            Ok(Value::Real(number)) => format!("{number:.2}{unit}"),
            Ok(Value::Text(text)) => text.clone(),
            Ok(Value::Flag(_, word)) => (*word).into(),
            Ok(Value::Time(time)) => local_time(*time, "%Y/%m/%d %H:%M:%S%.3f"),
            Err(failure) => match failure.cause {
                Cause::Unsupported if failure.is_deprecated => "[Requested functionality has been deprecated]",
                Cause::Unsupported if self.name() == "temperature.memory" => "N/A",
                Cause::Unsupported => "[N/A]",
                Cause::NoPermission => "[Insufficient Permissions]",
                Cause::Lost => "[GPU is lost]",
                _ => "[Unknown Error]",
            }
            .into(),
        }
    }
}

pub fn local_time(time: SystemTime, format: &str) -> String {
    jiff::ZonedDateTime::try_from(time).map(|time| time.strftime(format).to_string()).unwrap_or_default()
}
