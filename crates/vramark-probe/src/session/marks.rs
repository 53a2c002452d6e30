//! What a benchmark's harness says while it works, in the measured process or from a worker.

use serde::Deserialize;
use vramark_core::recording::{BENCH_PHASE_ID, Record, TorchDevice};

use crate::now;
use crate::planner::SyncPoint;
use crate::sampler::SessionHandle;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mark {
    Enter(String),
    Leave(()),
    /// So many calls have been timed. Until the phase is left, lists are taken only at such pauses.
    Lap(u64),
    Torch(Vec<TorchDevice>),
    Record(Record),
    /// For a progress bar: the share that is done. It is not recorded.
    Progress(f64),
}

impl Mark {
    pub(super) fn apply(self, session: &SessionHandle) {
        match self {
            Self::Enter(name) => {
                session.sync(SyncPoint::Eager);
                session.resume_lists();
                session.reset_peaks();
                session.write(&Record::Enter { t: now(), id: BENCH_PHASE_ID, parent: None, name, caller: None });
            }
            Self::Leave(()) => {
                session.sync(SyncPoint::Eager);
                session.resume_lists();
                session.write(&Record::Leave { t: now(), id: BENCH_PHASE_ID, out_of_memory: false, found: None });
            }
            Self::Lap(calls) => {
                session.sync(SyncPoint::Eager);
                session.pause_lists();
                session.write(&Record::Lap { t: now(), calls });
            }
            Self::Torch(devices) => session.write(&Record::Torch { devices }),
            Self::Record(record) => session.write(&record),
            Self::Progress(_) => {}
        }
    }
}
