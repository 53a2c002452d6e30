//! Finds a phase that starts higher each time. Calls are the work itself, so idle time and loading do not blur it.

use super::climb::{Climb, FEWEST_STEPS, climbs};
use super::over_time::FAST_LOADING;
use super::work::Work;
use crate::analysis::metrics::{CallStart, Phases, StartSeries};
use crate::finding::{Leak, LeakingPhase};
use crate::recording::LARGEST_CONTEXT;
use crate::{Bytes, Nanos};

/// Fewer steps will do if every call made one.
const FEWEST_IN_A_ROW: usize = 4;

/// Whether the starts differ by enough to hold a leak.
pub fn may_climb(series: &StartSeries, least: Bytes) -> bool {
    let readings = || series.starts.iter().map(|start| start.kept.bytes);
    readings().min().zip(readings().max()).is_some_and(|(lowest, highest)| lowest + least <= highest)
}

pub fn find(series: &StartSeries, phases: &Phases, work: Work, least: Bytes) -> Option<Leak> {
    let readings: Vec<u64> = series.starts.iter().map(|start| start.kept.bytes.0).collect();
    let is_kept = |climb: &Climb| {
        let floor = work.course.floor_at(series.starts[climb.to].t).unwrap_or(u64::MAX);
        series.latest.0.min(floor) >= climb.midway()
    };
    let is_large = |climb: &Climb| {
        let fewest = if climb.steps == climb.length() { FEWEST_IN_A_ROW } else { FEWEST_STEPS };
        climb.steps >= fewest && climb.bytes >= least.0
    };
    let mut found = climbs(&readings);
    found.retain(|climb| is_large(climb) && is_kept(climb));
    found.retain(|climb| !is_warm_up(climb, &readings) && !is_loading(climb, series, work));
    let climb = found.into_iter().max_by_key(|climb| climb.bytes)?;

    let (first, last) = (series.starts[climb.from], series.starts[climb.to]);
    let calls = last.call.checked_sub(first.call).filter(|&calls| calls > 0)?;
    let over_seconds = (last.t - first.t).max(Nanos(1)).seconds();
    let phase = LeakingPhase {
        name: phases.full_name(series.phase),
        rank: phases.rank(series.phase),
        calls: calls.saturating_add(1),
        bytes_per_call: Bytes(climb.bytes / calls),
        in_tensors: last.kept.cache.is_some(),
    };
    Some(Leak {
        growth_bytes: Bytes(climb.bytes),
        bytes_per_second: climb.bytes as f64 / over_seconds,
        from_seconds: Some(first.t.seconds()),
        over_seconds,
        full_in_seconds: None,
        phase: Some(phase),
    })
}

/// A few calls began with next to nothing held, or took memory at a disk's pace, and other phases came after them.
fn is_loading(climb: &Climb, series: &StartSeries, work: Work) -> bool {
    let (first, last) = (series.starts[climb.from], series.starts[series.starts.len() - 1]);
    let context = if last.kept.cache.is_some() { Bytes::ZERO } else { LARGEST_CONTEXT };
    let has_no_model = Bytes(climb.base) - context < Bytes(climb.bytes / 2);
    let is_fast = Bytes(climb.bytes) >= FAST_LOADING.times((series.starts[climb.to].t - first.t).seconds());
    let calls_after = work.count_calls(work.course.bucket_of(last.t) + 1..usize::MAX);
    (has_no_model || is_fast) && series.has_every_call() && calls_after >= FEWEST_IN_A_ROW
}

/// It slows down. Or else the starts had not stood still before it, and then as many calls needed no more.
fn is_warm_up(climb: &Climb, readings: &[u64]) -> bool {
    let had_settled =
        climb.from >= climb.length() && readings[climb.from / 2] >= climb.base.saturating_sub(climb.bytes / 4);
    let calls_after = readings.len() - 1 - climb.to;
    climb.slows_down(None) || (!had_settled && calls_after >= climb.length())
}

/// Whether PyTorch's counters show that what grew was its cache, which it gives back when it needs the room.
pub fn is_cache(leak: &Leak, series: &StartSeries) -> bool {
    let is_during = |start: &&CallStart| (leak.moment(0.0)..=leak.moment(1.0)).contains(&start.t);
    let mut caches = series.starts.iter().filter(is_during).filter_map(|start| start.kept.cache);
    let first = caches.next();
    caches.next_back().zip(first).is_some_and(|(last, first)| last - first >= leak.growth_bytes.times(0.6))
}
