//! The leak finding against seeded shapes whose truth is known. `docs/findings.md` has the rates.

mod shapes;

use fastrand::Rng;
use vramark_core::analysis::analyse;
use vramark_core::finding::Leak;
use vramark_core::recording::{Entry, Header, Identity, Kind, Owner, ProcessList, Record, Sensors, Stop};
use vramark_core::{Bytes, Nanos};

use self::shapes::{FAMILIES, Family, Shape, TICKS, spread};

/// What shows that the program is at work.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Evidence {
    /// A framework's cache hides the work, and the card gives no utilisation.
    Floor,
    /// Memory that is taken and given back.
    Spikes,
    Utilisation,
    /// Each tick of work is a call of a phase.
    Phases,
}

const EVIDENCE: [Evidence; 4] = [Evidence::Floor, Evidence::Spikes, Evidence::Utilisation, Evidence::Phases];

fn holds(t: Nanos, mib: f64) -> [Record; 2] {
    let used = Bytes::mib(mib as u64);
    let entry = Entry { pid: 1, bytes: Some(used), shared: None, owner: Owner::Tree };
    let entries = if used > Bytes::ZERO { vec![entry] } else { Vec::new() };
    let list = ProcessList { t, gpu: 0, before: Some(used), after: Some(used), entries, counters: None };
    [Record::Card { t, gpu: 0, used, free: None }, Record::List(list)]
}

fn records(shape: &Shape, evidence: Evidence, rng: &mut Rng) -> Vec<Record> {
    let at = |tick: f64| Nanos::from_seconds(1.0 + shape.seconds * tick / TICKS as f64);
    let working_set = spread(rng, 200.0, 4000.0);
    let mut records = vec![Record::Gpu(Identity { total: Some(Bytes::mib(80_000)), ..Identity::default() })];
    records.extend(holds(Nanos::ZERO, 0.0));
    records.push(Record::Start { t: at(0.0) });
    let mut sensors_due = Nanos::ZERO;
    for (id, (&kept, &is_working)) in (0..).zip(shape.kept.iter().zip(&shape.is_working)) {
        let tick = id as f64;
        records.extend(holds(at(tick), kept));
        match evidence {
            Evidence::Spikes if is_working => {
                records.extend(holds(at(tick + 0.1), kept + working_set * (0.5 + rng.f64())));
                records.extend(holds(at(tick + 0.4), kept));
            }
            Evidence::Utilisation if at(tick) >= sensors_due => {
                sensors_due = at(tick) + Nanos::secs(1);
                let percent = Some(if is_working { rng.u32(40..100) } else { rng.u32(0..4) });
                records.push(Record::Sensors {
                    t: at(tick),
                    gpu: 0,
                    values: Sensors { percent, ..Sensors::default() },
                });
            }
            Evidence::Phases if is_working => {
                records.push(Record::Enter { t: at(tick + 0.1), id, parent: None, name: "step".into(), caller: None });
                records.push(Record::Leave { t: at(tick + 0.9), id, out_of_memory: false, found: None });
            }
            _ => {}
        }
    }
    let t = at(TICKS as f64);
    records.extend(holds(t, 0.0));
    records.push(Record::Stop(Stop { t, exit_code: Some(0), survivors: Some(Vec::new()), ..Stop::default() }));
    records.push(Record::End { t });
    records
}

fn leak_in(shape: &Shape, evidence: Evidence, rng: &mut Rng) -> Option<Leak> {
    let mut recording = (Header::new(Kind::Run, Nanos::millis(1)), records(shape, evidence, rng));
    analyse(&mut recording, None).unwrap().summary.gpus.remove(0).leak
}

fn is_wrong(family: &Family, evidence: Evidence, seed: u64) -> bool {
    let mut rng = Rng::with_seed(seed);
    leak_in(&(family.draw)(&mut rng), evidence, &mut rng).is_some() != family.is_leak
}

fn wrong_seeds(family: &Family, evidence: Evidence, seeds: std::ops::Range<u64>) -> Vec<u64> {
    seeds.filter(|&seed| is_wrong(family, evidence, seed)).collect()
}

#[test]
#[cfg_attr(windows, ignore = "it is the same everywhere, and slow in the unoptimised build")]
fn few_leaks_are_missed_and_few_alarms_are_false() {
    const SEEDS: u64 = 10;
    let mut wrong_in_all = 0;
    for family in FAMILIES {
        let wrong = EVIDENCE.map(|evidence| wrong_seeds(family, evidence, 0..SEEDS));
        assert!(wrong.concat().len() <= 6, "{}: {wrong:?}", family.name);
        wrong_in_all += wrong.concat().len();
    }
    let shapes = FAMILIES.len() * EVIDENCE.len() * SEEDS as usize;
    assert!(wrong_in_all <= shapes * 3 / 100, "{wrong_in_all} of {shapes}");
}

/// `make bench` reads its lines. The rules were worked out on seeds below its own.
#[test]
#[ignore = "it takes a minute"]
fn rates() {
    let first = std::env::var("FIRST_SEED").map_or(1_000_000, |seed| seed.parse().unwrap());
    let count = std::env::var("SEEDS").map_or(500, |count| count.parse().unwrap());
    for family in FAMILIES {
        let kind = if family.is_leak { "missed" } else { "false" };
        let wrong = EVIDENCE.map(|evidence| wrong_seeds(family, evidence, first..first + count));
        let counts = wrong.each_ref().map(|seeds| seeds.len().to_string()).join(" ");
        println!(
            "shapes {kind} {count} {counts} {}: seeds {:?}",
            family.name,
            wrong.each_ref().map(|seeds| seeds.first())
        );
    }
}

#[test]
#[ignore = "it is for looking at"]
fn one_shape() {
    let name = std::env::var("FAMILY").unwrap();
    let mut rng = Rng::with_seed(std::env::var("SEED").unwrap().parse().unwrap());
    let shape = (FAMILIES.iter().find(|family| family.name == name).unwrap().draw)(&mut rng);
    println!("{:.0} s: {:?}", shape.seconds, Vec::from_iter(shape.kept.iter().step_by(10).map(|&mib| mib as u64)));
    for evidence in EVIDENCE {
        println!("{evidence:?}: {:?}", leak_in(&shape, evidence, &mut rng.clone()));
    }
}
