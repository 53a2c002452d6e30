//! What the live view shows. Without hindsight it goes by the latest readings; the closing report has the last word.

use std::collections::{BTreeMap, VecDeque};
use std::time::SystemTime;

use vramark_core::recording::{Cause, Entry, Header, Identity, Kind, Owner, ProcessList, Record, Sensors, Source};
use vramark_core::words::gpu_label;
use vramark_core::words::{known, printable};
use vramark_core::{Bytes, Nanos};
use vramark_probe::query::local_time;

/// More ticks than any terminal has columns.
const HISTORY: usize = 1000;

/// A figure now, at its highest since the last tick and so far, and its highest in each past tick.
#[derive(Clone, Default)]
pub struct Figure {
    pub now: Option<Bytes>,
    recent: Option<Bytes>,
    pub peak: Option<Bytes>,
    pub history: VecDeque<Option<Bytes>>,
}

impl Figure {
    fn set(&mut self, value: Option<Bytes>) {
        self.now = value;
        self.recent = self.recent.max(value);
        self.peak = self.peak.max(value);
    }

    fn tick(&mut self) {
        self.history.push_back(std::mem::replace(&mut self.recent, self.now));
        self.history.drain(..self.history.len().saturating_sub(HISTORY));
    }
}

/// A listed process, with its peak so far.
#[derive(Clone)]
pub struct Process {
    pub entry: Entry,
    pub peak: Option<Bytes>,
}

#[derive(Clone, Default)]
pub struct Gpu {
    pub identity: Identity,
    pub card: Figure,
    /// The watched tree's listed sum.
    pub tree: Figure,
    pub sensors: Sensors,
    pub processes: Vec<Process>,
    pub trouble: Option<String>,
    /// It gives no figure for the card, so the sum of its processes stands in.
    unified: bool,
}

#[derive(Clone)]
pub struct Live {
    pub name: String,
    pub attached: bool,
    start: Nanos,
    pub elapsed: Nanos,
    pub gpus: BTreeMap<usize, Gpu>,
}

impl Live {
    pub fn new(header: &Header) -> Self {
        let name = printable(header.name.as_deref().unwrap_or_default());
        Self {
            name,
            attached: header.kind == Kind::Attach,
            start: Nanos::ZERO,
            elapsed: Nanos::ZERO,
            gpus: BTreeMap::new(),
        }
    }

    pub fn observe(&mut self, record: &Record) {
        if let Record::Start { t } = record {
            self.start = *t;
        }
        let Some(gpu) = record.gpu().map(|gpu| self.gpus.entry(gpu).or_default()) else { return };
        match record {
            Record::Gpu(identity) => gpu.identity = identity.clone(),
            Record::Card { used, .. } => {
                gpu.card.set(Some(*used));
                gpu.trouble = None;
            }
            Record::Sensors { values, .. } => gpu.sensors = *values,
            Record::List(list) => gpu.observe_list(list),
            Record::Fault(fault) if fault.cause != Cause::Unsupported => {
                gpu.trouble = Some(printable(&fault.detail));
                if fault.source != Source::List || fault.cause == Cause::Lost {
                    gpu.card.now = None;
                    gpu.sensors = Sensors::default();
                }
                gpu.tree.now = None;
                gpu.processes.clear();
            }
            _ => {}
        }
    }

    /// Moves the charts on by one step, and returns a copy to draw from.
    pub fn tick(&mut self, now: Nanos) -> Self {
        self.elapsed = now - self.start;
        for gpu in self.gpus.values_mut() {
            gpu.card.tick();
            gpu.tree.tick();
        }
        self.clone()
    }

    pub fn in_order(&self) -> Vec<&Gpu> {
        let mut gpus: Vec<_> = self.gpus.values().collect();
        gpus.sort_by_key(|gpu| (gpu.identity.index, gpu.identity.mig));
        gpus
    }

    /// The view for a pipe or a file.
    pub fn lines(&self) -> String {
        let time = local_time(SystemTime::now(), "%H:%M:%S");
        self.in_order().iter().map(|gpu| format!("{time}  {}  {}\n", gpu.label(), gpu.figures(self.attached))).collect()
    }
}

impl Gpu {
    fn observe_list(&mut self, list: &ProcessList) {
        let with_peak = |&entry: &Entry| {
            let before = self.processes.iter().find(|process| process.entry.pid == entry.pid);
            Process { entry, peak: entry.bytes.max(before.and_then(|process| process.peak)) }
        };
        self.processes = list.entries.iter().map(with_peak).collect();

        let members = list.entries.iter().filter(|entry| entry.owner == Owner::Tree);
        let sizes: Vec<Bytes> = members.filter_map(|entry| entry.bytes).collect();
        // A tree that has never been listed may be there under another namespace's PIDs, so it is not known to be 0.
        if !sizes.is_empty() || self.tree.peak.is_some() {
            self.tree.set(Some(sizes.into_iter().sum()));
        }
        self.unified |= list.before.is_none() && self.identity.total.is_none();
        if self.unified {
            self.card.set(Some(list.total()));
        }
    }

    pub fn label(&self) -> String {
        gpu_label(self.identity.index, self.identity.mig, None)
    }

    pub fn figures(&self, attached: bool) -> String {
        let pair = |name, figure: &Figure| format!("{name} {}, peak {}", known(figure.now), known(figure.peak));
        let parts = [
            (attached && self.tree.peak.is_some()).then(|| pair("program", &self.tree)),
            Some(pair(if self.unified { "processes" } else { "card" }, &self.card)),
            self.sensors.percent.map(|percent| format!("{percent}% busy")),
            self.sensors.milliwatts.map(|milliwatts| format!("{:.0} W", f64::from(milliwatts) / 1e3)),
            self.sensors.celsius.map(|celsius| format!("{celsius} °C")),
            self.trouble.clone(),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join("   ")
    }
}
