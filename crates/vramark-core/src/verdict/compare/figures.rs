//! The figures of one result, set against those of its partner.

use super::change::{Amount, Change, Figure};
use super::doubts;
use super::limits::Limits;
use super::pairing::{self, Pair};
use super::peaks;
use crate::summary::{Phase, Summary};
use crate::warning::{ComparisonDoubt, Warning};
use crate::{Bounds, Verdict};

/// A phase that takes less than this share of the time is too noisy to be judged by its time.
const LEAST_TIMED_SHARE: f64 = 0.05;

/// Whose figure it is.
#[derive(Clone, Default)]
struct Subject {
    result: Option<String>,
    phase: Option<String>,
}

pub struct Figures<'a> {
    results: Pair<&'a Summary>,
    limits: Limits,
    can_judge_memory: bool,
    can_judge_time: bool,
    pub changes: Vec<Change>,
    pub warnings: Vec<Warning>,
}

impl<'a> Figures<'a> {
    /// `name` tells this result from others in the same comparison.
    pub fn compare(results: Pair<&'a Summary>, name: Option<String>, limits: Limits) -> Self {
        let memory_doubt = doubts::of_memory(results);
        let time_doubt = doubts::of_time(results);
        let mut figures = Self {
            results,
            limits,
            can_judge_memory: memory_doubt.is_none(),
            can_judge_time: time_doubt.is_none(),
            changes: Vec::new(),
            warnings: Vec::new(),
        };
        let whole = Subject { result: name, phase: None };
        // Without any limit, it is GPU memory that people came to see, unless neither run used a GPU.
        let asks_for_memory = limits.growth.is_some() || (limits.are_absent() && !doubts::used_no_gpu(results));
        if asks_for_memory && let Some(doubt) = memory_doubt {
            figures.warn(&whole, doubt);
        }
        if limits.slowdown.is_some()
            && let Some(doubt) = time_doubt
        {
            figures.warn(&whole, doubt);
        }
        figures.add_gpu_peaks(&whole);
        figures.add_torch_peak(&whole);
        figures.add_host_peak(&whole);
        figures.add_time(&whole);
        if results.before.benchmark.is_none() {
            figures.add_phases(&whole);
        }
        figures
    }

    fn add_gpu_peaks(&mut self, whole: &Subject) {
        let Pair { before, after } = self.results;
        self.add_peak(whole, Figure::Peak, self.results.map(peaks::on_any_gpu));
        if before.all_gpus_peak_bytes > before.peak_bytes || after.all_gpus_peak_bytes > after.peak_bytes {
            self.add_peak(whole, Figure::AllGpusPeak, self.results.map(peaks::on_all_gpus));
        }
        for &rank in &before.worker_ranks {
            let peaks = self.results.map(|summary| peaks::of_rank(summary, rank));
            if peaks.before.is_some() && peaks.after.is_some() {
                self.add_peak(&Subject { result: Some(format!("rank {rank}")), phase: None }, Figure::Peak, peaks);
            }
        }
    }

    fn add_torch_peak(&mut self, whole: &Subject) {
        let allocated =
            self.results.map(|summary| summary.torch.map(|torch| Amount::Bytes(torch.allocated_peak_bytes)));
        self.add(whole, Figure::TorchAllocated, allocated, None);
    }

    fn add_host_peak(&mut self, whole: &Subject) {
        let peaks = self.results.map(|summary| summary.host_peak_bytes.map(Amount::Bytes));
        let mut verdict = None;
        if let Some(growth) = self.limits.host_growth {
            verdict = Some(match doubts::sound_host_peaks(self.results) {
                Ok(Pair { before, after }) => Bounds::exactly(after).judge(growth.allowance(Bounds::exactly(before))),
                Err(doubt) => {
                    self.warn(whole, doubt);
                    Verdict::Inconclusive
                }
            });
        }
        self.add(whole, Figure::HostPeak, peaks, verdict);
    }

    fn add_time(&mut self, whole: &Subject) {
        let figure = if self.results.before.benchmark.is_some() { Figure::MedianLatency } else { Figure::Time };
        let times = self.results.map(doubts::seconds);
        self.add(whole, figure, times.map(|time| time.map(Amount::Seconds)), self.judge_time(times));
    }

    fn add_phases(&mut self, whole: &Subject) {
        let has_limit = self.limits.growth.is_some() || self.limits.slowdown.is_some();
        if has_limit && let Some(doubt) = doubts::of_phases(self.results) {
            self.warn(whole, doubt);
        }
        // The calls that are missing before may have been the largest, so growth over the rest shows nothing.
        if self.results.before.lacks_phases {
            self.can_judge_memory = false;
            self.can_judge_time = false;
        }
        for (name, phases) in pairing::phases(self.results) {
            let subject = Subject { phase: Some(name), ..whole.clone() };
            let times = phases.map(|phase| phase?.seconds);
            let mut time_verdict = None;
            if let Pair { before: Some(before), after: Some(after) } = phases {
                let peaks = Pair { before, after }.map(Phase::peak);
                self.add_peak(&subject, Figure::Peak, peaks);
                if let (Some(before), Some(after), Some(all)) =
                    (before.seconds, after.seconds, self.results.before.seconds)
                    && before.max(after) >= LEAST_TIMED_SHARE * all
                {
                    time_verdict = self.judge_time(times);
                }
            } else {
                self.add(&subject, Figure::Peak, phases.map(|phase| phase?.peak_bytes.map(Amount::Bytes)), None);
            }
            self.add(&subject, Figure::Time, times.map(|time| time.map(Amount::Seconds)), time_verdict);
        }
    }

    fn add_peak(&mut self, subject: &Subject, figure: Figure, peaks: Pair<Option<Bounds>>) {
        let verdict = self.judge_peak(subject, peaks);
        self.add(subject, figure, peaks.map(|peak| Some(Amount::Bytes(peak?.at_least))), verdict);
    }

    fn judge_peak(&mut self, subject: &Subject, peaks: Pair<Option<Bounds>>) -> Option<Verdict> {
        let growth = self.limits.growth?;
        if doubts::are_on_cpu(self.results) {
            return None;
        }
        if !self.can_judge_memory {
            return Some(Verdict::Inconclusive);
        }
        let phase = subject.phase.clone();
        let Pair { before: Some(before), after: Some(after) } = peaks else {
            self.warn(subject, ComparisonDoubt::UnknownPeak { phase });
            return Some(Verdict::Inconclusive);
        };
        let verdict = after.judge(growth.allowance(before));
        if verdict == Verdict::Inconclusive {
            self.warn(subject, ComparisonDoubt::WithinBounds { phase, before, after });
        }
        Some(verdict)
    }

    fn judge_time(&self, seconds: Pair<Option<f64>>) -> Option<Verdict> {
        let slowdown = self.limits.slowdown?;
        Some(match seconds {
            Pair { before: Some(before), after: Some(after) } if self.can_judge_time => {
                slowdown.judge_slowdown(before, after)
            }
            _ => Verdict::Inconclusive,
        })
    }

    /// A figure that neither result has is left out, unless it is the peak.
    fn add(&mut self, subject: &Subject, figure: Figure, amounts: Pair<Option<Amount>>, verdict: Option<Verdict>) {
        let Pair { before, after } = amounts;
        if before.is_none() && after.is_none() && figure != Figure::Peak {
            return;
        }
        let Subject { result, phase } = subject.clone();
        let percent = before.zip(after).and_then(|(before, after)| before.percent_to(after));
        self.changes.push(Change { result, phase, figure, before, after, percent, verdict });
    }

    fn warn(&mut self, subject: &Subject, doubt: ComparisonDoubt) {
        let warning = Warning::ComparisonInconclusive { result: subject.result.clone(), doubt };
        if self.warnings.last() != Some(&warning) {
            self.warnings.push(warning);
        }
    }
}
