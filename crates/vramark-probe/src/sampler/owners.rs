//! Finds out what the listed PIDs are, and records the evidence for whose they may be.

use parking_lot::MutexGuard;
use vramark_core::recording::{Entry, Exit, Owner, Record};

use super::shared::Sampler;
use super::state::{ListId, ListedProcess, State};
use crate::gpu::{ListKind, Listed};
use crate::tree::{ExitWatch, Identified};
use crate::{launcher, now};

impl Sampler {
    /// A PID is identified when it is first listed, since its process may be dead by the next list.
    pub(super) fn with_owners(
        &self,
        state: &mut MutexGuard<State>,
        list: ListId,
        processes: Vec<Listed>,
    ) -> Vec<Entry> {
        let mut new: Vec<u32> =
            processes.iter().map(|it| it.pid).filter(|pid| !state.listed.contains_key(pid)).collect();
        new.sort_unstable();
        new.dedup();
        if !new.is_empty() {
            self.identify(state, list, &new);
        }
        for process in state.listed.values_mut() {
            process.lists.retain(|&other| other != list);
        }
        let mut entries = Vec::new();
        for Listed { pid, bytes, shared } in processes {
            let Some(ListedProcess { identified, lists }) = state.listed.get_mut(&pid) else { continue };
            lists.push(list);
            entries.push(Entry { pid: identified.pid, bytes, shared, owner: identified.owner });
        }
        state.listed.retain(|_, process| !process.lists.is_empty());
        // Sizes add up only if their processes were all alive.
        if state.may_list_several_members() {
            self.note_exits(state, ExitWatch::look_if_due);
        }
        entries
    }

    /// Another sampler gives the PIDs that it has identified, where the driver may have listed their threads.
    pub(super) fn take_shared_list(&self, state: &mut MutexGuard<State>, gpu: usize, mut processes: Vec<Listed>) {
        for process in &mut processes {
            if let Some((&number, _)) = state.listed.iter().find(|(_, known)| known.identified.pid == process.pid) {
                process.pid = number;
            }
        }
        let entries = self.with_owners(state, ListId { gpu, kind: ListKind::Compute }, processes);
        state.planner.take_shared_list(gpu, entries, now());
    }

    fn identify(&self, state: &mut MutexGuard<State>, list: ListId, numbers: &[u32]) {
        let since = state.planner.list_began(list.gpu).unwrap_or_default();
        let all = MutexGuard::unlocked(state, || {
            self.tree.lock().identify(numbers, list.kind, since, &mut self.exits.lock())
        });
        for (&number, identified) in numbers.iter().zip(all) {
            let Identified { pid, owner, .. } = identified;
            if let Some(name) = identified.name.clone() {
                state.publish(&Record::Process { pid, name });
            }
            if owner == Owner::Tree
                && let Some(place) = MutexGuard::unlocked(state, || launcher::place_of(pid))
            {
                state.publish(&Record::Rank { pid, place });
            }
            if let Some(newcomer) = identified.newcomer.clone() {
                state.publish(&Record::Newcomer(newcomer));
            }
            state.listed.insert(number, ListedProcess { identified, lists: Vec::new() });
        }
    }

    /// Tells again of the listed PIDs that could be a member which has turned out to use a GPU.
    pub(super) fn note_use(&self, state: &mut MutexGuard<State>) {
        let in_use = MutexGuard::unlocked(state, || self.tree.lock().look_for_use());
        let mut changed = Vec::new();
        for newcomer in state.listed.values_mut().filter_map(|process| process.identified.newcomer.as_mut()) {
            let known = newcomer.in_use.len();
            newcomer.in_use.extend(newcomer.possible.extract_if(.., |pid| in_use.contains(pid)));
            if newcomer.in_use.len() > known {
                changed.push(newcomer.clone());
            }
        }
        for newcomer in changed {
            state.publish(&Record::Newcomer(newcomer));
        }
    }

    pub(super) fn note_exits(&self, state: &mut MutexGuard<State>, look: fn(&mut ExitWatch) -> Vec<Exit>) {
        let exits = MutexGuard::unlocked(state, || look(&mut self.exits.lock()));
        for &exit in &exits {
            state.publish(&Record::Exit(exit));
        }
        let State { listed, exits: kept, .. } = &mut **state;
        let could_be = |identified: &Identified, member| {
            identified.pid == member || identified.newcomer.as_ref().is_some_and(|newcomer| newcomer.could_be(member))
        };
        kept.extend(exits);
        kept.retain(|exit| listed.values().any(|process| could_be(&process.identified, exit.pid)));
    }
}
