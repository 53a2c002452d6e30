//! How far a measurement has come.

use serde::{Deserialize, Serialize};

use crate::recording::Record;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Stage {
    /// Before the start. Only the last of these readings counts.
    #[default]
    Baseline,
    Running,
    /// After the stop. These readings show what left with the program.
    Stopped,
}

impl Stage {
    pub fn after(self, record: &Record) -> Self {
        match (self, record) {
            (Self::Baseline, Record::Start { .. }) => Self::Running,
            (Self::Running, Record::Stop(_)) => Self::Stopped,
            _ => self,
        }
    }
}
