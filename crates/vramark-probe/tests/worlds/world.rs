//! A machine whose whole history is known in advance.

use vramark_core::recording::Kind;
use vramark_core::{Bytes, Nanos};

/// What each card holds beyond its processes.
pub const DRIVER: Bytes = Bytes::mib(32);
pub const NEVER: Nanos = Nanos::secs(100_000);

/// What the driver's process lists show.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lists {
    Local,
    /// The thread that started CUDA, in the place of its process.
    Threads,
    Host,
    /// Local PIDs, and none from outside the container.
    OwnContainer,
    /// All of the sandbox as PID 1, and nothing from outside it.
    Sandbox,
    Sizeless,
    Empty,
}

impl Lists {
    pub const ALL: [Self; 7] =
        [Self::Local, Self::Threads, Self::Host, Self::OwnContainer, Self::Sandbox, Self::Sizeless, Self::Empty];

    pub fn have_sizes(self) -> bool {
        !matches!(self, Self::Sizeless | Self::Empty)
    }
}

/// What a process holds on one GPU from each time on.
#[derive(Clone, Debug)]
pub struct Holding {
    pub gpu: usize,
    pub steps: Vec<(Nanos, Bytes)>,
}

#[derive(Clone, Debug)]
pub struct Process {
    pub is_member: bool,
    pub pid: u32,
    /// Its number in the lists, where that is the host's or a thread's.
    pub alias: u32,
    /// When the thread that started CUDA ends.
    pub thread_ends: Nanos,
    pub is_in_the_sandbox: bool,
    pub born: Nanos,
    pub loads_cuda: Nanos,
    /// It has CUDA's library only from the parent that forked it.
    pub is_fork: bool,
    pub ends: Nanos,
    /// How long the driver keeps its memory after that.
    pub lingers: Nanos,
    pub holdings: Vec<Holding>,
}

impl Process {
    pub fn is_alive(&self, t: Nanos) -> bool {
        (self.born..self.ends).contains(&t)
    }

    /// What the driver keeps for it, dead or alive.
    pub fn holds(&self, gpu: usize, t: Nanos) -> Bytes {
        let Some(Holding { steps, .. }) = self.holdings.iter().find(|holding| holding.gpu == gpu) else {
            return Bytes::ZERO;
        };
        let steps_so_far = &steps[..steps.partition_point(|&(from, _)| from <= t && from < self.ends)];
        match steps_so_far.last() {
            Some(&(_, bytes)) if t < self.ends + self.lingers => bytes,
            _ => Bytes::ZERO,
        }
    }

    pub fn has_context(&self, t: Nanos) -> bool {
        self.holdings.iter().any(|holding| self.holds(holding.gpu, t) > Bytes::ZERO)
    }
}

/// Every call of the driver waits during it.
#[derive(Clone, Copy, Debug)]
pub struct Stall {
    pub from: Nanos,
    pub to: Nanos,
}

#[derive(Clone, Debug)]
pub struct World {
    pub kind: Kind,
    pub lists: Lists,
    /// The system shows which processes have a context, and not only which have loaded CUDA.
    pub shows_contexts: bool,
    pub gpus: usize,
    pub list_cost: Nanos,
    /// How far into a call its answer is taken, from 0 to 1.
    pub snapshot: f64,
    pub stalls: Vec<Stall>,
    /// When the driver has started. Where that is after the start, there is no baseline.
    pub driver_ready: Nanos,
    /// When an earlier block of the same process took its readings.
    pub earlier_block: Option<Nanos>,
    pub start: Nanos,
    pub stop: Nanos,
    /// The first is the tree's root.
    pub processes: Vec<Process>,
    /// Numbers of local processes that are no part of the story, and whether they have CUDA loaded.
    pub bystanders: Vec<(u32, bool)>,
}

impl World {
    pub fn members(&self) -> impl Iterator<Item = &Process> {
        self.processes.iter().filter(|process| process.is_member)
    }

    pub fn neighbours(&self) -> impl Iterator<Item = &Process> {
        self.processes.iter().filter(|process| !process.is_member)
    }

    pub fn card(&self, gpu: usize, t: Nanos) -> Bytes {
        DRIVER + self.processes.iter().map(|process| process.holds(gpu, t)).sum()
    }

    /// What the living members hold.
    pub fn program(&self, gpu: usize, t: Nanos) -> Bytes {
        self.members().filter(|member| member.is_alive(t)).map(|member| member.holds(gpu, t)).sum()
    }

    /// The most that they hold between two times.
    pub fn peak(&self, gpu: usize, from: Nanos, to: Nanos) -> Bytes {
        let holdings = self.members().flat_map(|member| &member.holdings);
        let changes = holdings.flat_map(|holding| &holding.steps).map(|&(t, _)| t);
        let times = changes.filter(|t| (from..=to).contains(t)).chain([from]);
        times.map(|t| self.program(gpu, t)).max().unwrap()
    }

    pub fn has_root_ended(&self) -> bool {
        self.processes[0].ends <= self.stop
    }
}
