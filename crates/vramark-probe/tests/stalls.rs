//! The planner's pace on a driver that stalls or is slow, with a made-up clock.

use vramark_core::recording::{Entry, Identity, Owner, Record, Sensors};
use vramark_core::{Bytes, Nanos};
use vramark_probe::gpu::{ListKind, Memory};
use vramark_probe::planner::{Answer, Call, Planner, Step, SyncPoint};

const LIST: Call = Call::List(ListKind::Compute);

fn usual_time(call: Call) -> Nanos {
    match call {
        Call::Card | Call::Sensors => Nanos::micros(12),
        Call::List(_) => Nanos::micros(4500),
        Call::Energy => Nanos::micros(2300),
    }
}

struct Made {
    gpu: usize,
    call: Call,
    began: Nanos,
    ended: Nanos,
}

/// One process on every GPU, which holds `held`.
struct Machine {
    planner: Planner,
    now: Nanos,
    held: Bytes,
    made: Vec<Made>,
}

impl Machine {
    fn new(gpus: u32) -> Self {
        let mut planner = Planner::default();
        planner.set_interval(Nanos::millis(1));
        for index in 0..gpus {
            planner.add(Identity { index, ..Identity::default() }, None);
        }
        planner.begin_sync(SyncPoint::Eager, Nanos::ZERO);
        Self { planner, now: Nanos::ZERO, held: Bytes::mib(500), made: Vec::new() }
    }

    fn next_call(&mut self) -> (usize, Call) {
        loop {
            match self.planner.next(self.now) {
                Step::Call(gpu, call) => return (gpu, call),
                Step::Sleep(until) => self.now = until,
                Step::Sampled | Step::Synced => {}
                Step::Identify(..) => unreachable!("it has no peers"),
            }
        }
    }

    fn make(&mut self, gpu: usize, call: Call, time: Nanos) {
        let total = Bytes::mib(81_920);
        let process = Entry { pid: 1, bytes: Some(self.held), shared: None, owner: Owner::Tree };
        let answer = match call {
            Call::Card => Answer::Card(Memory { total, used: self.held, free: total - self.held, reserved: None }),
            LIST => Answer::List(vec![process], None),
            Call::List(_) => Answer::List(Vec::new(), None),
            Call::Sensors => Answer::Sensors(Sensors::default()),
            Call::Energy => Answer::Energy(Some(self.now.0)),
        };
        self.made.push(Made { gpu, call, began: self.now, ended: self.now + time });
        self.now = self.now + time;
        self.planner.answer(gpu, call, Ok(answer), self.now, time);
    }

    fn run(&mut self, length: Nanos) {
        let end = self.now + length;
        while self.now < end {
            let (gpu, call) = self.next_call();
            self.make(gpu, call, usual_time(call));
        }
    }

    /// Goes on as usual until the planner asks for `wanted`, and returns on which GPU.
    fn run_until_asked_for(&mut self, wanted: Call) -> usize {
        loop {
            match self.next_call() {
                (gpu, call) if call == wanted => return gpu,
                (gpu, call) => self.make(gpu, call, usual_time(call)),
            }
        }
    }

    fn stall(&mut self, call: Call, time: Nanos) {
        let gpu = self.run_until_asked_for(call);
        self.make(gpu, call, time);
    }

    fn slow_down(&mut self, call: Call, time: Nanos, count: u32) {
        for _ in 0..count {
            self.stall(call, time);
        }
    }

    fn count(&self, call: Call, since: Nanos) -> usize {
        self.made.iter().filter(|made| made.call == call && made.began >= since).count()
    }

    fn share_in_driver(&self, since: Nanos) -> f64 {
        let made = self.made.iter().filter(|made| made.began >= since);
        made.map(|made| (made.ended - made.began).seconds()).sum::<f64>() / (self.now - since).seconds()
    }

    /// Whether a rise is read and listed at once, and the cards and the sensors are then read at their usual pace.
    fn is_alert(&mut self) -> bool {
        let since = self.now;
        self.held = self.held + Bytes::mib(2048);
        self.run(Nanos::millis(20));
        let is_listed = self.count(LIST, since) > 0;
        self.run(Nanos::millis(1500));
        is_listed && self.count(Call::Card, since) > 1400 && self.count(Call::Sensors, since) > 0
    }
}

#[test]
fn a_stall_holds_nothing_back() {
    for call in [Call::Card, LIST, Call::Sensors, Call::Energy] {
        for time in [30, 200, 700, 1500, 5000, 20_000].map(Nanos::millis) {
            for before in [Nanos::ZERO, Nanos::secs(2)] {
                let mut machine = Machine::new(1);
                machine.run(before);
                machine.stall(call, time);
                // The first calls of all have used up what was saved, with or without a stall.
                machine.run(if before == Nanos::ZERO { Nanos::millis(50) } else { Nanos::ZERO });
                assert!(machine.is_alert(), "{call:?} for {time}, after {before}");
            }
        }
    }
}

#[test]
fn nor_do_several_in_a_row() {
    for (call, count, milliseconds) in
        [(Call::Card, 8, 15), (Call::Card, 8, 300), (Call::Card, 60, 1500), (LIST, 3, 1500)]
    {
        let mut machine = Machine::new(1);
        machine.run(Nanos::secs(2));
        machine.slow_down(call, Nanos::millis(milliseconds), count);
        assert!(machine.is_alert(), "{count} times {call:?} for {milliseconds} ms");
    }
}

#[test]
fn nor_do_stalls_that_keep_coming() {
    let mut machine = Machine::new(1);
    machine.run(Nanos::secs(2));
    for round in 0..30 {
        machine.stall([Call::Card, LIST][round % 2], Nanos::millis(1500));
        assert!(machine.is_alert(), "stall {round}");
    }
}

#[test]
fn a_driver_that_stays_slow_gets_five_percent() {
    let slow_calls =
        [(Call::Card, 10), (Call::Card, 60), (LIST, 100), (LIST, 1500), (Call::Sensors, 50), (Call::Energy, 50)];
    for (slow, milliseconds) in slow_calls {
        for (gpus, healthy_for) in [(1, 0), (1, 5), (4, 5)] {
            let mut machine = Machine::new(gpus);
            machine.run(Nanos::secs(healthy_for));
            let time = Nanos::millis(milliseconds);
            // Idle hours are quicker to play through at this interval. It still asks for too many slow readings.
            machine.planner.set_interval(Nanos::millis(100));
            // It takes some calls to tell slow from stalled.
            machine.slow_down(slow, time, 16 * gpus);
            let since = machine.now;
            machine.slow_down(slow, time, 30 * gpus);
            let share = machine.share_in_driver(since);
            assert!(share <= 0.05, "{slow:?} takes {time} on {gpus} GPUs: {share}");
        }
    }
}

#[test]
fn a_call_that_was_set_aside_leaves_no_fault_and_hides_no_other_gpu() {
    for call in [Call::Card, LIST, Call::Sensors] {
        let mut machine = Machine::new(2);
        machine.run(Nanos::secs(2));
        let gpu = machine.run_until_asked_for(call);
        let since = machine.now;
        machine.planner.set_aside(gpu, call, since);
        machine.run(Nanos::secs(5));
        let meanwhile = || machine.made.iter().filter(|made| made.began >= since);
        assert!(!meanwhile().any(|made| made.gpu == gpu && made.call == call), "{call:?}");
        assert!(meanwhile().filter(|made| made.gpu != gpu && made.call == Call::Card).count() > 4500, "{call:?}");
        assert_eq!(machine.planner.has_unwatched_gpu(), call == Call::Card);

        let returned_at = machine.now;
        machine.planner.late_call_returned(gpu, call, returned_at, returned_at - since);
        machine.run(Nanos::millis(500));
        assert!(machine.made.iter().any(|made| made.began >= returned_at && made.gpu == gpu && made.call == call));
        assert!(!machine.planner.has_unwatched_gpu());
        assert!(!machine.planner.records.iter().any(|record| matches!(record, Record::Fault(_))));
    }
}

#[test]
fn readings_from_before_a_stall_are_no_baseline() {
    let has_figures =
        |machine: &Machine| machine.planner.snapshot().any(|it| matches!(it, Record::Card { .. } | Record::List(_)));
    let mut machine = Machine::new(1);
    machine.run(Nanos::secs(2));
    assert!(has_figures(&machine));
    machine.planner.forget_readings_before(machine.now + Nanos::millis(1));
    assert!(!has_figures(&machine));

    machine.planner.records.clear();
    machine.run(Nanos::millis(500));
    assert!(machine.planner.records.iter().any(|record| matches!(record, Record::Card { .. })));
    assert!(machine.planner.records.iter().any(|record| matches!(record, Record::List(_))));
}

#[test]
fn a_costly_energy_counter_is_read_at_both_ends_and_leaves_the_sensors_their_pace() {
    for gpus in [1, 8] {
        let mut machine = Machine::new(gpus);
        machine.run(Nanos::secs(3));
        let gpus = gpus as usize;
        assert_eq!(machine.count(Call::Energy, Nanos::ZERO), gpus);
        assert!(machine.count(Call::Sensors, Nanos::ZERO) >= 11 * gpus);

        while !machine.planner.is_idle() {
            if let Step::Call(gpu, call) = machine.planner.next(machine.now) {
                machine.make(gpu, call, usual_time(call));
            }
        }
        let stop = machine.now;
        machine.planner.begin_sync(SyncPoint::Eager, stop);
        machine.run(Nanos::millis(200));
        assert_eq!(machine.count(Call::Energy, stop), gpus);
    }
}
