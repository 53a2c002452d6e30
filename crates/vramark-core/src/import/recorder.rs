//! Makes records of a log's readings, a tick at a time. A tick lasts until one of its GPUs is read again.

use std::collections::BTreeMap;

use super::clock::{JITTER, WallClock};
use super::error::check_limit;
use super::gpu::{Gpu, Subject};
use super::lines::excerpt;
use super::pace::Pace;
use super::reading::{GpuId, Reading};
use super::time::Stamp;
use crate::Nanos;
use crate::input::{Clock, LoggedGpu, ReadError, Replayed};
use crate::recording::{Header, Hole, Kind, MAX_GPUS, Record, Stop};
use crate::warning::{LogWarning, Skipped, Warning, WhyUntimed};

/// How far apart the ticks of a log without times are put.
const MADE_UP_INTERVAL: Nanos = Nanos::secs(1);

pub struct Recorder<'a> {
    each: &'a mut dyn FnMut(Record),
    subject: Subject,
    pub gpus: Vec<Gpu>,
    /// The slot and the clock of the GPU that was read last.
    latest_slot: usize,
    latest_clock: Option<WallClock>,
    tick: Vec<Timed>,
    pub ticks: Pace,
    pub clock: Clock,
    /// What seemed one GPU was read twice at the same time.
    pub repeats_a_time: bool,
    end: Nanos,
    skipped: Option<Skipped>,
    bad_ending: Option<LogWarning>,
}

struct Timed {
    t: Nanos,
    slot: usize,
    reading: Reading,
}

impl<'a> Recorder<'a> {
    pub fn new(subject: Subject, each: &'a mut dyn FnMut(Record)) -> Self {
        each(Record::Start { t: Nanos::ZERO });
        Self {
            each,
            subject,
            gpus: Vec::new(),
            latest_slot: 0,
            latest_clock: None,
            tick: Vec::new(),
            ticks: Pace::default(),
            clock: Clock::Shared,
            repeats_a_time: false,
            end: Nanos::ZERO,
            skipped: None,
            bad_ending: None,
        }
    }

    pub fn add(&mut self, mut reading: Reading) -> Result<(), ReadError> {
        let slot = self.slot_for(&reading)?;
        if self.gpus[slot].tick == self.ticks.samples {
            self.end_tick();
        }
        let t = self.time_of(slot, reading.time);
        if self.tick.is_empty() {
            self.ticks.add(t);
        }
        if self.ticks.samples == 1
            && let Some(version) = reading.driver.take()
        {
            (self.each)(Record::Driver { version });
        }
        let gpu = &mut self.gpus[slot];
        self.repeats_a_time |= gpu.pace.samples > 0 && gpu.pace.latest == t;
        gpu.id.complete_with(std::mem::take(&mut reading.gpu));
        gpu.tick = self.ticks.samples;
        gpu.pace.add(t);
        if let Some(time) = reading.time.and_then(|stamp| stamp.clock_time) {
            gpu.clock_times.note(t, time);
        }
        self.end = self.end.max(t);
        self.latest_slot = slot;
        self.tick.push(Timed { t, slot, reading });
        Ok(())
    }

    /// GPUs take turns, so the search starts after the latest one.
    pub fn find(&self, id: &GpuId) -> Option<&Gpu> {
        let (earlier, later) = self.gpus.split_at(self.gpus.len().min(self.latest_slot + 1));
        later.iter().chain(earlier).find(|gpu| gpu.id.matches(id))
    }

    fn slot_for(&mut self, reading: &Reading) -> Result<usize, ReadError> {
        if let Some(gpu) = self.find(&reading.gpu) {
            return Ok(gpu.slot);
        }
        let slot = self.gpus.len();
        check_limit(slot + 1, MAX_GPUS, "GPUs", reading.line)?;
        self.gpus.push(Gpu::new(slot, &reading.gpu));
        Ok(slot)
    }

    fn time_of(&mut self, slot: usize, stamp: Option<Stamp>) -> Nanos {
        let Some(stamp) = stamp else {
            self.clock = Clock::OrderOnly;
            let begins_later_tick = self.tick.is_empty() && self.ticks.samples > 0;
            return if begins_later_tick { self.ticks.latest + MADE_UP_INTERVAL } else { self.ticks.latest };
        };
        let clock = match self.gpus[slot].clock {
            Some(own) => own.advanced_to(stamp),
            None => self.new_clock(stamp),
        };
        self.latest_clock = Some(clock);
        self.gpus[slot].clock = Some(clock);

        let t = clock.now().max(self.gpus[slot].pace.latest);
        if self.clock == Clock::Shared && self.is_before_tick(t) {
            self.clock = Clock::PerGpu;
        }
        t
    }

    /// Whether `t` is too early to belong to the latest tick.
    fn is_before_tick(&self, t: Nanos) -> bool {
        let Some(interval) = self.ticks.mean_interval() else { return false };
        let tolerance = interval.times(0.5).max(JITTER.unsigned_abs().into());
        t + tolerance < self.ticks.latest
    }

    /// Falls go first, so that the sum over all GPUs never passes through a figure that no tick had.
    fn end_tick(&mut self) {
        let is_rise = |timed: &Timed| timed.reading.used >= self.gpus[timed.slot].latest_used;
        self.tick.sort_by_key(is_rise);
        for Timed { t, slot, reading } in self.tick.drain(..) {
            self.gpus[slot].record(t, reading, self.subject, self.each);
        }
    }

    /// Counts the time of a row that is not a reading of its own towards the log's length.
    pub fn include(&mut self, stamp: Option<Stamp>) {
        if let Some(stamp) = stamp {
            self.end = self.end.max(self.new_clock(stamp).now());
        }
    }

    /// A clock that stands at `stamp`, and counts from the log's first time.
    fn new_clock(&mut self, stamp: Stamp) -> WallClock {
        self.latest_clock.get_or_insert(WallClock::starting_at(stamp)).moved_to(stamp)
    }

    /// Notes a line that holds no reading, and stands for none.
    pub fn skip(&mut self, line: u64, text: &str) {
        self.count_skipped(line, text);
    }

    /// Notes a line that is a damaged reading, or an error in the place of one.
    pub fn lose(&mut self, line: u64, text: &str) {
        self.count_skipped(line, text).may_hide_peak = true;
        self.record_hole(Hole::Unreadable);
    }

    fn count_skipped(&mut self, line: u64, text: &str) -> &mut Skipped {
        let first = || Skipped { rows: 0, first_line: line, first_text: excerpt(text), may_hide_peak: false };
        let skipped = self.skipped.get_or_insert_with(first);
        skipped.rows += 1;
        skipped
    }

    pub fn cut_short(&mut self) {
        self.bad_ending = Some(LogWarning::CutShort);
        self.record_hole(Hole::CutShort);
    }

    pub fn doubt_last_number(&mut self) {
        self.bad_ending = Some(LogWarning::LastNumberUnsure);
        self.record_hole(Hole::Unsure);
    }

    fn record_hole(&mut self, hole: Hole) {
        (self.each)(Record::Hole { t: self.ticks.latest, gpu: None, hole });
    }

    /// `why_untimed` is the reason to give if some reading had no time.
    pub fn finish(mut self, why_untimed: WhyUntimed, more_warnings: Vec<LogWarning>) -> Replayed {
        self.end_tick();
        let mut warnings = Vec::new();
        warnings.extend(self.skipped.take().map(LogWarning::Skipped));
        warnings.extend(self.bad_ending.take());
        self.record_identities(&mut warnings);
        match self.clock {
            Clock::OrderOnly => warnings.push(LogWarning::Untimed(why_untimed)),
            Clock::PerGpu => warnings.push(LogWarning::GroupedByGpu),
            Clock::Shared => {}
        }
        self.record_sampling(&mut warnings);
        warnings.extend(more_warnings);
        (self.each)(Record::Stop(Stop { t: self.end, ..Stop::default() }));
        (self.each)(Record::End { t: self.end });
        Replayed {
            header: Header::new(Kind::Device, Nanos::ZERO),
            clock: self.clock,
            damaged_lines: 0,
            warnings: warnings.into_iter().map(Warning::Log).collect(),
            logged_gpus: self.logged_gpus(),
        }
    }

    fn logged_gpus(self) -> BTreeMap<usize, LoggedGpu> {
        if self.clock == Clock::OrderOnly {
            return BTreeMap::new();
        }
        let logged = |gpu: Gpu| (gpu.slot, LoggedGpu { gaps: gpu.pace.gaps(self.end), clock: gpu.clock_times });
        self.gpus.into_iter().map(logged).collect()
    }

    fn record_identities(&mut self, warnings: &mut Vec<LogWarning>) {
        let several_hosts = self.gpus.windows(2).any(|pair| pair[0].id.host != pair[1].id.host);
        for gpu in &self.gpus {
            let identity = gpu.identity(several_hosts);
            warnings.extend(gpu.missing_figures(&identity, self.subject));
            (self.each)(Record::Gpu(identity));
        }
    }

    fn record_sampling(&mut self, warnings: &mut Vec<LogWarning>) {
        let interval_ns = if self.clock == Clock::Shared { self.ticks.mean_interval() } else { None };
        let longest_gap_ns = interval_ns.and(Some(self.ticks.longest_gap));
        (self.each)(Record::Sampling { samples: self.ticks.samples, interval_ns, longest_gap_ns });

        let clocks = self.gpus.iter().filter_map(|gpu| gpu.clock);
        if let Some(times @ 1..) = clocks.map(|clock| clock.times_set_back).max() {
            warnings.push(LogWarning::ClockSetBack { times });
        }
        let pauses = self.gpus.iter().filter_map(|gpu| Some((gpu, *gpu.pace.pauses().first()?)));
        if self.clock != Clock::OrderOnly
            && let Some((gpu, pause)) = pauses.max_by_key(|(_, pause)| pause.length())
        {
            let length = pause.length();
            warnings.push(LogWarning::Pause { from: pause.from, clock: gpu.clock_times.at(pause.from), length });
            self.record_hole(Hole::Pause(length));
        }
    }
}
