//! A measurement under way.

use std::fmt::{self, Debug, Display};
use std::sync::Arc;
use std::thread;

use vramark_probe::cuda::Cuda;
use vramark_probe::now;
use vramark_probe::sampler::Patience;
use vramark_probe::session::{Block, BlockEnd, BlockSettings, Mark};

use crate::failure::Failure;
use crate::process::{Caller, this_process};
use crate::{MeasureOptions, Measurement};

const MAX_NAME_LENGTH: usize = 1000;

/// A measurement under way. It ends at [`stop`](Self::stop) or [`fail`](Self::fail), or when it is dropped.
///
/// It can be shared between threads, and held across an `await`. Memory belongs to the process, so scopes that run at
/// the same time see each other's. Under `vramark run`, a scope is also a phase of that run.
#[must_use = "a scope that is dropped at once measures nothing"]
pub struct Scope {
    name: String,
    options: MeasureOptions,
    /// Its own, and then those that it is a phase of, from the innermost.
    blocks: Vec<Arc<Block>>,
}

impl Scope {
    pub(crate) fn start(name: &str, options: MeasureOptions, outer: &[Arc<Block>]) -> Self {
        let process = this_process();
        let patience = if options.budget.is_some() { Patience::Full } else { Patience::Brief };
        _ = process.sampler.await_start(patience, &Caller);
        if options.sync {
            wait_for_gpu();
        }
        let name: String = name.chars().take(MAX_NAME_LENGTH).collect();
        let settings = BlockSettings { name: name.clone(), interval: options.interval, budget: options.budget };
        let around: Vec<&Block> = outer.iter().map(Arc::as_ref).filter(|block| block.is_running()).collect();
        let own = Arc::new(Block::start(&process, settings, &around, None));
        Self { name, options, blocks: [&[own], outer].concat() }
    }

    /// Runs `work` as a phase, which gets its own peak and time in the report. Phases of one name add up.
    ///
    /// ```
    /// let scope = vramark::start("train");
    /// for _ in 0..3 {
    ///     scope.phase("step", |step| step.phase("forward", |_| ()));
    /// }
    /// let step = &scope.stop().phases[0];
    /// assert_eq!((step.calls, step.phases[0].name.as_str()), (3, "forward"));
    /// ```
    pub fn phase<T>(&self, name: &str, work: impl FnOnce(&Scope) -> T) -> T {
        work(&self.start_phase(name))
    }

    /// Starts a phase that lasts until the scope which it returns is stopped or dropped.
    ///
    /// ```
    /// let scope = vramark::start("serve");
    /// {
    ///     let _loading = scope.start_phase("load");
    /// }
    /// assert_eq!(scope.stop().phases[0].name, "load");
    /// ```
    pub fn start_phase(&self, name: &str) -> Scope {
        Self::start(name, MeasureOptions { budget: None, ..self.options }, &self.blocks)
    }

    /// The figures so far. It goes on measuring.
    pub fn so_far(&self) -> Measurement {
        Measurement::of(self.block().clone())
    }

    /// Ends the measurement of work that succeeded, and gives its figures.
    pub fn stop(self) -> Measurement {
        self.end(None);
        self.so_far()
    }

    /// Ends the measurement of work that failed. Its budget cannot pass, and if the error says that GPU memory ran out,
    /// the report says who held it.
    ///
    /// A phase that fails does not fail the scope around it, whose work may recover. If it does not, fail that too.
    ///
    /// ```
    /// let scope = vramark::start("load");
    /// let measurement = match std::fs::read("no-such-model.onnx") {
    ///     Ok(_) => scope.stop(),
    ///     Err(error) => scope.fail(&error),
    /// };
    /// assert!(measurement.exception.is_some());
    /// ```
    pub fn fail<E: Display + Debug + ?Sized>(self, error: &E) -> Measurement {
        self.end(Some(Failure::of(error)));
        self.so_far()
    }

    fn block(&self) -> &Arc<Block> {
        &self.blocks[0]
    }

    pub(crate) fn mark(&self, mark: Mark) {
        self.block().mark(mark);
    }

    /// Only the first call counts.
    pub(crate) fn end(&self, failure: Option<Failure>) {
        if self.options.sync && self.block().is_running() {
            wait_for_gpu();
        }
        let out_of_memory = failure.as_ref().is_some_and(|failure| failure.out_of_memory);
        let exception = failure.map(|failure| failure.exception);
        self.block().stop(BlockEnd { at: now(), exception, out_of_memory, torch: None });
    }
}

/// A fault in the GPU's work stays with the context, and is the program's own to meet.
fn wait_for_gpu() {
    if let Some(cuda) = Cuda::if_loaded() {
        this_process().sampler.read_now();
        _ = cuda.contexts().and_then(|contexts| cuda.wait_for(&contexts));
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        self.end(thread::panicking().then(Failure::panic));
    }
}

impl fmt::Debug for Scope {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Scope").field("name", &self.name).finish_non_exhaustive()
    }
}
