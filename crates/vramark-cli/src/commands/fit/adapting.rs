//! Tells a program that gave up spare memory under a limit from one that moved its work off the GPU.
//!
//! Both end well, so success alone shows nothing. A cache, or a pool that is a share of any card, costs little to
//! shrink. Weights that leave the GPU turn up on the host, or cost time.

use vramark_core::Bytes;

use super::trial::Trial;

/// Less than this is within a search's steps and a context's own variation.
const NOTABLE: Bytes = Bytes::mib(256);
/// Shares of two cards that differ by less than this part of them are one setting.
const SAME_SHARE: f64 = 0.15;
/// Work has moved if this share of what left the GPU turns up on the host.
const SHARE_ON_HOST: f64 = 0.25;
/// It may have if this share of all that was allocated has left the GPU.
const SHARE_GONE: f64 = 0.75;
/// What counts as a cost: this many times as long and at least that much longer, or that much host memory.
const SLOWER: f64 = 1.5;
const LONGER_SECONDS: f64 = 0.2;
const MORE_HOST: Bytes = Bytes::mib(64);

/// A run that ended well.
#[derive(Clone, Copy)]
pub struct Run {
    /// The card or its limit, and what neighbours left of that.
    card: Bytes,
    free: Bytes,
    /// The peak, and the same without the context.
    peak: Bytes,
    allocated: Bytes,
    host_peak: Option<Bytes>,
    seconds: f64,
    /// It was refused memory, made room, and then got it, as a cache does.
    made_room: bool,
}

impl Run {
    pub fn of(trial: &Trial) -> Option<Self> {
        let gpu = trial.summary.gpus.iter().max_by_key(|gpu| gpu.peak_bytes)?;
        let whole = gpu.capacity().or(trial.limit_bytes)?;
        let card = whole.min(trial.limit_bytes.unwrap_or(whole));
        Some(Self {
            card,
            free: card.min(whole - gpu.others_peak_bytes.unwrap_or_default()),
            peak: trial.peak_bytes?,
            allocated: gpu.traced_peak_bytes?,
            host_peak: trial.host_peak_bytes,
            seconds: trial.own_seconds,
            made_room: trial.refused && !trial.went_without,
        })
    }

    /// As JAX, vLLM and TensorFlow each reckon theirs.
    fn shares(&self) -> [f64; 3] {
        let share = |part: Bytes, of: Bytes| part.0 as f64 / of.0.max(1) as f64;
        [share(self.allocated, self.card), share(self.peak, self.card), share(self.peak, self.free)]
    }

    fn takes_the_same_share_as(&self, first: &Self) -> bool {
        self.shares().into_iter().zip(first.shares()).any(|(own, first)| (own - first).abs() < SAME_SHARE * first)
    }
}

/// `limited` has the later runs, under smaller limits.
pub fn adapts(first: &Run, limited: &[Run]) -> bool {
    let mut smaller: Vec<&Run> = limited.iter().filter(|run| run.peak + NOTABLE < first.peak).collect();
    smaller.sort_by_key(|run| run.card);
    let Some(tightest) = smaller.first() else { return false };
    let saved = first.peak - tightest.peak;
    let extra_host = tightest.host_peak.zip(first.host_peak).map_or(Bytes::ZERO, |(tight, first)| tight - first);
    if extra_host > saved.times(SHARE_ON_HOST) {
        return true;
    }
    // Weights that are loaded on the host first, or mapped from a file, are in its peak either way.
    let is_slower = tightest.seconds > (SLOWER * first.seconds).max(first.seconds + LONGER_SECONDS);
    let is_a_cache = tightest.made_room && !is_slower && extra_host < MORE_HOST;
    // On the smallest cards the context blurs a share, and one card alone may match by chance.
    let is_a_share = smaller.iter().rev().take(2).all(|run| run.takes_the_same_share_as(first));
    saved > first.allocated.times(SHARE_GONE) && !is_a_cache && !is_a_share
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A second's run with a context of 300 MiB and 500 MiB of host memory, in MiB.
    fn run(card: u64, peak: u64) -> Run {
        let [card, peak, allocated, host] = [card, peak, peak - 300, 500].map(Bytes::mib);
        Run { card, free: card, peak, allocated, host_peak: Some(host), seconds: 1.0, made_room: false }
    }

    fn made_room(card: u64, peak: u64) -> Run {
        Run { made_room: true, ..run(card, peak) }
    }

    #[test]
    fn weights_that_turn_up_on_the_host_have_moved() {
        let on_host = Run { host_peak: Some(Bytes::mib(4500)), ..made_room(6000, 5900) };
        assert!(adapts(&run(24_000, 10_000), &[on_host]));
    }

    #[test]
    fn so_have_weights_that_go_for_good_or_at_a_cost() {
        let first = run(24_000, 16_900);
        assert!(adapts(&first, &[run(8400, 8200), run(576, 556)]));
        assert!(adapts(&first, &[made_room(8400, 8200), Run { seconds: 4.0, ..made_room(576, 556) }]));
        assert!(adapts(&run(24_000, 1068), &[run(576, 556), run(384, 364)]));
    }

    #[test]
    fn a_bare_context_is_no_share_of_the_card() {
        for takes in (600..24_000).step_by(100) {
            assert!(adapts(&run(24_000, takes), &[run(takes / 2 + 20, 302), run(takes / 4 + 240, 302)]), "{takes}");
        }
    }

    #[test]
    fn a_cache_a_workspace_and_a_share_of_the_card_have_not_moved() {
        assert!(!adapts(&run(24_000, 16_900), &[made_room(8400, 8300), made_room(2000, 1990)]));
        assert!(!adapts(&run(24_000, 18_000), &[Run { seconds: 3.0, ..run(7800, 7700) }]));
        assert!(!adapts(&run(24_000, 18_300), &[run(9000, 7050), run(1700, 1575)]));
        assert!(!adapts(&run(24_000, 5000), &[run(5056, 5000)]));
    }

    #[test]
    fn a_share_of_what_a_neighbour_leaves_is_a_share_too() {
        let first = Run { free: Bytes::mib(14_000), ..run(24_000, 13_500) };
        assert!(!adapts(&first, &[run(7000, 6700), run(1200, 1150)]));
    }
}
