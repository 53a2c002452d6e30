//! A recording that threads share while it is being made. It is all in memory, so it takes no descriptor and no disk.

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use vramark_core::analysis::GrowingRecording;
use vramark_core::recording::{Header, Record};

use crate::sampler::FORK_TIMEOUT;

struct Shared {
    /// New records wait here, so that the sampler never waits for an analysis.
    inbox: Mutex<Vec<Record>>,
    recording: Mutex<GrowingRecording>,
}

/// Clones share the recording.
#[derive(Clone)]
pub struct RecordingBuffer(Arc<Shared>);

impl RecordingBuffer {
    pub fn new(header: Header) -> Self {
        Self(Arc::new(Shared { inbox: Mutex::default(), recording: Mutex::new(GrowingRecording::new(header)) }))
    }

    pub fn append(&self, record: &Record) {
        self.0.inbox.lock().push(record.clone());
    }

    /// The recording with every record so far.
    pub fn lock(&self) -> MutexGuard<'_, GrowingRecording> {
        let mut recording = self.0.recording.lock();
        let new = std::mem::take(&mut *self.0.inbox.lock());
        for record in new {
            recording.push(record);
        }
        recording
    }

    /// In a forked child, a lock that another thread held at the fork stays held.
    pub(super) fn can_be_locked(&self) -> bool {
        let patience = FORK_TIMEOUT.into();
        self.0.recording.try_lock_for(patience).is_some() && self.0.inbox.try_lock_for(patience).is_some()
    }
}
