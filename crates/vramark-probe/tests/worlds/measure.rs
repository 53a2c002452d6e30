//! Measures a world as a session does, with the real planner and analysis on a made-up clock.

use vramark_core::analysis::{LINGERING, Scan, analyse, awaits_departures};
use vramark_core::recording::{Header, Identity, Kind, Record, Sensors, Stop};
use vramark_core::summary::Summary;
use vramark_core::{Bytes, Nanos};
use vramark_probe::gpu::{ListKind, Memory};
use vramark_probe::planner::{Answer, Call, Planner, Step, SyncPoint};

use crate::system::System;
use crate::world::World;

const INTERVAL: Nanos = Nanos::millis(1);
const CALL_COST: Nanos = Nanos::micros(12);
const HOST_PERIOD: Nanos = Nanos::millis(20);
const CARD_SIZE: Bytes = Bytes::mib(200_000);

/// When the driver's answers about one GPU were taken.
#[derive(Clone, Default)]
pub struct Answers {
    /// Only those between the start and the stop.
    pub readings: Vec<Nanos>,
    pub lists: Vec<Nanos>,
}

pub struct Measured {
    pub summary: Summary,
    pub records: Vec<Record>,
    pub answers: Vec<Answers>,
    /// Its first reading, its start, and its last reading.
    pub began: Nanos,
    pub started: Nanos,
    pub ended: Nanos,
}

struct Session<'a> {
    world: &'a World,
    system: System<'a>,
    planner: Planner,
    now: Nanos,
    records: Vec<Record>,
    scan: Scan,
    answers: Vec<Answers>,
    is_running: bool,
    has_gpus: bool,
    host_sampled_at: Nanos,
    sampled_at: Nanos,
    longest_gap: Nanos,
}

pub fn measure(world: &World) -> Measured {
    let mut session = Session {
        world,
        system: System::new(world),
        planner: Planner::default(),
        now: Nanos::ZERO,
        records: Vec::new(),
        scan: Scan::default(),
        answers: vec![Answers::default(); world.gpus],
        is_running: false,
        has_gpus: false,
        host_sampled_at: Nanos::ZERO,
        sampled_at: Nanos::ZERO,
        longest_gap: Nanos::ZERO,
    };
    session.planner.set_interval(INTERVAL);
    let point = if world.kind == Kind::Block { SyncPoint::Paced } else { SyncPoint::Eager };
    let began = session.start(point);
    let started = session.now;
    session.sample_until(world.stop);
    session.stop(point);
    let Session { records, answers, now, .. } = session;
    let mut recording = (Header::new(world.kind, INTERVAL), records);
    let summary = analyse(&mut recording, None).unwrap().summary;
    Measured { summary, records: recording.1, answers, began, started, ended: now }
}

impl Session<'_> {
    /// A command waits for the baseline, so that is taken early enough for the slowest lists.
    fn start(&mut self, point: SyncPoint) -> Nanos {
        let world = self.world;
        if let Some(t) = world.earlier_block {
            self.now = t;
            self.sync(point);
        }
        self.now = self.now.max(if world.kind == Kind::Run { world.start - Nanos::secs(2) } else { world.start });
        let began = self.now;
        self.sync(point);
        if world.kind == Kind::Run {
            self.sample_until(world.start);
        }
        self.system.look_for_exits(self.now);
        self.system.records.clear();
        self.planner.records.clear();
        self.records.clear();
        self.scan = Scan::default();
        for record in self.system.snapshot().into_iter().chain(self.planner.snapshot().collect::<Vec<_>>()) {
            self.write(record);
        }
        self.write(Record::Start { t: self.now });
        self.planner.reset_peaks(self.now);
        self.is_running = true;
        self.host_sampled_at = self.now;
        self.sampled_at = self.now;
        self.longest_gap = Nanos::ZERO;
        began
    }

    fn stop(&mut self, point: SyncPoint) {
        let world = self.world;
        let t = self.now;
        let survivors = world.has_root_ended().then(|| self.system.survivors(t));
        for survivor in survivors.iter().flatten() {
            self.write(Record::Survivor(survivor.clone()));
        }
        self.sync(point);
        self.system.look_for_exits(self.now);
        self.write(Record::Beat { t, samples: 1, longest_gap_ns: self.longest_gap });
        let survivors = survivors.map(|all| all.iter().map(|survivor| survivor.pid).collect());
        self.write(Record::Stop(Stop { t, survivors, ..Stop::default() }));
        self.is_running = false;
        match world.kind {
            Kind::Block => self.find_own_pid(),
            _ => self.sync(SyncPoint::LastChance),
        }
        let deadline = self.now + LINGERING + Nanos::secs(1);
        while world.has_root_ended() && awaits_departures(&self.scan, world.kind, self.now) && self.now < deadline {
            self.now = self.now + Nanos::millis(10);
            self.sync(if self.now < deadline { SyncPoint::Eager } else { SyncPoint::LastChance });
        }
        self.write(Record::End { t: self.now });
    }

    fn find_own_pid(&mut self) {
        let root = &self.world.processes[0];
        let asked_at = self.now;
        let gpus: Vec<_> = (0..self.world.gpus).filter(|&gpu| root.holds(gpu, asked_at) > Bytes::ZERO).collect();
        if gpus.is_empty() || !self.system.has_unmatched_pids() {
            return;
        }
        self.sync(SyncPoint::LastChance);
        let is_fresh =
            |&gpu: &usize| self.planner.is_list_current(gpu) || self.planner.list_began(gpu) > Some(asked_at);
        let context = self.system.context(&gpus);
        // The thread that asks is not ending its context meanwhile.
        if gpus.iter().all(is_fresh) && !context.among.is_empty() && root.has_context(self.now) {
            self.write(Record::Context(context));
        }
    }

    fn write(&mut self, record: Record) {
        self.take_records();
        self.scan.observe(&record);
        self.records.push(record);
    }

    fn take_records(&mut self) {
        for record in self.planner.records.drain(..).chain(self.system.records.drain(..)) {
            self.scan.observe(&record);
            self.records.push(record);
        }
    }

    fn sync(&mut self, point: SyncPoint) {
        self.open_gpus();
        self.planner.begin_sync(point, self.now);
        self.sample_until(self.now);
    }

    fn open_gpus(&mut self) {
        if !self.has_gpus && self.now >= self.world.driver_ready {
            for index in 0..self.world.gpus as u32 {
                self.planner.add(Identity { index, ..Identity::default() }, None);
            }
            self.has_gpus = true;
        }
    }

    fn sample_until(&mut self, end: Nanos) {
        while self.now < end || !self.planner.is_idle() {
            self.open_gpus();
            self.sample_host();
            let step = self.planner.next(self.now);
            self.take_records();
            match step {
                Step::Call(gpu, call) => self.call(gpu, call),
                Step::Sleep(until) => self.now = (until + Nanos::micros(60)).min(end.max(self.now)),
                Step::Sampled => {
                    self.longest_gap = self.longest_gap.max(self.now - self.sampled_at);
                    self.sampled_at = self.now;
                }
                Step::Synced => {}
                Step::Identify(..) => unreachable!("it has no peers"),
            }
        }
    }

    /// It has a thread of its own, which a stalled driver does not hold up.
    fn sample_host(&mut self) {
        while self.is_running && self.now >= self.host_sampled_at + HOST_PERIOD {
            self.host_sampled_at = self.host_sampled_at + HOST_PERIOD;
            self.system.look_for_libraries(self.host_sampled_at);
            self.system.look_for_exits(self.host_sampled_at);
        }
    }

    fn call(&mut self, gpu: usize, call: Call) {
        let world = self.world;
        let began = self.now;
        let stalls = world.stalls.iter().filter(|stall| (stall.from..stall.to).contains(&began));
        let free_at = stalls.map(|stall| stall.to).max().unwrap_or(began);
        let cost = if let Call::List(_) = call { world.list_cost } else { CALL_COST };
        let taken = free_at + cost.times(world.snapshot);
        self.now = free_at + cost;
        self.sample_host();
        let answer = match call {
            Call::Card => {
                if self.is_running {
                    self.answers[gpu].readings.push(taken);
                }
                let used = world.card(gpu, taken);
                Answer::Card(Memory { total: CARD_SIZE, used, free: CARD_SIZE - used, reserved: Some(Bytes::ZERO) })
            }
            Call::List(ListKind::Compute) => {
                self.answers[gpu].lists.push(taken);
                let since = self.planner.list_began(gpu).unwrap_or_default();
                Answer::List(self.system.list(gpu, taken, self.now, since), None)
            }
            Call::List(_) => Answer::List(Vec::new(), None),
            Call::Sensors => Answer::Sensors(Sensors::default()),
            Call::Energy => Answer::Energy(None),
        };
        self.take_records();
        self.planner.answer(gpu, call, Ok(answer), self.now, self.now - began);
        if call == Call::Card && !self.planner.records.is_empty() {
            self.system.look_for_exits(self.now);
        }
    }
}
