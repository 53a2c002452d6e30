//! What the sampler reads from the operating system: the tree's resident memory, and its frameworks.

use parking_lot::MutexGuard;
use vramark_core::Bytes;
use vramark_core::recording::Record;

use super::shared::Sampler;
use super::state::State;
use crate::host::HostMeter;
use crate::pacing::Pacing;
use crate::tree::Root;
use crate::{frameworks, now};

/// A smaller change is not recorded.
const NOTABLE_CHANGE: Bytes = Bytes(256 << 10);

impl Sampler {
    pub(super) fn sample_host(&self, state: &mut MutexGuard<State>, pacing: &mut Pacing) {
        let t = now();
        let has_card_changed = std::mem::take(&mut state.has_card_changed);
        let (resident, members) = MutexGuard::unlocked(state, || {
            if has_card_changed {
                self.tree.lock().look_for_libraries();
            }
            let members = self.tree.lock().living();
            (self.host.lock().sample_tree(&members, self.root.pid()), members)
        });
        state.is_command_one_process = self.root == Root::NewChildren && members.len() == 1;
        pacing.done(t, now());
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
