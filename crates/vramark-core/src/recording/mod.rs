//! The recording's format: append-only JSON Lines, a header and then records. `docs/formats.md` describes it.

mod bench;
mod blocks;
mod estimate;
mod fault;
mod gpu;
mod header;
mod lines;
mod mask;
mod members;
mod record;
mod torch;
mod tracer;

use std::io::{self, Write};

use serde::Serialize;

pub use self::bench::{
    BENCH_PHASE_ID, Bench, BenchError, BenchErrorCode, FIRST_CALL_PHASE, Guess, ModelInput, Parameters, TIMED_PHASE,
    Times, WARM_UP_PHASE,
};
pub use self::blocks::{BlockPeaks, BlockPeaksOnGpu, Caller, JobRank, Kept, KeptAtEdges};
pub use self::estimate::{Cut, Denial, Notice, Obstacle, ReadBack, SandboxGap};
pub use self::fault::{Cause, Fault, Hole, Source};
pub use self::gpu::{
    BARE_CARD, ComputeInstance, Entry, Identity, LARGEST_CONTEXT, Owner, ProcessList, Sensors, WddmCounters,
    is_same_uuid, nearly_full, omits_reserved, uuid_bytes, uuid_text,
};
pub use self::header::{Header, Kind, VERSION};
pub use self::lines::{
    Fingerprint, Frame, Holders, Holding, LinesGap, LinesView, MAX_DEPTH, MAX_READING_STACKS, MAX_STACKS, Pile,
    Recovery, Stack,
};
pub use self::mask::{mask_line, mask_secrets};
pub use self::members::{Context, Exit, Newcomer, SANDBOX_PID, Survivor};
pub use self::record::{Framework, LATE_CALL, MAX_GPUS, Record, Stop, USUAL_LAG};
pub use self::torch::{Counter, Taken, Torch, TorchDevice};
pub use self::tracer::{Allocation, Refusal, RefusedBy, Traced};

/// Appends a header or a record.
pub fn write_line(out: &mut impl Write, line: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, line)?;
    out.write_all(b"\n")
}
