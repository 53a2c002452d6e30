//! A session around a stretch of this process's own code. It is also a phase of the blocks around it, and of a
//! `vramark run` around the process.

use std::process;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use parking_lot::Mutex;
use vramark_core::analysis::{Analysis, GrowingRecording};
use vramark_core::recording::{Header, Kind, Record, Stop, TorchDevice};
use vramark_core::{Bytes, Nanos};

use super::buffer::RecordingBuffer;
use super::channel;
use super::header::header;
use super::marks::Mark;
use super::running::Session;
use crate::gpu::Selection;
use crate::sampler::{Sampler, SessionHandle};
use crate::tracing::OwnTrace;
use crate::tree::Root;

/// What the blocks of one process share. A forked child needs one of its own.
pub struct ThisProcess {
    pub sampler: Arc<Sampler>,
    /// These two are there under `vramark run`, the second only if that traces.
    channel: Option<channel::Writer>,
    trace: Option<OwnTrace>,
    next_id: AtomicU64,
}

impl ThisProcess {
    pub fn new() -> Arc<Self> {
        let sampler = Sampler::new(Root::Process(process::id()), Selection::default());
        sampler.join_run();
        Arc::new(Self {
            sampler,
            channel: channel::Writer::find(),
            trace: OwnTrace::find(),
            next_id: AtomicU64::new(1),
        })
    }

    /// Gives every running block the traced peaks since any block last began or ended.
    fn publish_traced_peaks(&self) {
        if let Some(trace) = &self.trace {
            self.sampler.publish(|find_gpu| trace.take_peaks(find_gpu));
        }
    }
}

pub struct BlockSettings {
    pub name: String,
    pub interval: Nanos,
    pub budget: Option<Bytes>,
}

#[derive(Debug, thiserror::Error)]
#[error("this process was forked while another thread was using the measurement; read it in the parent")]
pub struct CopiedMidway;

/// How a block ended.
pub struct BlockEnd {
    pub at: Nanos,
    /// The type of the error that ended it, and whether that was for want of GPU memory.
    pub exception: Option<String>,
    pub out_of_memory: bool,
    pub torch: Option<Vec<TorchDevice>>,
}

/// The part of a block that the blocks inside it write to. It does not keep the session going.
struct PhaseTarget {
    id: u64,
    recording: RecordingBuffer,
    is_running: AtomicBool,
}

impl PhaseTarget {
    fn write(&self, records: &[Record]) {
        if self.is_running.load(Relaxed) {
            for record in records {
                self.recording.append(record);
            }
        }
    }
}

struct Running {
    session: Session,
    outer: Vec<Arc<PhaseTarget>>,
}

pub struct Block {
    process: Arc<ThisProcess>,
    /// The process that started it, which a forked child is not.
    pid: u32,
    own: Arc<PhaseTarget>,
    running: Mutex<Option<Running>>,
    is_whole: AtomicBool,
}

fn torch_records(counters: Option<Vec<TorchDevice>>) -> Vec<Record> {
    match counters {
        Some(devices) => vec![Record::Torch { devices }],
        None => Vec::new(),
    }
}

impl Block {
    /// `outer` has the running blocks that this one is a phase of, innermost first. `torch` has PyTorch's counters now.
    /// The caller has waited for the driver, with [`Sampler::await_start`].
    pub fn start(
        process: &Arc<ThisProcess>,
        settings: BlockSettings,
        outer: &[&Block],
        torch: Option<Vec<TorchDevice>>,
    ) -> Self {
        let BlockSettings { name, interval, budget } = settings;
        let header = Header {
            name: Some(name.clone()),
            budget_bytes: budget,
            traced: process.trace.is_some(),
            ..header(Kind::Block, interval)
        };
        let id = process.next_id.fetch_add(1, Relaxed);
        let outer: Vec<_> = outer.iter().map(|block| block.own.clone()).collect();
        let parent = outer.first().map(|parent| parent.id);
        let mut records = torch_records(torch);

        // The first call keeps earlier peaks out of this block, and the second gives it its traced start.
        process.publish_traced_peaks();
        let session = Session::start_after(&records, &process.sampler, &header, |_| {});
        process.publish_traced_peaks();

        if let Some(channel) = &process.channel {
            channel.enter(id, parent, name.clone(), session.started_at());
        }
        records.push(Record::Enter { t: session.started_at(), id, parent, name, caller: None });
        for block in &outer {
            block.write(&records);
        }
        Self {
            process: process.clone(),
            pid: process::id(),
            own: Arc::new(PhaseTarget { id, recording: session.recording().clone(), is_running: true.into() }),
            running: Mutex::new(Some(Running { session, outer })),
            is_whole: false.into(),
        }
    }

    /// In a forked child, the parent's blocks are not running.
    pub fn is_running(&self) -> bool {
        self.own.is_running.load(Relaxed) && self.pid == process::id()
    }

    /// Whether its recording has its last record. That is a little after it has stopped running.
    pub fn is_whole(&self) -> bool {
        self.is_whole.load(Acquire)
    }

    /// Returns false if it was not running.
    pub fn stop(&self, end: BlockEnd) -> bool {
        if !self.is_running() {
            return false;
        }
        let Some(Running { session, outer }) = self.running.lock().take() else { return false };
        let BlockEnd { at, exception, out_of_memory, torch } = end;
        let length = at - session.started_at();
        let mut records = torch_records(torch);
        self.own.write(&records);
        self.own.is_running.store(false, Relaxed);

        self.process.publish_traced_peaks();
        session.finish(Stop { t: at, exception, out_of_memory, ..Stop::default() }, |_| false);
        self.is_whole.store(true, Release);

        records.push(Record::Leave { t: at, id: self.own.id, out_of_memory, found: None });
        for block in &outer {
            block.write(&records);
        }
        if let Some(channel) = &self.process.channel
            && channel.is_open()
        {
            let peaks = self.analyse().map(|analysis| analysis.block_peaks());
            channel.leave(self.own.id, length, out_of_memory, peaks.unwrap_or_default());
        }
        true
    }

    /// It does nothing unless the block is running.
    pub fn mark(&self, mark: Mark) {
        if let Some(session) = self.running_session() {
            mark.apply(&session);
        }
    }

    fn running_session(&self) -> Option<SessionHandle> {
        if !self.is_running() {
            return None;
        }
        self.running.lock().as_ref().map(|running| running.session.handle().clone())
    }

    /// While the block runs, it gives the figures so far.
    pub fn analyse(&self) -> Result<Analysis, CopiedMidway> {
        let Some(session) = self.running_session() else { return self.read(GrowingRecording::analyse) };
        self.process.sampler.find_own_pid();
        session.catch_up();
        self.read(GrowingRecording::analyse).map(Analysis::still_running)
    }

    /// The recording so far, as a file has it.
    pub fn to_bytes(&self) -> Result<Vec<u8>, CopiedMidway> {
        self.read(|recording| recording.text().bytes)
    }

    fn read<T>(&self, work: impl FnOnce(&mut GrowingRecording) -> T) -> Result<T, CopiedMidway> {
        let recording = &self.own.recording;
        if self.pid == process::id() {
            Ok(self.process.sampler.between_forks(|| work(&mut recording.lock())))
        } else if recording.can_be_locked() {
            Ok(work(&mut recording.lock()))
        } else {
            Err(CopiedMidway)
        }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // Dropping a session takes the sampler's lock, which in a forked child may be held for good.
        if self.pid != process::id() {
            std::mem::forget(self.running.get_mut().take());
        }
    }
}
