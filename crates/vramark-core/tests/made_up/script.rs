//! Writes a recording step by step. Each record comes a millisecond after the one before.

use vramark_core::analysis::{Analysis, analyse};
use vramark_core::recording::{
    Cause, Entry, Fault, Header, Identity, JobRank, Kind, Owner, ProcessList, Record, Source, Stop, Traced,
};
use vramark_core::summary::{Gpu, Summary};
use vramark_core::warning::Warning;
use vramark_core::{Bytes, Nanos};

pub const CARD: u64 = 24_000;
/// What the card holds beyond its processes.
pub const DRIVER: u64 = 20;
pub const US: u32 = 1;
pub const NEIGHBOUR: u32 = 9;

pub fn mib(count: u64) -> Option<Bytes> {
    Some(Bytes::mib(count))
}

pub fn entry(pid: u32, owner: Owner, size: u64) -> Entry {
    Entry { pid, bytes: mib(size), shared: None, owner }
}

pub fn ours(size: u64) -> Entry {
    entry(US, Owner::Tree, size)
}

pub fn theirs(size: u64) -> Entry {
    entry(NEIGHBOUR, Owner::Other, size)
}

/// A GPU's peak and its upper bound.
pub fn bounds(gpu: &Gpu) -> (u64, u64) {
    let peak = gpu.peak().expect("the GPU has a figure");
    (peak.at_least.0 >> 20, peak.at_most.0 >> 20)
}

pub fn codes(warnings: &[Warning]) -> Vec<&'static str> {
    warnings.iter().map(|warning| warning.explain().code).collect()
}

#[derive(Clone)]
pub struct Script {
    pub header: Header,
    pub records: Vec<Record>,
    pub t: Nanos,
    /// The GPU that the next records concern, and the latest reading.
    gpu: usize,
    used: Option<Bytes>,
}

impl Script {
    pub fn new(kind: Kind) -> Self {
        let header = Header::new(kind, Nanos::millis(1));
        Self { header, records: Vec::new(), t: Nanos::secs(100), gpu: 0, used: None }.on_gpu(0)
    }

    /// A run that has started on a bare card.
    pub fn run() -> Self {
        Self::new(Kind::Run).holds(&[]).start()
    }

    /// A run that held so much, and has not ended yet.
    pub fn holding(size: u64) -> Self {
        Self::run().holds(&[ours(size)])
    }

    pub fn with(mut self, change: impl FnOnce(&mut Header)) -> Self {
        change(&mut self.header);
        self
    }

    pub fn record(mut self, at: impl FnOnce(Nanos) -> Record) -> Self {
        self.t = self.t + Nanos::millis(1);
        self.records.push(at(self.t));
        self
    }

    pub fn wait(self, milliseconds: u64) -> Self {
        Self { t: self.t + Nanos::millis(milliseconds), ..self }
    }

    /// The last record's time, counted from the start.
    pub fn seconds(&self) -> f64 {
        let start = self.records.iter().find(|record| matches!(record, Record::Start { .. }));
        (self.t - start.and_then(Record::time).expect("it has started")).seconds()
    }

    pub fn on_gpu(mut self, gpu: usize) -> Self {
        let uuid = Some(format!("GPU-{gpu}"));
        let identity =
            Identity { gpu, index: gpu as u32, uuid, total: mib(CARD), reserved: mib(0), ..Identity::default() };
        self.records.push(Record::Gpu(identity));
        Self { gpu, ..self }
    }

    pub fn card(self, used: u64) -> Self {
        let gpu = self.gpu;
        Self { used: mib(used), ..self }.record(|t| Record::Card {
            t,
            gpu,
            used: Bytes::mib(used),
            free: mib(CARD - used),
        })
    }

    /// A list, during which the card stands still.
    pub fn list(self, entries: &[Entry]) -> Self {
        let Self { gpu, used, .. } = self;
        self.record(|t| {
            Record::List(ProcessList { t, gpu, before: used, after: used, entries: entries.to_vec(), counters: None })
        })
    }

    /// Changes the list that was just written.
    pub fn amend_list(mut self, change: impl FnOnce(&mut ProcessList)) -> Self {
        let Some(Record::List(list)) = self.records.last_mut() else { panic!("the last record is no list") };
        change(list);
        self
    }

    /// A reading, and a list that explains it.
    pub fn holds(self, entries: &[Entry]) -> Self {
        let listed: Bytes = entries.iter().filter_map(|entry| entry.bytes).sum();
        self.card(DRIVER + (listed.0 >> 20)).list(entries)
    }

    /// The tracer's counters, for a process whose context takes 300 MiB.
    pub fn traced(self, peak: u64, now: u64) -> Self {
        let gpu = self.gpu;
        let total_peak = Bytes::mib(peak);
        self.with(|header| header.traced = true).record(|t| {
            Record::Traced(Box::new(Traced {
                t,
                gpu,
                total: Bytes::mib(now),
                recent: total_peak,
                peak: Bytes::mib(peak - 300),
                total_peak,
                total_at_most: total_peak,
                processes: vec![(US, total_peak)],
                ..Traced::default()
            }))
        })
    }

    pub fn fault(self, source: Source, cause: Cause) -> Self {
        let gpu = Some(self.gpu);
        self.record(|t| Record::Fault(Fault { t, gpu, source, cause, detail: "made up".into() }))
    }

    pub fn rank(self, pid: u32, rank: u32) -> Self {
        self.record(|_| Record::Rank { pid, place: JobRank { rank, world_size: Some(2) } })
    }

    pub fn enter(self, id: u64, parent: Option<u64>, name: &str) -> Self {
        self.record(|t| Record::Enter { t, id, parent, name: name.into(), caller: None })
    }

    pub fn leave(self, id: u64) -> Self {
        self.record(|t| Record::Leave { t, id, out_of_memory: false, found: None })
    }

    pub fn start(self) -> Self {
        self.record(|t| Record::Start { t })
    }

    /// The stop of a block, whose process lives on.
    pub fn stop(self) -> Self {
        self.record(|t| Record::Stop(Stop { t, ..Stop::default() }))
    }

    /// The stop of a command.
    pub fn exit(self, code: i32) -> Self {
        self.record(|t| Record::Stop(Stop { t, exit_code: Some(code), survivors: Some(Vec::new()), ..Stop::default() }))
    }

    pub fn end(self) -> Self {
        self.record(|t| Record::End { t })
    }

    pub fn analysis(self) -> Analysis {
        analyse(&mut (self.header, self.records), None).unwrap()
    }

    pub fn summary(self) -> Summary {
        self.analysis().summary
    }

    /// The summary, once the command has ended well.
    pub fn succeeds(self) -> Summary {
        self.exit(0).end().summary()
    }

    pub fn fails(self) -> Summary {
        self.exit(1).end().summary()
    }

    pub fn budget(self, size: u64) -> Self {
        self.with(|header| header.budget_bytes = mib(size))
    }
}
