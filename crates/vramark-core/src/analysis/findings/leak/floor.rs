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
    /// The time since the previous step, with a pause shortened.
    pub wait: f64,
    pub follows_a_pause: bool,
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
        steps.push(Step {
            from,
            at,
            base,
            bytes: (floor[at] - base) as f64,
            wait: (at - from) as f64,
            follows_a_pause: false,
        });
    }
    let waits: Vec<f64> = steps.iter().map(|step| step.wait).collect();
    for (number, step) in steps.iter_mut().enumerate() {
        let around = &waits[number.saturating_sub(NEIGHBOURS)..waits.len().min(number + NEIGHBOURS + 1)];
        let longest = LONGEST_WAIT * median(around.to_vec());
        step.follows_a_pause = step.wait > longest;
        step.wait = step.wait.min(longest);
    }
    steps
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or_default()
}
