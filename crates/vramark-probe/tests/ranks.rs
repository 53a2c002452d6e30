//! The planners of a run and of its ranks' blocks share a driver, on made-up GPUs with a made-up clock.

use std::ops::Range;
use std::sync::Arc;

use fastrand::Rng;
use vramark_core::analysis::analyse;
use vramark_core::recording::{Entry, Header, Identity, Kind, Owner, Record, Sensors, Stop};
use vramark_core::{Bounds, Bytes, Nanos};
use vramark_probe::gpu::{ListKind, Memory};
use vramark_probe::planner::{Answer, Call, Peers, Planner, Role, SharedState, Step, SyncPoint};

const CALL: Nanos = Nanos::micros(12);
const LIST: Nanos = Nanos::micros(4500);
const INTERVAL: Nanos = Nanos::millis(1);
const LENGTH: Nanos = Nanos::secs(10);
const CONTEXT: Bytes = Bytes::mib(300);

/// A process that runs blocks back to back. Each holds a size of its own for its middle half.
struct Rank {
    pid: u32,
    gpu: usize,
    life: Range<Nanos>,
    block_length: Nanos,
    /// What it holds between those.
    base: Bytes,
}

impl Rank {
    fn block_at(&self, t: Nanos) -> u64 {
        (t - self.life.start).0 / self.block_length.0
    }

    fn peak_of(&self, block: u64) -> Bytes {
        self.base + Bytes::mib(Rng::with_seed(block << 8 | u64::from(self.pid)).u64(100..1000))
    }

    fn held(&self, t: Nanos) -> Option<Bytes> {
        let quarter = (t - self.life.start).0 % self.block_length.0 * 4 / self.block_length.0;
        let held = if matches!(quarter, 1 | 2) { self.peak_of(self.block_at(t)) } else { self.base };
        self.life.contains(&t).then_some(held)
    }
}

struct World {
    gpus: usize,
    ranks: Vec<Rank>,
    runs_interval: Nanos,
}

/// One process's sampler: a rank's, or the run's.
struct Sampler<'a> {
    rank: Option<&'a Rank>,
    planner: Planner,
    now: Nanos,
    next_edge: Nanos,
    /// The running block's number and records.
    block: Option<(u64, Vec<Record>)>,
    last_sample: Nanos,
}

struct MeasuredBlock {
    peak: Bounds,
    /// The most that it can have held on any GPU.
    at_most_anywhere: Bytes,
    truth: Bytes,
}

#[derive(Default)]
struct Outcome {
    in_the_driver: Nanos,
    runs_longest_gap: Nanos,
    blocks: Vec<MeasuredBlock>,
}

impl Outcome {
    fn share_in_the_driver(&self) -> f64 {
        self.in_the_driver.seconds() / LENGTH.seconds()
    }

    fn share_of_blocks(&self, test: impl Fn(&MeasuredBlock) -> bool) -> f64 {
        self.blocks.iter().filter(|block| test(block)).count() as f64 / self.blocks.len() as f64
    }

    fn share_wrong(&self) -> f64 {
        self.share_of_blocks(|block| block.truth < block.peak.at_least || block.truth > block.peak.at_most)
    }

    fn share_exact(&self) -> f64 {
        self.share_of_blocks(|block| block.peak == Bounds::exactly(block.truth))
    }
}

impl World {
    /// The ranks start in the first half second.
    fn new(ranks: u32, gpus: usize, block_length: Nanos) -> Self {
        let mut rng = Rng::with_seed(1);
        let rank = |pid: u32| {
            let life = Nanos::micros(rng.u64(100_000..500_000))..LENGTH;
            Rank { pid, gpu: pid as usize % gpus, life, block_length, base: CONTEXT }
        };
        Self { gpus, ranks: (1..=ranks).map(rank).collect(), runs_interval: INTERVAL }
    }

    fn sampler<'a>(&self, rank: Option<&'a Rank>, state: &Arc<SharedState>) -> Sampler<'a> {
        let mut planner = Planner::default();
        let role = if rank.is_some() { Role::Blocks } else { Role::Run };
        planner.set_peers(Peers::new(role, state.clone(), Nanos::ZERO));
        planner.set_interval(if rank.is_some() { INTERVAL } else { self.runs_interval });
        for index in 0..self.gpus as u32 {
            planner.add(Identity { index, uuid: Some(format!("GPU-{index}")), ..Identity::default() }, None);
        }
        let now = rank.map_or(Nanos::ZERO, |rank| rank.life.start);
        Sampler { rank, planner, now, next_edge: now, block: None, last_sample: now }
    }

    fn answer(&self, sampler: &Sampler, gpu: usize, call: Call) -> (Answer, Nanos) {
        let on_gpu = self.ranks.iter().filter(|rank| rank.gpu == gpu);
        let held = on_gpu.filter_map(|rank| Some((rank.pid, rank.held(sampler.now)?)));
        match call {
            Call::Card => {
                let total = Bytes::mib(81_920);
                let used = held.map(|(_, bytes)| bytes).sum::<Bytes>() + Bytes::mib(32);
                (Answer::Card(Memory { total, used, free: total - used, reserved: Some(Bytes::ZERO) }), CALL)
            }
            Call::List(ListKind::Compute) => {
                (Answer::List(held.map(|(pid, bytes)| sampler.entry(pid, Some(bytes))).collect(), None), LIST)
            }
            Call::List(_) => (Answer::List(Vec::new(), None), LIST),
            Call::Sensors => (Answer::Sensors(Sensors { percent: Some(84), ..Sensors::default() }), CALL.times(4.0)),
            Call::Energy => (Answer::Energy(Some(sampler.now.0 / 1000)), CALL),
        }
    }

    /// Whichever sampler is furthest behind takes a step. One whose rank has died takes no more, wherever it was.
    fn run(&self) -> Outcome {
        let state = Arc::new(SharedState::default());
        let ranks = self.ranks.iter().map(Some).chain([None]);
        let mut samplers: Vec<Sampler> = ranks.map(|rank| self.sampler(rank, &state)).collect();
        let mut answers: Vec<Option<(usize, Call, Answer, Nanos)>> = samplers.iter().map(|_| None).collect();
        let mut outcome = Outcome::default();
        loop {
            let living = samplers.iter_mut().zip(&mut answers).filter(|(sampler, _)| sampler.is_alive());
            let Some((sampler, awaited)) = living.min_by_key(|(sampler, _)| sampler.now) else { return outcome };
            if sampler.rank.is_some_and(|rank| rank.life.start == sampler.now) {
                Peers::new(Role::Blocks, state.clone(), Nanos::ZERO).announce(sampler.now);
            }
            if let Some((gpu, call, answer, cost)) = awaited.take() {
                sampler.planner.answer(gpu, call, Ok(answer), sampler.now, cost);
            }
            if let Some((gpu, call)) = sampler.step(&mut outcome) {
                let (answer, cost) = self.answer(sampler, gpu, call);
                *awaited = Some((gpu, call, answer, cost));
                sampler.now = sampler.now + cost;
                outcome.in_the_driver = outcome.in_the_driver + cost;
            }
        }
    }
}

impl Sampler<'_> {
    fn is_alive(&self) -> bool {
        self.now < self.rank.map_or(LENGTH, |rank| rank.life.end)
    }

    fn entry(&self, pid: u32, bytes: Option<Bytes>) -> Entry {
        let owner = if self.rank.is_none_or(|rank| rank.pid == pid) { Owner::Tree } else { Owner::Other };
        Entry { pid, bytes, shared: None, owner }
    }

    /// Returns the call that the planner wants, if any.
    fn step(&mut self, outcome: &mut Outcome) -> Option<(usize, Call)> {
        if self.planner.is_idle() && self.now >= self.next_edge {
            self.planner.begin_sync(if self.rank.is_some() { SyncPoint::Paced } else { SyncPoint::Eager }, self.now);
            self.next_edge = LENGTH;
        }
        let step = self.planner.next(self.now);
        let new_records = std::mem::take(&mut self.planner.records);
        if let Some((_, records)) = &mut self.block {
            records.extend(new_records);
        }
        match step {
            Step::Call(gpu, call) => return Some((gpu, call)),
            Step::Identify(gpu, processes) => {
                let entries = processes.iter().map(|process| self.entry(process.pid, process.bytes)).collect();
                self.planner.take_shared_list(gpu, entries, self.now);
            }
            Step::Sleep(until) => self.now = (until + Nanos::micros(60)).min(self.next_edge),
            Step::Sampled if self.rank.is_none() => {
                outcome.runs_longest_gap = outcome.runs_longest_gap.max(self.now - self.last_sample);
                self.last_sample = self.now;
            }
            Step::Sampled => {}
            Step::Synced => outcome.blocks.extend(self.pass_edge()),
        }
        None
    }

    /// Starts a block, or stops the running one and returns it.
    fn pass_edge(&mut self) -> Option<MeasuredBlock> {
        let rank = self.rank?;
        let t = self.now;
        let Some((number, mut records)) = self.block.take() else {
            let number = rank.block_at(t);
            self.block = Some((number, self.planner.snapshot().chain([Record::Start { t }]).collect()));
            self.planner.reset_peaks(t);
            self.next_edge = rank.life.start + Nanos(rank.block_length.0 * (number + 1));
            return None;
        };
        self.next_edge = t;
        let start = records.iter().find_map(|record| if let Record::Start { t } = record { Some(*t) } else { None })?;
        records.extend([Record::Stop(Stop { t, ..Stop::default() }), Record::End { t }]);
        let summary = analyse(&mut (Header::new(Kind::Block, INTERVAL), records), None).unwrap().summary;
        let gpu = &summary.gpus[rank.gpu];
        let peak = Bounds { at_least: gpu.peak_bytes?, at_most: gpu.peak_at_most_bytes? };
        // A real rank waits at an edge. This one goes on, so a slow edge moves the block against its allocation.
        let block_began = rank.life.start + Nanos(rank.block_length.0 * number);
        let quarter = rank.block_length.times(0.25);
        let is_aligned = start < block_began + quarter && t < block_began + rank.block_length + quarter;
        is_aligned.then_some(MeasuredBlock {
            peak,
            at_most_anywhere: summary.peak_at_most_bytes?,
            truth: rank.peak_of(number),
        })
    }
}

#[test]
fn sixteen_ranks_spend_the_time_of_one_and_their_bounds_still_hold() {
    let outcome = World::new(16, 8, Nanos::millis(50)).run();
    assert!(outcome.share_in_the_driver() <= 0.05, "{}", outcome.share_in_the_driver());
    assert!(outcome.runs_longest_gap < Nanos::millis(30), "{}", outcome.runs_longest_gap);
    // Two ranks on a GPU move between the same two readings now and then, which is the "hidden dip".
    assert!(outcome.blocks.len() > 3000 && outcome.share_wrong() < 0.005, "{}", outcome.share_wrong());
}

#[test]
fn ranks_may_come_late_and_die_anywhere_under_a_run_that_seldom_reads() {
    let mut world = World { runs_interval: Nanos::secs(1), ..World::new(8, 8, Nanos::millis(100)) };
    for (rank, second) in world.ranks.iter_mut().zip(0..) {
        let start = rank.life.start + Nanos::secs(second);
        rank.life = start..start + Nanos::micros(2_345_678);
    }
    let outcome = world.run();
    assert!(outcome.share_in_the_driver() <= 0.05, "{}", outcome.share_in_the_driver());
    assert!(outcome.blocks.len() > 150 && outcome.share_wrong() == 0.0, "{}", outcome.share_wrong());
}

#[test]
fn a_larger_rank_on_another_gpu_stays_out_of_a_blocks_bound() {
    let mut world = World::new(8, 8, Nanos::millis(50));
    world.ranks[0].base = Bytes::mib(40_000);
    let outcome = world.run();
    let share = outcome.share_of_blocks(|block| block.at_most_anywhere > block.truth + Bytes::mib(20_000));
    assert!(share < 0.05, "{share}");
}

#[test]
fn a_rank_on_the_same_gpu_widens_a_blocks_bound_only_by_how_much_it_moves() {
    let mut world = World::new(2, 1, Nanos::millis(50));
    for rank in &mut world.ranks {
        rank.base = Bytes::mib(20_000);
    }
    // A card that was emptier a moment ago says little of the other rank.
    world.ranks[1].life.start = world.ranks[0].life.start;
    let outcome = world.run();
    let share = outcome.share_of_blocks(|block| block.peak.at_most > block.truth + Bytes::mib(5000));
    assert!(share < 0.05 && outcome.share_wrong() < 0.005, "{share} {}", outcome.share_wrong());
}

#[test]
fn a_single_process_still_gets_exact_peaks() {
    let outcome = World::new(1, 1, Nanos::millis(50)).run();
    assert!(outcome.share_in_the_driver() <= 0.05, "{}", outcome.share_in_the_driver());
    assert!(outcome.share_exact() > 0.9 && outcome.share_wrong() == 0.0, "{}", outcome.share_exact());
}
