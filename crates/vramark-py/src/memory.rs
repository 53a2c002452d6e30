//! `memory()`: whose each GPU's memory is now.

use pyo3::prelude::*;
use vramark_core::memory::{Memory, OwnProcess};
use vramark_core::report::{build, render};
use vramark_probe::query;

use crate::error::value_error;
use crate::sampler::Sampler;
use crate::waiting::interruptibly;

/// As JSON. `contexts` has the UUIDs of the GPUs that this process uses, and `torch` PyTorch's counters as JSON.
#[pyfunction]
pub fn memory(py: Python, sampler: &Sampler, contexts: Vec<String>, torch: &str) -> PyResult<String> {
    let own =
        OwnProcess { pid: std::process::id(), contexts, torch: serde_json::from_str(torch).map_err(value_error)? };
    let status = interruptibly(py, |waiter| query::status(sampler.inner(), waiter))?;
    serde_json::to_string(&Memory::attribute(&status, &own)).map_err(value_error)
}

#[pyfunction]
pub fn memory_text(json: &str) -> PyResult<String> {
    let memory: Memory = serde_json::from_str(json).map_err(value_error)?;
    Ok(render::plain_text(&build::memory(&memory)).trim_end().into())
}
