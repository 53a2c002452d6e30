//! What the driver lists, and what the sampler then learns from the operating system.

use std::collections::{BTreeMap, BTreeSet};

use vramark_core::recording::{Context, Entry, Exit, Kind, Newcomer, Owner, Record, SANDBOX_PID, Survivor};
use vramark_core::{Bytes, Nanos};

use crate::world::{Lists, Process, World};

/// A number in the lists, for as long as any has it.
struct Known {
    owner: Owner,
    newcomer: Newcomer,
    gpus: BTreeSet<usize>,
}

pub struct System<'a> {
    world: &'a World,
    pub records: Vec<Record>,
    listed: BTreeMap<u32, Known>,
    /// By PID: the members seen with CUDA and seen to use it, when each was last alive, and those that are followed.
    seen_with_cuda: BTreeSet<u32>,
    seen_in_use: BTreeSet<u32>,
    alive_at: BTreeMap<u32, Nanos>,
    followed: BTreeSet<u32>,
    exits: Vec<Exit>,
}

impl<'a> System<'a> {
    pub fn new(world: &'a World) -> Self {
        Self {
            world,
            records: Vec::new(),
            listed: BTreeMap::new(),
            seen_with_cuda: BTreeSet::new(),
            seen_in_use: BTreeSet::new(),
            alive_at: BTreeMap::new(),
            followed: BTreeSet::new(),
            exits: Vec::new(),
        }
    }

    /// The driver's answer is of `taken`, and is looked into at `now`. The list before began at `since`.
    pub fn list(&mut self, gpu: usize, taken: Nanos, now: Nanos, since: Nanos) -> Vec<Entry> {
        let mut sizes: BTreeMap<u32, Bytes> = BTreeMap::new();
        for process in self.world.processes.iter().filter(|process| process.holds(gpu, taken) > Bytes::ZERO) {
            let Some(number) = self.number_of(process) else { continue };
            let size = sizes.entry(number).or_default();
            *size = *size + process.holds(gpu, taken);
            if !self.listed.contains_key(&number) {
                self.identify(process, number, now, since);
            }
            self.listed.get_mut(&number).unwrap().gpus.insert(gpu);
        }
        self.listed.retain(|number, known| {
            known.gpus.retain(|&other| other != gpu || sizes.contains_key(number));
            !known.gpus.is_empty()
        });
        if sizes.len() > 1 {
            self.look_for_exits(now);
        }
        let entry = |(number, size)| {
            let Known { owner, newcomer, .. } = &self.listed[&number];
            Entry {
                pid: newcomer.pid,
                bytes: self.world.lists.have_sizes().then_some(size),
                shared: None,
                owner: *owner,
            }
        };
        sizes.into_iter().map(entry).collect()
    }

    pub fn number_of(&self, process: &Process) -> Option<u32> {
        match self.world.lists {
            Lists::Local | Lists::Sizeless => Some(process.pid),
            Lists::Threads | Lists::Host => Some(process.alias),
            Lists::OwnContainer => process.is_member.then_some(process.pid),
            Lists::Sandbox => process.is_in_the_sandbox.then_some(SANDBOX_PID),
            Lists::Empty => None,
        }
    }

    fn identify(&mut self, process: &Process, number: u32, now: Nanos, since: Nanos) {
        self.look_for_libraries(now);
        let (pid, owner) = self.classify(process, number, now);
        let any_ended = self.world.members().any(|member| (since..=now).contains(&member.ends));
        let mut newcomer = Newcomer { pid, any_ended, ..Newcomer::default() };
        for member in self.world.members().filter(|it| it.ends >= since && self.seen_with_cuda.contains(&it.pid)) {
            let is_in_use = self.seen_in_use.contains(&member.pid);
            let suspects = if is_in_use { &mut newcomer.in_use } else { &mut newcomer.possible };
            suspects.push(member.pid);
            self.followed.insert(member.pid);
        }
        if owner == Owner::Tree {
            self.followed.insert(pid);
        }
        self.records.push(Record::Newcomer(newcomer.clone()));
        self.listed.insert(number, Known { owner, newcomer, gpus: BTreeSet::new() });
    }

    fn classify(&self, process: &Process, number: u32, now: Nanos) -> (u32, Owner) {
        let world = self.world;
        let is_living_thread = world.lists == Lists::Threads && process.is_alive(now) && now < process.thread_ends;
        let pid = if is_living_thread { process.pid } else { number };
        if let Some(member) = world.members().find(|member| member.pid == pid && self.alive_at.contains_key(&pid)) {
            let lacks_a_library = member.is_alive(now) && now < member.loads_cuda;
            return if lacks_a_library { (number, Owner::Doubtful) } else { (pid, Owner::Tree) };
        }
        let owner = match (world.lists, world.bystanders.iter().find(|&&(pid, _)| pid == number)) {
            (Lists::Sandbox, _) | (_, Some((_, false))) => Owner::Doubtful,
            (_, Some((_, true))) => Owner::Other,
            (Lists::Host, None) => Owner::Foreign,
            _ if pid == process.pid && process.is_alive(now) => Owner::Other,
            _ if process.born >= world.processes[0].born => Owner::Gone,
            _ => Owner::Foreign,
        };
        (number, owner)
    }

    pub fn look_for_libraries(&mut self, now: Nanos) {
        for member in self.world.members().filter(|member| member.is_alive(now)) {
            self.alive_at.insert(member.pid, now);
            if now < member.loads_cuda {
                continue;
            }
            self.seen_with_cuda.insert(member.pid);
            let can_be_asked = self.world.kind == Kind::Block && member.pid == self.world.processes[0].pid;
            let has_sign = if self.world.shows_contexts { member.has_context(now) } else { !member.is_fork };
            if has_sign && !can_be_asked {
                self.seen_in_use.insert(member.pid);
            }
        }
        for Known { newcomer, .. } in self.listed.values_mut() {
            let known = newcomer.in_use.len();
            newcomer.in_use.extend(newcomer.possible.extract_if(.., |pid| self.seen_in_use.contains(pid)));
            if newcomer.in_use.len() > known {
                self.records.push(Record::Newcomer(newcomer.clone()));
            }
        }
    }

    pub fn look_for_exits(&mut self, now: Nanos) {
        for member in self.world.members() {
            if member.is_alive(now) {
                self.alive_at.insert(member.pid, now);
            } else if self.followed.remove(&member.pid) {
                let exit = Exit { pid: member.pid, alive_at: self.alive_at[&member.pid], dead_at: now };
                self.exits.push(exit);
                self.records.push(Record::Exit(exit));
            }
        }
    }

    /// What a new recording is told of the lists so far.
    pub fn snapshot(&self) -> Vec<Record> {
        let mut records = Vec::new();
        for Known { newcomer, .. } in self.listed.values() {
            let mut newcomer = Newcomer { any_ended: false, ..newcomer.clone() };
            for suspects in [&mut newcomer.in_use, &mut newcomer.possible] {
                suspects.retain(|&pid| self.exits.iter().all(|exit| exit.pid != pid));
            }
            records.push(Record::Newcomer(newcomer));
        }
        records.extend(self.exits.iter().copied().map(Record::Exit));
        records
    }

    pub fn has_unmatched_pids(&self) -> bool {
        self.listed.values().any(|known| !known.owner.is_matched())
    }

    /// The listed PIDs that the root could be, given the GPUs on which it has contexts.
    pub fn context(&self, gpus: &[usize]) -> Context {
        let pid = self.world.processes[0].pid;
        let fits = |known: &&Known| known.newcomer.could_be(pid) && gpus.iter().all(|gpu| known.gpus.contains(gpu));
        Context { pid, among: self.listed.values().filter(fits).map(|known| known.newcomer.pid).collect() }
    }

    pub fn survivors(&self, now: Nanos) -> Vec<Survivor> {
        let survivor = |member: &Process| Survivor {
            pid: member.pid,
            name: "worker".into(),
            may_use_gpu: now >= member.loads_cuda,
        };
        self.world.members().filter(|member| member.is_alive(now)).map(survivor).collect()
    }
}
