//! When another sampler's answer is as good as a call of one's own, and what is posted for the others.

use vramark_core::Nanos;
use vramark_core::recording::{Entry, Owner, ProcessList, Record};

use super::peers::{Peers, SharedList, SharedReading};
use super::step::{Answer, Call};
use super::watched::{Dated, WatchedGpu};
use crate::gpu::Memory;

impl WatchedGpu {
    /// The call began at `began`, and was charged `cost`. Lists are posted once they are whole.
    pub fn post(&self, peers: &Peers, answer: &Answer, began: Nanos, cost: Nanos) {
        let Some(place) = self.place else { return };
        match *answer {
            Answer::Card(memory) => peers.post_reading(place, SharedReading { began, used: memory.used, cost }),
            Answer::Sensors(values) => peers.post_sensors(place, began, values),
            Answer::Energy(millijoules) => peers.post_energy(place, began, millijoules),
            Answer::List(..) => {}
        }
    }

    /// Only a plain list of compute processes is posted, since no more than its PIDs and sizes are. One that caught a
    /// spike is not, since its equal readings would make it seem current.
    pub fn post_list(&self, peers: &Peers, list: &ProcessList) {
        if let Some(place) = self.place
            && self.other_entries.is_empty()
            && list.counters.is_none()
            && !list.caught_a_spike()
        {
            peers.post_list(place, list.t - self.history(Call::COMPUTE_LIST).took, list);
        }
    }

    /// Takes a reading that is newer than its own, and younger than `max_age`. Returns whether there was one.
    pub fn borrow_reading(&mut self, peers: &Peers, now: Nanos, max_age: Nanos, out: &mut Vec<Record>) -> bool {
        let (Some(place), Some(Dated { value: last, .. })) = (self.place, self.memory) else { return false };
        let Some(SharedReading { began, used, cost }) = peers.reading(place, now, max_age) else { return false };
        let is_newer = Some(began) > self.reading_began;
        if is_newer {
            self.reading_cost = cost;
            self.observe_card(now, began, Memory { used, free: last.free + last.used - used, ..last }, out);
        }
        is_newer
    }

    /// Takes the sensors, if somebody has read them within `period`. Returns whether it did.
    pub fn borrow_sensors(&mut self, peers: &Peers, now: Nanos, period: Nanos, out: &mut Vec<Record>) -> bool {
        let Some(shared) = self.place.and_then(|place| peers.sensors(place, now, period)) else { return false };
        let is_newer = self.sensors.is_none_or(|own| shared.t > own.t);
        if is_newer {
            self.observe_sensors(shared.t, shared.value, out);
        }
        is_newer
    }

    pub fn borrow_energy(&mut self, peers: &Peers, now: Nanos, period: Nanos, out: &mut Vec<Record>) -> bool {
        let Some(shared) = self.place.and_then(|place| peers.energy(place, now, period)) else { return false };
        let is_newer = self.energy.is_none_or(|own| shared.t > own.t);
        if is_newer {
            self.observe_energy(shared.t, shared.value, out);
        }
        is_newer
    }

    /// Another's list that is newer than its own. It is current only if it shows the card as it still is.
    pub fn shared_list(&self, peers: &Peers, now: Nanos) -> Option<SharedList> {
        let place = self.place?;
        let used = self.used()?;
        if self.policy.listed_at().is_some_and(|own| !peers.has_list_since(place, own)) {
            return None;
        }
        let mut list = peers.list(place, now)?;
        list.is_current &= list.after == used && !self.policy.is_invalidated();
        Some(list)
    }

    /// Whether its last list has this process or a descendant. `own_pids` are the listed PIDs that it may have.
    pub fn lists_the_program(&self, own_pids: &[u32]) -> bool {
        self.list.as_ref().is_some_and(|list| list.entries.iter().any(|entry| is_own(entry, own_pids)))
    }

    /// Ranks are as busy as this process, and leave it few lists. So once the card has changed, a block takes no list
    /// on trust that has other processes, or that a rank may have come too late for.
    pub fn is_list_void(&self, peers: &Peers, own_pids: &[u32]) -> bool {
        let (Some(list), Some(last_joined_at)) = (&self.list, peers.last_of_several_joined_at()) else { return false };
        let has_others = !list.entries.iter().all(|entry| is_own(entry, own_pids));
        self.policy.is_stale() && (has_others || list.t <= last_joined_at)
    }
}

fn is_own(entry: &Entry, own_pids: &[u32]) -> bool {
    entry.owner == Owner::Tree || own_pids.contains(&entry.pid)
}
