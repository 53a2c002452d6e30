//! What the sampler has last seen of each GPU, with enough of the past to tell what is new on it.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use vramark_core::Bytes;
use vramark_core::recording::{Entry, Identity, ProcessList, Record};

/// How many changes of a card are remembered: some seconds' worth, which is as long as making a context takes.
const HISTORY: usize = 8192;

#[derive(Clone)]
struct CardChange {
    reading: u64,
    used: Bytes,
}

/// The latest readings of one GPU. The sampler's records are numbered, and `reading` and `since` are such numbers.
#[derive(Clone, Default)]
pub struct View {
    pub identity: Identity,
    pub card: Option<Bytes>,
    pub list: Option<ProcessList>,
    card_changes: Arc<VecDeque<CardChange>>,
    /// The reading at which each PID was first listed.
    first_listed: HashMap<u32, u64>,
    /// The reading at which the command started.
    start: u64,
}

impl View {
    pub fn list_is_current(&self) -> bool {
        self.card.is_some() && self.list.as_ref().and_then(ProcessList::card) == self.card
    }

    pub fn entries(&self) -> &[Entry] {
        self.list.as_ref().map_or(&[], |list| &list.entries)
    }

    /// Whether one of the entries was first listed after a reading, and after the command's start.
    pub fn is_new(&self, entry: &Entry, since: u64) -> bool {
        self.first_listed[&entry.pid] > since.max(self.start)
    }

    /// How much the card has grown since a reading. `None` if it has not: a neighbour's leaving has hidden the growth.
    pub fn growth(&self, since: u64) -> Option<Bytes> {
        let before = self.card_changes.iter().rfind(|change| change.reading <= since.max(self.start))?;
        Some(self.card? - before.used).filter(|&growth| growth > Bytes::ZERO)
    }
}

#[derive(Default)]
pub struct Views {
    pub gpus: HashMap<usize, View>,
}

impl Views {
    /// The sampler's number for the GPU that CUDA knows by this UUID, and its view.
    pub fn find(&self, uuid: &str) -> Option<(usize, &View)> {
        self.gpus.iter().find(|(_, view)| view.identity.has_uuid(uuid)).map(|(&number, view)| (number, view))
    }

    pub fn observe(&mut self, record: &Record, reading: u64) {
        if matches!(record, Record::Start { .. }) {
            for view in self.gpus.values_mut() {
                view.start = reading;
            }
        }
        let Some(view) = record.gpu().map(|gpu| self.gpus.entry(gpu).or_default()) else { return };
        match record {
            Record::Gpu(identity) => view.identity = identity.clone(),
            Record::Card { used, .. } => {
                view.card = Some(*used);
                let changes = Arc::make_mut(&mut view.card_changes);
                changes.drain(..changes.len().saturating_sub(HISTORY));
                changes.push_back(CardChange { reading, used: *used });
            }
            Record::List(list) => {
                let first = |entry: &Entry| (entry.pid, *view.first_listed.get(&entry.pid).unwrap_or(&reading));
                view.first_listed = list.entries.iter().map(first).collect();
                view.list = Some(list.clone());
            }
            _ => {}
        }
    }
}
