//! What the live view shows. Without hindsight it goes by the latest readings; the closing report has the last word.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::time::SystemTime;

use vramark_core::recording::{Cause, Entry, Header, Identity, Kind, Owner, ProcessList, Record, Sensors, Source};
use vramark_core::words::gpu_label;
use vramark_core::words::{known, printable};
use vramark_core::{Bytes, Nanos};
use vramark_probe::query::local_time;

use super::origins::Introductions;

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
    /// The watched tree's listed sum, as far as the card still has room for it.
    pub tree: Figure,
    pub sensors: Sensors,
    pub processes: Vec<Process>,
    /// The latest list, unless a fault has followed it.
    entries: Option<Vec<Entry>>,
    /// What the card held beyond its processes, at the last list that it stood still for.
    unlisted: Bytes,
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
                gpu.show_entries();
            }
            Record::Sensors { values, .. } => gpu.sensors = *values,
            Record::List(list) => gpu.observe_list(list),
            Record::Stalled { .. } => {
                gpu.trouble = Some("waiting for the driver".into());
                gpu.card.now = None;
                gpu.tree.now = None;
            }
            Record::Fault(fault) if fault.cause != Cause::Unsupported => {
                gpu.trouble = Some(printable(&fault.detail));
                if fault.source != Source::List || fault.cause == Cause::Lost {
                    gpu.card.now = None;
                    gpu.sensors = Sensors::default();
                }
                gpu.tree.now = None;
                gpu.entries = None;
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
    pub fn lines(&self, introductions: &mut Introductions, news: &[String]) -> String {
        let time = local_time(SystemTime::now(), "%H:%M:%S");
        let line =
            |gpu: &Gpu| format!("{}  {}{}", gpu.label(), gpu.figures(self.attached), introductions.take_new(gpu));
        let figures = self.in_order().into_iter().map(line);
        figures.chain(news.iter().cloned()).map(|line| format!("{time}  {line}\n")).collect()
    }
}

impl Gpu {
    fn observe_list(&mut self, list: &ProcessList) {
        self.unified |= list.before.is_none() && self.identity.total.is_none();
        // Lists that have never given a size may be hiding the processes.
        let has_sizes = list.entries.iter().any(|entry| entry.bytes.is_some());
        if self.unified && (has_sizes || (list.entries.is_empty() && self.card.peak.is_some())) {
            self.card.set(Some(list.total()));
        }
        if let Some(card) = list.card() {
            self.unlisted = (card - list.total()).min(self.identity.most_when_bare());
        }
        self.entries = Some(list.entries.clone());
        self.show_entries();
    }

    /// The card is read more often than it is listed. What it no longer has room for has been freed since.
    fn show_entries(&mut self) {
        let Some(entries) = &self.entries else { return };
        // While the card cannot be read, the lists are believed up to the most that it was seen to hold.
        let room = self.card.now.or(self.card.peak).map_or(Bytes(u64::MAX), |card| card - self.unlisted);
        let peaks: HashMap<u32, Option<Bytes>> =
            self.processes.iter().map(|process| (process.entry.pid, process.peak)).collect();
        let shown = |&entry: &Entry| {
            let bytes = entry.bytes.map(|bytes| bytes.min(room));
            Process { entry: Entry { bytes, ..entry }, peak: bytes.max(peaks.get(&entry.pid).copied().flatten()) }
        };
        self.processes = entries.iter().map(shown).collect();

        let members = entries.iter().filter(|entry| entry.owner == Owner::Tree);
        let sizes: Vec<Bytes> = members.filter_map(|entry| entry.bytes).collect();
        // A tree that has never been listed may be there under another namespace's PIDs, so it is not known to be 0.
        if !sizes.is_empty() || self.tree.peak.is_some() {
            self.tree.set(Some(sizes.into_iter().sum::<Bytes>().min(room)));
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

#[cfg(test)]
mod tests {
    use super::*;

    fn card(used: u64) -> Record {
        Record::Card { t: Nanos::ZERO, gpu: 0, used: Bytes::mib(used), free: None }
    }

    /// A list of the program alone, with the card's readings around it.
    fn list(size: u64, before: Option<u64>, after: Option<u64>) -> Record {
        let entries = vec![Entry { pid: 1, bytes: Some(Bytes::mib(size)), shared: None, owner: Owner::Tree }];
        let [before, after] = [before, after].map(|used| used.map(Bytes::mib));
        Record::List(ProcessList { t: Nanos::ZERO, gpu: 0, before, after, entries, counters: None })
    }

    fn after(records: &[Record]) -> Gpu {
        let mut live = Live::new(&Header::new(Kind::Attach, Nanos(1)));
        for record in records {
            live.observe(record);
        }
        live.gpus[&0].clone()
    }

    #[test]
    fn an_old_list_gives_way_to_a_newer_reading() {
        let gpu = after(&[card(920), list(900, Some(920), Some(920)), card(320)]);
        assert_eq!(gpu.figures(true), "program 300 MiB, peak 900 MiB   card 320 MiB, peak 920 MiB");
        assert_eq!(gpu.processes[0].entry.bytes, Some(Bytes::mib(300)));
    }

    #[test]
    fn a_list_that_is_ahead_of_the_card_shows_once_the_card_has_been_read() {
        let records = [card(320), list(300, Some(320), Some(320)), list(900, Some(320), Some(920)), card(920)];
        assert_eq!(after(&records[..3]).figures(true), "program 300 MiB, peak 300 MiB   card 320 MiB, peak 320 MiB");
        assert_eq!(after(&records).figures(true), "program 900 MiB, peak 900 MiB   card 920 MiB, peak 920 MiB");
    }

    #[test]
    fn without_a_card_the_lists_stand_in_once_they_have_given_a_size() {
        let empty = ProcessList { t: Nanos::ZERO, gpu: 0, before: None, after: None, entries: vec![], counters: None };
        let records = [Record::List(empty.clone()), list(900, None, None), Record::List(empty)];
        assert_eq!(after(&records[..1]).figures(false), "processes unknown, peak unknown");
        assert_eq!(after(&records).figures(true), "program 0 B, peak 900 MiB   processes 0 B, peak 900 MiB");
    }
}
