//! Tells a program that gave up spare memory under a limit from one that moved its work off the GPU.
//!
//! Both end well, so success alone shows nothing. A cache, or a pool that is a share of any card, costs little to
//! shrink. Weights that leave the GPU turn up on the host, or cost time.

use vramark_core::Bytes;

use super::trial::Trial;

/// Less than this is within a search's steps and a context's own variation.
const NOTABLE: Bytes = Bytes::mib(256);
/// Shares of two cards that differ by less are one setting; a context takes more of the smaller card.
const SAME_SHARE: f64 = 0.08;

/// A run that ended well.
#[derive(Clone, Copy)]
pub struct Run {
    /// The card or its limit, and what neighbours left of that.
    pub card: Bytes,
    pub free: Bytes,
    pub peak: Bytes,
    pub host_peak: Option<Bytes>,
    pub seconds: f64,
    pub was_refused: bool,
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
            host_peak: trial.host_peak_bytes,
            seconds: trial.seconds,
            was_refused: !gpu.refusals.is_empty(),
        })
    }

    fn takes_the_same_share_as(&self, other: &Self) -> bool {
        let share = |run: &Self, of: Bytes| run.peak.0 as f64 / of.0.max(1) as f64;
        let of_card = share(self, self.card) - share(other, other.card);
        let of_free = share(self, self.free) - share(other, other.free);
        of_card.abs().min(of_free.abs()) < SAME_SHARE
    }
}

/// `limited` has the later runs, under smaller limits.
pub fn adapts(first: &Run, limited: &[Run]) -> bool {
    let smaller = || limited.iter().filter(|run| run.peak + NOTABLE < first.peak);
    let (Some(tightest), Some(loosest)) = (smaller().min_by_key(|run| run.card), smaller().max_by_key(|run| run.card))
    else {
        return false;
    };
    let saved = first.peak - tightest.peak;
    let extra_host = tightest.host_peak.zip(first.host_peak).map_or(Bytes::ZERO, |(tight, first)| tight - first);
    if extra_host > saved.times(0.25) {
        return true;
    }
    // Weights that are mapped from a file are in host memory either way. Then the sign is that most of the memory
    // goes, at a cost or by the program's own choice, though it is no fixed share of the card.
    let slower = tightest.seconds > 1.5 * first.seconds && tightest.seconds > first.seconds + 0.2;
    let cost_or_choice = slower || extra_host > Bytes::mib(64) || !tightest.was_refused;
    saved > first.peak.times(0.75) && cost_or_choice && !loosest.takes_the_same_share_as(first)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A second's run with 500 MiB of host memory, in MiB.
    fn run(card: u64, peak: u64) -> Run {
        let [card, peak, host] = [card, peak, 500].map(Bytes::mib);
        Run { card, free: card, peak, host_peak: Some(host), seconds: 1.0, was_refused: false }
    }

    fn refused(card: u64, peak: u64) -> Run {
        Run { was_refused: true, ..run(card, peak) }
    }

    #[test]
    fn weights_that_turn_up_on_the_host_have_moved() {
        let on_host = Run { host_peak: Some(Bytes::mib(4500)), ..refused(6000, 5900) };
        assert!(adapts(&run(24_000, 10_000), &[on_host]));
    }

    #[test]
    fn so_have_weights_that_go_at_a_cost_or_by_choice() {
        let first = run(24_000, 16_900);
        assert!(adapts(&first, &[run(8400, 8200), run(576, 556)]));
        assert!(adapts(&first, &[refused(8400, 8200), Run { seconds: 4.0, ..refused(576, 556) }]));
    }

    #[test]
    fn a_cache_a_workspace_and_a_share_of_the_card_have_not() {
        assert!(!adapts(&run(24_000, 16_900), &[refused(8400, 8300), refused(2000, 1990)]));
        assert!(!adapts(&run(24_000, 18_000), &[Run { seconds: 3.0, ..refused(7800, 7700) }]));
        assert!(!adapts(&run(24_000, 18_300), &[run(9000, 7050), run(1700, 1575)]));
        assert!(!adapts(&run(24_000, 5000), &[run(5056, 5000)]));
    }

    #[test]
    fn a_share_of_what_a_neighbour_leaves_is_a_share_too() {
        let first = Run { free: Bytes::mib(14_000), ..run(24_000, 13_500) };
        assert!(!adapts(&first, &[run(7000, 6700), run(1200, 1150)]));
    }
}
