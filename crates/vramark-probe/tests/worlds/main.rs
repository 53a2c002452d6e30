//! Seeded worlds with a known truth, measured by the real planner and analysis on a made-up clock.
//!
//! `SEED=7 cargo test -p vramark-probe --test worlds one_world -- --ignored --nocapture` shows one in full.

mod blocks;
mod generate;
mod judge;
mod measure;
mod system;
mod thinning;
mod world;

use std::collections::{BTreeMap, BTreeSet};

use vramark_core::recording::Kind;
use vramark_core::{Bytes, Nanos, Verdict};

use self::generate::{Habit, Maker, START, any_world};
use self::judge::{Exception, Finding};
use self::measure::measure;
use self::world::{Lists, NEVER, World};

/// The counts are of the worlds whose peak is known and not 0.
#[derive(Default)]
struct Tally {
    worlds: u32,
    exact: u32,
    /// Each has two budgets: a fifth below the truth, and a fifth above.
    decided: u32,
}

#[derive(Default)]
struct Survey {
    /// Runs are counted apart from blocks and watched trees, which have less to go by.
    tallies: BTreeMap<(Lists, bool), Tally>,
    /// The worlds that needed each.
    exceptions: BTreeMap<Exception, BTreeSet<u64>>,
    wrong: Vec<String>,
}

fn survey(worlds: u64) -> Survey {
    let mut survey = Survey::default();
    for seed in 0..worlds {
        let world = any_world(seed);
        let measured = measure(&world);
        for finding in judge::findings(&world, &measured) {
            match finding {
                Finding::Excused(exception) => drop(survey.exceptions.entry(exception).or_default().insert(seed)),
                Finding::Wrong(what) => {
                    survey.wrong.push(format!("seed {seed} ({:?}, {:?}): {what}", world.kind, world.lists))
                }
            }
        }
        let truth = (0..world.gpus).map(|gpu| world.peak(gpu, world.start, world.stop)).max().unwrap();
        // A run with a budget would have waited for the driver.
        let could_have_a_budget = world.driver_ready <= world.start;
        if truth > Bytes::ZERO && could_have_a_budget && !judge::has_survivor_with_cuda(&world, &measured) {
            let tally = survey.tallies.entry((world.lists, world.kind == Kind::Run)).or_default();
            tally.worlds += 1;
            tally.exact += u32::from(measured.summary.peak_bytes == Some(truth));
            tally.decided += u32::from(judge::verdict(&measured, truth.times(0.8)) == Verdict::Fail);
            tally.decided += u32::from(judge::verdict(&measured, truth.times(1.2)) == Verdict::Pass);
        }
    }
    survey
}

#[test]
#[cfg_attr(windows, ignore = "it is the same everywhere, and slow in the unoptimised build")]
fn the_truth_lies_between_the_bounds() {
    let survey = survey(2000);
    assert!(survey.wrong.is_empty(), "{:#?}", survey.wrong);
    // Neither the exceptions nor doubt may become a way out.
    for (exception, seeds) in &survey.exceptions {
        assert!(*exception == Exception::Growth || seeds.len() <= 15, "{exception:?}: {seeds:?}");
    }
    for (lists, least_share) in [(Lists::Local, 0.8), (Lists::Threads, 0.8), (Lists::Host, 0.7)] {
        let Tally { worlds, decided, .. } = survey.tallies[&(lists, true)];
        assert!(f64::from(decided) >= least_share * f64::from(2 * worlds), "{lists:?}: {decided} of twice {worlds}");
    }
}

/// `make bench` reads its lines.
#[test]
#[ignore = "it takes minutes"]
fn many_worlds() {
    let worlds = std::env::var("WORLDS").map_or(100_000, |count| count.parse().unwrap());
    let Survey { tallies, exceptions, wrong } = survey(worlds);
    for ((lists, are_runs), Tally { worlds, exact, decided }) in tallies {
        println!("lists {lists:?} {are_runs} {worlds} {exact} {decided}");
    }
    for (exception, seeds) in exceptions {
        println!("exception {exception:?} {} {:?}", seeds.len(), seeds.iter().take(5).collect::<Vec<_>>());
    }
    for what in wrong {
        println!("wrong {what}");
    }
}

#[test]
#[ignore = "it is for looking at"]
fn one_world() {
    let world = any_world(std::env::var("SEED").unwrap().parse().unwrap());
    let measured = measure(&world);
    println!("{world:?}");
    for record in &measured.records {
        println!("{}", serde_json::to_string(record).unwrap());
    }
    println!("{}", serde_json::to_string(&measured.summary).unwrap());
}

/// In 200 worlds of each kind of list, both bounds are the truth.
fn assert_exact(lists: &[Lists], fill: impl Fn(&mut Maker)) {
    let mut inexact = Vec::new();
    for (seed, &lists) in (0..200).flat_map(|seed| lists.iter().map(move |lists| (seed, lists))) {
        let mut maker = Maker::new(seed);
        maker.world.lists = lists;
        maker.world.list_cost = maker.pick(&[20, 500, 4500].map(Nanos::micros));
        maker.pick_lingering();
        fill(&mut maker);
        let World { start, stop, .. } = maker.world;
        let truth = Some(maker.world.peak(0, start, stop));
        let summary = measure(&maker.world).summary;
        if [summary.peak_bytes, summary.peak_at_most_bytes] != [truth; 2] {
            inexact.push(format!("seed {seed}, {lists:?}: {truth:?} {:?}", summary.gpus[0].peak()));
        }
    }
    assert!(inexact.is_empty(), "{} {inexact:#?}", inexact.len());
}

fn add_lone_program(maker: &mut Maker, habit: Habit) {
    let life = START + Nanos::millis(1)..maker.world.stop;
    let steps = &mut maker.add_worker(0, life.clone(), habit).holdings[0].steps;
    // Its last level lasts long enough for a list.
    steps.retain(|&(t, bytes)| t + Nanos::millis(20) < life.end || bytes == Bytes::ZERO);
}

#[test]
fn a_lone_program_is_exact() {
    assert_exact(&[Lists::Local, Lists::Threads, Lists::Host, Lists::Sandbox], |maker| {
        let habit = maker.any_habit();
        add_lone_program(maker, habit);
    });
}

#[test]
fn a_lone_block_is_exact() {
    assert_exact(&[Lists::Local, Lists::Threads, Lists::Host], |maker| {
        maker.world.kind = Kind::Block;
        let habit = maker.pick(&[Habit::Steady, Habit::Grows, Habit::Spikes]);
        maker.add_worker(0, START - Nanos::secs(1)..NEVER, habit);
    });
}

#[test]
fn a_program_beside_a_steady_or_growing_neighbour_is_exact() {
    assert_exact(&[Lists::Local, Lists::Host], |maker| {
        add_lone_program(maker, Habit::Steady);
        let habit = maker.pick(&[Habit::Steady, Habit::Grows]);
        maker.add_neighbour(0, Nanos::secs(15)..NEVER, habit);
    });
}
