//! Holds a measurement to the truth. The exceptions here are all that there are, and docs/accuracy.md has each.

use vramark_core::analysis::LINGERING;
use vramark_core::recording::{Kind, Record};
use vramark_core::summary::Gpu;
use vramark_core::verdict::{Evidence, budget};
use vramark_core::{Bytes, Nanos, Verdict};

use crate::measure::{Answers, Measured};
use crate::world::{DRIVER, Lists, NEVER, Process, World};

const TEARDOWN: Nanos = Nanos::millis(250);
/// How closely a member's end and a list are dated.
const LOOKS_APART: Nanos = Nanos::millis(60);

/// Why a bound may be wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exception {
    /// The lists hide sizes or neighbours, or never named anybody. The peak is then growth, and a warning says so.
    Growth,
    /// A member with a sign of use has no context at its end, and another process with an unmatched PID leaves as a
    /// member ends. If no member is in any list, it is enough that the other is there.
    StandIn,
    /// The host's number for one process is the local number of one that has CUDA loaded, or has just ended.
    SameNumber,
    /// A block has had no time for a list at its start or stop, and a neighbour has come or moved since the last one.
    BlockEdge,
    /// A visitor that no list shows comes or leaves between the same two readings as the program frees memory.
    SameMoment,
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
            } else if has_visitor_that_moves_with_the_program(world, number, answers) {
                Some(Exception::SameMoment)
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
    let theirs = |t| world.card(gpu, t) - world.program(gpu, t);
    let has_changed_unlisted = |t: Nanos| {
        let last_list = lists.iter().rfind(|&&at| at <= t);
        last_list.map_or(DRIVER, |&at| theirs(at)) != theirs(t)
    };
    let has_list_after = |t: Nanos| lists.last() > Some(&t);
    let at_start = has_changed_unlisted(measured.started);
    let at_stop = readings.last().is_some_and(|&t| has_changed_unlisted(t) && !has_list_after(t));
    world.kind == Kind::Block && (at_start || at_stop)
}

fn has_visitor_that_moves_with_the_program(world: &World, gpu: usize, answers: &Answers) -> bool {
    let is_there = |neighbour: &Process, t| neighbour.holds(gpu, t) > Bytes::ZERO;
    let is_shown = |neighbour: &Process| {
        world.lists != Lists::OwnContainer && answers.lists.iter().any(|&t| is_there(neighbour, t))
    };
    world.neighbours().filter(|neighbour| !is_shown(neighbour)).any(|visitor| {
        answers.readings.windows(2).any(|pair| {
            let comes_or_leaves = is_there(visitor, pair[0]) != is_there(visitor, pair[1]);
            comes_or_leaves && world.program(gpu, pair[1]) < world.program(gpu, pair[0])
        })
    })
}

fn mistaken_identity(world: &World, measured: &Measured) -> Option<Exception> {
    if world.lists == Lists::Host
        && world.processes.iter().any(|process| has_the_number_of_another(world, measured, process))
    {
        return Some(Exception::SameNumber);
    }
    has_stand_in(world, measured).then_some(Exception::StandIn)
}

fn has_the_number_of_another(world: &World, measured: &Measured, process: &Process) -> bool {
    // Nobody can look into a process that has ended.
    let first_listed = stay(process, measured).map_or(Nanos::ZERO, |stay| stay.first + world.list_cost);
    let may_have_cuda = |member: &Process| member.loads_cuda.min(member.ends) <= first_listed;
    let is_members = world.members().any(|member| member.pid == process.alias && may_have_cuda(member));
    !process.holdings.is_empty() && (is_members || world.bystanders.contains(&(process.alias, true)))
}

/// The first and the last list that have a process, and the one after those.
struct Stay {
    first: Nanos,
    last: Nanos,
    gone_by: Option<Nanos>,
}

fn stay(process: &Process, measured: &Measured) -> Option<Stay> {
    process.holdings.iter().find_map(|holding| {
        let lists = measured.answers[holding.gpu].lists.iter().copied();
        let is_listed = |&t: &Nanos| process.holds(holding.gpu, t) > Bytes::ZERO;
        let first = lists.clone().find(is_listed)?;
        let last = lists.clone().rfind(is_listed)?;
        Some(Stay { first, last, gone_by: lists.into_iter().find(|&t| t > last) })
    })
}

fn has_stand_in(world: &World, measured: &Measured) -> bool {
    let is_in_view = |process: &&Process| process.is_member && process.ends > measured.started;
    let gives_a_sign = |member: &&Process| match world.shows_contexts {
        true => !member.holdings.is_empty(),
        false => member.loads_cuda < NEVER && !member.is_fork,
    };
    let with_cuda = || world.processes.iter().filter(is_in_view).filter(gives_a_sign);
    let is_listed_to_its_end =
        |member: &Process| stay(member, measured).is_some() && member.has_context(member.ends - Nanos(1));
    if with_cuda().all(is_listed_to_its_end) {
        return false;
    }
    let is_unlisted = |member: &Process| stay(member, measured).is_none_or(|stay| stay.last < measured.began);
    let is_none_listed = world.processes.iter().filter(is_in_view).all(is_unlisted);
    world.processes.iter().filter(|process| !is_in_view(process)).any(|outsider| {
        let Some(Stay { first, last, gone_by }) = stay(outsider, measured) else { return false };
        let identified_at = first + world.list_cost;
        let is_unmatched = world.lists == Lists::Host
            || !outsider.is_alive(identified_at)
            || (world.lists == Lists::Threads && outsider.thread_ends < NEVER);
        let leaves_with = |member: &Process| {
            let is_late_enough = gone_by.is_some_and(|t| t + TEARDOWN + LOOKS_APART >= member.ends);
            is_late_enough && last <= member.ends + LINGERING + LOOKS_APART
        };
        let passes_for =
            |member: &Process| member.loads_cuda <= identified_at && (leaves_with(member) || is_none_listed);
        is_unmatched && with_cuda().any(passes_for)
    })
}

/// How far the neighbours are, at `t`, below what the lists on either side show, if nothing gives that away.
fn hidden_dip(world: &World, gpu: usize, answers: &Answers, t: Nanos) -> Bytes {
    let before = answers.lists.iter().copied().rfind(|&at| at <= t);
    let after = answers.lists.iter().copied().find(|&at| at > t);
    let in_both = |neighbour: &Process| before.into_iter().chain(after).map(|at| neighbour.holds(gpu, at)).min();
    let listed: Bytes = world.neighbours().filter_map(in_both).sum();
    let theirs = |t| world.card(gpu, t) - DRIVER - world.program(gpu, t);

    let mut stretch = Vec::from_iter(before);
    stretch.extend(answers.readings.iter().filter(|&&at| Some(at) > before && after.is_none_or(|after| at < after)));
    stretch.extend(after);
    let is_plain_to_see = stretch.iter().any(|&at| world.card(gpu, at) < DRIVER + listed);
    let falls_as_ours_rises =
        |pair: &[Nanos]| theirs(pair[1]) < theirs(pair[0]) && world.program(gpu, pair[1]) > world.program(gpu, pair[0]);
    if is_plain_to_see && !stretch.windows(2).any(falls_as_ours_rises) {
        return Bytes::ZERO;
    }
    listed - world.neighbours().map(|neighbour| neighbour.holds(gpu, t)).sum()
}
