//! The process's sampler, and the blocks that are measured with it. Whatever may wait lets go of Python's lock.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::Mutex;
use pyo3::prelude::*;
use vramark_core::analysis::{Analysis, set_speedups};
use vramark_core::recording::{Header, Kind, Record, Stop};
use vramark_core::report::document::Document;
use vramark_core::report::{bench, html, text};
use vramark_core::summary::Results;
use vramark_core::warning::{BenchWarning, Warning};
use vramark_core::{Bytes, Nanos};
use vramark_probe::channel;
use vramark_probe::gpu::Selection;
use vramark_probe::marks::Mark;
use vramark_probe::sampler::{self, Edge, Subscription};
use vramark_probe::tape::{self, Tape};
use vramark_probe::tracing::OwnTrace;
use vramark_probe::tree::Root;

use crate::value_error;

#[pyclass(frozen)]
pub struct Sampler(pub Arc<sampler::Sampler>, Arc<Around>);

/// What a `vramark run` around this process offers.
struct Around {
    channel: Option<channel::Writer>,
    trace: Option<OwnTrace>,
    sampler: Arc<sampler::Sampler>,
}

impl Around {
    /// Gives every running block the traced peaks since the last edge of any.
    fn share_trace(&self) {
        self.trace.iter().for_each(|trace| self.sampler.publish(|number| trace.take(number)));
    }
}

#[pymethods]
impl Sampler {
    #[new]
    fn new() -> Self {
        let sampler = sampler::Sampler::new(Root::Process(std::process::id()), Selection::default());
        Self(sampler.clone(), Arc::new(Around { channel: channel::Writer::find(), trace: OwnTrace::find(), sampler }))
    }

    fn park(&self, py: Python) {
        py.detach(|| self.0.park());
    }

    fn resume(&self) {
        self.0.resume();
    }

    /// `outer` has the running blocks that this one is a phase of, innermost first.
    fn start(
        &self,
        py: Python,
        name: String,
        interval: f64,
        budget: Option<u64>,
        outer: Vec<PyRef<Block>>,
        torch: Option<&str>,
    ) -> PyResult<Block> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let header = tape::header(Kind::Block, Nanos::from_seconds(interval));
        let header = Header {
            name: Some(name.clone()),
            budget_bytes: budget.map(Bytes),
            traced: self.1.trace.is_some(),
            ..header
        };
        let (id, tape) = (NEXT_ID.fetch_add(1, Ordering::Relaxed), Tape::new(&header));
        let torch = counters(torch)?;
        torch.iter().for_each(|record| tape.append(record));
        let outer: Vec<_> = outer.iter().map(|block| block.own.clone()).collect();
        let parent = outer.first().map(|parent| parent.id);
        let subscription = py.detach(|| {
            self.1.share_trace();
            let subscription = self.0.subscribe(Box::new(tape.clone()), header.interval_ns.into(), Edge::Paced);
            self.1.share_trace();
            self.1.channel.iter().for_each(|channel| channel.enter(id, parent, name.clone()));
            subscription
        });
        let enter = Record::Enter { t: subscription.start, id, parent, name, caller: None };
        outer.iter().for_each(|block| torch.iter().chain([&enter]).for_each(|record| block.write(record)));
        let own = Arc::new(Recording { id, tape, running: AtomicBool::new(true) });
        Ok(Block {
            pid: std::process::id(),
            around: self.1.clone(),
            own,
            open: Mutex::new(Some((subscription, outer))),
        })
    }
}

/// PyTorch's counters, which come as JSON.
fn counters(json: Option<&str>) -> PyResult<Option<Record>> {
    json.map(|json| Ok(Record::Torch { devices: serde_json::from_str(json).map_err(value_error)? })).transpose()
}

/// Benchmarks from one process, with their speed-ups.
fn side_by_side(py: Python, blocks: &[PyRef<Block>]) -> PyResult<Vec<Analysis>> {
    let mut rows = blocks.iter().map(|block| block.analyse(py)).collect::<PyResult<Vec<_>>>()?;
    set_speedups(rows.iter_mut().map(|row| &mut row.summary));
    Ok(rows)
}

/// As JSON, and as a table.
#[pyfunction]
pub fn compare(py: Python, blocks: Vec<PyRef<Block>>) -> PyResult<(String, String)> {
    let rows = side_by_side(py, &blocks)?;
    let all =
        Results::new(rows.iter().map(|row| &row.summary).collect(), vec![Warning::Bench(BenchWarning::SharedProcess)]);
    Ok((serde_json::to_string(&all).map_err(value_error)?, bench::render(&all.results, &all.warnings, false)))
}

#[pyfunction]
pub fn compare_html(py: Python, blocks: Vec<PyRef<Block>>) -> PyResult<String> {
    Ok(html::fragment(&Document::of_benchmarks(
        &side_by_side(py, &blocks)?,
        &[Warning::Bench(BenchWarning::SharedProcess)],
    )))
}

struct Recording {
    id: u64,
    tape: Tape,
    running: AtomicBool,
}

impl Recording {
    fn write(&self, record: &Record) {
        if self.running.load(Ordering::Relaxed) {
            self.tape.append(record);
        }
    }
}

#[pyclass(frozen)]
pub struct Block {
    pid: u32,
    around: Arc<Around>,
    own: Arc<Recording>,
    open: Mutex<Option<(Subscription, Vec<Arc<Recording>>)>>,
}

impl Block {
    fn analyse(&self, py: Python) -> PyResult<Analysis> {
        py.detach(|| self.own.tape.analyse()).map_err(value_error)
    }
}

#[pymethods]
impl Block {
    /// In a forked child, the parent's blocks are not running.
    #[getter]
    fn running(&self) -> bool {
        self.own.running.load(Ordering::Relaxed) && self.pid == std::process::id()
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
        let (t, torch) = (vramark_probe::now() - Nanos::from_seconds(late), counters(torch)?);
        let Some((subscription, outer)) = self.running().then(|| self.open.lock().take()).flatten() else {
            return Ok(false);
        };
        torch.iter().for_each(|record| self.own.write(record));
        self.own.running.store(false, Ordering::Relaxed);
        py.detach(|| {
            let length = t - subscription.start;
            self.around.share_trace();
            subscription.stop(Stop { t, exception, out_of_memory, ..Stop::default() }, Edge::Paced);
            subscription.end();
            let leave = Record::Leave { t, id: self.own.id, out_of_memory, found: None };
            outer.iter().for_each(|block| torch.iter().chain([&leave]).for_each(|record| block.write(record)));
            if let Some(channel) = self.around.channel.as_ref().filter(|channel| channel.is_open()) {
                let found = self.own.tape.analyse().map(|analysis| analysis.summary.block_peaks());
                channel.leave(self.own.id, length, out_of_memory, found.unwrap_or_default());
            }
        });
        Ok(true)
    }

    /// Takes what a benchmark's harness says, as JSON.
    fn mark(&self, py: Python, json: &str) -> PyResult<()> {
        let mark: Mark = serde_json::from_str(json).map_err(value_error)?;
        let tap = self.running().then(|| Some(self.open.lock().as_ref()?.0.tap.clone())).flatten();
        py.detach(|| tap.map_or((), |tap| mark.apply(&tap)));
        Ok(())
    }

    fn summary(&self, py: Python) -> PyResult<String> {
        serde_json::to_string(&self.analyse(py)?.summary).map_err(value_error)
    }

    fn text(&self, py: Python, color: bool) -> PyResult<String> {
        Ok(text::render(&self.analyse(py)?, color))
    }

    fn html(&self, py: Python) -> PyResult<String> {
        Ok(html::fragment(&Document::of(&self.analyse(py)?)))
    }

    fn save(&self, py: Python, path: PathBuf) -> io::Result<()> {
        py.detach(|| io::copy(&mut self.own.tape.clone(), &mut File::create(path)?).map(drop))
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // The sampler's locks belong to the parent of a forked child.
        if self.pid != std::process::id() {
            std::mem::forget(self.open.get_mut().take());
        }
    }
}
