//! Holds a measurement to the truth. The exceptions here are all that there are, and docs/accuracy.md has each.

use vramark_core::analysis::LINGERING;
use vramark_core::recording::{Kind, Record};
use vramark_core::summary::Gpu;
use vramark_core::verdict::{Evidence, budget};
use vramark_core::{Bytes, Nanos, Verdict};

use crate::measure::{Answers, Measured};
use crate::world::{DRIVER, Lists, NEVER, Process, World};

const TEARDOWN: Nanos = Nanos::millis(250);

/// Why a bound may be wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exception {
    /// The lists hide sizes or neighbours, or never named anybody. The peak is then growth, and a warning says so.
    Growth,
    /// A member has CUDA loaded but no context, and a neighbour with an unmatched PID behaves just as it would.
    StandIn,
    /// The host's number for one process is the local number of another that has CUDA loaded.
    SameNumber,
    /// A neighbour is there at a block's start or stop, and there has been no time for a list that would show it.
    BlockEdge,
    /// A neighbour gives memory back between two lists and takes it again, and the card does not show that.
    HiddenDip,
}

pub enum Finding {
    Excused(Exception),
    Wrong(String),
}

/// There is nothing to find where the truth lies between the bounds.
pub fn findings(world: &World, measured: &Measured) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (number, gpu) in measured.summary.gpus.iter().enumerate() {
        let Some(peak) = gpu.peak() else { continue };
        let answers = &measured.answers[number];
        let truth = world.peak(number, measured.began, measured.ended);
        if peak.at_least > truth {
            let exception = if is_growth(world, measured, gpu) {
                Some(Exception::Growth)
            } else if has_neighbour_at_an_edge(world, number, measured) {
                Some(Exception::BlockEdge)
            } else {
                mistaken_identity(world, measured)
            };
            let wrong = format!("GPU {number}: the peak is {}, above the true {truth}", peak.at_least);
            findings.push(exception.map_or(Finding::Wrong(wrong), Finding::Excused));
        }
        for pair in answers.readings.windows(2) {
            let level = world.program(number, pair[0]).min(world.program(number, pair[1]));
            if level > peak.at_most {
                let is_hidden = level - hidden_dip(world, number, answers, pair[1]) <= peak.at_most;
                let exception = if is_hidden { Some(Exception::HiddenDip) } else { mistaken_identity(world, measured) };
                let wrong = format!("GPU {number}: {level} at {} is above the bound of {}", pair[1].0, peak.at_most);
                findings.push(exception.map_or(Finding::Wrong(wrong), Finding::Excused));
                if !is_hidden {
                    break;
                }
            }
        }
    }
    if has_survivor_with_cuda(world, measured) && verdict(measured, Bytes(u64::MAX)) == Verdict::Pass {
        findings.push(Finding::Wrong("it passes though a worker lives on".into()));
    }
    findings
}

pub fn verdict(measured: &Measured, budget: Bytes) -> Verdict {
    budget::judge(&Evidence::of(&measured.summary), budget).verdict()
}

/// Then the truth is unknown.
pub fn has_survivor_with_cuda(world: &World, measured: &Measured) -> bool {
    let stop = measured.records.iter().find(|record| matches!(record, Record::Stop(_))).and_then(Record::time).unwrap();
    world.has_root_ended() && world.members().any(|member| member.is_alive(stop) && member.loads_cuda <= stop)
}

fn is_growth(world: &World, measured: &Measured, gpu: &Gpu) -> bool {
    let warns = |code| measured.summary.warnings.iter().any(|warning| warning.code() == code);
    let names_somebody = |record: &Record| match record {
        Record::List(list) => list.gpu == gpu.index as usize && !list.entries.is_empty(),
        _ => false,
    };
    let lists_hide = matches!(world.lists, Lists::Sizeless | Lists::Empty | Lists::Sandbox | Lists::OwnContainer);
    let is_cards_growth = gpu.goes_by_the_card() && warns("device_delta");
    (is_cards_growth && (lists_hide || !measured.records.iter().any(names_somebody)))
        || (world.lists == Lists::Sandbox && warns("whole_sandbox"))
}

fn has_neighbour_at_an_edge(world: &World, gpu: usize, measured: &Measured) -> bool {
    let Answers { readings, lists } = &measured.answers[gpu];
    let is_unlisted = |neighbour: &&Process| lists.iter().all(|&t| neighbour.holds(gpu, t) == Bytes::ZERO);
    let edges = [Some(&measured.began), readings.first(), readings.last()];
    let is_at_an_edge = |neighbour: &Process| edges.iter().flatten().any(|&&t| neighbour.holds(gpu, t) > Bytes::ZERO);
    world.kind == Kind::Block && world.neighbours().filter(is_unlisted).any(is_at_an_edge)
}

fn mistaken_identity(world: &World, measured: &Measured) -> Option<Exception> {
    if world.lists == Lists::Host && world.processes.iter().any(|process| has_the_number_of_another(world, process)) {
        return Some(Exception::SameNumber);
    }
    let has_stand_in = |member| world.neighbours().any(|neighbour| stands_in(world, measured, neighbour, member));
    let are_unmatched = matches!(world.lists, Lists::Host | Lists::Threads | Lists::Local);
    (are_unmatched && world.members().any(has_stand_in)).then_some(Exception::StandIn)
}

fn has_the_number_of_another(world: &World, process: &Process) -> bool {
    let is_members = world.members().any(|member| member.pid == process.alias && member.loads_cuda < NEVER);
    !process.holdings.is_empty() && (is_members || world.bystanders.contains(&(process.alias, true)))
}

fn stands_in(world: &World, measured: &Measured, neighbour: &Process, member: &Process) -> bool {
    let gpu = neighbour.holdings[0].gpu;
    let lists = &measured.answers[gpu].lists;
    let is_listed = |t: &&Nanos| neighbour.holds(gpu, **t) > Bytes::ZERO;
    let (Some(&first), Some(&last)) = (lists.iter().find(is_listed), lists.iter().rfind(is_listed)) else {
        return false;
    };
    let first_known = first + world.list_cost;
    let is_unmatched = match world.lists {
        Lists::Threads => !neighbour.is_alive(first_known) || neighbour.thread_ends < NEVER,
        Lists::Local => !neighbour.is_alive(first_known),
        _ => true,
    };
    if !is_unmatched || member.is_fork || first_known < member.loads_cuda {
        return false;
    }
    let has_context_in_a_list = |member: &Process| {
        let is_listed_on = |gpu: usize| measured.answers[gpu].lists.iter().any(|&t| member.holds(gpu, t) > Bytes::ZERO);
        (0..world.gpus).any(is_listed_on)
    };
    if world.kind == Kind::Attach && !world.members().any(has_context_in_a_list) {
        return true;
    }
    let Some(&gone_by) = lists.iter().find(|&&t| t > last) else { return false };
    let leaves_with_it =
        gone_by + TEARDOWN + Nanos::millis(100) >= member.ends && last <= member.ends + LINGERING + Nanos::secs(1);
    leaves_with_it && !(member.has_context(member.ends - Nanos(1)) && has_context_in_a_list(member))
}

/// How far the neighbours are, at `t`, below what the lists on either side show, if nothing gives that away.
fn hidden_dip(world: &World, gpu: usize, answers: &Answers, t: Nanos) -> Bytes {
    let before = answers.lists.iter().copied().rfind(|&at| at <= t);
    let after = answers.lists.iter().copied().find(|&at| at > t);
    let in_both = |neighbour: &Process| before.into_iter().chain(after).map(|at| neighbour.holds(gpu, at)).min();
    let listed: Bytes = world.neighbours().filter_map(in_both).sum();
    let theirs = |t| world.card(gpu, t) - DRIVER - world.program(gpu, t);

    let mut stretch = Vec::from_iter(before);
    stretch.extend(answers.readings.iter().filter(|&&at| Some(at) > before && at <= t));
    let is_plain_to_see = stretch.iter().any(|&at| world.card(gpu, at) < DRIVER + listed);
    let falls_as_ours_rises =
        |pair: &[Nanos]| theirs(pair[1]) < theirs(pair[0]) && world.program(gpu, pair[1]) > world.program(gpu, pair[0]);
    if is_plain_to_see && !stretch.windows(2).any(falls_as_ours_rises) {
        return Bytes::ZERO;
    }
    listed - world.neighbours().map(|neighbour| neighbour.holds(gpu, t)).sum()
}
