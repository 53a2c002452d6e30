//! The first pass: who came and went, and so which entries were the program's and which method each GPU gets.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::wddm::Wddm;
use crate::recording::{
    BARE_CARD, Cause, Entry, Fault, Framework, Header, Identity, Kind, List, Owner, Place, Record, Source, Stop,
};
use crate::summary::Method;
use crate::{Bytes, Nanos};

/// Beyond this many listed PIDs, further unmatched ones only raise the upper bound.
const MAX_PIDS: usize = 50_000;
/// A program drops its context shortly before it exits, so an entry that left this early still left with it.
const TEARDOWN: Nanos = Nanos::millis(250);

/// Whose an entry is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claim {
    Ours,
    Maybe,
    Theirs,
}

struct Visitor {
    owner: Owner,
    /// It was there before the program started, or may have been.
    early: bool,
    /// When a list first lacked it. `None` while it is listed on any GPU.
    left: Option<Nanos>,
    gpus: Vec<usize>,
}

#[derive(Default)]
pub struct GpuSurvey {
    pub identity: Identity,
    pub faults: Vec<Fault>,
    /// The tracer saw the program on it.
    pub traced: bool,
    pub wddm: Wddm,
    /// The first process that it saw there, whether it saw another, and whether any memory escaped it.
    first_traced: Option<u32>,
    several_traced: bool,
    escaped: bool,
    /// Something that the limit refused was on the card for a moment.
    took_back: bool,
    card: Option<Bytes>,
    /// The entries of the next list may have been there before the start.
    baseline_due: bool,
    listed: Option<Vec<u32>>,
    with_sizes: bool,
    without_sizes: bool,
    least_unlisted: Option<Bytes>,
    /// The card once grew by more than its lists did.
    outgrew_lists: bool,
}

#[derive(Default)]
pub struct Survey {
    pub gpus: BTreeMap<usize, GpuSurvey>,
    pub driver_version: Option<String>,
    pub driver_faults: Vec<Fault>,
    pub tracer_failures: Vec<String>,
    pub frameworks: BTreeSet<Framework>,
    pub start: Option<Nanos>,
    pub stop: Option<Stop>,
    pub ended: bool,
    pub is_benchmark: bool,
    /// The latest time in the recording.
    pub last: Nanos,
    visitors: HashMap<u32, Visitor>,
    places: HashMap<u32, Place>,
}

/// What the second pass knows from the first.
#[derive(Default)]
pub struct Hindsight {
    pub methods: BTreeMap<usize, Option<Method>>,
    /// The program's entries on each GPU, counted.
    pub entries: HashMap<usize, usize>,
    /// The processes that a launcher inside the tree started.
    pub workers: HashMap<u32, Place>,
    claims: HashMap<u32, Claim>,
}

impl Hindsight {
    pub fn rank(&self, pid: u32) -> Option<u32> {
        self.workers.get(&pid).map(|place| place.rank)
    }

    pub fn claim(&self, entry: &Entry) -> Claim {
        match (entry.owner, self.claims.get(&entry.pid)) {
            (Owner::Other, _) => Claim::Theirs,
            (_, Some(&claim)) => claim,
            (Owner::Tree, None) => Claim::Ours,
            (_, None) => Claim::Maybe,
        }
    }
}

impl Survey {
    pub fn observe(&mut self, record: &Record) {
        self.last = self.last.max(record.time().unwrap_or_default());
        let (started, stopped) = (self.start.is_some(), self.stop.is_some());
        match record {
            Record::Driver { version } => self.driver_version = Some(version.clone()),
            Record::Gpu(identity) => self.gpu(identity.gpu).identity = identity.clone(),
            Record::Card { gpu, used, free, .. } => {
                let gpu = self.gpu(*gpu);
                if !stopped {
                    gpu.wddm.card(*used, *free, started);
                }
                if gpu.listed.is_none() && (!started || gpu.card.is_none()) {
                    gpu.baseline_due = *used > BARE_CARD;
                    gpu.least_unlisted = (!gpu.baseline_due).then_some(*used);
                }
                gpu.card = Some(*used);
            }
            Record::List(list) => self.list(list),
            Record::Fault(fault) => {
                let faults = match fault.gpu {
                    Some(gpu) => &mut self.gpu(gpu).faults,
                    None => &mut self.driver_faults,
                };
                if !faults.iter().any(|known| (known.source, known.cause) == (fault.source, fault.cause)) {
                    faults.push(fault.clone());
                }
            }
            Record::Start { t } if !started => self.start = Some(*t),
            Record::Stop(stop) if self.stop.is_none() => self.stop = Some(stop.clone()),
            Record::Traced(traced) => {
                let gpu = self.gpu(traced.gpu);
                gpu.traced |= traced.total_peak.max(traced.managed_peak) > Bytes::ZERO;
                gpu.escaped |= traced.escaped > Bytes::ZERO;
                for &(pid, _) in &traced.processes {
                    gpu.several_traced |= *gpu.first_traced.get_or_insert(pid) != pid;
                }
            }
            &Record::Refused { gpu, taken_back, .. } => {
                let gpu = self.gpu(gpu);
                gpu.took_back |= taken_back;
                gpu.traced |= taken_back;
            }
            &Record::Loaded { framework } => _ = self.frameworks.insert(framework),
            Record::TracerFailed { detail } if self.tracer_failures.len() < 8 => {
                self.tracer_failures.push(detail.clone())
            }
            Record::Bench(_) => self.is_benchmark = true,
            &Record::Rank { pid, place } if self.places.len() < MAX_PIDS => _ = self.places.entry(pid).or_insert(place),
            // A process may have set its rank itself, after it started.
            Record::Enter { caller: Some(caller), .. } if self.places.len() < MAX_PIDS => {
                self.places.extend(caller.place.map(|place| (caller.pid, place)))
            }
            Record::End { .. } => self.ended = true,
            _ => {}
        }
    }

    /// The time measured: up to the stop, or as far as the recording goes.
    pub fn span(&self) -> Nanos {
        self.stop.as_ref().map_or(self.last, |stop| stop.t) - self.start.unwrap_or(self.last)
    }

    fn gpu(&mut self, gpu: usize) -> &mut GpuSurvey {
        let unnamed = || Identity { gpu, index: gpu as u32, ..Identity::default() };
        self.gpus.entry(gpu).or_insert_with(|| GpuSurvey { identity: unnamed(), ..GpuSurvey::default() })
    }

    fn list(&mut self, list: &List) {
        let (started, stopped) = (self.start.is_some(), self.stop.is_some());
        let gpu = self.gpu(list.gpu);
        if !stopped {
            gpu.wddm.list(list, gpu.identity.total, started);
        }
        let early = std::mem::take(&mut gpu.baseline_due) || !started;
        gpu.with_sizes |= list.entries.iter().any(|entry| entry.bytes.is_some());
        gpu.without_sizes |= list.entries.iter().any(|entry| entry.bytes.is_none() && entry.owner != Owner::Other);
        if let Some(unlisted) = list.card().map(|card| card - list.total()).filter(|_| !stopped) {
            let least = gpu.least_unlisted.filter(|_| started).map_or(unlisted, |least| least.min(unlisted));
            gpu.outgrew_lists |= unlisted > least + BARE_CARD;
            gpu.least_unlisted = Some(least);
        }
        let now: HashSet<u32> = list.entries.iter().map(|entry| entry.pid).collect();
        let before = gpu.listed.replace(now.iter().copied().collect()).unwrap_or_default();
        for pid in before.into_iter().filter(|pid| !now.contains(pid)) {
            let elsewhere = self.gpus.values().any(|gpu| gpu.listed.as_ref().is_some_and(|pids| pids.contains(&pid)));
            if let Some(visitor) = self.visitors.get_mut(&pid).filter(|_| !elsewhere) {
                visitor.left = Some(list.t);
            }
        }
        for entry in list.entries.iter().filter(|entry| entry.owner != Owner::Other) {
            if self.visitors.len() < MAX_PIDS || self.visitors.contains_key(&entry.pid) {
                let new = || Visitor { owner: entry.owner, early, left: None, gpus: Vec::new() };
                let visitor = self.visitors.entry(entry.pid).or_insert_with(new);
                // A PID can be given out again, to a member.
                visitor.owner = if entry.owner == Owner::Tree { Owner::Tree } else { visitor.owner };
                visitor.left = None;
                if !visitor.gpus.contains(&list.gpu) {
                    visitor.gpus.push(list.gpu);
                }
            }
        }
    }

    /// The members that outlived the root and are still on a GPU.
    pub fn left_running(&self) -> usize {
        let listed = |pid: &&u32| self.visitors.get(pid).is_some_and(|visitor| visitor.left.is_none());
        self.stop.iter().flat_map(|stop| stop.survivors.iter().flatten()).filter(listed).count()
    }

    /// Whether a conclusion depends on entries that may yet leave, now that the program has ended.
    pub fn awaits_departures(&self, kind: Kind) -> bool {
        let visitors = || self.visitors.iter();
        let stranger = |v: &Visitor| v.owner != Owner::Tree && (!v.early || kind == Kind::Attach);
        let confirmed = visitors().any(|(&pid, v)| v.owner == Owner::Tree && !self.outlives_its_process(pid, v));
        let answering = |v: &Visitor| v.gpus.iter().any(|gpu| !self.gpus[gpu].broke());
        !confirmed
            && visitors().any(|(_, v)| stranger(v))
            && visitors().any(|(_, v)| v.left.is_none() && (stranger(v) || v.owner == Owner::Tree) && answering(v))
            // Where members are matched, it is enough to see one of them leave.
            && !visitors().any(|(_, v)| v.owner == Owner::Tree && v.left.is_some())
    }

    fn outlives_its_process(&self, pid: u32, visitor: &Visitor) -> bool {
        let survivors = self.stop.as_ref().and_then(|stop| stop.survivors.as_ref());
        visitor.left.is_none() && survivors.is_some_and(|survivors| !survivors.contains(&pid))
    }

    /// There are none if every process has only inherited the place of vramark itself.
    pub fn workers(&self, header: &Header) -> HashMap<u32, Place> {
        let launched = header.kind != Kind::Block && self.places.values().any(|&place| Some(place) != header.place);
        if launched { self.places.clone() } else { HashMap::new() }
    }

    pub fn conclude(&self, kind: Kind) -> Hindsight {
        // A member's PID that stays listed after its death, while an unknown one came and went, is a coincidence.
        let came_and_went = self.visitors.values().any(|v| v.owner == Owner::Foreign && !v.early && v.left.is_some());
        let coincidence = |pid, v: &Visitor| came_and_went && self.ended && self.outlives_its_process(pid, v);
        let matched = self.visitors.iter().any(|(&pid, v)| v.owner == Owner::Tree && !coincidence(pid, v));

        let mut hindsight = Hindsight::default();
        let mut undecided = HashSet::new();
        for (&pid, visitor) in &self.visitors {
            let claim = match visitor.owner {
                Owner::Tree if matched => Some(Claim::Ours),
                Owner::Tree => Some(Claim::Theirs),
                Owner::Gone if matched && !visitor.early => Some(Claim::Maybe),
                _ if matched => Some(Claim::Theirs),
                _ => self.infer(kind, visitor),
            };
            hindsight.claims.insert(pid, claim.unwrap_or(Claim::Maybe));
            for &gpu in &visitor.gpus {
                match claim {
                    Some(Claim::Ours) => *hindsight.entries.entry(gpu).or_default() += 1,
                    None => drop(undecided.insert(gpu)),
                    Some(_) => {}
                }
            }
        }
        let found = !hindsight.entries.is_empty();
        let foreign = self.visitors.values().any(|visitor| visitor.owner == Owner::Foreign);
        let by_lists = if matched || !(found || foreign) { Method::Process } else { Method::Inferred };
        for (&slot, gpu) in &self.gpus {
            let here = hindsight.entries.contains_key(&slot);
            let lists_tell = if gpu.wddm.loss().is_some() {
                false
            } else if here {
                gpu.with_sizes && !(kind != Kind::Run && undecided.contains(&slot))
            } else if undecided.contains(&slot) || gpu.lists_failed() || (gpu.without_sizes && !gpu.with_sizes) {
                false
            } else if found {
                self.gpus.values().any(|gpu| gpu.with_sizes)
            } else {
                gpu.with_sizes && !gpu.outgrew_lists && !self.stayed_unmatched(slot)
            };
            let method = match (kind, gpu.card) {
                (Kind::Device, card) => card.map(|_| Method::Device),
                (_, card) if lists_tell && (card.is_some() || gpu.listed.is_some()) => Some(by_lists),
                (_, card) => card.map(|_| Method::DeviceDelta),
            };
            hindsight.methods.insert(slot, method);
        }
        hindsight
    }

    /// Something unmatched came after the start and stayed: it may be the program's, slow to leave.
    fn stayed_unmatched(&self, gpu: usize) -> bool {
        let unmatched = |v: &&Visitor| matches!(v.owner, Owner::Foreign | Owner::Gone);
        self.visitors.values().filter(unmatched).any(|v| !v.early && v.left.is_none() && v.gpus.contains(&gpu))
    }

    /// The claim on an unmatched entry when no member was matched at all; `None` if there is nothing to infer from.
    fn infer(&self, kind: Kind, visitor: &Visitor) -> Option<Claim> {
        let survivors = self.stop.as_ref().and_then(|stop| stop.survivors.as_ref());
        let stop = self.stop.as_ref().map_or(self.last, |stop| stop.t);
        let left_with_it = survivors.is_some() && visitor.left.is_some_and(|left| left + TEARDOWN >= stop);
        let watched = visitor.gpus.iter().all(|gpu| !self.gpus[gpu].broke());
        let all_dead = self.ended && watched && survivors.is_some_and(Vec::is_empty);
        match (visitor.early, visitor.left) {
            (true, _) if kind == Kind::Run => Some(Claim::Theirs),
            _ if left_with_it => Some(Claim::Ours),
            (false, Some(_)) if visitor.owner == Owner::Doubtful => Some(Claim::Maybe),
            (false, Some(_)) => Some(Claim::Ours),
            (_, None) if all_dead => Some(Claim::Theirs),
            _ if kind != Kind::Run && self.visitors.len() == 1 && visitor.owner == Owner::Foreign => Some(Claim::Ours),
            _ => None,
        }
    }
}

impl GpuSurvey {
    /// Whether all that the driver shows beyond the tracer's figure is put down to memory that the program does not
    /// have: that of dead processes, which is slow to leave, or what the limit took back.
    pub fn driver_overstates(&self) -> bool {
        (self.several_traced || self.took_back) && !self.escaped
    }

    fn lists_failed(&self) -> bool {
        self.faults.iter().any(|fault| fault.source == Source::List)
    }

    /// Whether a source that should have worked failed.
    fn broke(&self) -> bool {
        self.interrupted(Some(Method::Process))
    }

    /// Whether the evidence that `method` rests on has a hole.
    pub fn interrupted(&self, method: Option<Method>) -> bool {
        self.faults.iter().any(|fault| match (fault.source, fault.cause) {
            // While any call hangs, the card is not read either.
            (_, Cause::Hung) => true,
            (Source::Card, Cause::Unsupported) | (Source::Sensors, _) => false,
            (Source::List, _) => matches!(method, Some(Method::Process | Method::Inferred)),
            _ => true,
        })
    }
}
