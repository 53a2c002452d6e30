//! Which result, GPU and phase after a change stands for which before it.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};

use serde_json::Value;

use crate::summary::{Benchmark, Gpu, Phase, Summary, flatten};

/// Something before a change, and after it.
#[derive(Clone, Copy, Default)]
pub struct Pair<T> {
    pub before: T,
    pub after: T,
}

impl<T> Pair<T> {
    pub fn map<U>(self, of_each: impl Fn(T) -> U) -> Pair<U> {
        Pair { before: of_each(self.before), after: of_each(self.after) }
    }
}

/// What tells one of several results from the others.
#[derive(PartialEq, Eq, Hash)]
struct Key<'a> {
    name: Option<&'a str>,
    device_and_batch: Option<(Option<&'a str>, u64)>,
    swept_values: Vec<Option<&'a Value>>,
    rank: Option<u32>,
    worker_ranks: &'a [u32],
}

impl<'a> Key<'a> {
    fn of(summary: &'a Summary, by_name: bool, swept: &BTreeSet<&str>) -> Self {
        let value = |&name: &&str| summary.benchmark.as_ref()?.parameters.get(name);
        Self {
            name: if by_name { summary.name.as_deref() } else { None },
            device_and_batch: summary.benchmark.as_ref().map(|bench| (bench.device.as_deref(), bench.batch)),
            swept_values: swept.iter().map(value).collect(),
            rank: summary.rank,
            worker_ranks: &summary.worker_ranks,
        }
    }
}

/// For each result before, the position of its partner among those after.
pub fn partners(before: &[&Summary], after: &[&Summary]) -> Vec<Option<usize>> {
    if before.len() == 1 && after.len() == 1 {
        return vec![Some(0)];
    }
    let swept = &swept_names(before) | &swept_names(after);
    // With one model or command on each side, the change may be that of the model or the command.
    let by_name = !(has_one_subject(before, &swept) && has_one_subject(after, &swept));
    let mut unpaired: HashMap<Key, VecDeque<usize>> = HashMap::new();
    for (position, summary) in after.iter().enumerate() {
        unpaired.entry(Key::of(summary, by_name, &swept)).or_default().push_back(position);
    }
    before.iter().map(|summary| unpaired.get_mut(&Key::of(summary, by_name, &swept))?.pop_front()).collect()
}

/// A command's name has its values filled in, so there it shows by no two rows having the same settings.
fn has_one_subject(all: &[&Summary], swept: &BTreeSet<&str>) -> bool {
    let is_command = |summary: &&Summary| summary.benchmark.as_ref().is_some_and(Benchmark::is_command);
    let settings: HashSet<Key> = all.iter().map(|summary| Key::of(summary, false, swept)).collect();
    all.iter().all(|summary| summary.name == all[0].name) || (all.iter().all(is_command) && settings.len() == all.len())
}

/// The parameters that take several values. One that is the same in all rows may be what was changed.
fn swept_names<'a>(results: &[&'a Summary]) -> BTreeSet<&'a str> {
    let mut first_values = HashMap::new();
    let mut swept = BTreeSet::new();
    for (name, value) in results.iter().flat_map(|summary| &summary.benchmark).flat_map(|bench| &bench.parameters) {
        if *first_values.entry(name).or_insert(value) != value {
            swept.insert(name.as_str());
        }
    }
    swept
}

/// The positions of each GPU of either result. On another machine, the GPUs that were used pair up in their order.
pub fn gpu_partners(results: Pair<&Summary>) -> Vec<Pair<Option<usize>>> {
    let Pair { before, after } = results;
    let is_same = |one: &Gpu, other: &Gpu| match (&one.uuid, &other.uuid) {
        (Some(one), Some(other)) => one == other,
        _ => before.host == after.host && one.label() == other.label(),
    };
    let mut partners: Vec<Option<usize>> =
        before.gpus.iter().map(|gpu| after.gpus.iter().position(|later| is_same(gpu, later))).collect();
    if partners.iter().all(Option::is_none) {
        let in_order = results.map(|summary| {
            let mut positions: Vec<usize> = (0..summary.gpus.len()).collect();
            positions.sort_by_key(|&position| !summary.gpus[position].was_used());
            positions
        });
        for (earlier, later) in in_order.before.into_iter().zip(in_order.after) {
            partners[earlier] = Some(later);
        }
    }
    let new = (0..after.gpus.len()).filter(|&later| !partners.contains(&Some(later)));
    let known = partners.iter().enumerate().map(|(earlier, &later)| Pair { before: Some(earlier), after: later });
    known.chain(new.map(|later| Pair { before: None, after: Some(later) })).collect()
}

/// Each phase of either result, under its full name. Those that are new come last.
pub fn phases(results: Pair<&Summary>) -> Vec<(String, Pair<Option<&Phase>>)> {
    let full_name = |path: &[&str], phase: &Phase| match phase.rank {
        Some(rank) => format!("{} (rank {rank})", path.join("/")),
        None => path.join("/"),
    };
    let mut pairs = Vec::new();
    let mut positions = HashMap::new();
    for (path, phase) in flatten(&results.before.phases) {
        pairs.push((full_name(&path, phase), Pair { before: Some(phase), after: None }));
        positions.insert((phase.rank, path), pairs.len() - 1);
    }
    for (path, phase) in flatten(&results.after.phases) {
        let name = full_name(&path, phase);
        match positions.get(&(phase.rank, path)) {
            Some(&position) => pairs[position].1.after = Some(phase),
            None => pairs.push((name, Pair { before: None, after: Some(phase) })),
        }
    }
    pairs
}
