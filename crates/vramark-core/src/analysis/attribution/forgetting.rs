//! Keeps a first pass small in a long run whose processes come and go.

use std::collections::HashSet;

use super::numbering::are_matched;
use super::scan::Scan;
use crate::Nanos;
use crate::recording::Kind;

/// So many of the latest to have left or ended are kept, and twice as many may gather.
const KEPT: usize = 1000;

/// All but the latest, if there are enough for that to be worth while.
fn oldest(mut dated: Vec<(Nanos, u32)>) -> Vec<u32> {
    if dated.len() <= 2 * KEPT {
        return Vec::new();
    }
    dated.sort();
    dated[..dated.len() - KEPT].iter().map(|&(_, pid)| pid).collect()
}

impl Scan {
    /// Forgets processes that are long gone, and no evidence for whose another PID is. Returns whether there were any.
    pub fn forget_departed(&mut self, kind: Kind) -> bool {
        let mut suspects = HashSet::new();
        for listed in self.pids.all.values().filter(|listed| !listed.owner.is_matched()) {
            if let Some(newcomer) = &listed.newcomer {
                suspects.extend(newcomer.in_use.iter().chain(&newcomer.possible).copied());
            }
        }
        let mut departures = Vec::new();
        if are_matched(self, kind, self.end_time()) {
            for (&pid, listed) in &self.pids.all {
                if let Some(left) = listed.left
                    && listed.owner.is_matched()
                    && !suspects.contains(&pid)
                {
                    departures.push((left.by, pid));
                }
            }
        }
        let departed = oldest(departures);
        for pid in &departed {
            let Some(member) = self.pids.all.remove(pid).filter(|listed| listed.is_member()) else { continue };
            for gpu in member.gpus {
                self.gpu(gpu).forgotten_members += 1;
            }
        }

        let is_needed = |pid: &u32| suspects.contains(pid) || self.pids.all.contains_key(pid);
        let needless = self.exits.values().filter(|exit| !is_needed(&exit.pid));
        let ended = oldest(needless.map(|exit| (exit.dead_at, exit.pid)).collect());
        for pid in &ended {
            self.exits.remove(pid);
        }
        !departed.is_empty() || !ended.is_empty()
    }
}
