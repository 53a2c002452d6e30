//! The sampler's two threads: one calls the driver, and one samples the host and keeps an eye on the first.

use std::sync::Arc;

use parking_lot::MutexGuard;
use vramark_core::recording::{Entry, Owner, Record};
use vramark_core::{Bytes, Nanos};

use super::Sampler;
use super::state::{Known, State, Thread};
use crate::gpu::{Failure, Listed, Processes};
use crate::planner::{Answer, Call, Step};
use crate::tree::Root;
use crate::{frameworks, launcher, now, spawn};

/// With nobody to serve, the threads make no call, and after this long they end.
const LINGER: Nanos = Nanos::millis(200);
const HOST_PERIOD: Nanos = Nanos::millis(100);
/// Short commands and blocks get a closer look.
const EARLY_HOST_PERIOD: Nanos = Nanos::millis(20);
/// A call counts as hung a little before its waiter gives up, which leaves time to read the other GPUs.
const HUNG: Nanos = Nanos::millis(800);

impl State {
    fn has_work(&self) -> bool {
        !self.subscribers.is_empty() || self.edges.wanted.is_some() || !self.planner.is_idle()
    }

    fn should_end(&self) -> bool {
        self.parked > 0 || (!self.has_work() && now() >= self.used_at + LINGER)
    }
}

impl Sampler {
    pub(super) fn ensure_threads(self: &Arc<Self>, state: &mut State) {
        state.used_at = now();
        if state.parked > 0 {
            return;
        }
        let start = |thread: &mut Thread, name, work: fn(&Arc<Self>)| {
            if !thread.running {
                let sampler = self.clone();
                thread.handle = spawn(name, move || work(&sampler)).ok();
                thread.running = thread.handle.is_some();
            }
        };
        if !state.devices.is_empty() {
            start(&mut state.driver_thread, "vramark-gpu", Self::drive);
        }
        start(&mut state.host_thread, "vramark-host", Self::keep_house);
    }

    fn drive(self: &Arc<Self>) {
        let mut state = self.state.lock();
        while !state.should_end() {
            if !state.has_work() {
                // A block that has just had its edge is about to subscribe, and should not have to wake anybody.
                let soon = state.used_at + Nanos::millis(1);
                self.sleep(&mut state, if now() < soon { soon } else { now() + LINGER });
                continue;
            }
            if let Some(edge) = state.edges.wanted.filter(|_| state.planner.is_idle()) {
                (state.edges.wanted, state.edges.begun) = (None, state.edges.begun + 1);
                state.planner.begin_edge(edge, now());
            }
            let step = state.planner.next(now());
            state.drain();
            if state.frameworks.due {
                self.chores.notify_one();
            }
            match step {
                Step::Call(gpu, call) if !self.call(&mut state, gpu, call) => return,
                Step::Call(..) => {}
                Step::Sampled => state.sampled(now()),
                Step::EdgeDone => {
                    state.edges.done = state.edges.begun;
                    self.progress.notify_all();
                }
                Step::Sleep(_) if state.edges.wanted.is_some() => {}
                Step::Sleep(until) => self.sleep(&mut state, until.min(now() + LINGER)),
            }
        }
        state.driver_thread.running = false;
        self.progress.notify_all();
    }

    fn sleep(&self, state: &mut MutexGuard<State>, until: Nanos) {
        state.asleep_until = until;
        self.work.wait_for(state, (until - now()).into());
    }

    /// Returns false if the call took so long that another thread has taken over.
    fn call(&self, state: &mut MutexGuard<State>, gpu: usize, call: Call) -> bool {
        let (device, generation) = (state.devices[&gpu].clone(), state.generation);
        state.calling = Some((gpu, call, now()));
        let mut found = Processes::default();
        let (start, result, end) = MutexGuard::unlocked(state, || {
            let start = now();
            let result = match call {
                Call::Card => device.memory().map(Answer::Card),
                Call::Sensors => Ok(Answer::Sensors(device.sensors())),
                Call::List(kind) => device.processes(kind).map(|all| found = all).map(|()| Answer::List(vec![], None)),
            };
            (start, result, now())
        });
        if state.generation != generation {
            state.stuck -= 1;
            state.planner.returned(gpu, call, end, end - start);
            return false;
        }
        (state.calling, state.slowest) = (None, state.slowest.max(end - start));
        found.listed.append(&mut found.beyond);
        let result = result.map(|answer| match answer {
            Answer::List(..) => Answer::List(self.classify(state, (gpu, call), &found.listed), found.counters),
            other => other,
        });
        state.planner.answer(gpu, call, result, end, end - start);
        true
    }

    /// A PID is judged when it is first listed, since its process may be dead by the next list.
    fn classify(&self, state: &mut MutexGuard<State>, list: (usize, Call), listed: &[Listed]) -> Vec<Entry> {
        state.known.values_mut().for_each(|known| known.lists.retain(|&other| other != list));
        let mut entries = Vec::new();
        for &Listed { pid, bytes, shared } in listed {
            if !state.known.contains_key(&pid) {
                let (owner, name) = MutexGuard::unlocked(state, || self.tree.lock().classify(pid));
                name.clone().into_iter().for_each(|name| state.publish(&Record::Process { pid, name }));
                let place =
                    (owner == Owner::Tree).then(|| MutexGuard::unlocked(state, || launcher::place_of(pid))).flatten();
                place.into_iter().for_each(|place| state.publish(&Record::Rank { pid, place }));
                state.known.insert(pid, Known { owner, name, lists: Vec::new() });
            }
            if let Some(known) = state.known.get_mut(&pid) {
                known.lists.push(list);
                entries.push(Entry { pid, bytes, shared, owner: known.owner });
            }
        }
        state.known.retain(|_, known| !known.lists.is_empty());
        entries
    }

    /// Leaves a hung thread where it is, and carries on with a new one.
    pub(super) fn watchdog(self: &Arc<Self>, state: &mut State) {
        // Hangs come in company, as calls share locks. The next ones are not waited for as long.
        let limit = if state.stuck > 0 { HUNG.min(Nanos::millis(50) + state.slowest.times(3.0)) } else { HUNG };
        if let Some((gpu, call, _)) = state.calling.take_if(|(_, _, since)| now() > *since + limit) {
            (state.generation, state.stuck) = (state.generation + 1, state.stuck + 1);
            state.planner.answer(gpu, call, Err(Failure::hung(limit)), now(), Nanos::ZERO);
            state.drain();
            state.driver_thread = Thread::default();
            self.ensure_threads(state);
        }
    }

    fn look_for_frameworks(&self, state: &mut MutexGuard<State>) {
        let loaded: Vec<_> = MutexGuard::unlocked(state, || {
            let members = self.tree.lock().living(false);
            members.into_iter().flat_map(frameworks::loaded_by).collect()
        });
        for framework in loaded {
            if state.frameworks.found.insert(framework) {
                state.publish(&Record::Loaded { framework });
            }
        }
    }

    fn keep_house(self: &Arc<Self>) {
        let mut state = self.state.lock();
        let (mut pause, mut host_due, mut cost, mut woke) = (EARLY_HOST_PERIOD, Nanos::ZERO, Nanos::ZERO, now());
        while !state.should_end() {
            self.chores.wait_for(&mut state, pause.into());
            pause = if now() < state.used_at + Nanos::secs(2) && !state.planner.hushed {
                EARLY_HOST_PERIOD
            } else {
                HOST_PERIOD
            };
            // After a suspension of the whole process, a call that seems old has had no chance to return.
            if now() < std::mem::replace(&mut woke, now()) + HUNG {
                self.watchdog(&mut state);
            }
            if std::mem::take(&mut state.frameworks.due) && !state.planner.cards_only {
                self.look_for_frameworks(&mut state);
            }
            let start = now();
            state.heartbeat(start);
            if start < host_due || state.planner.cards_only || state.planner.hushed || state.parked > 0 {
                continue;
            }
            let resident = MutexGuard::unlocked(&mut state, || {
                let members = self.tree.lock().living(false);
                let first = if let Root::Process(pid) = self.root { Some(pid) } else { None };
                self.host.lock().sample(&members, first)
            });
            // Large trees are dear to sample: spend at most a fiftieth of the time on it.
            // One sample that was held up should not blind the next ones.
            let earlier = std::mem::replace(&mut cost, now() - start);
            (host_due, woke) = (start + cost.min(earlier).times(50.0), now());
            if let Some(resident) = resident {
                let last = state.host_bytes.unwrap_or_default();
                if (resident.peak - last).max(last - resident.now) >= Bytes(256 << 10) {
                    state.publish(&Record::Host { t: start, bytes: resident.now, peak: resident.peak });
                }
            }
        }
        state.host_thread.running = false;
        self.progress.notify_all();
    }
}
