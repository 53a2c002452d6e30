//! The floor under a row of readings, and its steps.
//!
//! The floor at a reading is the lowest of that one and all later ones. So it has only what was never given back.

/// A wait of more than so many usual ones is a pause, as between two bursts of traffic, and counts only as so many.
const LONGEST_WAIT: f64 = 5.0;
/// How many waits on either side say what is usual.
const NEIGHBOURS: usize = 4;

/// One rise of the floor. `from` and `at` are positions among the readings: the previous step's, and its own.
#[derive(Clone, Copy)]
pub struct Step {
    pub from: usize,
    pub at: usize,
    /// The floor before it.
    pub base: u64,
    pub bytes: f64,
    pub wait: f64,
}

impl Step {
    pub fn follows_a_pause(&self) -> bool {
        self.wait < (self.at - self.from) as f64
    }
}

pub fn floor(readings: &[u64]) -> Vec<u64> {
    let mut floor = readings.to_vec();
    for at in (1..floor.len()).rev() {
        floor[at - 1] = floor[at - 1].min(floor[at]);
    }
    floor
}

pub fn steps(readings: &[u64]) -> Vec<Step> {
    let floor = floor(readings);
    let mut steps: Vec<Step> = Vec::new();
    for at in (1..floor.len()).filter(|&at| floor[at] > floor[at - 1]) {
        let from = steps.last().map_or(0, |last| last.at);
        let base = floor[at - 1];
        steps.push(Step { from, at, base, bytes: (floor[at] - base) as f64, wait: (at - from) as f64 });
    }
    let waits: Vec<f64> = steps.iter().map(|step| step.wait).collect();
    for (number, step) in steps.iter_mut().enumerate() {
        let around = &waits[number.saturating_sub(NEIGHBOURS)..waits.len().min(number + NEIGHBOURS + 1)];
        step.wait = step.wait.min(LONGEST_WAIT * median(around.to_vec()));
    }
    steps
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or_default()
}
