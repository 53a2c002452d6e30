//! How Rust's errors reach Python, which turns them into its own.

use pyo3::PyErr;
use pyo3::exceptions::PyValueError;

pub fn value_error(error: impl ToString) -> PyErr {
    PyValueError::new_err(error.to_string())
}
