//! What the second pass knows from the first.

use std::collections::{BTreeMap, HashMap};

use super::method;
use super::ownership::Owners;
use super::scan::Scan;
use crate::recording::{Header, JobRank, Kind};
use crate::summary::Method;

pub struct Attribution {
    pub owners: Owners,
    /// By PID, the processes that a launcher inside the tree started.
    pub workers: HashMap<u32, JobRank>,
    kind: Kind,
    methods: BTreeMap<usize, Option<Method>>,
}

impl Attribution {
    pub fn new(scan: &Scan, header: &Header) -> Self {
        let owners = Owners::new(scan, header);
        let methods = scan.gpus.keys().map(|&gpu| (gpu, method::of_driver(scan, &owners, header.kind, gpu))).collect();
        // A process that has only inherited the rank of vramark itself shows no launcher.
        let has_launcher = header.kind != Kind::Block && scan.ranks.values().any(|&rank| Some(rank) != header.place);
        let workers = if has_launcher { scan.ranks.clone() } else { HashMap::new() };
        Self { owners, workers, kind: header.kind, methods }
    }

    /// How the driver's figures for a GPU are obtained.
    pub fn method(&self, gpu: usize) -> Option<Method> {
        self.methods[&gpu]
    }

    /// How many processes on a GPU could be the program, where it was running already and none is known to be.
    pub fn candidates_on(&self, gpu: usize) -> Option<usize> {
        method::candidates(&self.owners, self.kind, gpu, self.method(gpu))
    }

    pub fn rank(&self, pid: u32) -> Option<u32> {
        self.workers.get(&pid).map(|place| place.rank)
    }

    /// How many of the program's processes the driver listed on a GPU.
    pub fn processes_on(&self, gpu: usize) -> usize {
        self.owners.own_processes.get(&gpu).copied().unwrap_or_default()
    }
}
