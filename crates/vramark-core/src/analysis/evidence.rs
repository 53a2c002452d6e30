//! Draws the summary and its warnings from both passes.

use std::collections::BTreeSet;

use super::limit::{Enforcement, UnderLimit};
use super::preallocation;
use super::survey::{Hindsight, Survey};
use super::tally::Tally;
use crate::job::right_form;
use crate::recording::{BARE_CARD, Cause, Header, Kind};
use crate::summary::{Gpu, Method, SCHEMA, Sampling, Summary, Warning};
use crate::warning::Concern;
use crate::{Bytes, Nanos};

/// A card that grew by less than this shows no sign of the program.
const SIGN_OF_USE: Bytes = Bytes::mib(32);

pub struct Evidence<'a> {
    pub header: &'a Header,
    pub damaged: u64,
    pub survey: &'a Survey,
    pub hindsight: &'a Hindsight,
    pub tally: &'a Tally<'a>,
    pub gpus: &'a [(usize, Gpu)],
}

impl Evidence<'_> {
    pub fn summary(&self) -> Summary {
        let Self { header, survey, tally, .. } = self;
        let largest = |figure: fn(&Gpu) -> Option<Bytes>| self.gpus.iter().filter_map(|(_, gpu)| figure(gpu)).max();
        let (peak_bytes, seconds) = (largest(|gpu| gpu.peak_bytes), survey.span().seconds());
        let stop = survey.stop.clone().unwrap_or_default();
        let workers = &self.hindsight.workers;
        Summary {
            schema: SCHEMA,
            kind: header.kind,
            name: header.name.clone(),
            command: header.command.clone(),
            host: header.host.clone(),
            rank: header.place.filter(|_| workers.is_empty()).map(|place| place.rank),
            world_size: workers
                .values()
                .map(|place| place.world_size)
                .max()
                .unwrap_or(header.place.and_then(|place| place.world_size)),
            worker_ranks: Vec::from_iter(workers.values().map(|place| place.rank).collect::<BTreeSet<_>>()),
            started_unix_seconds: header.started_unix_seconds,
            driver_version: survey.driver_version.clone(),
            complete: self.complete(),
            exit_code: stop.exit_code,
            exception: stop.exception,
            seconds: Some(seconds),
            seen_on_gpu: self.seen(),
            peak_bytes,
            peak_at_most_bytes: largest(|gpu| gpu.peak_at_most_bytes),
            growth_bytes: largest(|gpu| gpu.growth_bytes),
            all_gpus_peak_bytes: tally.all_gpus_peak.max(peak_bytes),
            host_peak_bytes: tally.host_peak,
            torch: tally.torch.overall(),
            benchmark: None,
            gpus: self.gpus.iter().map(|(_, gpu)| gpu.clone()).collect(),
            phases: Vec::new(),
            sampling: Sampling {
                samples: tally.samples,
                interval_seconds: (tally.samples > 0).then(|| seconds / tally.samples as f64),
                longest_gap_seconds: (tally.samples > 0).then(|| tally.longest_gap.seconds()),
            },
            budget: None,
            limit_bytes: header.limit_bytes,
            warnings: self.warnings(),
        }
    }

    fn complete(&self) -> bool {
        self.survey.ended && self.survey.stop.is_some() && self.damaged == 0
    }

    fn seen(&self) -> bool {
        let grew = |gpu: &Gpu| gpu.method == Some(Method::DeviceDelta) && gpu.peak_bytes >= Some(SIGN_OF_USE);
        !self.hindsight.entries.is_empty()
            || self.gpus.iter().any(|(_, gpu)| grew(gpu) || matches!(gpu.method, Some(Method::Device | Method::Traced)))
    }

    /// A pause in sampling that the interval asked for does not explain.
    fn gap(&self) -> Option<Nanos> {
        let expected = Nanos::secs(1) + self.header.interval_ns.times(2.0);
        Some(self.tally.longest_gap).filter(|&gap| self.tally.samples > 0 && gap > expected)
    }

    fn escaped(&self, slot: usize) -> bool {
        self.header.traced && self.tally.gpus[&slot].trace.fell_short()
    }

    /// Nothing, if no limit was set.
    fn under_limit(&self) -> impl Iterator<Item = UnderLimit<'_>> {
        self.gpus.iter().filter_map(|(slot, gpu)| {
            Some(UnderLimit {
                limit: self.header.limit_bytes?,
                gpu,
                trace: &self.tally.gpus[slot].trace,
                method: self.hindsight.methods[slot],
                listed: self.hindsight.entries.get(slot).copied().unwrap_or_default(),
            })
        })
    }

    pub fn enforcement(&self) -> Enforcement {
        if self.header.limit_bytes.is_some() && !self.survey.tracer_failures.is_empty() {
            return Enforcement::Escaped;
        }
        self.under_limit().map(|gpu| gpu.enforcement()).max().unwrap_or_default()
    }

    /// Why the limit did not hold, if it did not.
    fn loophole(&self) -> Option<String> {
        self.header.limit_bytes?;
        self.under_limit().find_map(|gpu| gpu.loophole()).or(self.survey.tracer_failures.first().cloned())
    }

    pub fn blind_spot(&self) -> Option<String> {
        let interrupted = self.gpus.iter().find(|(slot, gpu)| self.survey.gpus[slot].interrupted(gpu.method));
        if !self.complete() {
            Some("the recording is not whole".into())
        } else if let Some((_, gpu)) = interrupted {
            Some(format!("{} was not watched from start to end", gpu.label()))
        } else if !self.survey.driver_faults.is_empty() {
            Some("the driver did not answer from the start".into())
        } else if self.loophole().is_some() {
            Some("the limit was not enforced".into())
        } else if self.survey.left_running() > 0 {
            Some("some of the program's processes were still running".into())
        } else {
            self.gap().map(|gap| format!("nothing was sampled for {gap}"))
        }
    }

    fn warnings(&self) -> Vec<Warning> {
        let Self { header, survey, .. } = self;
        let mut concerns: Vec<_> =
            survey.driver_faults.iter().map(|fault| Concern::Fault { gpu: None, fault }).collect();
        concerns.extend((!survey.ended || survey.stop.is_none()).then_some(Concern::CutShort));
        concerns.extend((self.damaged > 0).then_some(Concern::Damaged(self.damaged)));
        for (slot, gpu) in self.gpus {
            self.gpu_concerns(*slot, gpu, &mut concerns);
        }
        concerns.extend(survey.tracer_failures.iter().map(|detail| Concern::TracerFailed(detail)));
        concerns.extend(self.loophole().map(Concern::NotEnforced));
        concerns.extend(self.gap().map(Concern::SamplingGap));
        concerns.extend(Some(survey.left_running()).filter(|&count| count > 0).map(Concern::LeftRunning));
        let refused = self.gpus.iter().any(|(_, gpu)| !gpu.refusals.is_empty());
        let elsewhere = header.command.as_deref().filter(|_| self.hindsight.entries.is_empty()).and_then(right_form);
        let unseen = !self.seen() && !refused && self.gpus.iter().any(|(_, gpu)| gpu.method.is_some());
        if header.kind == Kind::Run && (unseen || elsewhere.is_some()) {
            concerns.push(Concern::NotSeen { elsewhere });
        }
        concerns.extend(self.tally.phases.dropped.then_some(Concern::PhasesDropped));
        concerns.into_iter().map(Warning::from).collect()
    }

    fn gpu_concerns<'a>(&'a self, slot: usize, gpu: &Gpu, concerns: &mut Vec<Concern<'a>>) {
        let mut told = Vec::new();
        for fault in &self.survey.gpus[&slot].faults {
            // What a GPU never offers is no news.
            if fault.cause != Cause::Unsupported && !told.contains(&fault.cause) {
                told.push(fault.cause);
                concerns.push(Concern::Fault { gpu: Some(gpu.label()), fault });
            }
        }
        let (peak, at_most) = (gpu.peak_bytes.unwrap_or_default(), gpu.peak_at_most_bytes.unwrap_or_default());
        let entries = self.hindsight.entries.get(&slot).copied().unwrap_or_default();
        let bare = self.survey.gpus[&slot].identity.most_when_bare();
        let unlisted = self.tally.gpus[&slot].unlisted();
        concerns.extend(self.survey.gpus[&slot].wddm.concerns(gpu, &self.survey.gpus[&slot].identity));
        match gpu.method {
            None if told.is_empty() => concerns.push(Concern::NoEvidence { gpu: gpu.label() }),
            Some(Method::DeviceDelta) if peak > Bytes::ZERO || (self.header.kind != Kind::Run && at_most > bare) => {
                concerns.push(Concern::CardOnly { gpu: gpu.label() });
            }
            _ if self.tally.gpus[&slot].missed_a_peak() && at_most > peak => {
                concerns.push(Concern::BriefPeak { gpu: gpu.label(), peak, at_most });
            }
            Some(Method::Process | Method::Inferred) if at_most > peak + BARE_CARD.max(peak.times(0.02)) => {
                concerns.push(if unlisted > BARE_CARD {
                    Concern::Unlisted { gpu: gpu.label(), bytes: unlisted }
                } else {
                    Concern::Unexplained { gpu: gpu.label(), peak, at_most }
                });
            }
            _ => {}
        }
        let tally = &self.tally.gpus[&slot];
        if self.escaped(slot) {
            concerns.push(Concern::Untraced { gpu: gpu.label() });
        } else if let (true, Some(bytes)) = (tally.trace.has_much_overhead(), gpu.overhead_bytes) {
            concerns.push(Concern::MuchOverhead { gpu: gpu.label(), bytes });
        }
        let command = self.header.command.as_deref().unwrap_or_default();
        let likeness =
            preallocation::recognise(gpu, tally.step, self.header.limit_bytes, &self.survey.frameworks, command);
        concerns.extend(likeness.map(|(framework, setting)| Concern::Preallocation {
            gpu: gpu.label(),
            framework,
            setting,
        }));
        if gpu.method == Some(Method::Inferred) && entries > 1 {
            concerns.push(Concern::SeveralInferred { gpu: gpu.label(), entries });
        }
    }
}
