//! Makes one of the planner's calls, and gives it the answer.

use parking_lot::MutexGuard;
use vramark_core::Nanos;
use vramark_core::recording::Sensors;

use super::late_calls::CallInProgress;
use super::shared::Sampler;
use super::state::{ListId, State};
use crate::gpu::{Device, Failure, ListKind, Memory, Processes};
use crate::now;
use crate::planner::{Answer, Call};
use crate::tree::ExitWatch;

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
    pub(super) fn call(
        &self,
        state: &mut MutexGuard<State>,
        gpu: usize,
        call: Call,
        since: Nanos,
    ) -> Result<(), Replaced> {
        let device = state.devices[&gpu].clone();
        let this_call = CallInProgress { gpu, call, since };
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
        // A reading is the living members' only if they are seen alive after it.
        if call == Call::Card && !state.planner.records.is_empty() && state.may_list_several_members() {
            self.note_exits(state, ExitWatch::look_if_due);
        }
        Ok(())
    }
}
