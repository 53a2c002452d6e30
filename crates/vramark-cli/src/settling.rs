//! Lets a dead child's memory leave the cards. The next run would otherwise count it, or read low as it left.

use std::sync::Arc;
use std::thread::sleep;

use vramark_core::recording::BARE_CARD;
use vramark_core::status::GpuStatus;
use vramark_core::{Bytes, Nanos};
use vramark_probe::sampler::{Sampler, Waiter};
use vramark_probe::{now, os, query};

/// A driver can take 10 s over it.
pub const TIMEOUT: Nanos = Nanos::secs(15);
const POLL_PERIOD: Nanos = Nanos::millis(50);

pub struct Cards {
    sampler: Arc<Sampler>,
    /// The GPUs that children use, as they were without one.
    idle: Vec<GpuStatus>,
    /// The labels of those that were given up on.
    unsettled: Vec<String>,
}

impl Cards {
    pub fn new(sampler: Arc<Sampler>, idle: &[&GpuStatus]) -> Self {
        Self { sampler, idle: idle.iter().map(|&gpu| gpu.clone()).collect(), unsettled: Vec::new() }
    }

    pub fn settle(&mut self, waiter: &dyn Waiter) {
        if self.idle.is_empty() {
            return;
        }
        let deadline = now() + TIMEOUT;
        loop {
            let mut gpus = query::status(&self.sampler, waiter).gpus;
            if waiter.is_interrupted() {
                return;
            }
            gpus.retain(|gpu| self.idle.iter().any(|idle| idle.uuid == gpu.uuid));
            let is_busy =
                |gpu: &&GpuStatus| self.idle.iter().any(|idle| idle.uuid == gpu.uuid && holds_more(gpu, idle));
            let busy: Vec<String> = gpus.iter().filter(is_busy).map(GpuStatus::label).collect();
            if busy.is_empty() || now() > deadline {
                self.unsettled.extend(busy);
                self.idle = gpus;
                return;
            }
            sleep(POLL_PERIOD.into());
        }
    }

    /// The label of a GPU that was given up on, if there was one.
    pub fn unsettled(&self) -> Option<&str> {
        self.unsettled.first().map(String::as_str)
    }
}

/// Where processes are listed, a neighbour that grows does not count, and nor does a new one that is seen to be alive.
fn holds_more(gpu: &GpuStatus, idle: &GpuStatus) -> bool {
    let earlier = idle.processes.as_deref().unwrap_or_default();
    let listed = gpu.processes.as_deref().unwrap_or_default();
    let is_new = |pid: u32| earlier.iter().all(|other| other.pid != pid);
    let is_alive = |pid: u32| os::process(pid).is_some_and(|process| !process.dead);
    let has_newcomer = listed.iter().any(|process| is_new(process.pid) && !is_alive(process.pid));
    let has_grown = unlisted(gpu) > unlisted(idle) + BARE_CARD;
    has_newcomer || has_grown
}

fn unlisted(gpu: &GpuStatus) -> Bytes {
    let listed: Bytes = gpu.processes.iter().flatten().filter_map(|process| process.used_bytes).sum();
    gpu.used_bytes.unwrap_or_default() - listed
}
