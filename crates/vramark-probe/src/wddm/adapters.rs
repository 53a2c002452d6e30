//! Makes sense of one collection of the counters: which adapter is a GPU's, and what each process holds on it.

use std::collections::{BTreeMap, BTreeSet};

use vramark_core::Bytes;
use vramark_core::recording::WddmCounters;

use crate::gpu::{Listed, PciAddress, Processes};
use crate::os::gpu_counters::{Collection, Instance, Luid};

#[derive(Clone, Copy, Default)]
struct Usage {
    dedicated: Option<Bytes>,
    shared: Option<Bytes>,
}

impl Usage {
    /// Without the figures that cannot be true of a card of this size.
    fn if_possible(self, total: Bytes) -> Self {
        Self {
            dedicated: self.dedicated.filter(|&bytes| bytes <= total),
            shared: self.shared.filter(|bytes| i64::try_from(bytes.0).is_ok()),
        }
    }
}

#[derive(Default)]
struct Adapter {
    whole: Usage,
    processes: BTreeMap<u32, Usage>,
    /// Linked cards are one adapter, with a number for each.
    cards: BTreeSet<u32>,
}

impl Adapter {
    /// Many processes open an adapter and take nothing, so zero is no evidence of a size.
    fn holding(&self, pid: u32) -> Option<Usage> {
        self.processes.get(&pid).copied().filter(|usage| usage.dedicated.max(usage.shared) > Some(Bytes::ZERO))
    }

    fn has_all_of(&self, listed: &[Listed]) -> bool {
        !listed.is_empty() && listed.iter().all(|process| self.holding(process.pid).is_some())
    }
}

/// What is in a name like `pid_17408_luid_0x00000000_0x0000F3A8_phys_0`. That of a whole adapter has no PID.
#[derive(Debug, PartialEq)]
struct InstanceName {
    pid: Option<u32>,
    luid: Luid,
    card: u32,
}

fn parse_name(name: &str) -> Option<InstanceName> {
    let name = name.to_ascii_lowercase();
    let words: Vec<&str> = name.split('_').collect();
    let (pid, rest) = match words.as_slice() {
        ["pid", pid, rest @ ..] => (Some(pid.parse().ok()?), rest),
        rest => (None, rest),
    };
    let ["luid", high, low, "phys", card] = rest else { return None };
    let half = |half: &str| u32::from_str_radix(half.strip_prefix("0x")?, 16).ok();
    Some(InstanceName { pid, luid: Luid { high: half(high)?, low: half(low)? }, card: card.parse().ok()? })
}

#[derive(Default)]
pub struct Adapters(BTreeMap<Luid, Adapter>);

impl Adapters {
    pub fn parse(collection: &Collection) -> Self {
        let mut adapters = Self::default();
        for instance in &collection.dedicated {
            adapters.add(instance, |usage| &mut usage.dedicated);
        }
        for instance in &collection.shared {
            adapters.add(instance, |usage| &mut usage.shared);
        }
        adapters
    }

    fn add(&mut self, instance: &Instance, figure_in: fn(&mut Usage) -> &mut Option<Bytes>) {
        let Some(name) = parse_name(&instance.name) else { return };
        let adapter = self.0.entry(name.luid).or_default();
        adapter.cards.insert(name.card);
        let Some(value) = instance.value else { return };
        let figure = figure_in(match name.pid {
            Some(pid) => adapter.processes.entry(pid).or_default(),
            None => &mut adapter.whole,
        });
        // A negative value turns into one that no card can hold.
        *figure = Some(figure.unwrap_or_default() + Bytes(value.cast_unsigned()));
    }

    pub fn has(&self, luid: Luid) -> bool {
        self.0.contains_key(&luid)
    }

    /// The adapter of the GPU at `address`, on which the driver lists `listed`.
    ///
    /// Where addresses do not settle it, only a sole candidate will do: a laptop also has an integrated GPU, and
    /// every machine has the basic render adapter.
    pub fn find(
        &self,
        address: Option<PciAddress>,
        is_only_gpu: bool,
        listed: &[Listed],
        address_of: impl Fn(Luid) -> Option<PciAddress>,
    ) -> Result<Luid, &'static str> {
        let mut at_address = Vec::new();
        let mut maybe_at_address = Vec::new();
        for &luid in self.0.keys() {
            match address.zip(address_of(luid)) {
                Some((ours, its)) if ours == its => at_address.push(luid),
                Some(_) => {}
                None => maybe_at_address.push(luid),
            }
        }
        let is_one_enough = is_only_gpu || !at_address.is_empty();
        let mut candidates = if at_address.is_empty() { maybe_at_address } else { at_address };
        if candidates.is_empty() {
            return Err("they do not have this GPU");
        }
        if candidates.len() > 1 || !is_one_enough {
            candidates.retain(|luid| self.0[luid].has_all_of(listed));
        }
        match candidates[..] {
            [luid] if self.0[&luid].cards.len() > 1 && !is_only_gpu => Err("they show linked cards as one adapter"),
            [luid] => Ok(luid),
            _ => Err("it is not clear which of their adapters is this GPU"),
        }
    }

    /// The driver's list with sizes, and the processes that it lacks. `total` is the card's size.
    pub fn fill(&self, luid: Luid, listed: &[Listed], total: Bytes) -> Processes {
        let Some(adapter) = self.0.get(&luid) else { return Processes::from(listed.to_vec()) };
        let with_size = |pid| {
            let usage = adapter.holding(pid).unwrap_or_default().if_possible(total);
            Listed { pid, bytes: usage.dedicated, shared: usage.shared }
        };
        let holders = || adapter.processes.keys().copied().filter(|&pid| pid != 0 && adapter.holding(pid).is_some());
        let is_unlisted = |&pid: &u32| listed.iter().all(|process| process.pid != pid);
        let impossible = holders().filter(|pid| adapter.processes[pid].dedicated > Some(total)).collect();
        let Usage { dedicated, shared } = adapter.whole.if_possible(total);
        Processes {
            listed: listed.iter().map(|process| with_size(process.pid)).collect(),
            only_counted: holders().filter(is_unlisted).map(with_size).collect(),
            counters: Some(WddmCounters { dedicated, shared, impossible, failure: None }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CARD: Bytes = Bytes(8000);
    const HERE: PciAddress = PciAddress { bus: 1, device: 0 };

    /// Each row is a PID or 0 for the whole adapter, a LUID, a card, and the dedicated and shared values.
    fn adapters(rows: &[(u32, u32, u32, i64, i64)]) -> Adapters {
        let mut collection = Collection::default();
        for &(pid, luid, card, dedicated, shared) in rows {
            let name = format!("luid_0x00000000_0x{luid:08X}_phys_{card}");
            let name = if pid == 0 { name } else { format!("pid_{pid}_{name}") };
            collection.shared.push(Instance { name: name.to_lowercase(), value: Some(shared) });
            collection.dedicated.push(Instance { name, value: Some(dedicated) });
        }
        Adapters::parse(&collection)
    }

    fn luid(low: u32) -> Luid {
        Luid { high: 0, low }
    }

    fn entry(pid: u32, bytes: Option<u64>, shared: Option<u64>) -> Listed {
        Listed { pid, bytes: bytes.map(Bytes), shared: shared.map(Bytes) }
    }

    fn sizeless(pids: &[u32]) -> Vec<Listed> {
        pids.iter().map(|&pid| entry(pid, None, None)).collect()
    }

    #[test]
    fn names_are_read_in_any_case() {
        assert_eq!(
            parse_name("pid_17408_luid_0x00000001_0x0000F3A8_phys_0"),
            Some(InstanceName { pid: Some(17408), luid: Luid { high: 1, low: 0xf3a8 }, card: 0 })
        );
        assert_eq!(
            parse_name("LUID_0X00000000_0x0000f3a8_PHYS_2"),
            Some(InstanceName { pid: None, luid: luid(0xf3a8), card: 2 })
        );
        for name in ["", "_Total", "pid_x_luid_0x0_0x1_phys_0", "luid_0x0_0x1", "luid_0x0_0x1_phys_0_part_0"] {
            assert_eq!(parse_name(name), None, "{name}");
        }
    }

    #[test]
    fn a_list_gains_sizes_and_the_processes_that_it_lacks() {
        let rows = [(0, 10, 0, 900, 90), (1, 10, 0, 500, 50), (1, 10, 1, 100, 0), (1, 11, 0, 7, 7), (2, 10, 0, 30, 0)];
        let found = adapters(&[&rows[..], &[(3, 10, 0, 0, 0)]].concat()).fill(luid(10), &sizeless(&[1, 4]), CARD);
        assert_eq!(found.listed, [entry(1, Some(600), Some(50)), entry(4, None, None)]);
        assert_eq!(found.only_counted, [entry(2, Some(30), Some(0))]);
        let whole = WddmCounters { dedicated: Some(Bytes(900)), shared: Some(Bytes(90)), ..WddmCounters::default() };
        assert_eq!(found.counters, Some(whole));
    }

    #[test]
    fn impossible_values_are_unknown() {
        let rows = [(0, 1, 0, 9000, 0), (1, 1, 0, 8001, 9000), (2, 1, 0, -1, -1), (3, 1, 0, 8000, 0)];
        let found = adapters(&rows).fill(luid(1), &sizeless(&[1, 2, 3]), CARD);
        assert_eq!(found.listed, [entry(1, None, Some(9000)), entry(2, None, None), entry(3, Some(8000), Some(0))]);
        assert_eq!(found.counters.map(|whole| (whole.dedicated, whole.impossible)), Some((None, vec![1, 2])));
    }

    #[test]
    fn an_address_settles_the_adapter() {
        let laptop = adapters(&[(1, 1, 0, 5, 5), (0, 2, 0, 0, 0), (0, 3, 0, 0, 0)]);
        let address_of =
            |Luid { low, .. }| [None, Some(PciAddress { bus: 0, device: 2 }), Some(HERE), None][low as usize];
        assert_eq!(laptop.find(Some(HERE), false, &sizeless(&[1]), address_of), Ok(luid(2)));
        assert!(adapters(&[(1, 1, 0, 5, 5)]).find(Some(HERE), true, &sizeless(&[1]), address_of).is_err());
    }

    #[test]
    fn without_addresses_only_a_sole_candidate_is_taken() {
        let find =
            |rows: &[_], only, pids: &[u32]| adapters(rows).find(Some(HERE), only, &sizeless(pids), |_| None).ok();
        assert_eq!(find(&[(0, 1, 0, 0, 0)], true, &[]), Some(luid(1)));
        assert_eq!(find(&[(0, 1, 0, 0, 0)], false, &[]), None);
        let laptop = [(7, 1, 0, 0, 0), (8, 1, 0, 0, 9), (7, 2, 0, 300, 0), (8, 2, 0, 300, 0), (0, 3, 0, 0, 0)];
        assert_eq!(find(&laptop, true, &[]), None);
        assert_eq!(find(&laptop, true, &[8]), None);
        assert_eq!(find(&laptop, true, &[7, 8]), Some(luid(2)));
    }

    #[test]
    fn linked_cards_are_not_taken_for_one_of_them() {
        let linked = adapters(&[(1, 1, 0, 5, 0), (1, 1, 1, 5, 0)]);
        assert!(linked.find(Some(HERE), false, &sizeless(&[1]), |_| Some(HERE)).is_err());
    }
}
