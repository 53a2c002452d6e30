//! Finds a floor that rises steadily. Warm-up levels off and a sawtooth comes back down, so neither is one.
//!
//! The run is cut into buckets of time, and `lows` has the least bytes that were held in each.

use std::ops::RangeInclusive;

use crate::analysis::metrics::{Series, Timeline};
use crate::finding::Leak;
use crate::summary::Gpu;
use crate::{Bytes, Nanos};

const SHORTEST_RUN: Nanos = Nanos::secs(2);
const SHORTEST_LEAK: Nanos = Nanos::secs(1);
const BUCKETS: usize = 500;
const LEAST_RISE: Bytes = Bytes::mib(16);
const FEWEST_RISES: usize = 8;

/// A steady rise over the last `buckets` in which the program was active.
struct Rise {
    bytes_per_bucket: f64,
    buckets: usize,
}

pub fn find(gpu: &Gpu, timeline: &Timeline, length: Nanos, limit: Option<Bytes>) -> Option<Leak> {
    if length < SHORTEST_RUN {
        return None;
    }
    let lows = lows_of(if gpu.candidate_processes.is_some() { &timeline.card } else { &timeline.held });
    let active = active_buckets(&lows)?;
    let bucket_seconds = length.seconds() / BUCKETS as f64;
    let lasts = |rise: &Rise| rise.buckets as f64 * bucket_seconds >= SHORTEST_LEAK.seconds();
    let active_lows = &lows[active.clone()];
    let rise = rise_from(active_lows, 0).filter(lasts).or_else(|| late_rise(active_lows).filter(lasts))?;
    let bytes_per_second = rise.bytes_per_bucket / bucket_seconds;

    // The card is full when the next peak no longer fits.
    let latest_peak = |series: &Series| {
        let lately = &series.ranges(BUCKETS)[active.end() - rise.buckets / 10..];
        lately.iter().flatten().map(|range| Bytes(range.high)).max()
    };
    let room_on_card = gpu.capacity().zip(latest_peak(&timeline.card)).map(|(capacity, used)| capacity - used);
    let room_under_limit = limit.zip(latest_peak(&timeline.held)).map(|(limit, held)| limit - held);
    let room = [room_on_card, room_under_limit].into_iter().flatten().min();
    Some(Leak {
        bytes_per_second,
        over_seconds: rise.buckets as f64 * bucket_seconds,
        full_in_seconds: room.map(|room| room.0 as f64 / bytes_per_second),
    })
}

/// Where the card could not be read, the floor stays as it was.
fn lows_of(held: &Series) -> Vec<u64> {
    let mut lows = Vec::new();
    for range in held.ranges(BUCKETS) {
        let earlier = lows.last().copied().unwrap_or(0);
        lows.push(range.map_or(earlier, |range| range.low));
    }
    lows
}

/// Leaves out the idle stretches at either end, and the last 4%, in which a program gives its memory back.
fn active_buckets(lows: &[u64]) -> Option<RangeInclusive<usize>> {
    let least = *lows.iter().min()?;
    let most = *lows.iter().max()?;
    let idle_level = |at_an_end: u64| if at_an_end <= least + (most - least) / 20 { at_an_end } else { 0 };
    let first = lows.iter().position(|&low| low > idle_level(lows[0]))?;
    let last = lows.iter().rposition(|&low| low > idle_level(lows[BUCKETS - 1]))?;
    let active_length = last.checked_sub(first)?;
    Some(first..=last - active_length / 25)
}

/// A leak that begins late, and shows in the second half.
fn late_rise(lows: &[u64]) -> Option<Rise> {
    let half = lows.len() / 2;
    let rise = rise_from(lows, half)?;
    // Unlike the last tooth of a saw, it climbs above all that came before.
    let midway_up = lows[half + rise.buckets / 2];
    let is_new = lows[..half].iter().all(|&low| low < midway_up);
    // Unlike the end of a long warm-up, it is steeper than what led to it.
    let quarter = half / 2;
    let is_steeper = rise.bytes_per_bucket * quarter as f64 >= lows[half].saturating_sub(lows[quarter]) as f64;
    (is_new && is_steeper).then_some(rise)
}

/// The floor's rise from one bucket on, if it is steady and has not levelled off.
fn rise_from(lows: &[u64], first: usize) -> Option<Rise> {
    let lows = &lows[first..];
    let rises = lows.windows(2).filter(|pair| pair[1] > pair[0]).count();
    if rises < FEWEST_RISES {
        return None;
    }
    // Fewer, wider windows see the floor under a slower sawtooth.
    let bytes_per_bucket = steady_rate(lows, 10).or_else(|| steady_rate(lows, 6))?;
    let tail_length = (lows.len() / 12).max(2 * lows.len() / rises);
    let tail = &lows[lows.len() - tail_length..];
    let moved_in_tail = (tail.iter().max()? - tail.iter().min()?) as f64;
    let goes_on = moved_in_tail >= 0.3 * bytes_per_bucket * tail_length as f64;
    goes_on.then_some(Rise { bytes_per_bucket, buckets: lows.len() })
}

/// Cuts the buckets into windows, and gives the rise for each bucket if the windows' floors go up like a staircase.
fn steady_rate(lows: &[u64], windows: usize) -> Option<f64> {
    let mut floors = Vec::new();
    // The first window is left to warm-up, which may reach into the next fifth too.
    for window in 1..windows {
        let inside = &lows[window * lows.len() / windows..(window + 1) * lows.len() / windows];
        floors.push(*inside.iter().min()? as f64);
    }
    let all_steps: Vec<f64> = floors.windows(2).map(|pair| pair[1] - pair[0]).collect();
    let fifth = windows / 5;
    let steps = &all_steps[fifth..];
    let rise: f64 = steps.iter().sum();
    let (early, late) = steps.split_at(steps.len() / 2);

    let is_large = rise >= (LEAST_RISE.0 as f64).max(0.005 * floors[0]);
    let never_drops = all_steps.iter().all(|&step| step > -0.1 * rise);
    let has_no_jump = steps.iter().all(|&step| step < 0.6 * rise);
    let seldom_rests = steps.iter().filter(|&&step| step <= 0.0).count() <= steps.len() / 3;
    let keeps_its_pace = mean(&steps[steps.len() - fifth..]) >= 0.6 * mean(steps) && mean(late) >= 0.7 * mean(early);
    let is_steady = is_large && never_drops && has_no_jump && seldom_rests && keeps_its_pace;
    is_steady.then(|| mean(steps) * windows as f64 / lows.len() as f64)
}

fn mean(steps: &[f64]) -> f64 {
    steps.iter().sum::<f64>() / steps.len() as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The leak in MiB a second of an hour's run, sampled once a second.
    fn rate(mebibytes: impl Fn(u64) -> u64) -> Option<f64> {
        let span = Nanos::secs(3600);
        let mut held = Series::new(span);
        (0..3600).for_each(|t| held.set(Nanos::secs(t), mebibytes(t) << 20));
        let leak = find(&Gpu::default(), &Timeline { held, ..Timeline::default() }, span, None);
        leak.map(|leak| leak.bytes_per_second / f64::from(1 << 20))
    }

    #[test]
    fn a_rising_floor_is_found_under_whatever_lies_on_it() {
        let shapes: [fn(u64) -> u64; 6] = [
            |_| 2000,
            |t| 2000 + t % 20 * 100,
            |t| 2000 + t % 600,
            |t| (t * 20).min(6000),
            |t| if t < 100 { 9000 } else { 2000 },
            |t| 2000 + t * t * 7919 % 1009,
        ];
        for (number, shape) in shapes.iter().enumerate() {
            let found = rate(|t| if t < 3590 { shape(t) + t } else { 0 });
            assert!(found.is_some_and(|found| (0.85..1.15).contains(&found)), "{number}: {found:?}");
        }
        assert!(rate(|t| 2000 + t / 200 * 20).is_some());
        assert!(rate(|t| if (600..2400).contains(&t) { 1000 + t } else { 5 }).is_some(), "between idle stretches");
        assert!(rate(|t| 2000 + t.saturating_sub(2400)).is_some(), "beginning late");
        assert!(rate(|t| if t < 100 { 5 } else { 2000 + t.saturating_sub(1800) }).is_some(), "late, after loading");
    }

    #[test]
    fn warm_up_is_no_leak() {
        for end in (100..3300).step_by(100) {
            assert_eq!(rate(|t| 500 + t.min(end)), None, "{end}");
        }
        for time in [100.0, 500.0, 1000.0, 2000.0] {
            assert_eq!(rate(|t| (8000.0 * (1.0 - (-(t as f64) / time).exp())) as u64), None, "{time}");
        }
        assert_eq!(rate(|t| if t < 2000 { 1000 } else { 5000 }), None);
    }

    #[test]
    fn a_sawtooth_is_no_leak() {
        for period in (7..2400).step_by(13) {
            assert_eq!(rate(|t| 1000 + t % period * 4000 / period), None, "{period}");
        }
    }
}
