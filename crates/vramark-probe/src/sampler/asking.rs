//! One-off questions to the GPUs, each on a thread of its own, so that a hanging GPU hides no other.

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use vramark_core::Nanos;
use vramark_core::recording::Cause;

use super::shared::Sampler;
use super::state::{Question, QuestionId, State};
use crate::gpu::{CALL_TIMEOUT, Device, Failure};
use crate::{now, spawn};

/// What a question's thread and its asker share.
struct Reply<T> {
    id: QuestionId,
    alive_at: Nanos,
    answer: Option<Result<T, Failure>>,
    is_abandoned: bool,
}

impl Sampler {
    /// Runs `job` on each device. The job calls its second argument between driver calls, to show that it is alive.
    /// A device that has left a question unanswered is not asked it again until it answers.
    pub fn ask<T: Send + 'static>(
        self: &Arc<Self>,
        question: Question,
        devices: impl IntoIterator<Item = Result<Arc<dyn Device>, Failure>>,
        job: impl Fn(&dyn Device, &(dyn Fn() + Sync)) -> Result<T, Failure> + Send + Sync + 'static,
    ) -> Vec<Result<T, Failure>> {
        let job = Arc::new(job);
        let mut state = self.state.lock();
        self.wake_callers.wait_while_for(&mut state, |state| state.forks_under_way > 0, CALL_TIMEOUT.into());
        state.askers += 1;
        let start = |device| self.start_asking(&state, question, device, job.clone());
        let replies: Vec<_> = devices.into_iter().map(|device| device.and_then(start)).collect();
        let answers = replies.into_iter().map(|reply| self.await_answer(&mut state, &*reply?)).collect();
        state.askers -= 1;
        self.wake_callers.notify_all();
        answers
    }

    fn start_asking<T: Send + 'static>(
        self: &Arc<Self>,
        state: &State,
        question: Question,
        device: Arc<dyn Device>,
        job: Arc<impl Fn(&dyn Device, &(dyn Fn() + Sync)) -> Result<T, Failure> + Send + Sync + 'static>,
    ) -> Result<Arc<Mutex<Reply<T>>>, Failure> {
        let identity = device.identity();
        let id = QuestionId { question, index: identity.index, mig: identity.mig };
        if state.unanswered.contains(&id) {
            return Err(Failure::hung(CALL_TIMEOUT));
        }
        let reply = Arc::new(Mutex::new(Reply { id, alive_at: now(), answer: None, is_abandoned: false }));
        let sampler = self.clone();
        let shared = reply.clone();
        let work = move || {
            let answer = job(&*device, &|| shared.lock().alive_at = now());
            let mut state = sampler.state.lock();
            let mut reply = shared.lock();
            reply.answer = Some(answer);
            if reply.is_abandoned {
                state.unanswered.retain(|&other| other != id);
            }
            sampler.wake_callers.notify_all();
        };
        spawn("vramark-ask", work).map_err(|error| Failure::new(Cause::Failed, error))?;
        Ok(reply)
    }

    fn await_answer<T>(&self, state: &mut MutexGuard<State>, shared: &Mutex<Reply<T>>) -> Result<T, Failure> {
        loop {
            let mut reply = shared.lock();
            if let Some(answer) = reply.answer.take() {
                return answer;
            }
            let time_left = reply.alive_at + CALL_TIMEOUT - now();
            if time_left == Nanos::ZERO {
                reply.is_abandoned = true;
                state.unanswered.push(reply.id);
                return Err(Failure::hung(CALL_TIMEOUT));
            }
            drop(reply);
            self.wake_callers.wait_for(state, time_left.into());
        }
    }
}
