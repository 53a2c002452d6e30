//! The process's sampler.

use std::sync::Arc;

use pyo3::prelude::*;
use vramark_probe::sampler;
use vramark_probe::session::ThisProcess;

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

    fn park(&self, py: Python) {
        py.detach(|| self.inner().park());
    }

    fn resume(&self) {
        self.inner().resume();
    }
}
