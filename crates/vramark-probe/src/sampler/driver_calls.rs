//! Makes one of the planner's calls, and gives it the answer.

use parking_lot::MutexGuard;
use vramark_core::recording::{Entry, Owner, Record, Sensors};

use super::late_calls::CallInProgress;
use super::shared::Sampler;
use super::state::{ListId, ListedProcess, State};
use crate::gpu::{Device, Failure, ListKind, Listed, Memory, Processes};
use crate::planner::{Answer, Call};
use crate::{launcher, now};

/// The call took so long that another thread has taken this one's place.
pub struct Replaced;

/// What the driver said, before it is known whose the processes are.
enum Reply {
    Card(Memory),
    List(ListKind, Processes),
    Sensors(Sensors),
    Energy(Option<u64>),
}

fn call_driver(device: &dyn Device, call: Call) -> Result<Reply, Failure> {
    Ok(match call {
        Call::Card => Reply::Card(device.memory()?),
        Call::List(kind) => Reply::List(kind, device.processes(kind)?),
        Call::Sensors => Reply::Sensors(device.sensors()),
        Call::Energy => Reply::Energy(device.energy()),
    })
}

impl Sampler {
    pub(super) fn call(&self, state: &mut MutexGuard<State>, gpu: usize, call: Call) -> Result<(), Replaced> {
        let device = state.devices[&gpu].clone();
        let this_call = CallInProgress { gpu, call, since: now() };
        state.driver_calls.current = Some(this_call);
        // It is timed while unlocked, since waiting for the lock is no time in the driver.
        let (began, reply, ended) = MutexGuard::unlocked(state, || (now(), call_driver(&*device, call), now()));
        let cost = ended - began;
        if state.driver_calls.current != Some(this_call) {
            state.driver_calls.set_aside.retain(|&other| other != this_call);
            state.planner.late_call_returned(gpu, call, ended, cost);
            self.wake_driver_thread.notify_one();
            return Err(Replaced);
        }
        state.driver_calls.current = None;
        state.driver_calls.slowest = state.driver_calls.slowest.max(cost);
        let answer = reply.map(|reply| match reply {
            Reply::Card(memory) => Answer::Card(memory),
            Reply::Sensors(values) => Answer::Sensors(values),
            Reply::Energy(millijoules) => Answer::Energy(millijoules),
            Reply::List(kind, Processes { listed, only_counted, counters }) => {
                Answer::List(self.with_owners(state, ListId { gpu, kind }, [listed, only_counted].concat()), counters)
            }
        });
        state.planner.answer(gpu, call, answer, ended, cost);
        Ok(())
    }

    /// A PID is classified when it is first listed, since its process may be dead by the next list.
    fn with_owners(&self, state: &mut MutexGuard<State>, list: ListId, processes: Vec<Listed>) -> Vec<Entry> {
        for process in state.listed.values_mut() {
            process.lists.retain(|&other| other != list);
        }
        let mut entries = Vec::new();
        for Listed { pid, bytes, shared } in processes {
            let mut process = match state.listed.remove(&pid) {
                Some(known) => known,
                None => self.identify(state, pid),
            };
            process.lists.push(list);
            entries.push(Entry { pid, bytes, shared, owner: process.owner });
            state.listed.insert(pid, process);
        }
        state.listed.retain(|_, process| !process.lists.is_empty());
        entries
    }

    /// Asks the operating system about a newly listed PID, and records the name and the rank of one of the tree's.
    fn identify(&self, state: &mut MutexGuard<State>, pid: u32) -> ListedProcess {
        let (owner, name, place) = MutexGuard::unlocked(state, || {
            let (owner, name) = self.tree.lock().classify(pid);
            let place = if owner == Owner::Tree { launcher::place_of(pid) } else { None };
            (owner, name, place)
        });
        if let Some(name) = name.clone() {
            state.publish(&Record::Process { pid, name });
        }
        if let Some(place) = place {
            state.publish(&Record::Rank { pid, place });
        }
        ListedProcess { owner, name, lists: Vec::new() }
    }
}
