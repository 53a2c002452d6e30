//! The tree's resident memory on the host.

use std::collections::HashMap;

use vramark_core::recording::Record;
use vramark_core::{Bounds, Bytes, Nanos};

use crate::os::{self, Resident};

/// Where the other processes hold less than this beside the largest, their shared pages are not worth finding.
const NEGLIGIBLE_SHARE: f64 = 0.02;
const NEGLIGIBLE_BYTES: Bytes = Bytes::mib(4);

/// The figures of a [`Record::Host`].
#[derive(Clone, Copy)]
pub struct HostSample {
    pub now: Bytes,
    pub peak: Bytes,
    pub at_most: Option<Bytes>,
    pub mapped: Option<Bytes>,
}

impl HostSample {
    fn new(now: Bounds, peak: Bytes, mapped: Option<Bytes>) -> Self {
        Self {
            now: now.at_least,
            peak: peak.max(now.at_least),
            at_most: (!now.is_exact()).then_some(now.at_most),
            mapped,
        }
    }

    pub fn record(self, t: Nanos) -> Record {
        Record::Host { t, bytes: self.now, peak: self.peak, at_most: self.at_most, mapped: self.mapped }
    }
}

#[derive(Default)]
pub struct HostMeter {
    /// The kernel's high-water mark for each member, as last seen. It never falls, so only a rise dates a new peak.
    high_water_marks: HashMap<u32, Bytes>,
    /// What the last sample of the whole tree found beside the root.
    beside_root: Bounds,
}

impl HostMeter {
    /// Reads only the root, and takes the rest of the tree to be unchanged.
    pub fn sample_root(&mut self, root: u32) -> Option<HostSample> {
        let own = os::resident(root)?;
        let has_risen = self.high_water_marks.insert(root, own.peak).is_some_and(|mark| own.peak > mark);
        let now = Bounds { at_least: own.now + self.beside_root.at_least, at_most: own.now + self.beside_root.at_most };
        Some(HostSample::new(now, if has_risen { own.peak } else { own.now }, None))
    }

    /// `root` is there if the tree is older than the measurement.
    pub fn sample_tree(&mut self, members: &[u32], root: Option<u32>) -> Option<HostSample> {
        let each: HashMap<u32, Resident> = members.iter().filter_map(|&pid| Some((pid, os::resident(pid)?))).collect();
        let now = total(&each)?;
        // A process's first mark counts only if the process was born during the measurement.
        let are_newcomers_young = root.is_none() || !self.high_water_marks.is_empty();
        let mut peak = now.at_least;
        for (pid, own) in &each {
            if self.high_water_marks.get(pid).map_or(are_newcomers_young, |&mark| own.peak > mark) {
                peak = peak.max(own.peak);
            }
        }
        self.beside_root = root.and_then(|pid| each.get(&pid)).map_or(Bounds::default(), |own| Bounds {
            at_least: now.at_least - own.now,
            at_most: now.at_most - own.now,
        });
        self.high_water_marks = each.iter().map(|(&pid, own)| (pid, own.peak)).collect();
        // Processes map much the same files, so a sum would count those many times.
        Some(HostSample::new(now, peak, each.values().filter_map(|own| own.mapped).max()))
    }
}

/// Forked workers share most of their pages, which a plain sum would count many times.
fn total(each: &HashMap<u32, Resident>) -> Option<Bounds> {
    let largest = each.values().map(|own| own.now).max()?;
    let sum: Bytes = each.values().map(|own| own.now).sum();
    if sum - largest <= largest.times(NEGLIGIBLE_SHARE) + NEGLIGIBLE_BYTES {
        return Some(Bounds::exactly(sum));
    }
    if os::hides_shared_pages() {
        return Some(Bounds { at_least: largest, at_most: sum });
    }
    let share = |&pid: &u32| os::proportional(pid).or_else(|| Some(os::resident(pid)?.now));
    Some(Bounds::exactly(each.keys().filter_map(share).sum::<Bytes>().max(largest)))
}
