//! The GPUs that a log has shown so far.

use super::rows::{Row, excerpt};
use crate::recording::{Identity, MAX_GPUS};
use crate::{Bytes, Nanos};

#[derive(Default)]
pub struct Gpu {
    pub identity: Identity,
    ids: [String; 4],
    /// What it held in its latest tick, and when that was.
    pub latest: Option<(Bytes, Nanos)>,
    pub least: Option<Bytes>,
    /// How many rows gave no memory, and what the first had instead.
    pub unknown: Option<(u64, String)>,
}

#[derive(Default)]
pub struct Gpus {
    pub all: Vec<Gpu>,
    /// GPUs take turns, so the search starts after the one last found.
    latest: usize,
}

impl Gpus {
    /// The GPU that a row is about. `index` is the row's own, or its place in the tick.
    pub fn find(&mut self, row: &Row, index: Option<u32>) -> Option<usize> {
        let nameless = index.is_none() && row.ids[..3].iter().all(|id| id.is_empty());
        let same = |known: &str, id: &str| id.is_empty() || known.is_empty() || known == id;
        let matches = |&slot: &usize| {
            let gpu = &self.all[slot];
            index.is_none_or(|index| index == gpu.identity.index)
                && gpu.ids.iter().zip(row.ids).all(|(known, id)| same(known, clipped(id)))
                && (!nameless || same(gpu.identity.name.as_deref().unwrap_or_default(), clipped(row.name)))
        };
        let next = self.all.len().min(self.latest + 1);
        self.latest = (next..self.all.len()).chain(0..next).find(matches)?;
        Some(self.latest)
    }

    /// `None` past the limit.
    pub fn add(&mut self, index: Option<u32>) -> Option<usize> {
        let gpu = Some(self.all.len()).filter(|&count| count < MAX_GPUS)?;
        let identity = Identity { gpu, index: index.unwrap_or(gpu as u32), ..Identity::default() };
        self.all.push(Gpu { identity, ..Gpu::default() });
        Some(gpu)
    }

    /// Whether `cell` is the beginning of a known GPU's name or identifier, and not all of one.
    pub fn begins_a_name(&self, cell: &str) -> bool {
        let names = || self.all.iter().flat_map(|gpu| gpu.ids.iter().chain(&gpu.identity.name));
        names().any(|name| name.starts_with(cell)) && !names().any(|name| name == cell)
    }
}

impl Gpu {
    pub fn learn(&mut self, row: &Row) {
        for (known, id) in self.ids.iter_mut().zip(row.ids).filter(|(known, id)| known.is_empty() && !id.is_empty()) {
            *known = clipped(id).into();
        }
        let identity = &mut self.identity;
        for (known, text) in [(&mut identity.uuid, row.ids[0]), (&mut identity.name, row.name)] {
            if known.is_none() && !text.is_empty() {
                *known = Some(clipped(text).into());
            }
        }
        let parts = row.used.zip(row.free).zip(row.reserved).map(|((used, free), reserved)| used + free + reserved);
        identity.total = identity.total.or(row.total).or(parts);
        identity.reserved = identity.reserved.or(row.reserved);
    }

    pub fn lacks_memory(&mut self, cell: &str) {
        self.unknown.get_or_insert_with(|| (0, excerpt(cell))).0 += 1;
    }
}

/// Names are kept for the whole log, so their length is bounded.
pub fn clipped(name: &str) -> &str {
    if name.len() <= 256 { name } else { name.char_indices().nth(256).map_or(name, |(at, _)| &name[..at]) }
}
