//! A traced process's view of its own counters, from which its blocks get exact peaks.

use vramark_core::Bytes;
use vramark_core::recording::{Record, Traced};

use super::files::Mapping;
use super::read;
use crate::now;

pub struct OwnTrace(Mapping);

impl OwnTrace {
    /// `None` unless this process runs under the tracer of a vramark whose counters are like this one's.
    pub fn find() -> Option<Self> {
        let path = std::env::var_os(&*vramark_trace::counters::VARIABLE.to_string_lossy())?;
        Mapping::open(path.as_ref()).map(Self)
    }

    /// The peaks since the last call. `find_gpu` gives the sampler's number for a UUID.
    pub fn take_peaks(&self, find_gpu: impl Fn(&str) -> Option<usize>) -> Vec<Record> {
        let counters = self.0.counters();
        let pid = std::process::id();
        let Some(slot) = read::slot_of(counters, pid) else { return Vec::new() };
        let mut records = Vec::new();
        for place in read::gpus(counters) {
            let gpu = &counters.gpus[place];
            let cell = &gpu.cells[slot];
            let sums = counters.sure_sums(place, slot..slot + 1).unwrap_or_default();
            let held = Bytes(sums.held);
            let total = Bytes(sums.total);
            let [recent_held, recent_total] = &cell.recent;
            let peak = read::take_bytes(recent_held).max(held);
            let total_peak = read::take_bytes(recent_total).max(total);
            let overlap = read::take_bytes(&cell.recent_overlap);
            if total_peak > Bytes::ZERO
                && let Some(number) = find_gpu(&read::uuid(gpu))
            {
                records.push(Record::Traced(Box::new(Traced {
                    t: now(),
                    gpu: number,
                    total,
                    recent: total_peak,
                    peak,
                    total_peak,
                    overlap_peak: (overlap > total_peak).then_some(overlap),
                    managed_peak: read::bytes(&cell.managed),
                    processes: vec![(pid, total_peak)],
                    ..Traced::default()
                })));
            }
        }
        records
    }
}
