//! Uses the Rust library with cudarc, and prints what it found as JSON. The argument names the case.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use cudarc::driver::{CudaContext, CudaSlice, CudaStream, DriverError};
use vramark::{BenchOptions, GIB, MIB, MeasureOptions};

/// The simulated GPU clears a byte in a nanosecond.
const WORK_OF_20_MS: usize = 20_000_000;

fn take(stream: &Arc<CudaStream>, bytes: u64) -> Result<CudaSlice<u8>, DriverError> {
    // SAFETY: the memory is never read.
    unsafe { stream.alloc(bytes as usize) }
}

fn main() -> Result<(), Box<dyn Error>> {
    let case = std::env::args().nth(1).unwrap_or_default();
    let stream = |gpu| CudaContext::new(gpu)?.new_stream();
    let json = match case.as_str() {
        "phases" => {
            let scope = MeasureOptions::new().budget(2 * GIB).start("main");
            let stream = stream(0)?;
            let _weights = scope.phase("load", |_| take(&stream, GIB))?;
            drop(scope.phase("infer", |_| take(&stream, GIB))?);
            stream.synchronize()?;
            let measurement = scope.stop();
            eprintln!("{:?} {:?}", measurement.gpus[0].method, measurement.check_budget());
            measurement.save("main.jsonl")?;
            measurement.to_json()
        }
        "failure" => {
            let stream = stream(0)?;
            let (_, measurement) = MeasureOptions::new().budget(GIB).try_measure("load", |_| take(&stream, 99 * GIB));
            measurement.to_json()
        }
        // CUDA is first loaded by the call, whose work is on a GPU that is not the thread's current one.
        "late context" => {
            let mut made = None;
            let call = || {
                if made.is_none() {
                    let second = stream(1)?;
                    made = Some((take(&second, WORK_OF_20_MS as u64)?, second, CudaContext::new(0)?));
                }
                let Some((buffer, second, first)) = &mut made else { unreachable!() };
                second.memset_zeros(buffer)?;
                first.bind_to_thread()
            };
            BenchOptions::new().warmup(0).runs(5).try_bench("clear", call)?.to_json()
        }
        "leak" => {
            let stream = stream(0)?;
            let mut kept = Vec::new();
            let call = || take(&stream, 32 * MIB).map(|block| kept.push(block));
            BenchOptions::new().runs(20).try_bench("keep", call)?.to_json()
        }
        "sync" => {
            let stream = stream(0)?;
            let work = |_: &_| stream.alloc_zeros::<u8>(WORK_OF_20_MS);
            MeasureOptions::new().sync(true).try_measure("clear", work).1.to_json()
        }
        // The wait gives the freed memory back, and no sample but the scope's own comes before that.
        "freed last" => {
            let stream = stream(0)?;
            let options = MeasureOptions::new().sync(true).interval(Duration::from_secs(3600));
            options.try_measure("take", |_| take(&stream, GIB).map(drop)).1.to_json()
        }
        "freed before a phase" => {
            let stream = stream(0)?;
            let scope = MeasureOptions::new().sync(true).interval(Duration::from_secs(3600)).start("take");
            drop(take(&stream, GIB)?);
            scope.phase("next", |_| ());
            scope.stop().to_json()
        }
        "output" => {
            let stream = stream(0)?;
            BenchOptions::new().warmup(0).runs(4).try_bench("take", || take(&stream, GIB))?.to_json()
        }
        _ => format!("{:?}", vramark::gpus()?),
    };
    println!("{json}");
    Ok(())
}
