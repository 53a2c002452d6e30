//! Makes records of the refusals in the counters, and of each process's getting over its last one.

use std::sync::atomic::Ordering::SeqCst;

use vramark_core::Nanos;
use vramark_core::recording::{Record, Refusal, RefusedBy};
use vramark_trace::counters::{self, Cause, Counters, REFUSALS};

use super::read;
use crate::now;

/// A process notes a refusal's time up to this long before the refusal can be read.
const NOTING: Nanos = Nanos::secs(1);

/// A process's last refusal on a GPU, after which it has been granted nothing there.
struct Pending {
    number: u64,
    gpu: usize,
    pid: u32,
}

#[derive(Default)]
pub struct Refusals {
    /// The number of the last one that was read.
    latest: u64,
    pending: Vec<Pending>,
    last_look: Nanos,
}

impl Refusals {
    /// What has happened since the last call. `number_of` gives the sampler's number for one of the counters' GPUs.
    pub fn news(&mut self, counters: &Counters, number_of: impl Fn(usize) -> Option<usize>) -> Vec<Record> {
        let mut records = Vec::new();
        let previous_look = std::mem::replace(&mut self.last_look, now());
        let last = counters.refused.load(SeqCst);
        self.latest = self.latest.max(last.saturating_sub(REFUSALS as u64));
        for number in self.latest + 1..=last {
            let refusal = counters.refusal(number);
            if refusal.number.load(SeqCst) != number {
                break;
            }
            self.latest = number;
            let Some(gpu) = number_of(refusal.gpu.load(SeqCst) as usize) else { continue };
            let pid = refusal.pid.load(SeqCst) as u32;
            let t = read::moment(&refusal.at, previous_look - NOTING);
            records.push(record(refusal, t, gpu, pid, counters));
            self.pending.retain(|earlier| (earlier.gpu, earlier.pid) != (gpu, pid));
            self.pending.push(Pending { number, gpu, pid });
        }
        self.pending.drain(..self.pending.len().saturating_sub(REFUSALS));
        let is_survived =
            |pending: &mut Pending| counters.refusal(pending.number).survived.load(SeqCst) == pending.number;
        for Pending { gpu, pid, .. } in self.pending.extract_if(.., is_survived) {
            records.push(Record::Granted { gpu, pid });
        }
        records
    }
}

fn record(refusal: &counters::Refusal, t: Nanos, gpu: usize, pid: u32, counters: &Counters) -> Record {
    let bytes = read::bytes(&refusal.bytes);
    let held_bytes = read::bytes(&refusal.held);
    let refused =
        |by, taken_back| Record::Refused { t, gpu, refusal: Refusal { bytes, held_bytes, pid, by }, taken_back };
    match Cause::of(refusal) {
        Cause::Driver => refused(RefusedBy::Driver, false),
        Cause::Limit => refused(RefusedBy::Limit, false),
        Cause::LimitAfterwards => refused(RefusedBy::Limit, true),
        Cause::GaveUp => {
            let saw_the_limit = bytes == read::bytes(&counters.limit);
            let by = if saw_the_limit { RefusedBy::Limit } else { RefusedBy::Driver };
            Record::GaveUp { t, gpu, pid, held_bytes, by }
        }
    }
}
