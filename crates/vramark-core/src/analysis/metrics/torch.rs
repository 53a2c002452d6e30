//! PyTorch's own counters, which are read where a block begins or ends, and never reset.
//!
//! A peak counter that rose between two readings is the exact peak of that stretch. One that did not only bounds it.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Bytes;
use crate::analysis::attribution::{Reserved, Stage, Stretch};
use crate::recording::{Counter, Identity, Kept, Torch, TorchDevice};

/// A counter's peak between two readings.
struct CounterPeak {
    at_least: Bytes,
    at_most: Option<Bytes>,
}

impl CounterPeak {
    fn between(before: Counter, after: Counter) -> Self {
        match after.peak.cmp(&before.peak) {
            Ordering::Greater => Self { at_least: after.peak, at_most: Some(after.peak) },
            Ordering::Equal => Self { at_least: before.now.max(after.now), at_most: Some(after.peak) },
            // The program reset it, and whatever came before that is gone.
            Ordering::Less => Self { at_least: before.now.max(after.peak), at_most: None },
        }
    }
}

fn peaks_between(before: &TorchDevice, after: &TorchDevice) -> Torch {
    let allocated = CounterPeak::between(before.allocated, after.allocated);
    let reserved = CounterPeak::between(before.reserved, after.reserved);
    Torch {
        allocated_peak_bytes: allocated.at_least,
        allocated_peak_at_most_bytes: allocated.at_most,
        reserved_peak_bytes: reserved.at_least,
        reserved_peak_at_most_bytes: reserved.at_most,
    }
}

/// The larger of two upper bounds, which is unknown if either is.
fn larger(a: Option<Bytes>, b: Option<Bytes>) -> Option<Bytes> {
    Some(a?.max(b?))
}

/// The peaks of two stretches together, or of two devices.
pub fn widen(known: Option<Torch>, new: Option<Torch>) -> Option<Torch> {
    let (Some(a), Some(b)) = (known, new) else { return known.or(new) };
    Some(Torch {
        allocated_peak_bytes: a.allocated_peak_bytes.max(b.allocated_peak_bytes),
        allocated_peak_at_most_bytes: larger(a.allocated_peak_at_most_bytes, b.allocated_peak_at_most_bytes),
        reserved_peak_bytes: a.reserved_peak_bytes.max(b.reserved_peak_bytes),
        reserved_peak_at_most_bytes: larger(a.reserved_peak_at_most_bytes, b.reserved_peak_at_most_bytes),
    })
}

fn stretch_between(before: &TorchDevice, after: &TorchDevice) -> Stretch {
    let reserved = CounterPeak::between(before.reserved, after.reserved);
    let taken_before = before.taken.unwrap_or_default();
    let taken_after = after.taken.unwrap_or_default();
    let requests = taken_after.requests.saturating_sub(taken_before.requests);
    let taken = if requests > 0 { taken_after.bytes - taken_before.bytes } else { Bytes::ZERO };
    // The largest request was no smaller than their mean. If that is above the ceiling, the counter was reset.
    let mean = Bytes(taken.0 / requests.max(1));
    Stretch { peak: reserved.at_least.max(mean), ceiling: reserved.at_most.filter(|&ceiling| ceiling >= mean), taken }
}

fn joined(first: Stretch, second: Stretch) -> Stretch {
    let ceiling = larger(first.ceiling, second.ceiling);
    Stretch { peak: first.peak.max(second.peak), ceiling, taken: first.taken + second.taken }
}

/// What PyTorch has on all devices together.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct TorchTotals {
    pub allocated: Bytes,
    pub reserved: Bytes,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Device {
    /// Before the first reading CUDA had not started, and all was 0.
    latest: TorchDevice,
    peaks: Option<Torch>,
    /// What has been read since it was last taken.
    untaken: Option<Reserved>,
}

impl Device {
    fn is(&self, gpu: &Identity) -> bool {
        self.latest.uuid.as_deref().is_some_and(|uuid| gpu.has_uuid(uuid))
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct TorchCounters {
    /// By CUDA's ordinal.
    devices: BTreeMap<u8, Device>,
    /// The highest that blocks in other processes found.
    remote: Option<Torch>,
}

impl TorchCounters {
    /// Returns the peaks of the stretch since the last reading.
    pub fn read(&mut self, readings: &[TorchDevice], stage: Stage) -> Option<Torch> {
        let mut highest = None;
        for reading in readings {
            let device = self.devices.entry(reading.ordinal).or_default();
            let mut stretch = device.untaken.and_then(|untaken| untaken.stretch);
            if stage != Stage::Baseline {
                let peaks = Some(peaks_between(&device.latest, reading));
                device.peaks = widen(device.peaks, peaks);
                highest = widen(highest, peaks);
                let latest = stretch_between(&device.latest, reading);
                stretch = Some(stretch.map_or(latest, |earlier| joined(earlier, latest)));
            }
            device.untaken = Some(Reserved { now: reading.reserved.now, stretch });
            device.latest = reading.clone();
        }
        highest
    }

    pub fn take_remote(&mut self, peaks: Option<Torch>) {
        self.remote = widen(self.remote, peaks);
    }

    /// The reserved memory on a GPU, if it has been read since this was last asked.
    pub fn take_reserved(&mut self, gpu: &Identity) -> Option<Reserved> {
        self.devices.values_mut().find(|device| device.is(gpu))?.untaken.take()
    }

    pub fn now(&self) -> TorchTotals {
        TorchTotals {
            allocated: self.devices.values().map(|device| device.latest.allocated.now).sum(),
            reserved: self.devices.values().map(|device| device.latest.reserved.now).sum(),
        }
    }

    pub fn kept_on(&self, gpu: &Identity) -> Option<Kept> {
        let TorchDevice { allocated, reserved, .. } = self.devices.values().find(|device| device.is(gpu))?.latest;
        (reserved.now > Bytes::ZERO).then_some(Kept { bytes: allocated.now, cache: Some(reserved.now - allocated.now) })
    }

    pub fn overall(&self) -> Option<Torch> {
        self.devices.values().map(|device| device.peaks).fold(self.remote, widen)
    }

    pub fn on(&self, gpu: &Identity) -> Option<Torch> {
        self.devices.values().find(|device| device.is(gpu))?.peaks
    }
}
