//! The one type of error.

use std::fmt;

pub(crate) type Cause = Box<dyn std::error::Error + Send + Sync>;

/// What went wrong, in a sentence that names the remedy. [`Error::kind`] tells errors apart.
pub struct Error {
    kind: ErrorKind,
    message: String,
    source: Option<Cause>,
}

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The peak was above the budget.
    BudgetExceeded,
    /// The budget could not be judged, as on a machine without a GPU.
    BudgetInconclusive,
    /// The benchmarked call returned an error, which is this one's source.
    CallFailed,
    /// The driver is broken, or the GPU's work faulted.
    Driver,
    /// An argument is wrong.
    Usage,
    /// A file could not be written.
    Write,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), source: None }
    }

    pub(crate) fn caused_by(self, source: Cause) -> Self {
        Self { source: Some(source), ..self }
    }

    /// Which kind of error it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// `main` and `unwrap` print this form, so it is a sentence too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?}: {}", self.kind, self.message)?;
        match &self.source {
            Some(source) => write!(f, ": {source}"),
            None => Ok(()),
        }
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.source.as_deref()?)
    }
}
