//! One planner's view of the other samplers in its tree: `run`'s, and that of each process with blocks.
//!
//! Each posts what the driver tells it, and takes another's answer rather than ask again. All pay from one account.
//! Nobody is waited for, and no share is kept for anybody, so it does not matter who comes, goes or dies.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use vramark_core::recording::{ProcessList, Sensors};
use vramark_core::{Bytes, Nanos};

use super::shared_state::{Latest, MAX_ENTRIES, SharedGpu, SharedState};
use super::time_budget::Account;
use super::watched::Dated;
use crate::gpu::Listed;

const UNKNOWN: u64 = u64::MAX;
/// As long as a sampler goes by a list of its own while the card stands still.
const MAX_CURRENT_LIST_AGE: Nanos = Nanos::secs(3);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Alone,
    Run,
    /// The sampler of a process's blocks, under a run.
    Blocks,
}

/// Its methods take and give times on this process's clock, and a GPU by its place in the shared state.
pub struct Peers {
    pub role: Role,
    state: Arc<dyn AsRef<SharedState> + Send + Sync>,
    /// The system's time at this process's time 0.
    origin: Nanos,
}

impl Default for Peers {
    fn default() -> Self {
        Self::new(Role::Alone, Arc::new(SharedState::default()), Nanos::ZERO)
    }
}

#[derive(Clone, Copy)]
pub struct SharedReading {
    pub began: Nanos,
    pub used: Bytes,
    /// What its sampler was charged.
    pub cost: Nanos,
}

pub struct SharedList {
    pub began: Nanos,
    pub before: Bytes,
    pub after: Bytes,
    pub processes: Vec<Listed>,
    /// No sampler has seen the card change since it began.
    pub is_current: bool,
}

fn known(word: u64) -> Option<u64> {
    (word != UNKNOWN).then_some(word)
}

impl Peers {
    pub fn new(role: Role, state: Arc<dyn AsRef<SharedState> + Send + Sync>, origin: Nanos) -> Self {
        Self { role, state, origin }
    }

    /// Tells the others that this process has blocks.
    pub fn announce(&self, now: Nanos) {
        self.state().last_joined_at.fetch_max(self.system_time(now).0, SeqCst);
        self.state().joined.fetch_add(1, SeqCst);
    }

    pub(super) fn have_several_joined(&self) -> bool {
        self.state().joined.load(SeqCst) > 1
    }

    /// `None` unless this process has blocks, and is not the only one to have had any.
    pub(super) fn last_of_several_joined_at(&self) -> Option<Nanos> {
        let is_among_several = self.role == Role::Blocks && self.have_several_joined();
        is_among_several.then(|| Nanos(self.state().last_joined_at.load(SeqCst)) - self.origin)
    }

    fn state(&self) -> &SharedState {
        (*self.state).as_ref()
    }

    pub(super) fn account(&self) -> &Account {
        &self.state().account
    }

    pub(super) fn system_time(&self, t: Nanos) -> Nanos {
        self.origin + t
    }

    /// `None` for a GPU whose answers are not shared.
    pub(super) fn place_of(&self, uuid: Option<&str>) -> Option<usize> {
        if self.role == Role::Alone { None } else { self.state().place_of(uuid?) }
    }

    fn gpu(&self, place: usize) -> &SharedGpu {
        &self.state().gpus[place]
    }

    /// The latest answer, if it is younger than `max_age`.
    fn recent<const N: usize>(&self, latest: &Latest<N>, now: Nanos, max_age: Nanos) -> Option<Dated<[u64; N]>> {
        let Dated { t, value } = latest.read()?;
        (self.system_time(now) - t < max_age).then(|| Dated { t: now.min(t - self.origin), value })
    }

    pub(super) fn post_reading(&self, place: usize, reading: SharedReading) {
        let gpu = self.gpu(place);
        let began = self.system_time(reading.began);
        if gpu.card.read().is_none_or(|last| last.value[0] != reading.used.0) {
            gpu.changed_at.fetch_max(began.0, SeqCst);
        }
        gpu.card.write(began, [reading.used.0, reading.cost.0]);
    }

    pub(super) fn reading(&self, place: usize, now: Nanos, max_age: Nanos) -> Option<SharedReading> {
        let Dated { t, value: [used, cost] } = self.recent(&self.gpu(place).card, now, max_age)?;
        Some(SharedReading { began: t, used: Bytes(used), cost: Nanos(cost) })
    }

    pub(super) fn post_sensors(&self, place: usize, t: Nanos, values: Sensors) {
        let Sensors { percent, milliwatts, celsius, slowdown, .. } = values;
        let words = [percent.map(u64::from), milliwatts.map(u64::from), celsius.map(u64::from), slowdown];
        self.gpu(place).sensors.write(self.system_time(t), words.map(|word| word.unwrap_or(UNKNOWN)));
    }

    pub(super) fn sensors(&self, place: usize, now: Nanos, max_age: Nanos) -> Option<Dated<Sensors>> {
        let Dated { t, value: [percent, milliwatts, celsius, slowdown] } =
            self.recent(&self.gpu(place).sensors, now, max_age)?;
        let [percent, milliwatts, celsius] = [percent, milliwatts, celsius].map(|word| u32::try_from(word).ok());
        Some(Dated { t, value: Sensors { percent, milliwatts, celsius, slowdown: known(slowdown), millijoules: None } })
    }

    pub(super) fn post_energy(&self, place: usize, t: Nanos, millijoules: Option<u64>) {
        self.gpu(place).energy.write(self.system_time(t), [millijoules.unwrap_or(UNKNOWN)]);
    }

    pub(super) fn energy(&self, place: usize, now: Nanos, max_age: Nanos) -> Option<Dated<Option<u64>>> {
        let Dated { t, value: [millijoules] } = self.recent(&self.gpu(place).energy, now, max_age)?;
        Some(Dated { t, value: known(millijoules) })
    }

    /// The words are the card before and after, and then each PID with its size.
    pub(super) fn post_list(&self, place: usize, began: Nanos, list: &ProcessList) {
        let (Some(before), Some(after)) = (list.before, list.after) else { return };
        if list.entries.len() > MAX_ENTRIES {
            return;
        }
        let entries = list.entries.iter().flat_map(|it| [it.pid.into(), it.bytes.map_or(UNKNOWN, |bytes| bytes.0)]);
        let mut words = [before.0, after.0].into_iter().chain(entries);
        self.gpu(place).list.write(self.system_time(began), std::array::from_fn(|_| words.next().unwrap_or(UNKNOWN)));
    }

    pub(super) fn has_list_since(&self, place: usize, t: Nanos) -> bool {
        self.gpu(place).list.is_newer_than(self.system_time(t))
    }

    pub(super) fn list(&self, place: usize, now: Nanos) -> Option<SharedList> {
        let gpu = self.gpu(place);
        let Dated { t, value: words } = gpu.list.read()?;
        let is_young = self.system_time(now) - t < MAX_CURRENT_LIST_AGE;
        let [before, after, entries @ ..] = words;
        let process = |pair: &[u64]| {
            Some(Listed { pid: u32::try_from(pair[0]).ok()?, bytes: known(pair[1]).map(Bytes), shared: None })
        };
        Some(SharedList {
            began: now.min(t - self.origin),
            before: Bytes(before),
            after: Bytes(after),
            processes: entries.chunks_exact(2).map_while(process).collect(),
            is_current: is_young && before == after && gpu.changed_at.load(SeqCst) <= t.0,
        })
    }
}
