//! Makes worlds from seeds. They are physical: a process keeps its context for at least 100 ms.

use std::ops::Range;

use fastrand::Rng;
use vramark_core::recording::Kind;
use vramark_core::{Bytes, Nanos};

use crate::world::{Holding, Lists, NEVER, Process, Stall, World};

pub const START: Nanos = Nanos::secs(20);
const SHORTEST_STAY: Nanos = Nanos::millis(100);
const FIRST_PID: u32 = 100;
const HOST_OFFSET: u32 = 70_000;

/// How a process uses memory beyond its context.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Habit {
    Steady,
    Grows,
    Spikes,
    Lively,
}

pub struct Maker {
    pub rng: Rng,
    pub world: World,
    /// The longest that this driver keeps a dead process's memory.
    lingers: Nanos,
}

pub fn any_world(seed: u64) -> World {
    let mut maker = Maker::new(seed);
    maker.pick_a_machine();
    populated(maker)
}

/// It lasts long enough for most of its records to be thinned.
pub fn long_world(seed: u64) -> World {
    let mut maker = Maker::new(seed);
    maker.pick_a_machine();
    maker.world.stop = START + maker.millis(6000..30_000);
    populated(maker)
}

fn populated(mut maker: Maker) -> World {
    maker.add_a_program();
    for _ in 0..maker.pick(&[0, 0, 0, 1, 1, 2, 3]) {
        maker.add_any_neighbour();
    }
    if maker.world.gpus > 1 && maker.one_in(4) {
        for gpu in 0..maker.world.gpus {
            let habit = maker.pick(&[Habit::Steady, Habit::Steady, Habit::Steady, Habit::Lively]);
            maker.add_neighbour(gpu, Nanos::secs(15)..NEVER, habit);
        }
    }
    if maker.world.lists == Lists::Host && maker.one_in(4) {
        maker.make_pids_clash();
    }
    maker.world
}

impl Maker {
    /// A run on one quiet GPU, as yet without a program.
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let world = World {
            kind: Kind::Run,
            lists: Lists::Local,
            shows_contexts: rng.bool(),
            gpus: 1,
            list_cost: Nanos::micros(4500),
            snapshot: rng.f64(),
            stalls: Vec::new(),
            driver_ready: Nanos::ZERO,
            earlier_block: None,
            start: START,
            stop: START + Nanos::micros(rng.u64(1_500_000..4_000_000)),
            processes: Vec::new(),
            bystanders: Vec::new(),
        };
        Self { rng, world, lingers: Nanos::ZERO }
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    pub fn time(&mut self, range: Range<Nanos>) -> Nanos {
        Nanos(self.rng.u64(range.start.0..range.end.0.max(range.start.0 + 1)))
    }

    pub fn millis(&mut self, range: Range<u64>) -> Nanos {
        self.time(Nanos::millis(range.start)..Nanos::millis(range.end))
    }

    fn size(&mut self, mib: Range<u64>) -> Bytes {
        Bytes::mib(self.rng.u64(mib) / 2 * 2)
    }

    pub fn pick_lingering(&mut self) {
        self.lingers = self.pick(&[0, 0, 0, 50, 1000, 10_000].map(Nanos::millis));
    }

    fn pick_a_machine(&mut self) {
        self.world.kind = self.pick(&[Kind::Run, Kind::Run, Kind::Block, Kind::Attach]);
        self.world.lists = self.pick(&[&Lists::ALL[..], &[Lists::Local, Lists::Host, Lists::Host]].concat());
        self.world.gpus = if self.one_in(2) { 1 } else { self.pick(&[2, 2, 3, 4, 4, 8, 8, 16]) };
        self.world.list_cost = self.pick(&[20, 20, 500, 4500, 4500, 4500, 30_000].map(Nanos::micros));
        self.pick_lingering();
        let World { kind, start, stop, .. } = self.world;
        if kind == Kind::Block {
            let length = self.pick(&[1..20, 20..300, 300..3000].map(|range| (range.start, range.end)));
            self.world.stop = start + self.millis(length.0..length.1);
            self.world.earlier_block = self.one_in(2).then(|| start - self.millis(1..3000));
        }
        for _ in 0..self.pick(&[0, 0, 0, 0, 0, 0, 0, 1, 1, 3]) {
            let from = self.time(start..stop);
            let longest = self.pick(&[50, 800, 800, 3000]);
            let to = from + self.millis(5..longest);
            self.world.stalls.push(Stall { from, to });
        }
        if kind == Kind::Run && self.one_in(20) {
            self.world.driver_ready = start + self.millis(1..2000);
        }
    }

    /// What a process holds during a stay, which starts with its context alone.
    fn holding(&mut self, gpu: usize, stay: Range<Nanos>, habit: Habit) -> Holding {
        let context = self.size(200..600);
        let end = stay.end.min(self.world.stop + Nanos::secs(12));
        let mut t = stay.start + self.millis(1..90);
        let mut level = context + self.size(100..6000);
        let mut steps = vec![(stay.start, context), (t, level)];
        while t < end && habit != Habit::Steady {
            match habit {
                Habit::Grows => {
                    t = t + self.millis(50..600);
                    level = level + self.size(2..400);
                }
                Habit::Spikes => {
                    t = t + self.millis(200..1200);
                    steps.push((t, level + self.size(100..8000)));
                    t = t + self.millis(3..50);
                }
                Habit::Lively | Habit::Steady => {
                    t = t + self.millis(6..200);
                    level = context + self.size(0..6000);
                }
            }
            steps.push((t, level));
        }
        steps.retain(|&(t, _)| t < stay.end);
        steps.push((stay.end, Bytes::ZERO));
        Holding { gpu, steps }
    }

    /// A process that has no GPU library.
    pub fn add_idle(&mut self, is_member: bool, life: Range<Nanos>) -> &mut Process {
        let pid = FIRST_PID + 10 * self.world.processes.len() as u32;
        let process = Process {
            is_member,
            pid,
            alias: if self.world.lists == Lists::Host { pid + HOST_OFFSET } else { pid + 1 },
            thread_ends: if self.one_in(3) { Nanos::ZERO } else { NEVER },
            is_in_the_sandbox: is_member || self.one_in(3),
            born: life.start,
            loads_cuda: NEVER,
            is_fork: false,
            ends: life.end,
            lingers: self.time(Nanos::ZERO..self.lingers),
            holdings: Vec::new(),
        };
        self.world.processes.push(process);
        self.world.processes.last_mut().unwrap()
    }

    /// A member that is on a GPU from soon after its birth to its end.
    pub fn add_worker(&mut self, gpu: usize, life: Range<Nanos>, habit: Habit) -> &mut Process {
        let loads_cuda = life.start + self.millis(10..50);
        let comes = loads_cuda + self.millis(0..150);
        let holding = self.holding(gpu, comes..life.end, habit);
        let worker = self.add_idle(true, life);
        worker.loads_cuda = loads_cuda;
        worker.holdings.push(holding);
        worker
    }

    pub fn add_neighbour(&mut self, gpu: usize, stay: Range<Nanos>, habit: Habit) {
        let holding = self.holding(gpu, stay.clone(), habit);
        let neighbour = self.add_idle(false, stay.clone());
        neighbour.loads_cuda = stay.start;
        neighbour.holdings.push(holding);
    }

    pub fn any_habit(&mut self) -> Habit {
        self.pick(&[Habit::Steady, Habit::Steady, Habit::Grows, Habit::Grows, Habit::Spikes, Habit::Lively])
    }

    fn add_a_program(&mut self) {
        let World { kind, start, stop, gpus, .. } = self.world;
        let born = if kind == Kind::Run { start + Nanos::millis(1) } else { start - self.millis(100..4000) };
        let ends = if kind == Kind::Run || (kind == Kind::Attach && self.one_in(2)) { stop } else { NEVER };
        let workers = self.pick(&[0, 0, 0, 0, 1, 1, 2, gpus.min(8)]);
        let habit = self.any_habit();
        let first_gpu = self.rng.usize(..gpus);
        if self.one_in(if workers == 0 { 15 } else { 2 }) {
            // A launcher, or a program that stays off the GPU. It may load CUDA all the same.
            let loads_cuda = self.pick(&[born + Nanos::millis(5), NEVER]);
            self.add_idle(true, born..ends).loads_cuda = loads_cuda;
        } else {
            self.add_worker(first_gpu, born..ends, habit);
            if gpus > 1 && self.one_in(6) {
                let comes = self.world.processes[0].loads_cuda + self.millis(0..300);
                let second = self.holding((first_gpu + 1) % gpus, comes..ends, habit);
                self.world.processes[0].holdings.push(second);
            }
            self.perhaps_drop_the_context();
        }
        let are_together = self.one_in(2);
        for number in 0..workers {
            let born =
                if are_together { born + self.millis(5..100) } else { self.time(born..stop - Nanos::millis(300)) };
            let ends = match self.rng.u32(..12) {
                0 => stop + self.millis(500..20_000),
                _ if are_together => ends - self.millis(1..50),
                _ => self.time(born..stop),
            };
            let life = born..ends.max(born + Nanos::millis(200) + SHORTEST_STAY);
            self.add_worker((first_gpu + number) % gpus, life, habit);
            self.perhaps_drop_the_context();
        }
        for _ in 0..self.pick(&[0, 0, 0, 1, 2]) {
            self.add_a_helper(born..ends);
        }
    }

    /// The latest process ends its contexts, and lives on without.
    fn perhaps_drop_the_context(&mut self) {
        let process = self.world.processes.last().unwrap();
        let has_all = process.holdings.iter().map(|holding| holding.steps[0].0).max().unwrap();
        let latest = process.ends.min(self.world.stop);
        if self.one_in(15) {
            let t = self.time(has_all + SHORTEST_STAY..latest);
            for Holding { steps, .. } in &mut self.world.processes.last_mut().unwrap().holdings {
                steps.retain(|&(from, _)| from < t);
                steps.push((t, Bytes::ZERO));
            }
        }
    }

    /// A member that never uses a GPU: a short command, one that stays, or a fork of the root.
    fn add_a_helper(&mut self, root: Range<Nanos>) {
        let born = self.time(root.start..self.world.stop);
        let soon = born + self.millis(1..500);
        let ends = self.pick(&[soon, soon, root.end, root.end, NEVER]);
        let is_fork = self.world.processes[0].loads_cuda < born && self.one_in(2);
        let helper = self.add_idle(true, born..ends);
        if is_fork {
            helper.is_fork = true;
            helper.loads_cuda = born;
        }
    }

    fn add_any_neighbour(&mut self) {
        let World { start, stop, gpus, .. } = self.world;
        let busy: Vec<usize> = self.world.members().flat_map(|it| &it.holdings).map(|it| it.gpu).collect();
        let gpu = if busy.is_empty() || self.one_in(3) { self.rng.usize(..gpus) } else { self.pick(&busy) };
        let comes = if self.one_in(2) { Nanos::secs(15) } else { self.time(start - Nanos::millis(200)..stop) };
        let leaves = match self.rng.u32(..8) {
            0 | 1 if comes > start => comes + self.millis(100..150),
            0..=2 => self.time(start..stop),
            3 => stop + self.millis(0..12_000),
            _ => NEVER,
        };
        let habit = self.any_habit();
        self.add_neighbour(gpu, comes..leaves.max(comes + SHORTEST_STAY), habit);
    }

    /// A host's number is also that of a member, or of a bystander.
    fn make_pids_clash(&mut self) {
        let at = self.rng.usize(..self.world.processes.len());
        let members: Vec<u32> = self.world.members().map(|member| member.pid).collect();
        if self.one_in(3) {
            let has_cuda = self.one_in(3);
            self.world.bystanders.push((self.world.processes[at].alias, has_cuda));
        } else {
            self.world.processes[at].alias = self.pick(&members);
        }
    }
}
