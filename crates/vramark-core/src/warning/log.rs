//! Warnings about how a log was read.

use super::explanation::Explanation;

#[derive(Clone, Debug, PartialEq)]
pub struct LogWarning {
    pub code: &'static str,
    pub message: String,
}

impl LogWarning {
    pub(super) fn explain(&self) -> Explanation {
        Explanation::new(self.code, &self.message)
    }
}
