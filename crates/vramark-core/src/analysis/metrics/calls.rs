//! The statistics of a benchmark's timed calls, and the signs that they should not be trusted.

use crate::Nanos;
use crate::recording::Times;
use crate::summary::Latency;
use crate::warning::BenchWarning;

/// The most times of one kind in a benchmark.
const MAX_TIMES: usize = 10_000_000;

#[derive(Default)]
pub struct CallTimes {
    pub calls: Seconds,
    /// Of calls that stream: from each call to its first item, and from each item to the next.
    pub first_items: Seconds,
    pub next_items: Seconds,
}

impl CallTimes {
    pub fn add(&mut self, times: &Times) {
        self.calls.add(&times.ns);
        self.first_items.add(&times.first_item_ns);
        self.next_items.add(&times.next_item_ns);
    }
}

/// Times in the order in which they were taken.
#[derive(Default)]
pub struct Seconds(pub Vec<f64>);

/// The middle of some times, and their median distance from it.
struct Typical {
    median: f64,
    spread: f64,
}

impl Typical {
    fn of(times: &[f64]) -> Self {
        let median = percentile(&sorted(times.to_vec()), 0.5);
        let distances = times.iter().map(|time| (time - median).abs()).collect();
        Self { median, spread: percentile(&sorted(distances), 0.5) }
    }
}

fn sorted(mut times: Vec<f64>) -> Vec<f64> {
    times.sort_by(f64::total_cmp);
    times
}

/// Interpolates between neighbours, as NumPy does by default.
fn percentile(sorted: &[f64], share: f64) -> f64 {
    let place = share * (sorted.len() - 1) as f64;
    let low = sorted[place.floor() as usize];
    let high = sorted[place.ceil() as usize];
    low + (high - low) * place.fract()
}

impl Seconds {
    fn add(&mut self, times: &[Nanos]) {
        let room = MAX_TIMES - self.0.len();
        self.0.extend(times.iter().take(room).map(|time| time.seconds()));
    }

    pub fn latency(&self) -> Option<Latency> {
        let times = sorted(self.0.clone());
        let count = times.len() as f64;
        let mean = self.0.iter().sum::<f64>() / count;
        let squares: f64 = self.0.iter().map(|time| (time - mean).powi(2)).sum();
        Some(Latency {
            min: *times.first()?,
            max: *times.last()?,
            mean,
            stddev: (count > 1.0).then(|| (squares / (count - 1.0)).sqrt()),
            median: percentile(&times, 0.5),
            p90: percentile(&times, 0.9),
            p99: percentile(&times, 0.99),
        })
    }

    /// A few slow calls among many matter only if they move the mean.
    pub fn outliers(&self, latency: Latency) -> Option<BenchWarning> {
        if latency.mean <= 1.05 * latency.median {
            return None;
        }
        let typical = Typical::of(&self.0);
        let limit = (typical.median + 15.0 * typical.spread).max(2.0 * typical.median);
        let slow = self.0.iter().filter(|&&time| time > limit).count();
        let slowest = Nanos::from_seconds(latency.max);
        (slow > 0).then_some(BenchWarning::Outliers { slow, calls: self.0.len(), slowest })
    }

    /// Sets the first third of the calls against the last.
    pub fn drift(&self) -> Option<BenchWarning> {
        const FEWEST_IN_A_THIRD: usize = 3;
        const CLOCK_NOISE_SECONDS: f64 = 1e-6;
        let third = self.0.len() / 3;
        if third < FEWEST_IN_A_THIRD {
            return None;
        }
        let early = Typical::of(&self.0[..third]);
        let late = Typical::of(&self.0[self.0.len() - third..]);
        let noise = (2.0 * (early.spread + late.spread)).max(CLOCK_NOISE_SECONDS);
        let has_drifted = (late.median - early.median).abs() > noise.max(0.1 * early.median);
        has_drifted.then(|| BenchWarning::Drift {
            early: Nanos::from_seconds(early.median),
            late: Nanos::from_seconds(late.median),
        })
    }
}
