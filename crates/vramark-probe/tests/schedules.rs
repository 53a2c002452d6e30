//! The planner and the analysis together, on made-up GPUs whose truth is known, with a made-up clock.

use fastrand::Rng;
use vramark_core::analysis::analyse;
use vramark_core::recording::{Entry, Header, Identity, Kind, Owner, Record, Sensors, Stop};
use vramark_core::summary::{Method, Summary};
use vramark_core::{Bytes, Nanos};
use vramark_probe::gpu::{ListKind, Memory};
use vramark_probe::planner::{Answer, Call, Planner, Step, SyncPoint};

const CALL: Nanos = Nanos::micros(12);
const LIST: Nanos = Nanos::micros(4500);
const START: Nanos = Nanos::millis(100);

/// What one process holds on GPU 0 from each time on, in MiB. At 0 it is not listed.
#[derive(Clone)]
struct Schedule(Vec<(Nanos, u64)>);

impl Schedule {
    fn at(&self, t: Nanos) -> Bytes {
        Bytes::mib(self.0.iter().take_while(|(from, _)| *from <= t).last().map_or(0, |&(_, mib)| mib))
    }

    fn peak(&self) -> Bytes {
        Bytes::mib(self.0.iter().map(|&(_, mib)| mib).max().unwrap())
    }

    /// Random levels, each held for a random time, between a context's coming and going.
    fn random(rng: &mut Rng, from: Nanos, to: Nanos, most_mib: u64, hold_ms: std::ops::Range<u64>) -> Self {
        let (mut steps, mut t) = (vec![(from, 300)], from + Nanos::millis(50));
        while t + Nanos::millis(10) < to {
            steps.push((t, 300 + 2 * rng.u64(0..most_mib / 2)));
            t = t + Nanos::micros(rng.u64(hold_ms.start * 1000..hold_ms.end * 1000));
        }
        steps.push((to, 0));
        Self(steps)
    }
}

struct World {
    gpus: usize,
    ours: Schedule,
    theirs: Schedule,
    owners: [Owner; 2],
    list_cost: Nanos,
    /// How far into a list call its snapshot is taken.
    snapshot: f64,
    stop: Nanos,
}

impl World {
    fn new(ours: Schedule, theirs: Schedule, stop: Nanos) -> Self {
        Self { gpus: 1, ours, theirs, owners: [Owner::Tree, Owner::Other], list_cost: LIST, snapshot: 0.0, stop }
    }

    fn answer(&self, gpu: usize, call: Call, t: Nanos) -> (Answer, Nanos) {
        let held = |t| [&self.ours, &self.theirs].map(|schedule| if gpu == 0 { schedule.at(t) } else { Bytes::ZERO });
        match call {
            Call::Card => {
                let (total, used) = (Bytes::mib(24_576), held(t).into_iter().sum::<Bytes>() + Bytes::mib(32));
                (Answer::Card(Memory { total, used, free: total - used, reserved: Some(Bytes::ZERO) }), CALL)
            }
            Call::List(kind) => {
                let all = held(t + self.list_cost.times(self.snapshot)).into_iter().zip(self.owners).zip(1..);
                let listed = all.filter(|((bytes, _), _)| *bytes > Bytes::ZERO && kind == ListKind::Compute);
                let entries =
                    listed.map(|((bytes, owner), pid)| Entry { pid, bytes: Some(bytes), shared: None, owner });
                (Answer::List(entries.collect(), None), self.list_cost)
            }
            Call::Sensors => (Answer::Sensors(Sensors::default()), CALL.times(4.0)),
            Call::Energy => (Answer::Energy(None), CALL),
        }
    }

    /// Goes through a sync point, and gives the time after it.
    fn sync(&self, planner: &mut Planner, point: SyncPoint, mut now: Nanos) -> Nanos {
        planner.begin_sync(point, now);
        while !planner.is_idle() {
            if let Step::Call(gpu, call) = planner.next(now) {
                let (answer, cost) = self.answer(gpu, call, now);
                now = now + cost;
                planner.answer(gpu, call, Ok(answer), now, cost);
            }
        }
        now
    }

    /// The summary, and the time spent inside the driver.
    fn run(&self) -> (Summary, Nanos) {
        let mut planner = Planner::default();
        planner.set_interval(Nanos::millis(1));
        for index in 0..self.gpus as u32 {
            planner.add(Identity { index, ..Identity::default() }, None);
        }
        let (mut now, mut inside) = (Nanos::ZERO, Nanos::ZERO);
        let mut advance = |planner: &mut Planner, sync: Option<SyncPoint>, until: Nanos| {
            if let Some(point) = sync {
                planner.begin_sync(point, now);
            }
            while now < until || !planner.is_idle() {
                match planner.next(now) {
                    Step::Call(gpu, call) => {
                        let (answer, cost) = self.answer(gpu, call, now);
                        now = now + cost;
                        inside = inside + cost;
                        planner.answer(gpu, call, Ok(answer), now, cost);
                    }
                    Step::Sleep(until) => now = until + Nanos::micros(60),
                    Step::Sampled | Step::Synced => {}
                    Step::Identify(..) => unreachable!("it has no peers"),
                }
            }
        };
        advance(&mut planner, Some(SyncPoint::Eager), Nanos::ZERO);
        planner.records.push(Record::Start { t: Nanos::ZERO });
        advance(&mut planner, None, self.stop);
        advance(&mut planner, Some(SyncPoint::Eager), Nanos::ZERO);
        planner.records.push(Record::Stop(Stop { t: self.stop, survivors: Some(vec![]), ..Stop::default() }));
        advance(&mut planner, Some(SyncPoint::LastChance), Nanos::ZERO);
        planner.records.push(Record::End { t: self.stop });
        let mut recording = (Header::new(Kind::Run, Nanos::millis(1)), planner.records);
        (analyse(&mut recording, None).unwrap().summary, inside)
    }
}

fn nobody() -> Schedule {
    Schedule(vec![(Nanos::ZERO, 0)])
}

fn steady() -> Schedule {
    Schedule(vec![(Nanos::ZERO, 4096)])
}

fn random_world(seed: u64, neighbour: impl Fn(&mut Rng) -> Schedule) -> World {
    let mut rng = Rng::with_seed(seed);
    let ours = Schedule::random(&mut rng, START, Nanos::millis(1900), 4096, 6..120);
    World { snapshot: rng.f64(), ..World::new(ours, neighbour(&mut rng), Nanos::secs(2)) }
}

fn lively(rng: &mut Rng) -> Schedule {
    Schedule::random(rng, Nanos::ZERO, Nanos::secs(5), 3072, 6..200)
}

#[test]
fn the_truth_lies_between_the_bounds() {
    for seed in 0..300 {
        let mut world =
            random_world(seed, |rng| [nobody(), steady(), lively(rng), lively(rng)][seed as usize % 4].clone());
        if seed % 3 == 0 {
            world.owners = [Owner::Foreign; 2];
        }
        let (summary, _) = world.run();
        let (truth, gpu) = (Some(world.ours.peak()), &summary.gpus[0]);
        assert_eq!(gpu.method, Some(if seed % 3 == 0 { Method::Inferred } else { Method::Process }), "seed {seed}");
        assert!(gpu.peak_bytes <= truth && truth <= gpu.peak_at_most_bytes, "seed {seed}: {truth:?} {gpu:?}");
    }
}

#[test]
fn alone_on_the_card_the_peak_is_exact() {
    for seed in 0..100 {
        let world = random_world(seed, |_| nobody());
        let (summary, _) = world.run();
        assert_eq!([summary.peak_bytes, summary.peak_at_most_bytes], [Some(world.ours.peak()); 2], "seed {seed}");
    }
}

/// A lone program takes a buffer and frees it, over and over, faster than a list takes.
fn with_short_lived_buffer(mib: u64, seed: u64) -> Summary {
    let mut rng = Rng::with_seed(seed);
    let mut steps = vec![(START, 300)];
    let mut t = START + Nanos::millis(50);
    while t < Nanos::millis(1800) {
        for held in [300 + mib, 300] {
            steps.push((t, held));
            t = t + Nanos::micros(rng.u64(500..3000));
        }
    }
    steps.push((Nanos::millis(1900), 0));
    World { snapshot: 0.5, ..World::new(Schedule(steps), nobody(), Nanos::secs(2)) }.run().0
}

#[test]
fn a_small_buffer_that_comes_and_goes_inside_lists_is_not_counted_twice() {
    for seed in 0..100 {
        let summary = with_short_lived_buffer(20, seed);
        assert_eq!(summary.peak_bytes, Some(Bytes::mib(320)), "seed {seed}");
        assert!(summary.peak_at_most_bytes <= Some(Bytes::mib(340)), "seed {seed}: {:?}", summary.peak_at_most_bytes);
    }
}

#[test]
fn a_buffer_that_comes_and_goes_inside_lists_leaves_the_peak_exact() {
    for seed in 0..100 {
        let summary = with_short_lived_buffer(1024, seed);
        assert_eq!([summary.peak_bytes, summary.peak_at_most_bytes], [Some(Bytes::mib(1324)); 2], "seed {seed}");
    }
}

#[test]
fn beside_a_neighbour_the_peak_is_mostly_exact() {
    let exact = |neighbour: fn(&mut Rng) -> Schedule| {
        let worlds = (0..100).map(|seed| random_world(seed, neighbour));
        worlds.filter(|world| world.run().0.peak_bytes == Some(world.ours.peak())).count()
    };
    let (beside_steady, beside_lively) = (exact(|_| steady()), exact(lively));
    assert!(beside_steady >= 85 && beside_lively >= 50, "{beside_steady} {beside_lively}");
}

#[test]
fn a_short_spike_is_listed_though_a_neighbour_keeps_the_lists_busy() {
    let caught = (0..100).filter(|&seed| {
        let mut rng = Rng::with_seed(seed);
        let at = Nanos::micros(rng.u64(600_000..1_500_000));
        let ours = Schedule(vec![(START, 800), (at, 2848), (at + Nanos::millis(5), 800), (Nanos::millis(1900), 0)]);
        let theirs = Schedule::random(&mut rng, Nanos::ZERO, Nanos::secs(5), 1024, 5..30);
        World::new(ours, theirs, Nanos::secs(2)).run().0.peak_bytes == Some(Bytes::mib(2848))
    });
    let caught = caught.count();
    assert!(caught >= 95, "{caught}");
}

#[test]
fn time_in_the_driver_stays_within_five_percent() {
    for (gpus, list_cost) in [(1, LIST), (8, LIST), (64, LIST), (2, Nanos::millis(100))] {
        let mut rng = Rng::with_seed(1);
        let stop = Nanos::secs(if list_cost > LIST { 120 } else { 20 });
        let [ours, theirs] = [START, Nanos::ZERO].map(|from| Schedule::random(&mut rng, from, stop, 4096, 50..300));
        let (_, inside) = World { gpus, list_cost, ..World::new(ours, theirs, stop) }.run();
        assert!(inside <= stop.times(0.05), "{gpus} GPUs: {inside} of {stop}");
    }
}

#[test]
fn an_invalidated_list_is_taken_again_though_the_card_has_not_moved() {
    let swap = Nanos::millis(50);
    let [ours, theirs] = [[300, 556], [556, 300]].map(|[from, to]| Schedule(vec![(Nanos::ZERO, from), (swap, to)]));
    let world = World::new(ours, theirs, START);
    let mut planner = Planner::default();
    planner.add(Identity::default(), None);
    let look = |planner: &mut Planner, now: Nanos| {
        world.sync(planner, SyncPoint::LastChance, now);
        planner.list_began(0).unwrap()
    };
    let first = look(&mut planner, Nanos::ZERO);
    assert!(first < LIST);
    assert_eq!(look(&mut planner, swap), first);
    planner.invalidate_list(0);
    let second = look(&mut planner, START);
    assert!(START <= second && second < START + LIST);
    assert_eq!(look(&mut planner, START + swap), second);
}

#[test]
fn a_block_is_exact_though_the_card_moved_during_the_last_list_before_it() {
    let listed = Nanos::millis(50);
    // What the program holds as the list begins, in its middle, as it ends, and in the block.
    let cases = [[3300, 3300, 300, 1300], [3300, 300, 300, 1300], [300, 5300, 5300, 1300], [1300, 5300, 1300, 1300]];
    for sizes in cases {
        let times = [listed, listed + LIST.times(0.25), listed + LIST.times(0.75), START];
        let moves = [(Nanos::ZERO, 800)].into_iter().chain(times.into_iter().zip(sizes));
        let world = World { snapshot: 0.5, ..World::new(Schedule(moves.collect()), nobody(), START) };
        let mut planner = Planner::default();
        planner.add(Identity::default(), None);
        world.sync(&mut planner, SyncPoint::LastChance, Nanos::ZERO);
        world.sync(&mut planner, SyncPoint::LastChance, listed);

        // The block has time for a reading, and none for a list.
        let (reading, cost) = world.answer(0, Call::Card, START);
        let t = START + cost;
        planner.answer(0, Call::Card, Ok(reading), t, cost);
        let mut records: Vec<Record> = planner.snapshot().collect();
        records.extend([Record::Start { t }, Record::Stop(Stop { t, ..Stop::default() }), Record::End { t }]);

        let summary = analyse(&mut (Header::new(Kind::Block, Nanos::millis(1)), records), None).unwrap().summary;
        let bounds = [summary.peak_bytes, summary.peak_at_most_bytes];
        assert_eq!(bounds, [Some(Bytes::mib(1300)); 2], "{sizes:?}");
    }
}
