//! Whose the host's PIDs are, by what is known of the tree's members.

use vramark_core::Nanos;
use vramark_core::recording::{Context, Entry, Exit, Kind, Newcomer, Owner, Record, Stop, Survivor};
use vramark_core::summary::Summary;

use crate::script::*;

const PARENT: u32 = 10;
const WORKER: u32 = 11;

fn host(pid: u32, size: u64) -> Entry {
    entry(pid, Owner::Foreign, size)
}

impl Script {
    /// A PID is about to be listed, while these members are seen to use a GPU.
    fn comes(self, pid: u32, in_use: &[u32]) -> Self {
        self.wait(50).record(|_| Record::Newcomer(Newcomer { pid, in_use: in_use.to_vec(), ..Newcomer::default() }))
    }

    fn ends(self, pid: u32) -> Self {
        self.record(|t| Record::Exit(Exit { pid, alive_at: t - Nanos::millis(1), dead_at: t }))
    }

    /// The program is PID 70, with 1000 MiB.
    fn in_a_container() -> Self {
        Self::run().comes(70, &[PARENT]).holds(&[host(70, 1000)])
    }

    /// The command ends, and after so long only these are listed.
    fn leaves(self, after: u64, left: &[Entry]) -> Script {
        self.ends(PARENT).exit(0).wait(after).holds(left)
    }
}

fn peak(script: Script) -> (u64, u64) {
    bounds(&script.end().summary().gpus[0])
}

#[test]
fn a_pid_that_leaves_within_ten_seconds_of_a_member_is_that_member() {
    let after = |milliseconds| peak(Script::in_a_container().leaves(milliseconds, &[]));
    assert_eq!([0, 9900, 10_100].map(after), [(1000, 1000), (1000, 1000), (0, 1000)]);
}

#[test]
fn waiting_alone_does_not_rule_a_pid_out() {
    let lingering = Script::in_a_container().leaves(60_000, &[host(70, 1000)]);
    assert_eq!(peak(lingering), (0, 1000));
}

#[test]
fn a_sole_pid_that_left_early_is_the_program_if_every_gpu_was_watched() {
    let early = Script::in_a_container().holds(&[]).wait(1000).leaves(0, &[]);
    assert_eq!(peak(early.clone()), (1000, 1000));
    assert_eq!(peak(early.with(|header| header.some_gpus_only = true)), (0, 1000));
}

#[test]
fn a_late_departure_rules_no_other_pid_out() {
    let both = Script::in_a_container().comes(71, &[PARENT]).holds(&[host(70, 1000), host(71, 8000)]);
    let reset = both.holds(&[host(70, 1000)]).wait(1000);
    assert_eq!(peak(reset.leaves(2000, &[])), (1000, 9000));
}

#[test]
fn nor_is_it_a_tie_where_the_driver_was_prompt() {
    let worker = Script::run().comes(70, &[PARENT, WORKER]).holds(&[host(70, 1000)]);
    let both = worker.comes(71, &[PARENT, WORKER]).holds(&[host(70, 1000), host(71, 8000)]);
    let ended = both.ends(WORKER).holds(&[host(71, 8000)]).wait(20);
    assert_eq!(peak(ended.leaves(3000, &[])), (1000, 9000));
}

#[test]
fn a_pid_that_stays_is_a_neighbour_once_the_member_is_known_to_be_another() {
    let both = || Script::in_a_container().comes(71, &[PARENT]).holds(&[host(70, 1000), host(71, 8000)]);
    let stays = || both().leaves(0, &[host(71, 8000)]);
    assert_eq!(peak(stays()), (1000, 8000));
    assert_eq!(peak(stays().wait(10_100)), (1000, 1000));
    assert_eq!(peak(stays().wait(100).holds(&[host(71, 8002)])), (1000, 1000));
}

#[test]
fn a_visitor_is_ruled_out_unless_it_came_first_or_another_member_could_be_it() {
    let visit = |script: Script, members: &[u32]| {
        script.comes(71, members).holds(&[host(70, 1000), host(71, 8000)]).holds(&[host(70, 1000)]).wait(1000)
    };
    assert_eq!(peak(visit(Script::in_a_container(), &[PARENT]).leaves(0, &[])), (1000, 1000));
    assert_eq!(peak(visit(Script::in_a_container(), &[PARENT, WORKER]).ends(WORKER).leaves(0, &[])), (1000, 9000));

    let first = Script::run().comes(71, &[PARENT]).holds(&[host(71, 8000)]).comes(70, &[PARENT]);
    let both = first.holds(&[host(70, 1000), host(71, 8000)]).holds(&[host(70, 1000)]).wait(1000);
    assert_eq!(peak(both.leaves(0, &[])), (1000, 8000));
}

#[test]
fn a_member_that_ended_unseen_could_be_a_pid_that_left_soon() {
    let unseen = Newcomer { pid: 71, any_ended: true, ..Newcomer::default() };
    let both = Script::in_a_container().record(|_| Record::Newcomer(unseen)).holds(&[host(70, 1000), host(71, 8000)]);
    let stays = |milliseconds| peak(both.clone().wait(milliseconds).holds(&[host(70, 1000)]).leaves(0, &[]));
    assert_eq!([500, 11_000].map(stays), [(1000, 9000), (1000, 1000)]);
}

#[test]
fn a_member_can_turn_out_to_use_a_gpu_after_it_was_listed() {
    let possible = Newcomer { pid: 70, possible: vec![PARENT], ..Newcomer::default() };
    let listed = Script::run().record(|_| Record::Newcomer(possible)).holds(&[host(70, 1000)]);
    assert_eq!(peak(listed.clone().leaves(0, &[])), (0, 1000));
    assert_eq!(peak(listed.comes(70, &[PARENT]).leaves(0, &[])), (1000, 1000));
}

#[test]
fn a_dead_workers_memory_is_not_added_to_the_next_ones() {
    let worker = |pid, size| entry(pid, Owner::Tree, size);
    let first = Script::run().holds(&[worker(WORKER, 3000)]).ends(WORKER);
    let summary = first.holds(&[worker(WORKER, 3000), worker(PARENT, 2000)]).succeeds();
    assert_eq!(bounds(&summary.gpus[0]), (3000, 5000));
}

#[test]
fn a_block_is_one_of_the_pids_that_were_listed_while_it_had_a_context() {
    let possible = |pid| move |_| Record::Newcomer(Newcomer { pid, possible: vec![PARENT], ..Newcomer::default() });
    let block = |among: &[u32]| {
        let listed = Script::new(Kind::Block).record(possible(70)).record(possible(71));
        let mut stopped = listed.holds(&[host(70, 3000), host(71, 5000)]).start().stop();
        if !among.is_empty() {
            stopped = stopped.record(|_| Record::Context(Context { pid: PARENT, among: among.to_vec() }));
        }
        peak(stopped)
    };
    assert_eq!([block(&[70, 71]), block(&[71]), block(&[])], [(3000, 5000), (5000, 5000), (0, 5000)]);
}

#[test]
fn only_a_survivor_that_may_use_a_gpu_blocks_a_pass() {
    let left = |may_use_gpu| -> Summary {
        let survivor = Survivor { pid: WORKER, name: "sleep".into(), may_use_gpu };
        let stop = |t| Record::Stop(Stop { t, exit_code: Some(0), survivors: Some(vec![WORKER]), ..Stop::default() });
        Script::holding(1000).budget(4000).record(|_| Record::Survivor(survivor)).record(stop).end().summary()
    };
    assert_eq!(codes(&left(true).warnings), ["left_running", "budget_inconclusive"]);
    assert_eq!(codes(&left(false).warnings), ["left_behind"]);
    assert!(left(false).warnings[0].message().contains("sleep (11)"));
}
