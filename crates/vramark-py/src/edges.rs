//! Keeps an exception at a measurement's edge from leaving it running.
//!
//! Python can raise `KeyboardInterrupt` before any instruction, even a method's first or one in a `finally`. So the
//! clean-up is native. An *owner* is a Python object that keeps a native one, with an `abandon` method, in an attribute.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

#[pyclass(frozen, eq, eq_int, from_py_object)]
#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    /// If the method raises, what it has started is abandoned.
    Start,
    /// If the method raises, what was running is abandoned.
    Stop,
    /// As `Stop`, and also if a `with` statement is broken off just before it calls the method.
    Exit,
}

/// Wraps a method of an owner, and lives as long as its class. It must have no `__traverse__`: up to Python 3.11, a
/// collection can start while its dictionary is made, which is before its fields are.
#[pyclass(frozen, dict)]
pub struct Edge {
    method: Py<PyAny>,
    side: Side,
    attribute: String,
    /// `types.MethodType`. An import could run Python's code, so it is done beforehand.
    method_type: Py<PyAny>,
}

impl Edge {
    fn call<'py>(
        &self,
        owner: &Bound<'py, PyAny>,
        arguments: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = owner.py();
        let before = owner.getattr(&self.attribute)?;
        let all: Vec<_> = [owner.clone()].into_iter().chain(arguments).collect();
        let result = self.method.bind(py).call(PyTuple::new(py, all)?, keywords);
        if let Err(error) = &result {
            match self.side {
                Side::Start => self.abandon_unless(&before, owner, Some(error))?,
                Side::Stop | Side::Exit => abandon(&before, Some(error))?,
            }
        }
        result
    }

    /// Abandons what the owner has now, unless it had that `before`.
    fn abandon_unless(&self, before: &Bound<PyAny>, owner: &Bound<PyAny>, error: Option<&PyErr>) -> PyResult<()> {
        let now = owner.getattr(&self.attribute)?;
        if now.is(before) { Ok(()) } else { abandon(&now, error) }
    }
}

fn abandon(native: &Bound<PyAny>, error: Option<&PyErr>) -> PyResult<()> {
    if !native.is_none() {
        // Python may have put the error aside by the time that it lets go of an exit.
        let name = match error {
            Some(error) => error.get_type(native.py()).name()?.to_string(),
            None => "BaseException".into(),
        };
        native.call_method1("abandon", (name,))?;
    }
    Ok(())
}

#[pymethods]
impl Edge {
    #[new]
    fn new(py: Python, method: Py<PyAny>, side: Side, attribute: String) -> PyResult<Self> {
        Ok(Self { method, side, attribute, method_type: py.import("types")?.getattr("MethodType")?.unbind() })
    }

    #[pyo3(signature = (owner, /, *arguments, **keywords))]
    fn __call__<'py>(
        &self,
        owner: &Bound<'py, PyAny>,
        arguments: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.call(owner, arguments, keywords)
    }

    fn __get__<'py>(
        edge: Bound<'py, Self>,
        owner: Option<Bound<'py, PyAny>>,
        _class: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = edge.py();
        let Some(owner) = owner else { return Ok(edge.into_any()) };
        if edge.get().side != Side::Exit {
            return edge.get().method_type.bind(py).call1((&edge, owner));
        }
        let before = owner.getattr(&edge.get().attribute)?.unbind();
        let exit = BoundExit { edge: edge.unbind(), owner: owner.unbind(), before, was_called: false.into() };
        Ok(Bound::new(py, exit)?.into_any())
    }
}

/// A `with` statement takes its `__exit__` before it calls `__enter__`, and lets go of it however it ends.
#[pyclass(frozen)]
struct BoundExit {
    edge: Py<Edge>,
    owner: Py<PyAny>,
    /// What the owner had when this was taken.
    before: Py<PyAny>,
    was_called: AtomicBool,
}

#[pymethods]
impl BoundExit {
    #[pyo3(signature = (*arguments, **keywords))]
    fn __call__<'py>(
        &self,
        arguments: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.was_called.store(true, Relaxed);
        self.edge.get().call(self.owner.bind(arguments.py()), arguments, keywords)
    }
}

impl Drop for BoundExit {
    fn drop(&mut self) {
        if self.was_called.load(Relaxed) {
            return;
        }
        Python::try_attach(|py| {
            let unwinding = PyErr::take(py);
            let _ = self.edge.get().abandon_unless(self.before.bind(py), self.owner.bind(py), unwinding.as_ref());
            if let Some(error) = unwinding {
                error.restore(py);
            }
        });
    }
}

/// `owner.attribute = class(*arguments)`, with no moment at which the new object is running and nobody's.
#[pyfunction]
#[pyo3(signature = (owner, attribute, class, *arguments))]
pub fn construct_into(
    owner: &Bound<PyAny>,
    attribute: &str,
    class: &Bound<PyAny>,
    arguments: &Bound<PyTuple>,
) -> PyResult<()> {
    owner.setattr(attribute, class.call1(arguments)?)
}
