//! PyTorch's own counters, read at the edges of blocks and never reset.
//!
//! A peak counter that rose between two readings is the exact peak of that stretch. One that did not only bounds it.

use std::collections::BTreeMap;

use crate::Bytes;
use crate::recording::{Counter, TorchDevice};
use crate::summary::Torch;

/// At least, and at most.
type Bounds = (Bytes, Option<Bytes>);

fn between(before: Counter, after: Counter) -> Bounds {
    match after.peak.cmp(&before.peak) {
        std::cmp::Ordering::Greater => (after.peak, Some(after.peak)),
        std::cmp::Ordering::Equal => (before.now.max(after.now), Some(after.peak)),
        // The program reset it, and whatever came before that is gone.
        std::cmp::Ordering::Less => (before.now.max(after.peak), None),
    }
}

fn figures(allocated: Bounds, reserved: Bounds) -> Torch {
    Torch {
        allocated_peak_bytes: allocated.0,
        allocated_peak_at_most_bytes: allocated.1,
        reserved_peak_bytes: reserved.0,
        reserved_peak_at_most_bytes: reserved.1,
    }
}

/// The larger of two stretches, or of two devices.
pub fn widen(known: Option<Torch>, new: Option<Torch>) -> Option<Torch> {
    let (Some(a), Some(b)) = (known, new) else { return known.or(new) };
    let most = |a: Option<Bytes>, b: Option<Bytes>| Some(a?.max(b?));
    Some(figures(
        (
            a.allocated_peak_bytes.max(b.allocated_peak_bytes),
            most(a.allocated_peak_at_most_bytes, b.allocated_peak_at_most_bytes),
        ),
        (
            a.reserved_peak_bytes.max(b.reserved_peak_bytes),
            most(a.reserved_peak_at_most_bytes, b.reserved_peak_at_most_bytes),
        ),
    ))
}

/// PyTorch's reserved memory on one device.
#[derive(Clone, Copy)]
pub struct Reserved {
    pub now: Bytes,
    /// What happened since the last edge. There is none at the start.
    pub stretch: Option<Stretch>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stretch {
    /// The least that it peaked at, and the most, unless the program reset the counter.
    pub peak: Bytes,
    pub ceiling: Option<Bytes>,
    /// What PyTorch is known to have taken from the driver.
    pub taken: Bytes,
}

impl Stretch {
    fn between(before: &TorchDevice, after: &TorchDevice) -> Self {
        let (peak, ceiling) = between(before.reserved, after.reserved);
        let (from, to) = (before.taken.unwrap_or_default(), after.taken.unwrap_or_default());
        let requests = to.requests.saturating_sub(from.requests);
        let taken = if requests > 0 { to.bytes - from.bytes } else { Bytes::ZERO };
        // The largest request was no smaller than their mean. If that is above the ceiling, the counter was reset.
        let mean = Bytes(taken.0 / requests.max(1));
        Self { peak: peak.max(mean), ceiling: ceiling.filter(|&ceiling| ceiling >= mean), taken }
    }

    fn then(self, next: Self) -> Self {
        let ceiling = self.ceiling.zip(next.ceiling).map(|(first, second)| first.max(second));
        Self { peak: self.peak.max(next.peak), ceiling, taken: self.taken + next.taken }
    }
}

/// What PyTorch has on all devices together.
#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub allocated: Bytes,
    pub reserved: Bytes,
}

#[derive(Default)]
pub struct Counters {
    /// For each of CUDA's devices, its latest reading and its figures so far.
    devices: BTreeMap<u8, (TorchDevice, Option<Torch>)>,
    /// By UUID, the readings that no edge has taken yet.
    fresh: BTreeMap<String, Reserved>,
    /// The highest that blocks in other processes found.
    pub elsewhere: Option<Torch>,
}

impl Counters {
    /// Returns the figures for the stretch since the last reading. Without one, CUDA had not started: all was 0.
    pub fn read(&mut self, devices: &[TorchDevice], baseline: bool) -> Option<Torch> {
        let mut highest = None;
        for device in devices {
            let (last, so_far) = self.devices.entry(device.ordinal).or_default();
            let new = (!baseline)
                .then(|| figures(between(last.allocated, device.allocated), between(last.reserved, device.reserved)));
            *so_far = widen(*so_far, new);
            highest = widen(highest, new);
            if let Some(uuid) = &device.uuid {
                let earlier = self.fresh.get(uuid).and_then(|earlier| earlier.stretch);
                let latest = (!baseline).then(|| Stretch::between(last, device));
                let stretch = earlier.into_iter().chain(latest).reduce(Stretch::then);
                self.fresh.insert(uuid.clone(), Reserved { now: device.reserved.now, stretch });
            }
            *last = device.clone();
        }
        highest
    }

    /// The reserved memory on a GPU, if it has been read since this was last asked.
    pub fn take_fresh(&mut self, uuid: &str) -> Option<Reserved> {
        let own = self.fresh.keys().find(|own| uuid.ends_with(*own))?.clone();
        self.fresh.remove(&own)
    }

    pub fn now(&self) -> Totals {
        let latest = || self.devices.values().map(|(last, _)| last);
        Totals {
            allocated: latest().map(|device| device.allocated.now).sum(),
            reserved: latest().map(|device| device.reserved.now).sum(),
        }
    }

    pub fn overall(&self) -> Option<Torch> {
        self.devices.values().map(|(_, so_far)| *so_far).fold(self.elsewhere, widen)
    }

    pub fn on(&self, uuid: &str) -> Option<Torch> {
        self.devices.values().find(|(last, _)| last.uuid.as_ref().is_some_and(|own| uuid.ends_with(own)))?.1
    }
}
