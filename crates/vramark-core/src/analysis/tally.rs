//! The second pass: puts every GPU's points back in the recording's order, and keeps their peaks.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use super::callers;
use super::gpu_tally::{GpuTally, MAX_PROCESSES, Stage};
use super::ledger::{Ledger, Point};
use super::phases::{Call, Level, Phases};
use super::survey::{Hindsight, Survey};
use super::timeline::{Series, Timeline};
use super::timing::{Lap, Timing};
use super::torch::{Counters, widen};
use crate::recording::{Cause, Found, Kind, Record, Refusal, Source, TorchDevice};
use crate::summary::{Gpu, Method, Process, RankPeak};
use crate::{Bytes, Nanos};

/// Readings wait for the next list only until this many events are held up.
const MAX_HELD_UP: usize = 30_000;

enum Event {
    Reading(usize),
    List(usize),
    Start,
    Enter {
        t: Nanos,
        id: u64,
        parent: Option<u64>,
        name: String,
        caller: Option<u32>,
    },
    Leave {
        t: Nanos,
        id: u64,
        out_of_memory: bool,
        found: Option<Box<Found>>,
    },
    Torch(Vec<TorchDevice>),
    Lap(u64),
    /// The traced total on a GPU: its highest lately, and its value now.
    Traced {
        t: Nanos,
        slot: usize,
        totals: [Bytes; 2],
        departed: Option<Bytes>,
    },
    /// The card cannot be read from then on.
    Blind(Nanos, usize),
    Stop,
}

pub struct Tally<'a> {
    kind: Kind,
    survey: &'a Survey,
    hindsight: &'a Hindsight,
    /// How far the records have come, and how far the events that are held up.
    read: Stage,
    replayed: Stage,
    held_up: VecDeque<Event>,
    names: HashMap<u32, String>,
    pub gpus: BTreeMap<usize, GpuTally>,
    pub phases: Phases,
    pub torch: Counters,
    pub timing: Timing,
    pub all_gpus_peak: Option<Bytes>,
    pub host_peak: Option<Bytes>,
    pub host: Series,
    pub samples: u64,
    pub longest_gap: Nanos,
}

impl<'a> Tally<'a> {
    pub fn new(kind: Kind, survey: &'a Survey, hindsight: &'a Hindsight) -> Self {
        let gpus = survey.gpus.iter().map(|(&slot, gpu)| {
            let present = hindsight.entries.contains_key(&slot);
            let ledger = hindsight.methods[&slot].map(|method| Ledger::new(method, &gpu.identity, present));
            (slot, GpuTally { ledger, timeline: Timeline::new(survey.span()), ..GpuTally::default() })
        });
        Self {
            kind,
            survey,
            hindsight,
            read: Stage::Baseline,
            replayed: Stage::Baseline,
            held_up: VecDeque::new(),
            names: HashMap::new(),
            gpus: gpus.collect(),
            phases: Phases::default(),
            torch: Counters::default(),
            timing: Timing::default(),
            all_gpus_peak: None,
            host_peak: None,
            host: Series::coarse(survey.span()),
            samples: 0,
            longest_gap: Nanos::ZERO,
        }
    }

    pub fn observe(&mut self, record: &Record) {
        let (stage, start) = (self.read, self.survey.start.unwrap_or_default());
        if let Record::Fault(fault) = record
            && (fault.cause == Cause::Lost || (fault.source == Source::Card && fault.cause != Cause::Unsupported))
        {
            self.held_up.extend(fault.gpu.map(|slot| Event::Blind(fault.t - start, slot)));
        }
        let event = match (record, record.gpu().and_then(|gpu| self.gpus.get_mut(&gpu))) {
            (&Record::Card { t, gpu, used, free }, Some(tally)) => {
                if stage != Stage::Stopped {
                    tally.card.memory(used, free, stage == Stage::Running);
                }
                tally.ledger.as_mut().map(|ledger| ledger.card(t, used)).map(|()| Event::Reading(gpu))
            }
            (Record::List(list), Some(tally)) => {
                tally.list(list, self.hindsight, stage, start);
                let gave_point = tally.ledger.as_mut().is_some_and(|ledger| ledger.list(list, self.hindsight));
                gave_point.then_some(Event::List(list.gpu))
            }
            (Record::Fault(fault), Some(GpuTally { ledger: Some(ledger), .. })) if fault.source == Source::List => {
                ledger.lists_failed(fault.t);
                None
            }
            (Record::Sensors { t, values, .. }, Some(tally)) if stage != Stage::Stopped => {
                tally.timeline.busy.set(*t - start, values.percent.map(u64::from));
                tally.card.sensors(*t, values, self.survey.start.filter(|_| stage == Stage::Running));
                None
            }
            (Record::Traced(traced), Some(tally)) => {
                tally.trace.observe(traced);
                for &(pid, peak) in &traced.processes {
                    tally.peaks.entry(pid).and_modify(|known| *known = peak.max(*known)).or_insert(peak);
                }
                Some(Event::Traced {
                    t: traced.t,
                    slot: traced.gpu,
                    totals: [traced.recent, traced.total],
                    departed: traced.departed,
                })
            }
            (&Record::Refused { refusal, taken_back, .. }, Some(tally)) => {
                tally.trace.refused(refusal, taken_back);
                tally.squeeze.refusal = Some(refusal);
                None
            }
            (&Record::GaveUp { pid, held_bytes, by, .. }, Some(tally)) => {
                tally.squeeze.refusal = Some(Refusal { bytes: Bytes::ZERO, held_bytes, pid, by });
                None
            }
            _ => self.observe_program(record),
        };
        if let Some(event) = event {
            self.held_up.push_back(event);
        }
        if self.held_up.len() > MAX_HELD_UP {
            self.flush();
        }
        self.replay();
    }

    fn observe_program(&mut self, record: &Record) -> Option<Event> {
        match *record {
            Record::Start { .. } if self.read == Stage::Baseline => {
                self.read = Stage::Running;
                self.gpus.values_mut().filter_map(|gpu| gpu.ledger.as_mut()).for_each(Ledger::start);
                return Some(Event::Start);
            }
            Record::Stop(_) if self.read == Stage::Running => {
                self.read = Stage::Stopped;
                return Some(Event::Stop);
            }
            Record::Enter { t, id, parent, ref name, caller } => {
                return Some(Event::Enter {
                    t,
                    id,
                    parent,
                    name: name.clone(),
                    caller: caller.map(|caller| caller.pid),
                });
            }
            Record::Leave { t, id, out_of_memory, ref found } => {
                return Some(Event::Leave { t, id, out_of_memory, found: found.clone() });
            }
            Record::Torch { ref devices } => return Some(Event::Torch(devices.clone())),
            Record::Lap { calls, .. } => return Some(Event::Lap(calls)),
            Record::Bench(_) | Record::Times { .. } => self.timing.observe(record),
            Record::Process { pid, ref name } => {
                if self.names.len() > 4 * MAX_PROCESSES {
                    let named: HashSet<u32> = self.gpus.values().flat_map(|gpu| gpu.peaks.keys().copied()).collect();
                    self.names.retain(|pid, _| named.contains(pid));
                }
                self.names.insert(pid, name.clone());
            }
            Record::Host { t, bytes, peak } => {
                let t = t - self.survey.start.unwrap_or_default();
                // A peak that is no news may be an old one, told again.
                self.host.set(t, Some(peak).filter(|_| Some(peak) > self.host_peak).unwrap_or(bytes).0);
                self.host.set(t, bytes.0);
                self.host_peak = self.host_peak.max(Some(bytes.max(peak)));
            }
            Record::Beat { samples, longest_gap_ns, .. } => {
                self.samples = self.samples.saturating_add(samples);
                self.longest_gap = self.longest_gap.max(longest_gap_ns);
            }
            _ => {}
        }
        None
    }

    /// Stops waiting for lists.
    pub fn flush(&mut self) {
        self.gpus.values_mut().filter_map(|gpu| gpu.ledger.as_mut()).for_each(Ledger::flush);
        self.replay();
    }

    /// Takes events in order, up to the first reading that has not been judged yet.
    fn replay(&mut self) {
        while let Some(event) = self.held_up.pop_front() {
            if matches!(event, Event::Start | Event::Enter { .. } | Event::Leave { .. } | Event::Lap(_) | Event::Stop) {
                self.raise_to_torch();
            }
            match event {
                Event::Reading(slot) | Event::List(slot) => {
                    let ledger = self.gpus.get_mut(&slot).and_then(|gpu| gpu.ledger.as_mut());
                    let Some(point) = ledger.and_then(|ledger| ledger.points.pop_front()) else {
                        return self.held_up.push_front(event);
                    };
                    if let Some(gpu) = self.gpus.get_mut(&slot).filter(|gpu| {
                        point.held == point.at_most || gpu.rest_of_card.is_none() || self.replayed == Stage::Baseline
                    }) {
                        gpu.rest_of_card = point.card.map(|card| card - point.held);
                    }
                    let point = self.beside_trace(slot, point);
                    self.point(slot, point, matches!(event, Event::List(_)));
                }
                Event::Start => {
                    self.replayed = Stage::Running;
                    let start = self.survey.start.unwrap_or_default();
                    for (slot, now) in self.gpus.iter().map(|(&slot, gpu)| (slot, gpu.now)).collect::<Vec<_>>() {
                        now.inspect(|&now| self.point(slot, Point { t: start, ..now }, false));
                    }
                }
                Event::Enter { t, id, parent, name, caller } => {
                    let call = Call { parent, name, caller, rank: caller.and_then(|pid| self.hindsight.rank(pid)) };
                    self.phases.enter(t, id, call, self.level())
                }
                Event::Leave { t, id, out_of_memory, found } => {
                    if let Some((found, (pid, since))) = found.zip(self.phases.caller(id)) {
                        let level =
                            callers::absorb(&mut self.gpus, (self.survey, self.hindsight), (pid, since, t), &found);
                        self.phases.found(id, level, found.torch);
                        self.torch.elsewhere = widen(self.torch.elsewhere, found.torch);
                    }
                    self.phases.note_ending(id, out_of_memory);
                    self.phases.leave(t, id)
                }
                Event::Torch(devices) => {
                    self.phases.reach_torch(self.torch.read(&devices, self.replayed == Stage::Baseline))
                }
                Event::Lap(calls) => self.timing.laps.push(Lap { calls, held: self.held(), torch: self.torch.now() }),
                Event::Traced { t, slot, totals, departed } => {
                    let Some(gpu) = self.gpus.get_mut(&slot) else { continue };
                    let card = gpu.now.and_then(|now| now.card);
                    gpu.trace.now = totals[1];
                    gpu.trace.departed = departed;
                    totals.into_iter().for_each(|held| self.point(slot, Point { t, held, at_most: held, card }, true));
                }
                Event::Blind(t, slot) => {
                    let Some(GpuTally { timeline, .. }) = self.gpus.get_mut(&slot) else { continue };
                    let held = (!self.survey.gpus[&slot].traced).then_some(&mut timeline.held);
                    let rest = [&mut timeline.card, &mut timeline.others, &mut timeline.busy];
                    held.into_iter().chain(rest).for_each(|series| series.set(t, None));
                }
                Event::Stop => self.replayed = Stage::Stopped,
            }
        }
    }

    /// At an edge, gives the open phases any peak that only PyTorch's counter saw. The tracer misses none.
    fn raise_to_torch(&mut self) {
        for (slot, gpu) in &mut self.gpus {
            let survey = &self.survey.gpus[slot];
            let fresh = survey.identity.uuid.as_ref().and_then(|uuid| self.torch.take_fresh(uuid));
            let (Some(mut reserved), Some(now)) = (fresh, gpu.now) else { continue };
            if survey.traced {
                continue;
            }
            // On Windows, what is beyond the card is in system memory.
            if let (Some(stretch), Some(total)) = (&mut reserved.stretch, survey.identity.total) {
                stretch.peak = stretch.peak.min(total);
            }
            if let Some(missed) = gpu.torch_floor.edge(reserved, now) {
                self.phases.reach(Some((missed.at_least, missed.at_most)));
            }
        }
    }

    /// Where the tracer saw the program, the driver's readings count only for what its lists show beyond that.
    fn beside_trace(&mut self, slot: usize, point: Point) -> Point {
        let Some(GpuTally { trace, .. }) = self.gpus.get_mut(&slot).filter(|_| self.replayed != Stage::Baseline) else {
            return point;
        };
        trace.driver_showed(point);
        let unsure =
            self.hindsight.methods[&slot] == Some(Method::DeviceDelta) || self.survey.gpus[&slot].driver_overstates();
        let held = if unsure { trace.now } else { point.held.max(trace.now) };
        if self.survey.gpus[&slot].traced { Point { held, at_most: held, ..point } } else { point }
    }

    /// What the program holds on all GPUs together.
    fn held(&self) -> Option<Bytes> {
        self.gpus.values().filter_map(|gpu| Some(gpu.now?.held)).reduce(|a, b| a + b)
    }

    fn level(&self) -> Level {
        let points = self.gpus.values().filter_map(|gpu| gpu.now);
        points.map(|now| (now.held, now.at_most)).reduce(|a, b| (a.0.max(b.0), a.1.max(b.1)))
    }

    fn point(&mut self, slot: usize, point: Point, listed: bool) {
        let Some(gpu) = self.gpus.get_mut(&slot) else { return };
        let t = (point.t - self.survey.start.unwrap_or_default()).min(self.survey.span());
        match self.replayed {
            Stage::Baseline => return gpu.now = Some(point),
            // A dead program's memory lingers, and may be listed only now.
            Stage::Stopped if listed => return gpu.reach(Point { t, at_most: point.held, ..point }),
            Stage::Stopped => return,
            Stage::Running => {}
        }
        gpu.step = gpu.step.max(gpu.now.map_or(Bytes::ZERO, |now| point.held - now.held));
        gpu.now = Some(point);
        gpu.start.get_or_insert(point.held);
        gpu.torch_floor.sampled(point.held);

        // The tracer's figure moves ahead of the card's.
        let card =
            if self.survey.gpus[&slot].traced { gpu.rest_of_card.map(|rest| rest + point.held) } else { point.card };
        if self
            .survey
            .stop
            .as_ref()
            .is_some_and(|stop| stop.out_of_memory || stop.exit_code.is_some_and(|code| code != 0))
        {
            gpu.squeeze.point(Point { t, card, ..point }, self.phases.innermost());
        }
        gpu.reach(Point { t, ..point });
        gpu.timeline.held.set(t, point.held.0);
        point.card.inspect(|card| gpu.timeline.card.set(t, card.0));
        self.all_gpus_peak = self.all_gpus_peak.max(self.held());
        self.phases.reach(Some((point.held, point.at_most)));
    }

    /// Whether a PID with a peak belongs in the report. In a container, the driver and the tracer each have their own
    /// number for a process, and only one of the two may.
    fn names_a_process(&self, slot: usize, pid: u32) -> bool {
        let (trace, method) = (&self.gpus[&slot].trace, self.hindsight.methods[&slot]);
        if !self.survey.gpus[&slot].traced {
            return matches!(method, Some(Method::Process | Method::Inferred));
        }
        let is_the_tracers = trace.pids.contains(&pid);
        match method {
            Some(Method::Inferred) if trace.fell_short() => !is_the_tracers,
            // Both use one number. But a process that only the driver knows may just have had its context refused.
            Some(Method::Process) => is_the_tracers || trace.fell_short() || trace.taken_back == Bytes::ZERO,
            _ => is_the_tracers,
        }
    }

    pub fn describe(&self, slot: usize) -> Gpu {
        let (tally, identity) = (&self.gpus[&slot], &self.survey.gpus[&slot].identity);
        let method = self.hindsight.methods[&slot].filter(|_| tally.peak.is_some());
        let by_lists = matches!(method, Some(Method::Process | Method::Inferred));
        let (sampled, missed) = (tally.peak.map(|peak| peak.held), tally.torch_floor.missed);
        let peak = sampled.max(missed.map(|missed| missed.at_least));
        let start = match (self.kind, method) {
            (Kind::Run, Some(_)) => Some(Bytes::ZERO),
            (_, Some(Method::DeviceDelta) | None) => None,
            _ => tally.start,
        };
        let end = match self.survey.stop.as_ref().and_then(|stop| stop.survivors.as_ref()) {
            Some(alive) if method == Some(Method::Process) || (alive.is_empty() && method.is_some()) => {
                Some(tally.entries.iter().filter(|(pid, _)| alive.contains(pid)).map(|&(_, bytes)| bytes).sum())
            }
            _ if self.survey.gpus[&slot].interrupted(method) => None,
            _ => tally.now.map(|now| now.held),
        };
        let growth = match start {
            Some(start) => peak.map(|peak| peak - start),
            // The card's growth is all that was sampled, whereas PyTorch's counter includes what came before.
            None => sampled.max(missed.map(|missed| missed.at_least - tally.torch_floor.at_start)),
        };
        let process = |(pid, peak_bytes)| Process {
            pid,
            rank: self.hindsight.rank(pid),
            name: self.names.get(&pid).cloned(),
            peak_bytes,
        };
        let mut gpu = Gpu {
            index: identity.index,
            mig_index: identity.mig,
            uuid: identity.uuid.clone(),
            name: identity.name.clone(),
            total_bytes: identity.total,
            device_reserved_bytes: identity.reserved,
            method,
            peak_bytes: peak,
            peak_at_most_bytes: tally.at_most.max(missed.map(|missed| missed.at_most)),
            peak_at_seconds: tally.peak.filter(|point| Some(point.held) == peak).map(|point| point.t.seconds()),
            start_bytes: start,
            end_bytes: end,
            growth_bytes: growth,
            others_peak_bytes: by_lists.then_some(tally.others_peak),
            other_processes: by_lists.then_some(tally.others),
            processes: tally
                .highest()
                .into_iter()
                .filter(|&(pid, _)| self.names_a_process(slot, pid))
                .map(process)
                .collect(),
            torch: identity.uuid.as_ref().and_then(|uuid| self.torch.on(uuid)),
            ..Gpu::default()
        };
        // A sole process held whatever the tree held, between lists too.
        if let ([only], Some(peak)) = (gpu.processes.as_mut_slice(), peak) {
            only.peak_bytes = peak;
        }
        let mut ranks = tally.ranks.clone();
        for (rank, peak) in gpu.processes.iter().filter_map(|process| Some((process.rank?, process.peak_bytes))) {
            ranks.insert(rank, ranks.get(&rank).map_or(peak, |&known| peak.max(known)));
        }
        gpu.ranks = ranks.into_iter().map(|(rank, peak_bytes)| RankPeak { rank, peak_bytes }).collect();
        tally.card.describe(&mut gpu, self.survey.span());
        self.survey.gpus[&slot].wddm.describe(&mut gpu);
        gpu
    }
}
