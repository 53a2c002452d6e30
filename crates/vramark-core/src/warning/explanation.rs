//! A warning in words.

pub struct Explanation {
    /// What JSON calls it. Users' programs rely on these.
    pub code: &'static str,
    /// What happened, in whole sentences.
    pub cause: String,
    /// What to do about it, where something can be done.
    pub remedy: Option<String>,
}

impl Explanation {
    pub(super) fn new(code: &'static str, cause: impl Into<String>) -> Self {
        Self { code, cause: cause.into(), remedy: None }
    }

    pub(super) fn remedy(self, remedy: impl Into<String>) -> Self {
        Self { remedy: Some(remedy.into()), ..self }
    }

    /// The cause, and then the remedy.
    pub fn message(self) -> String {
        match self.remedy {
            Some(remedy) => format!("{} {remedy}", self.cause),
            None => self.cause,
        }
    }
}
