//! What the second pass knows from the first.

use std::collections::{BTreeMap, HashMap};

use super::method;
use super::ownership::Owners;
use super::scan::Scan;
use super::tracer::Reliance;
use crate::recording::{Header, JobRank, Kind};
use crate::summary::Method;

#[derive(Clone, Copy)]
pub struct Hindsight<'a> {
    pub scan: &'a Scan,
    pub attribution: &'a Attribution,
}

/// The conclusions that a record's meaning depends on, and that later records may change.
#[derive(Clone)]
pub struct Attribution {
    pub owners: Owners,
    /// By PID, the processes that a launcher inside the tree started.
    pub workers: HashMap<u32, JobRank>,
    pub kind: Kind,
    pub gpus: BTreeMap<usize, GpuAttribution>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct GpuAttribution {
    /// How the driver's figures are obtained.
    pub method: Option<Method>,
    /// The program was listed on it at some time.
    pub is_present: bool,
    pub reliance: Reliance,
}

impl GpuAttribution {
    pub fn uses_lists(self) -> bool {
        self.method.is_some_and(Method::uses_lists)
    }
}

impl Attribution {
    pub fn new(scan: &Scan, header: &Header) -> Self {
        let owners = Owners::new(scan, header);
        let mut gpus = BTreeMap::new();
        for (&gpu, seen) in &scan.gpus {
            let method = method::of_driver(scan, &owners, header.kind, gpu);
            let is_present = owners.own_processes.contains_key(&gpu);
            gpus.insert(gpu, GpuAttribution { method, is_present, reliance: seen.tracer.reliance(method) });
        }
        // A process that has only inherited the rank of vramark itself shows no launcher.
        let has_launcher = header.kind != Kind::Block && scan.ranks.values().any(|&rank| Some(rank) != header.place);
        let workers = if has_launcher { scan.ranks.clone() } else { HashMap::new() };
        Self { owners, workers, kind: header.kind, gpus }
    }

    /// How many processes on a GPU could be the program, where it was running already and none is known to be.
    pub fn candidates_on(&self, gpu: usize) -> Option<usize> {
        method::candidates(&self.owners, self.kind, gpu, self.gpus[&gpu].method)
    }

    pub fn rank(&self, pid: u32) -> Option<u32> {
        self.workers.get(&pid).map(|place| place.rank)
    }

    /// How many of the program's processes the driver listed on a GPU.
    pub fn processes_on(&self, gpu: usize) -> usize {
        self.owners.own_processes.get(&gpu).copied().unwrap_or_default()
    }
}
