//! Lets a dead child's memory leave the cards. If it left during the next run, that would read low.

use std::sync::Arc;
use std::thread::sleep;

use vramark_core::recording::BARE_CARD;
use vramark_core::status::GpuStatus;
use vramark_core::{Bytes, Nanos};
use vramark_probe::sampler::Sampler;
use vramark_probe::{now, query};

use super::check::Check;
use crate::waiting::User;

/// A driver can take 10 s over it.
const TIMEOUT: Nanos = Nanos::secs(15);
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

    pub fn settle(&mut self) {
        let deadline = now() + TIMEOUT;
        loop {
            let mut gpus = query::status(&self.sampler, &User).gpus;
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

    /// `None` if the cards always settled.
    pub fn check(&self) -> Option<Check> {
        Some(Check::warning(
            "settling",
            format!("{} still held more than before, {TIMEOUT} after a child had ended", self.unsettled.first()?),
            "Another program has taken memory, or the driver is slow to free it. If a check failed, try again",
        ))
    }
}

/// Where processes are listed, a neighbour that grows does not count.
fn holds_more(gpu: &GpuStatus, idle: &GpuStatus) -> bool {
    let earlier = idle.processes.as_deref().unwrap_or_default();
    let listed = gpu.processes.as_deref().unwrap_or_default();
    let has_newcomer = listed.iter().any(|process| earlier.iter().all(|other| other.pid != process.pid));
    let has_grown = unlisted(gpu) > unlisted(idle) + BARE_CARD;
    has_newcomer || has_grown
}

fn unlisted(gpu: &GpuStatus) -> Bytes {
    let listed: Bytes = gpu.processes.iter().flatten().filter_map(|process| process.used_bytes).sum();
    gpu.used_bytes.unwrap_or_default() - listed
}
