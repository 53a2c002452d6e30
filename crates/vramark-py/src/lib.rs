//! `vramark._native`: thin bindings. The Python API is in `python/vramark`.

mod block;
mod edges;
mod error;
mod memory;
mod query;
mod sampler;
mod waiting;

use pyo3::prelude::*;
use vramark_core::report::layout;
use vramark_core::units::checked_interval;
use vramark_core::{Bytes, Nanos};

use crate::error::value_error;

#[pyfunction]
fn parse_size(text: &str) -> PyResult<u64> {
    Ok(text.parse::<Bytes>().map_err(value_error)?.0)
}

#[pyfunction]
fn parse_time(text: &str) -> PyResult<f64> {
    Ok(text.parse::<Nanos>().map_err(value_error)?.seconds())
}

#[pyfunction]
fn check_interval(seconds: f64) -> PyResult<f64> {
    checked_interval(Nanos::from_seconds(seconds)).map(|_| seconds).map_err(value_error)
}

#[pyfunction]
fn format_size(bytes: u64) -> String {
    Bytes(bytes).to_string()
}

#[pyfunction]
fn format_time(seconds: f64) -> String {
    Nanos::from_seconds(seconds).to_string()
}

#[pyfunction]
fn progress_bar(label: &str, done: Option<f64>) -> String {
    layout::progress_bar(label, done)
}

#[pyfunction]
fn enable_escapes() -> bool {
    vramark_probe::os::enable_escapes()
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::block::{Block, compare, compare_html};
    #[pymodule_export]
    use super::edges::{Edge, Side, construct_into};
    #[pymodule_export]
    use super::memory::{memory, memory_text};
    #[pymodule_export]
    use super::sampler::Sampler;
    #[pymodule_export]
    use super::{check_interval, enable_escapes, format_size, format_time, parse_size, parse_time, progress_bar};

    #[pymodule_export]
    use super::query::{
        Monitor, available_host_memory, check_fields, cuda_uuids, driver_problem, gpus_html, rows, status,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
