//! Where the driver's PIDs are another namespace's, a process can still ask CUDA on which GPUs it must be listed.

use std::sync::Arc;

use vramark_core::recording::{Context, Record};

use super::shared::Sampler;
use super::state::State;
use super::syncing::SYNC_TIMEOUT;
use crate::cuda::Cuda;
use crate::gpu::Device;
use crate::now;
use crate::planner::SyncPoint;

impl State {
    fn is_own_pid_in_doubt(&self) -> bool {
        self.has_unmatched_pids() && self.context.as_ref().is_none_or(|context| context.among.len() > 1)
    }

    /// The PIDs that are listed on all of `gpus`, and could be this process.
    fn could_be_this_process(&self, gpus: &[usize]) -> Context {
        let pid = std::process::id();
        let mut among = Vec::new();
        for process in self.listed.values() {
            let listed = process.identified.pid;
            let is_on_all = gpus.iter().all(|&gpu| process.lists.iter().any(|list| list.gpu == gpu));
            let is_suspect = process.identified.newcomer.as_ref().is_some_and(|newcomer| newcomer.could_be(pid));
            if is_on_all && is_suspect && self.context.as_ref().is_none_or(|known| known.among.contains(&listed)) {
                among.push(listed);
            }
        }
        Context { pid, among }
    }
}

impl Sampler {
    /// Records which of the listed PIDs this process is among, if that is in doubt and it has a context.
    pub(crate) fn find_own_pid(self: &Arc<Self>) {
        if !self.state.lock().is_own_pid_in_doubt() {
            return;
        }
        let Some(Ok(uuids)) = Cuda::if_loaded().map(|cuda| cuda.uuids_with_a_context()) else { return };
        let asked_at = now();
        let mut state = self.state.lock();
        let has_context =
            |(_, device): &(&usize, &Arc<dyn Device>)| uuids.iter().any(|uuid| device.identity().has_uuid(uuid));
        let gpus: Vec<usize> = state.devices.iter().filter(has_context).map(|(&gpu, _)| gpu).collect();
        let so_far = state.could_be_this_process(&gpus);
        let is_known_to_be_unlisted = so_far.among.is_empty() && state.unlisted_contexts == gpus;
        if gpus.is_empty() || is_known_to_be_unlisted || state.context == Some(so_far) {
            return;
        }
        // A list from before the context was made would name only others.
        self.sync(&mut state, SyncPoint::LastChance, now() + SYNC_TIMEOUT);
        let is_fresh =
            |&gpu: &usize| state.planner.is_list_current(gpu) || state.planner.list_began(gpu) > Some(asked_at);
        let context = state.could_be_this_process(&gpus);
        if !gpus.iter().all(is_fresh) {
            return;
        }
        if context.among.is_empty() {
            state.unlisted_contexts = gpus;
        } else {
            state.publish(&Record::Context(context.clone()));
            state.planner.own_pids = context.among.clone();
            state.context = Some(context);
        }
    }

    pub(crate) fn are_lists_current(&self) -> bool {
        let state = self.state.lock();
        state.devices.keys().all(|&gpu| state.planner.is_list_current(gpu))
    }
}
