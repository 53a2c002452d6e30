//! Questions about the GPUs as they are now.

use std::time::UNIX_EPOCH;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use vramark_core::Nanos;
use vramark_core::report::{build, render};
use vramark_core::status::GpuStatus;
use vramark_core::words::printable;
use vramark_probe::cuda::Cuda;
use vramark_probe::gpu::Failure;
use vramark_probe::query::{self, Field, GPU_FIELDS, Row, Value, monitor, visible};

use crate::error::value_error;
use crate::sampler::Sampler;
use crate::waiting::interruptibly;

fn find_all(names: &[String]) -> PyResult<Vec<&'static Field>> {
    let found: Result<_, _> = names.iter().map(|name| query::find(GPU_FIELDS, name)).collect();
    found.map_err(|error| value_error(printable(&error.to_string())))
}

/// A GPU that gives no row keeps its place, with its index. Times are seconds since 1970.
fn cells(
    py: Python,
    fields: &[&Field],
    index: u32,
    row: Result<Row, Failure>,
    as_text: bool,
) -> PyResult<Vec<Py<PyAny>>> {
    let stand_in = |failure: &Failure, field: &Field| match field.name() {
        "index" => Ok(Value::Whole(index.into())),
        "timestamp" => Ok(Value::Time(std::time::SystemTime::now())),
        _ => Err(failure.clone()),
    };
    let row = row.unwrap_or_else(|failure| fields.iter().map(|field| stand_in(&failure, field)).collect());
    let cell = |(field, value): (&&Field, Result<Value, Failure>)| match value {
        _ if as_text => printable(&field.print(&value, true)).into_py_any(py),
        Ok(Value::Whole(number)) => number.into_py_any(py),
        Ok(Value::Real(number)) => number.into_py_any(py),
        Ok(Value::Text(text)) => text.into_py_any(py),
        Ok(Value::Flag(flag, _)) => flag.into_py_any(py),
        Ok(Value::Time(time)) => time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64().into_py_any(py),
        Err(_) => Ok(py.None()),
    };
    fields.iter().zip(row).map(cell).collect()
}

#[pyfunction]
pub fn check_fields(names: Vec<String>) -> PyResult<()> {
    find_all(&names).map(drop)
}

#[pyfunction]
pub fn rows(py: Python, sampler: &Sampler, names: Vec<String>, as_text: bool) -> PyResult<Vec<Vec<Py<PyAny>>>> {
    let fields = find_all(&names)?;
    let (boards, rows) = interruptibly(py, |waiter| {
        let boards = sampler.inner().boards(waiter);
        let rows = query::gpu_rows(sampler.inner(), waiter, &boards, &fields);
        (boards, rows)
    })?;
    boards.iter().zip(rows).map(|(board, row)| cells(py, &fields, board.index, row, as_text)).collect()
}

/// With `ask_cuda`, the GPUs get CUDA's numbers too.
#[pyfunction]
pub fn status(py: Python, sampler: &Sampler, ask_cuda: Option<Bound<PyAny>>) -> PyResult<String> {
    let mut status = interruptibly(py, |waiter| query::status(sampler.inner(), waiter))?;
    if let Some(ask_cuda) = ask_cuda {
        let mut raised = Ok(());
        visible::number(&mut status.gpus, || match ask_cuda.call0().and_then(|uuids| uuids.extract()) {
            Ok(uuids) => uuids,
            Err(error) => {
                raised = Err(error);
                None
            }
        });
        raised?;
    }
    serde_json::to_string(&status).map_err(value_error)
}

/// `gpus` is a list in JSON, as `status` has it.
#[pyfunction]
pub fn gpus_html(gpus: &str) -> PyResult<String> {
    let gpus: Vec<GpuStatus> = serde_json::from_str(gpus).map_err(value_error)?;
    Ok(render::html_fragment(&build::gpus(&gpus)))
}

#[pyfunction]
pub fn driver_problem(py: Python, sampler: &Sampler) -> PyResult<Option<String>> {
    interruptibly(py, |waiter| query::driver_problem(sampler.inner(), waiter))
}

/// For a helper process only: it starts CUDA.
#[pyfunction]
pub fn cuda_uuids() -> PyResult<Vec<String>> {
    Cuda::start().and_then(|cuda| cuda.uuids()).map_err(value_error)
}

#[pyfunction]
pub fn available_host_memory() -> Option<u64> {
    vramark_probe::os::available_memory().map(|bytes| bytes.0)
}

type Ticks = Vec<(Vec<Py<PyAny>>, Option<u64>)>;

#[pyclass(frozen)]
pub struct Monitor {
    pid: u32,
    fields: Vec<&'static Field>,
    running: Option<monitor::Monitor>,
}

impl Monitor {
    /// In a forked child the thread is gone, and its locks are the parent's.
    fn own(&self) -> Option<&monitor::Monitor> {
        if self.pid == std::process::id() { self.running.as_ref() } else { None }
    }
}

#[pymethods]
impl Monitor {
    #[new]
    fn new(py: Python, sampler: &Sampler, names: Vec<String>, interval: f64, max_rows: usize) -> PyResult<Self> {
        let fields = find_all(&names)?;
        let running = interruptibly(py, |waiter| {
            monitor::Monitor::start(
                sampler.inner().clone(),
                waiter,
                fields.clone(),
                Nanos::from_seconds(interval),
                max_rows,
            )
        })??;
        Ok(Self { pid: std::process::id(), fields, running: Some(running) })
    }

    /// The rows from the `start`th on, each with its peak in MiB, and how many rows have been dropped.
    fn rows(&self, py: Python, start: u64) -> PyResult<(Ticks, u64)> {
        let (ticks, dropped) = self.own().map(|monitor| monitor.rows(start)).unwrap_or_default();
        let row = |tick: monitor::Tick| Ok((cells(py, &self.fields, tick.index, tick.row, false)?, tick.peak_in_mib));
        Ok((ticks.into_iter().map(row).collect::<PyResult<_>>()?, dropped))
    }

    fn html(&self, py: Python) -> String {
        py.detach(|| {
            let (ticks, dropped) = self.own().map(|monitor| monitor.rows(0)).unwrap_or_default();
            render::html_fragment(&build::monitor(&query::trends(&self.fields, &ticks), dropped))
        })
    }

    #[getter]
    fn running(&self) -> bool {
        self.own().is_some_and(monitor::Monitor::is_running)
    }

    fn abandon(&self, _exception: &str) {
        if let Some(monitor) = self.own() {
            monitor.stop();
        }
    }

    fn stop(&self, py: Python) {
        if let Some(monitor) = self.own() {
            py.detach(|| monitor.finish());
        }
    }
}

impl Drop for Monitor {
    fn drop(&mut self) {
        if self.own().is_none() {
            std::mem::forget(self.running.take());
        }
    }
}
