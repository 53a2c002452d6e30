//! Blocks. Whatever may wait lets go of Python's lock.

use std::io::Write;
use std::path::PathBuf;

use pyo3::prelude::*;
use vramark_core::analysis::{Analysis, set_speedups};
use vramark_core::recording::TorchDevice;
use vramark_core::report::{build, render};
use vramark_core::sweep::Sweep;
use vramark_core::warning::{BenchWarning, Warning};
use vramark_core::{Bytes, Nanos};
use vramark_probe::session::{self, BlockEnd, BlockSettings};
use vramark_probe::{now, os, output};

use crate::error::value_error;
use crate::sampler::Sampler;

#[pyclass(frozen)]
pub struct Block(session::Block);

/// PyTorch's counters come as JSON.
fn parse_counters(json: Option<&str>) -> PyResult<Option<Vec<TorchDevice>>> {
    json.map(serde_json::from_str).transpose().map_err(value_error)
}

impl Block {
    fn analyse(&self, py: Python) -> PyResult<Analysis> {
        py.detach(|| self.0.analyse()).map_err(value_error)
    }
}

#[pymethods]
impl Block {
    #[new]
    fn start(
        py: Python,
        sampler: &Sampler,
        name: String,
        interval: f64,
        budget: Option<u64>,
        outer: Vec<PyRef<Block>>,
        torch: Option<&str>,
    ) -> PyResult<Self> {
        let settings = BlockSettings { name, interval: Nanos::from_seconds(interval), budget: budget.map(Bytes) };
        let outer: Vec<&session::Block> = outer.iter().map(|block| &block.0).collect();
        let torch = parse_counters(torch)?;
        Ok(Self(py.detach(|| session::Block::start(&sampler.process, settings, &outer, torch))))
    }

    #[getter]
    fn running(&self) -> bool {
        self.0.is_running()
    }

    #[getter]
    fn whole(&self) -> bool {
        self.0.is_whole()
    }

    /// Returns false if it was not running. `late` is how long ago the block's own code ended, in seconds.
    fn stop(
        &self,
        py: Python,
        exception: Option<String>,
        out_of_memory: bool,
        torch: Option<&str>,
        late: f64,
    ) -> PyResult<bool> {
        let at = now() - Nanos::from_seconds(late);
        let end = BlockEnd { at, exception, out_of_memory, torch: parse_counters(torch)? };
        Ok(py.detach(|| self.0.stop(end)))
    }

    /// Stops it, if it is running, for an exception that has broken into one of its edges.
    fn abandon(&self, py: Python, exception: String) -> PyResult<()> {
        self.stop(py, Some(exception), false, None, 0.0).map(drop)
    }

    /// Takes what a benchmark's harness says, as JSON.
    fn mark(&self, py: Python, json: &str) -> PyResult<()> {
        let mark = serde_json::from_str(json).map_err(value_error)?;
        py.detach(|| self.0.mark(mark));
        Ok(())
    }

    fn summary(&self, py: Python) -> PyResult<String> {
        serde_json::to_string(&self.analyse(py)?.summary).map_err(value_error)
    }

    /// Why its budget could not be judged, if that is so.
    fn budget_doubt(&self, py: Python) -> PyResult<Option<String>> {
        let analysis = self.analyse(py)?;
        let mut warnings = analysis.summary.warnings.iter();
        Ok(warnings.find(|warning| matches!(warning, Warning::BudgetInconclusive(_))).map(Warning::message))
    }

    fn text(&self, py: Python, color: bool) -> PyResult<String> {
        let analysis = self.analyse(py)?;
        let report = build::run(&analysis);
        Ok(if color { render::terminal(&report) } else { render::plain_text(&report) })
    }

    fn html(&self, py: Python) -> PyResult<String> {
        Ok(render::html_fragment(&build::run(&self.analyse(py)?)))
    }

    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        let bytes = py.detach(|| self.0.to_bytes()).map_err(value_error)?;
        let write = || output::create(&path)?.write_all(&bytes);
        Ok(py.detach(|| os::without_file_size_signal(write))?)
    }
}

fn sweep_of(rows: &[Analysis]) -> Sweep<'_> {
    Sweep::new(rows.iter().map(|row| &row.summary).collect(), vec![Warning::Bench(BenchWarning::SharedProcess)])
}

/// Benchmarks from one process, with their speed-ups.
fn side_by_side(py: Python, blocks: &[PyRef<Block>]) -> PyResult<Vec<Analysis>> {
    let mut rows = Vec::new();
    for block in blocks {
        rows.push(block.analyse(py)?);
    }
    set_speedups(rows.iter_mut().map(|row| &mut row.summary));
    Ok(rows)
}

/// As JSON, and as a table.
#[pyfunction]
pub fn compare(py: Python, blocks: Vec<PyRef<Block>>) -> PyResult<(String, String)> {
    let rows = side_by_side(py, &blocks)?;
    let all = sweep_of(&rows);
    let table = render::plain_text(&build::benchmarks(&all, &rows));
    Ok((serde_json::to_string(&all).map_err(value_error)?, table))
}

#[pyfunction]
pub fn compare_html(py: Python, blocks: Vec<PyRef<Block>>) -> PyResult<String> {
    let rows = side_by_side(py, &blocks)?;
    Ok(render::html_fragment(&build::benchmarks(&sweep_of(&rows), &rows)))
}
