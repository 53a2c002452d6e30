//! Python's side of a wait for a slow driver.

use std::cell::OnceCell;

use pyo3::prelude::*;
use vramark_probe::sampler::Waiter;

/// It keeps what a signal's handler has raised, such as `KeyboardInterrupt`.
#[derive(Default)]
struct Caller {
    raised: OnceCell<PyErr>,
}

impl Waiter for Caller {
    fn note(&self, message: &str) {
        let write = |py: Python| {
            py.import("vramark._console")?.call_method1("write", (format!("vramark: {message}\n"),)).map(drop)
        };
        if let Err(error) = Python::attach(write) {
            _ = self.raised.set(error);
        }
    }

    fn is_interrupted(&self) -> bool {
        if self.raised.get().is_none()
            && let Err(error) = Python::attach(|py| py.check_signals())
        {
            _ = self.raised.set(error);
        }
        self.raised.get().is_some()
    }
}

/// Runs `work` without Python's lock. Python's signal handlers still run while it waits.
pub fn interruptibly<T: Send>(py: Python, work: impl FnOnce(&dyn Waiter) -> T + Send) -> PyResult<T> {
    py.detach(|| {
        let caller = Caller::default();
        let result = work(&caller);
        caller.raised.into_inner().map_or(Ok(result), Err)
    })
}
