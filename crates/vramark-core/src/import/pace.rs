//! How a log's readings are spread over time, and where it paused.

use crate::Nanos;
use crate::input::Gap;

/// The most pauses that are found.
const MAX_PAUSES: usize = 256;
const SHORTEST_PAUSE: Nanos = Nanos::secs(1);
/// Rows may come in bursts, so one gap among others like it is a pause only if it is this long.
const SHORTEST_OF_SEVERAL: Nanos = Nanos::secs(60);

#[derive(Default)]
pub struct Pace {
    pub samples: u64,
    first: Nanos,
    pub latest: Nanos,
    pub longest_gap: Nanos,
    /// The longest gaps that could be pauses, the longest first.
    long_gaps: Vec<Gap>,
}

impl Pace {
    pub fn add(&mut self, t: Nanos) {
        if self.samples == 0 {
            self.first = t;
        } else {
            self.note_gap(Gap { from: self.latest, to: t });
        }
        self.samples += 1;
        self.latest = self.latest.max(t);
    }

    fn note_gap(&mut self, gap: Gap) {
        self.longest_gap = self.longest_gap.max(gap.length());
        if gap.length() > SHORTEST_PAUSE {
            gap.keep_among(&mut self.long_gaps, MAX_PAUSES);
        }
    }

    pub fn mean_interval(&self) -> Option<Nanos> {
        self.mean_without(0)
    }

    /// The mean of the gaps, without so many of the longest.
    fn mean_without(&self, longest: usize) -> Option<Nanos> {
        let left_out: Nanos = self.long_gaps[..longest].iter().map(|gap| gap.length()).sum();
        let gaps = self.samples.checked_sub(1 + longest as u64)?;
        (self.latest - self.first - left_out).0.checked_div(gaps).map(Nanos)
    }

    /// The gaps that exceed a second plus ten times the mean of the others, the longest first.
    pub fn pauses(&self) -> &[Gap] {
        let are_pauses = |&count: &usize| {
            let shortest = self.long_gaps[count - 1].length();
            let are_few = count == 1 || (shortest >= SHORTEST_OF_SEVERAL && 4 * count as u64 <= self.samples);
            are_few && self.mean_without(count).is_some_and(|usual| is_pause(shortest, usual))
        };
        &self.long_gaps[..(1..=self.long_gaps.len()).rfind(are_pauses).unwrap_or(0)]
    }

    /// The time after the last reading, if that is as long as a pause.
    fn early_end(&self, end: Nanos) -> Option<Gap> {
        let usual = self.mean_without(self.pauses().len())?;
        is_pause(end - self.latest, usual).then_some(Gap { from: self.latest, to: end })
    }

    /// What no reading stands for, up to the log's `end`. Each stands for the usual interval.
    pub fn gaps(&self, end: Nanos) -> Vec<Gap> {
        let pauses = self.pauses();
        let usual = self.mean_without(pauses.len()).unwrap_or_default();
        let all = pauses.iter().copied().chain(self.early_end(end));
        all.map(|gap| Gap { from: gap.from + usual, ..gap }).collect()
    }
}

fn is_pause(length: Nanos, usual: Nanos) -> bool {
    usual > Nanos::ZERO && length > SHORTEST_PAUSE + usual.times(10.0)
}
