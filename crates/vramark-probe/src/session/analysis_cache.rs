//! Keeps a loop that asks a running block for its figures from spending its time on analysis.
//!
//! An analysis needs hindsight, so it reads the whole recording each time. A short recording is simply read again.

use std::sync::Arc;

use parking_lot::Mutex;
use vramark_core::Nanos;
use vramark_core::analysis::Analysis;
use vramark_core::input::ReadError;

use super::buffer::RecordingBuffer;
use crate::now;

/// From this size on an analysis takes milliseconds, and is worth keeping.
const LONG_RECORDING_BYTES: u64 = 64 << 10;
/// An analysis of a growing recording serves for this many times as long as it took.
const LIFETIME_PER_COST: f64 = 20.0;

/// Of how much of the recording an analysis was made, and when.
#[derive(Clone, Copy)]
struct Stamp {
    recording_bytes: u64,
    began: Nanos,
    ended: Nanos,
}

impl Stamp {
    fn still_serves(self, recording_bytes: u64, is_growing: bool, now: Nanos) -> bool {
        let expires = self.ended + (self.ended - self.began).times(LIFETIME_PER_COST);
        recording_bytes == self.recording_bytes || (is_growing && now < expires)
    }
}

#[derive(Default)]
pub struct AnalysisCache(Mutex<Option<(Arc<Analysis>, Stamp)>>);

impl AnalysisCache {
    pub fn analyse(&self, recording: &RecordingBuffer, is_growing: bool) -> Result<Arc<Analysis>, ReadError> {
        let recording_bytes = recording.size();
        let began = now();
        if let Some((analysis, stamp)) = &*self.0.lock()
            && stamp.still_serves(recording_bytes, is_growing, began)
        {
            return Ok(analysis.clone());
        }
        let analysis = Arc::new(recording.analyse()?);
        if recording_bytes >= LONG_RECORDING_BYTES {
            *self.0.lock() = Some((analysis.clone(), Stamp { recording_bytes, began, ended: now() }));
        }
        Ok(analysis)
    }
}

#[cfg(test)]
mod tests {
    use vramark_core::recording::{Header, Kind, Record};

    use super::*;

    #[test]
    fn a_loop_that_keeps_asking_spends_a_twentieth_of_its_time() {
        let (step, hour) = (Nanos::millis(10), Nanos::secs(3600));
        let mut stamp = Stamp { recording_bytes: 0, began: Nanos::ZERO, ended: Nanos::ZERO };
        let mut now = step;
        let mut spent = Nanos::ZERO;
        while now < hour {
            // The recording grows with time, and the cost with the recording.
            if !stamp.still_serves(now.0, true, now) {
                let cost = now.times(1e-3);
                stamp = Stamp { recording_bytes: now.0, began: now, ended: now + cost };
                spent = spent + cost;
                now = stamp.ended;
            }
            now = now + step;
        }
        assert!(hour.times(0.04) < spent && spent < hour.times(0.05), "{spent}");
    }

    #[test]
    fn a_finished_recording_is_analysed_whole_and_once() {
        let recording = RecordingBuffer::new(&Header::new(Kind::Block, Nanos::millis(1)));
        recording.append(&Record::Start { t: Nanos::ZERO });
        while recording.size() < LONG_RECORDING_BYTES {
            recording.append(&Record::Beat { t: Nanos::secs(1), samples: 1, longest_gap_ns: Nanos::ZERO });
        }
        let cache = AnalysisCache::default();
        let so_far = cache.analyse(&recording, true).unwrap();
        recording.append(&Record::Driver { version: "late".into() });
        let whole = cache.analyse(&recording, false).unwrap();
        assert_eq!(so_far.summary.driver_version, None);
        assert_eq!(whole.summary.driver_version.as_deref(), Some("late"));
        assert!(Arc::ptr_eq(&whole, &cache.analyse(&recording, false).unwrap()));
    }
}
