//! One-off questions to the GPUs, each on a thread of its own, so that a hanging GPU hides no other.

use std::sync::Arc;

use parking_lot::Mutex;
use vramark_core::Nanos;
use vramark_core::recording::Cause;

use super::patience::{Progress, Waiter};
use super::shared::Sampler;
use super::state::{Question, QuestionId, State, Unanswered};
use crate::gpu::{Device, Failure};
use crate::{now, spawn};

const NOTE: &str =
    "waiting up to a minute for the driver to answer. It stalls while any program pins a lot of host memory.";

/// What a question's thread and its asker share.
struct Reply<T> {
    id: QuestionId,
    answer: Option<Result<T, Failure>>,
    answered_at: Nanos,
}

/// A question under way, or why it could not be asked.
type Asked<T> = Result<Arc<Mutex<Reply<T>>>, Failure>;

impl Sampler {
    /// Runs `job` on each device. One that has left a question unanswered is not asked it again until it answers.
    pub fn ask<T: Send + 'static>(
        self: &Arc<Self>,
        waiter: &dyn Waiter,
        question: Question,
        devices: impl IntoIterator<Item = Result<Arc<dyn Device>, Failure>>,
        job: impl Fn(&dyn Device) -> Result<T, Failure> + Send + Sync + 'static,
    ) -> Vec<Result<T, Failure>> {
        let job = Arc::new(job);
        let mut state = self.state.lock();
        self.hold_off_forks(&mut state);
        let began = now();
        let start = |device| self.start_asking(&state, question, device, job.clone());
        let asked: Vec<Asked<T>> = devices.into_iter().map(|device| device.and_then(start)).collect();
        let patience = waiter.patience_with_questions();
        let waited = self.wait_for_driver(&mut state, patience, waiter, NOTE, |_| progress(began, &asked));

        let mut answers = Vec::new();
        for reply in asked {
            answers.push(reply.and_then(|reply| {
                let mut reply = reply.lock();
                // A wait that the user cut short says nothing of the GPU.
                if reply.answer.is_none() && waited.is_ok() {
                    state.unanswered.push(Unanswered { id: reply.id, since: began });
                }
                reply.answer.take().unwrap_or_else(|| Err(Failure::hung(now() - began)))
            }));
        }
        self.allow_forks(&mut state);
        answers
    }

    fn start_asking<T: Send + 'static>(
        self: &Arc<Self>,
        state: &State,
        question: Question,
        device: Arc<dyn Device>,
        job: Arc<impl Fn(&dyn Device) -> Result<T, Failure> + Send + Sync + 'static>,
    ) -> Asked<T> {
        let identity = device.identity();
        let id = QuestionId { question, index: identity.index, mig: identity.mig };
        if let Some(earlier) = state.unanswered.iter().find(|earlier| earlier.id == id) {
            return Err(Failure::hung(now() - earlier.since));
        }
        let reply = Arc::new(Mutex::new(Reply { id, answer: None, answered_at: Nanos::ZERO }));
        let sampler = self.clone();
        let shared = reply.clone();
        let work = move || {
            let answer = job(&*device);
            let mut state = sampler.state.lock();
            *shared.lock() = Reply { id, answer: Some(answer), answered_at: now() };
            state.unanswered.retain(|earlier| earlier.id != id);
            sampler.wake_callers.notify_all();
        };
        spawn("vramark-ask", work).map_err(|error| Failure::new(Cause::Failed, error))?;
        Ok(reply)
    }
}

/// `None` once every GPU has answered.
fn progress<T>(began: Nanos, asked: &[Asked<T>]) -> Option<Progress> {
    let mut progress = Progress { began, last_answer_at: None, silent_gpus: 0 };
    for reply in asked.iter().flatten() {
        let reply = reply.lock();
        match reply.answer {
            None => progress.silent_gpus += 1,
            Some(Ok(_)) => progress.last_answer_at = progress.last_answer_at.max(Some(reply.answered_at)),
            Some(Err(_)) => {}
        }
    }
    (progress.silent_gpus > 0).then_some(progress)
}
