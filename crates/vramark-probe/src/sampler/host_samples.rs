//! What the sampler reads from the operating system: the tree's resident memory, and its frameworks.

use parking_lot::MutexGuard;
use vramark_core::recording::Record;
use vramark_core::{Bytes, Nanos};

use super::shared::Sampler;
use super::state::State;
use crate::host::HostMeter;
use crate::{frameworks, now};

/// A smaller change is not recorded.
const NOTABLE_CHANGE: Bytes = Bytes(256 << 10);
/// Large trees are slow to sample, so at most one part in so many of the time goes on that.
const PERIOD_PER_COST: f64 = 50.0;

#[derive(Default)]
pub struct HostPacing {
    pub next_due: Nanos,
    last_cost: Nanos,
}

impl HostPacing {
    /// It goes by the cheaper of the last two samples, so that one that was held up does not delay the next.
    fn sampled(&mut self, began: Nanos, cost: Nanos) {
        self.next_due = began + cost.min(self.last_cost).times(PERIOD_PER_COST);
        self.last_cost = cost;
    }
}

impl Sampler {
    pub(super) fn sample_host(&self, state: &mut MutexGuard<State>, pacing: &mut HostPacing) {
        let t = now();
        let has_card_changed = std::mem::take(&mut state.has_card_changed);
        let resident = MutexGuard::unlocked(state, || {
            if has_card_changed {
                self.tree.lock().look_for_libraries();
            }
            let members = self.tree.lock().living();
            self.host.lock().sample_tree(&members, self.root.pid())
        });
        pacing.sampled(t, now() - t);
        let Some(resident) = resident else { return };
        let last = state.host_bytes.unwrap_or_default();
        let sum_change = resident.at_most.unwrap_or_default().0.abs_diff(state.host_at_most.unwrap_or_default().0);
        if (resident.peak - last).max(last - resident.now).max(Bytes(sum_change)) >= NOTABLE_CHANGE {
            state.publish(&resident.record(t));
        }
    }

    /// Reads the root process alone, which is cheap enough for a sync point.
    pub(super) fn sample_root_process(&self) -> Option<Record> {
        let pid = self.root.pid()?;
        let resident = match self.host.try_lock() {
            Some(mut meter) => meter.sample_root(pid)?,
            // A slow sample of the whole tree is under way, and is not waited for.
            None => HostMeter::default().sample_root(pid)?,
        };
        Some(resident.record(now()))
    }

    pub(super) fn look_for_frameworks(&self, state: &mut MutexGuard<State>) {
        let loaded: Vec<_> = MutexGuard::unlocked(state, || {
            self.tree.lock().look_for_libraries();
            let members = self.tree.lock().living();
            members.into_iter().flat_map(frameworks::loaded_by).collect()
        });
        for framework in loaded {
            if state.frameworks.found.insert(framework) {
                state.publish(&Record::Loaded { framework });
            }
        }
    }
}
