//! One line of the doctor's report. Its message and its remedy have no full stop at the end.

use serde::Serialize;
use vramark_core::report::layout::{BAD, CAUTION, GOOD, paint, wrap};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Grade {
    Ok,
    Warning,
    Failed,
}

#[derive(Serialize)]
pub struct Check {
    name: &'static str,
    status: Grade,
    message: String,
    remedy: Option<String>,
}

impl Check {
    pub fn ok(name: &'static str, message: impl Into<String>) -> Self {
        Self { name, status: Grade::Ok, message: message.into(), remedy: None }
    }

    pub fn warning(name: &'static str, message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { status: Grade::Warning, remedy: Some(remedy.into()), ..Self::ok(name, message) }
    }

    pub fn failed(name: &'static str, message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { status: Grade::Failed, ..Self::warning(name, message, remedy) }
    }

    pub fn has_failed(&self) -> bool {
        self.status == Grade::Failed
    }

    pub fn text(&self) -> String {
        let (style, word) = match self.status {
            Grade::Ok => (GOOD, "ok     "),
            Grade::Warning => (CAUTION, "warning"),
            Grade::Failed => (BAD, "FAILED "),
        };
        let remedy = self.remedy.as_ref().map(|remedy| format!(". {remedy}.")).unwrap_or_default();
        format!("{}  {:<14}{}\n", paint(style, word), self.name, wrap(&(self.message.clone() + &remedy), 23))
    }
}
