//! Times a closure of this process, and waits for its GPU work after each call.

use std::thread::sleep;

use vramark_core::Nanos;
use vramark_core::recording::{Bench, FIRST_CALL_PHASE, TIMED_PHASE, WARM_UP_PHASE};

use super::counts::Counts;
use crate::cuda::{Contexts, Cuda, CudaError};
use crate::now;
use crate::session::Mark;

/// The timed calls pause this often for the memory to be read, which shows a leak.
const LAPS: f64 = 4.0;
/// Looking for a library that is not loaded searches the disk, which would disturb calls much shorter than this.
const SEARCH_PERIOD: Nanos = Nanos::millis(1);

pub enum Stopped<E> {
    Call(E),
    Cuda(CudaError),
}

impl<E> From<CudaError> for Stopped<E> {
    fn from(error: CudaError) -> Self {
        Self::Cuda(error)
    }
}

/// Makes the first call, warms up and times, and tells `mark` of all that. `bench` has what was asked for.
pub fn time_calls<T, E>(
    mut bench: Bench,
    counts: Counts,
    mark: impl Fn(Mark),
    call: impl FnMut() -> Result<T, E>,
) -> Result<(), Stopped<E>> {
    let mut timer =
        Timer { call, pause: bench.pause_ns, cuda: None, search_at: Nanos::ZERO, contexts: Contexts::default() };
    timer.wait_for_new_contexts()?;

    mark(Mark::Enter(FIRST_CALL_PHASE.into()));
    // The first call is the likeliest to load the driver.
    timer.search_at = Nanos::ZERO;
    // Its output is kept until the memory has been read. A later one may last too briefly for any sample.
    let mut output = None;
    bench.first_ns = Some(timer.time(|first| output = Some(first))?);
    mark(Mark::Leave(()));
    drop(output);
    timer.wait()?;

    if counts.warmup != Some(0) {
        mark(Mark::Enter(WARM_UP_PHASE.into()));
        let start = now();
        while !counts.is_warm(bench.warmup, now() - start) {
            timer.time(drop)?;
            bench.warmup += 1;
        }
        mark(Mark::Leave(()));
    }

    mark(Mark::Enter(TIMED_PHASE.into()));
    mark(Mark::Lap(0));
    let start = now();
    let mut times = Vec::new();
    let mut laps_done = 0.0;
    while laps_done < LAPS {
        times.push(timer.time(drop)?);
        let laps = (counts.share_done(times.len(), now() - start) * LAPS).floor();
        if laps > laps_done {
            mark(Mark::Lap(times.len() as u64));
            laps_done = laps;
        }
    }
    mark(Mark::Leave(()));

    for record in super::records(&times, Bench { clock: "wall".into(), ..bench }) {
        mark(Mark::Record(record));
    }
    Ok(())
}

struct Timer<F> {
    call: F,
    pause: Option<Nanos>,
    /// The driver, once the program has loaded it, and until then when to look for it next.
    cuda: Option<Cuda>,
    search_at: Nanos,
    /// Those that there were after the last call.
    contexts: Contexts,
}

impl<T, E, F: FnMut() -> Result<T, E>> Timer<F> {
    fn time(&mut self, take_output: impl FnOnce(T)) -> Result<Nanos, Stopped<E>> {
        if let Some(pause) = self.pause {
            sleep(pause.into());
        }
        let start = now();
        take_output((self.call)().map_err(Stopped::Call)?);
        self.wait()?;
        let end = now();
        // Looking for new contexts stays out of the time, unless there is one whose work had to be waited for.
        Ok(if self.wait_for_new_contexts()? { now() - start } else { end - start })
    }

    fn wait(&self) -> Result<(), CudaError> {
        match &self.cuda {
            Some(cuda) => cuda.wait_for(&self.contexts),
            None => Ok(()),
        }
    }

    /// Returns whether there were any.
    fn wait_for_new_contexts(&mut self) -> Result<bool, CudaError> {
        if self.cuda.is_none() && now() >= self.search_at {
            self.cuda = Cuda::if_loaded();
            self.search_at = now() + SEARCH_PERIOD;
        }
        let Some(cuda) = &self.cuda else { return Ok(false) };
        let found = cuda.contexts()?;
        if found == self.contexts {
            return Ok(false);
        }
        cuda.wait_for(&found)?;
        self.contexts = found;
        Ok(true)
    }
}
