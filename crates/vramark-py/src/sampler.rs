//! The process's sampler.

use std::sync::Arc;

use pyo3::prelude::*;
use vramark_probe::sampler::{self, Patience};
use vramark_probe::session::ThisProcess;

use crate::waiting::interruptibly;

#[pyclass(frozen)]
pub struct Sampler {
    pub process: Arc<ThisProcess>,
}

impl Sampler {
    pub fn inner(&self) -> &Arc<sampler::Sampler> {
        &self.process.sampler
    }
}

#[pymethods]
impl Sampler {
    #[new]
    fn new() -> Self {
        Self { process: ThisProcess::new() }
    }

    /// Waits for the driver to start: up to a minute if `is_needed`, and otherwise for 3 s.
    fn await_start(&self, py: Python, is_needed: bool) -> PyResult<()> {
        let patience = if is_needed { Patience::Full } else { Patience::Brief };
        interruptibly(py, |waiter| _ = self.inner().await_start(patience, waiter))
    }

    fn read_now(&self, py: Python) {
        py.detach(|| self.inner().read_now());
    }

    fn park(&self, py: Python) {
        py.detach(|| self.inner().park());
    }

    fn resume(&self) {
        self.inner().resume();
    }
}
