//! Finds the stretches in which a floor rose step by step.
//!
//! The steps are cut into pieces that are straight. What is left over are jumps. Pieces of a like pace make a climb.

use super::floor::{Step, median, steps};

/// Fewer may be the stages of a pipeline.
pub const FEWEST_STEPS: usize = 7;
const FEWEST_IN_A_PIECE: usize = 3;
/// How far a straight piece may bend, as a share of its rise, and how much further if its steps are irregular.
const MOST_BEND: f64 = 0.05;
const MOST_SCATTER: f64 = 0.15;
/// Pieces belong together unless one is so many times as fast as the other.
const OTHER_PACE: f64 = 4.0;
/// A climb has slowed down if the pace of its second half is less than this share of its mean pace.
const LEAST_LATE_PACE: f64 = 0.78;

/// `from` and `to` are positions among the readings.
#[derive(Clone, Copy, Debug)]
pub struct Climb {
    pub from: usize,
    pub to: usize,
    /// Its length without its pauses.
    pub active: f64,
    /// The floor before it, and after it.
    pub base: u64,
    pub top: u64,
    /// Without any jumps on the way.
    pub bytes: u64,
    pub steps: usize,
    late_pace: f64,
}

/// None has been given back, and none repeats an earlier one that was.
pub fn climbs(readings: &[u64]) -> Vec<Climb> {
    let steps = steps(readings);
    let mut pieces = Vec::new();
    cut_into_pieces(&steps, &mut pieces);
    let have_like_paces = |a: &&[Step], b: &&[Step]| (1.0 / OTHER_PACE..=OTHER_PACE).contains(&(pace(a) / pace(b)));
    let mut climbs = Vec::new();
    for alike in pieces.chunk_by(have_like_paces) {
        let all = alike.concat();
        cut_at_long_pauses(&all, &mut climbs);
        // A long last piece may be a leak that follows a warm-up.
        if let [_, .., last] = alike
            && wait(last) >= wait(&all) / 2.0
        {
            cut_at_long_pauses(last, &mut climbs);
        }
    }
    climbs.retain(|climb| !climb.has_happened_before(readings) && !climb.is_drift(readings));
    climbs
}

impl Climb {
    /// Without steps at either end that a pause sets apart.
    fn of(steps: &[Step]) -> Option<Self> {
        let first = steps.iter().position(|step| !step.follows_a_pause)?;
        let last = steps.iter().rposition(|step| !step.follows_a_pause)?;
        let steps = &steps[first..=last];
        let Step { from, base, .. } = steps[0];
        let end = steps[last - first];
        Some(Self {
            from,
            to: end.at,
            active: wait(steps),
            base,
            top: end.base.saturating_add(end.bytes as u64),
            bytes: rise(steps) as u64,
            steps: steps.len(),
            late_pace: late_pace(steps),
        })
    }

    /// A warm-up does. A leak does only as far as its work does, whose late pace may be known.
    pub fn slows_down(&self, work: Option<f64>) -> bool {
        self.late_pace < LEAST_LATE_PACE * work.unwrap_or(1.0).min(1.0)
    }

    pub fn usual_step(&self) -> u64 {
        self.bytes / self.steps as u64
    }

    pub fn length(&self) -> usize {
        self.to - self.from
    }

    pub fn usual_wait(&self) -> f64 {
        self.active / self.steps as f64
    }

    pub fn midway(&self) -> u64 {
        self.base + self.bytes / 2
    }

    /// Readings of a sawtooth miss its foot by up to one of its steps, and that error can drift steadily.
    fn is_drift(&self, readings: &[u64]) -> bool {
        let pairs = || readings[self.from..=self.to].windows(2);
        let rises: Vec<f64> = pairs().filter(|pair| pair[1] > pair[0]).map(|pair| (pair[1] - pair[0]) as f64).collect();
        let falls = pairs().filter(|pair| pair[1] < pair[0]).count();
        let is_sawtooth = falls > 0 && rises.len() >= 3 * falls;
        is_sawtooth && self.bytes as f64 <= median(rises)
    }

    /// Whether an earlier rise, which was given back, spent a like time at these heights. That is a sawtooth, or a
    /// level that wanders.
    fn has_happened_before(&self, readings: &[u64]) -> bool {
        let heights = self.base + self.bytes / 8..=self.base + self.bytes;
        let is_alike = |rise: &[u64]| {
            let time_there = rise.iter().filter(|bytes| heights.contains(bytes)).count();
            rise.iter().any(|&bytes| bytes >= self.base + self.bytes / 3) && time_there as f64 >= self.active / 5.0
        };
        readings[..self.from].split(|bytes| bytes < heights.start()).any(is_alike)
    }
}

fn rise(steps: &[Step]) -> f64 {
    steps.iter().map(|step| step.bytes).sum()
}

fn wait(steps: &[Step]) -> f64 {
    steps.iter().map(|step| step.wait).sum()
}

fn pace(steps: &[Step]) -> f64 {
    rise(steps) / wait(steps)
}

/// How far each step takes the floor ahead of a straight line, as a share of the whole rise.
fn leads(steps: &[Step]) -> Vec<f64> {
    let (rise, wait) = (rise(steps), wait(steps));
    steps.iter().map(|step| step.bytes / rise - step.wait / wait).collect()
}

/// How far from a straight line chance alone takes steps as irregular as these. A trend or a jump does not add to it.
fn scatter(steps: &[Step]) -> f64 {
    let changes = leads(steps).windows(2).map(|pair| (pair[1] - pair[0]).abs()).collect();
    (median(changes) * (steps.len() as f64).sqrt()).min(MOST_SCATTER)
}

fn cut_into_pieces<'a>(steps: &'a [Step], pieces: &mut Vec<&'a [Step]>) {
    if steps.len() < FEWEST_IN_A_PIECE {
        return;
    }
    let mut lead = 0.0;
    let mut bend = 0.0;
    let mut corner = 0;
    for (position, gain) in leads(steps).into_iter().enumerate().take(steps.len() - 1) {
        lead += gain;
        if lead.abs() > bend {
            bend = lead.abs();
            corner = position + 1;
        }
    }
    if bend <= MOST_BEND + scatter(steps) {
        pieces.push(steps);
    } else {
        cut_into_pieces(&steps[..corner], pieces);
        cut_into_pieces(&steps[corner..], pieces);
    }
}

/// Two rises that lie far apart need not have one cause, like a model that loads and the last tooth of a saw.
fn cut_at_long_pauses(steps: &[Step], climbs: &mut Vec<Climb>) {
    let Some(climb) = Climb::of(steps) else { return };
    match steps.windows(2).position(|pair| 3 * (pair[1].at - pair[0].at) > climb.length()) {
        Some(before) => {
            cut_at_long_pauses(&steps[..=before], climbs);
            cut_at_long_pauses(&steps[before + 1..], climbs);
        }
        None => climbs.push(climb),
    }
}

/// The pace of the second half as a share of the mean pace, with what chance may have taken from it.
fn late_pace(steps: &[Step]) -> f64 {
    let mut time_left = wait(steps) / 2.0;
    let mut late_rise = 0.0;
    for step in steps.iter().rev() {
        late_rise += step.bytes * (time_left / step.wait).clamp(0.0, 1.0);
        time_left -= step.wait;
    }
    2.0 * late_rise / rise(steps) + scatter(steps)
}
