//! Made-up lives of a program's memory, with sizes and times drawn at random. Sizes are in MiB.

use fastrand::Rng;

pub const TICKS: usize = 600;

/// What a program does at each tick.
#[derive(Clone)]
pub struct Shape {
    pub seconds: f64,
    pub kept: Vec<f64>,
    pub is_working: Vec<bool>,
}

pub struct Family {
    pub name: &'static str,
    pub is_leak: bool,
    pub draw: fn(&mut Rng) -> Shape,
}

/// Between two bounds, evenly on a logarithmic scale.
pub fn spread(rng: &mut Rng, low: f64, high: f64) -> f64 {
    low * (high / low).powf(rng.f64())
}

fn between(rng: &mut Rng, low: f64, high: f64) -> f64 {
    low + (high - low) * rng.f64()
}

/// From 0 before `from` to 1 after `to`.
fn ramp(x: f64, from: f64, to: f64) -> f64 {
    ((x - from) / (to - from)).clamp(0.0, 1.0)
}

impl Shape {
    /// A program that loads its model in the first twentieth at most, and then works.
    fn loaded(rng: &mut Rng) -> Self {
        Self::loaded_for(spread(rng, 8.0, 86_400.0), rng)
    }

    fn loaded_for(seconds: f64, rng: &mut Rng) -> Self {
        let model = spread(rng, 800.0, 12_000.0);
        let loading = (model / spread(rng, 200.0, 5000.0) / seconds).min(0.05);
        let empty = Self { seconds, kept: vec![300.0; TICKS], is_working: vec![false; TICKS] };
        empty.plus(|x| model * ramp(x, 0.0, loading)).working(|x| x > loading)
    }

    /// `size` takes the share of the time that has passed.
    fn plus(mut self, mut size: impl FnMut(f64) -> f64) -> Self {
        for (tick, kept) in self.kept.iter_mut().enumerate() {
            *kept += size(tick as f64 / TICKS as f64);
        }
        self
    }

    fn working(self, when: impl Fn(f64) -> bool) -> Self {
        Self { is_working: (0..TICKS).map(|tick| when(tick as f64 / TICKS as f64)).collect(), ..self }
    }

    /// It keeps `pace` more at each tick of work, in blocks.
    fn leaking(self, rng: &mut Rng, mut pace: impl FnMut(f64) -> f64) -> Self {
        let mut so_far = 0.0;
        let mut totals = Vec::new();
        for (tick, &is_working) in self.is_working.iter().enumerate() {
            so_far += if is_working { pace(tick as f64 / TICKS as f64) } else { 0.0 };
            totals.push(so_far);
        }
        let size = spread(rng, 64.0, 3000.0);
        let blocks = spread(rng, 12.0, 300.0).round();
        let mut kept = totals.into_iter().map(|total| (total / so_far * blocks).floor() / blocks * size);
        self.plus(|_| kept.next().unwrap())
    }

    fn warming_up(self, rng: &mut Rng) -> Self {
        let size = spread(rng, 100.0, 4000.0);
        let time = spread(rng, 0.01, 0.4);
        self.plus(|x| size * (1.0 - (-x / time).exp()))
    }

    fn sawing(self, rng: &mut Rng, longest: f64) -> Self {
        let size = spread(rng, 100.0, 4000.0);
        let period = spread(rng, 0.01, longest);
        self.plus(|x| size * (x / period).fract())
    }

    /// A model of some size comes at a disk's pace, and takes a tenth to a half of the time.
    fn loading(rng: &mut Rng, from: f64, longest: f64) -> (Self, f64) {
        let model = spread(rng, 1000.0, 16_000.0);
        let share = between(rng, 0.05, longest);
        let seconds = model / spread(rng, 100.0, 3000.0) / share;
        let layers = spread(rng, 8.0, 100.0).round();
        let empty = Self { seconds, kept: vec![300.0; TICKS], is_working: vec![false; TICKS] };
        (empty.plus(|x| model * (ramp(x, from, from + share) * layers).floor() / layers), from + share)
    }
}

const fn leak(name: &'static str, draw: fn(&mut Rng) -> Shape) -> Family {
    Family { name, is_leak: true, draw }
}

const fn sound(name: &'static str, draw: fn(&mut Rng) -> Shape) -> Family {
    Family { name, is_leak: false, draw }
}

pub const FAMILIES: &[Family] = &[
    leak("steady to the end", |rng| Shape::loaded(rng).leaking(rng, |_| 1.0)),
    leak("then idle", |rng| {
        let end = between(rng, 0.3, 0.95);
        Shape::loaded(rng).working(|x| (0.05..end).contains(&x)).leaking(rng, |_| 1.0)
    }),
    leak("between idle stretches", |rng| {
        let from = between(rng, 0.15, 0.4);
        let to = from + between(rng, 0.25, 0.5);
        Shape::loaded(rng).working(|x| (from..to).contains(&x)).leaking(rng, |_| 1.0)
    }),
    leak("beginning late", |rng| {
        let from = between(rng, 0.3, 0.75);
        Shape::loaded(rng).leaking(rng, |x| f64::from(x > from))
    }),
    leak("for the first hours only", |rng| {
        let end = between(rng, 0.15, 0.3);
        Shape::loaded_for(spread(rng, 30_000.0, 86_400.0), rng).leaking(rng, |x| f64::from(x < end))
    }),
    leak("in bursts of traffic", |rng| {
        let period = between(rng, 0.15, 0.35);
        let duty = between(rng, 0.3, 0.6);
        Shape::loaded(rng).working(|x| x > 0.05 && (x / period).fract() < duty).leaking(rng, |_| 1.0)
    }),
    leak("with traffic that swells and ebbs", |rng| {
        let waves = between(rng, 1.0, 4.0);
        Shape::loaded(rng).leaking(rng, |x| 1.0 - 0.7 * (std::f64::consts::TAU * waves * x).cos())
    }),
    leak("at random calls", |rng| {
        let chance = spread(rng, 0.05, 0.5);
        let mut calls = rng.fork();
        Shape::loaded(rng).leaking(rng, |_| if calls.f64() < chance { between(&mut calls, 0.5, 1.5) } else { 0.0 })
    }),
    leak("under a sawtooth", |rng| Shape::loaded(rng).sawing(rng, 0.1).leaking(rng, |_| 1.0)),
    leak("after a warm-up", |rng| {
        let size = spread(rng, 100.0, 4000.0);
        let time = spread(rng, 0.005, 0.05);
        Shape::loaded(rng).plus(|x| size * (1.0 - (-x / time).exp())).leaking(rng, |_| 1.0)
    }),
    leak("with a jump on the way", |rng| {
        let at = between(rng, 0.2, 0.8);
        Shape::loaded(rng).plus(|x| 2000.0 * f64::from(x > at)).leaking(rng, |_| 1.0)
    }),
    sound("steady work", Shape::loaded),
    sound("loading, then work", |rng| {
        let (shape, loaded) = Shape::loading(rng, 0.02, 0.5);
        shape.working(|x| x > loaded)
    }),
    sound("loading, then idle", |rng| Shape::loading(rng, 0.02, 0.5).0),
    sound("a second model, later", |rng| {
        let (shape, loaded) = Shape::loading(rng, 0.4, 0.2);
        shape.plus(|_| 4000.0).working(|x| x < 0.4 || x > loaded)
    }),
    sound("a warm-up that slows", |rng| Shape::loaded(rng).warming_up(rng)),
    sound("a straight warm-up of up to 20 minutes", |rng| {
        let end = between(rng, 0.08, 0.3);
        Shape::loaded_for(spread(rng, 8.0, 4000.0), rng).leaking(rng, |x| f64::from(x < end))
    }),
    sound("a cache that follows the largest input", |rng| {
        let size = spread(rng, 200.0, 6000.0);
        let mut largest: f64 = 0.0;
        Shape::loaded(rng).plus(|_| {
            largest = largest.max(-(1.0 - rng.f64()).ln() * size / 7.0);
            largest
        })
    }),
    sound("a sawtooth", |rng| Shape::loaded(rng).sawing(rng, 0.6)),
    sound("an uneven sawtooth", |rng| {
        let pace = spread(rng, 2.0, 30.0);
        let usual = spread(rng, 10.0, 150.0);
        let (mut age, mut life) = (0.0, usual);
        Shape::loaded(rng).plus(|_| {
            age += 1.0;
            if age > life {
                (age, life) = (0.0, usual * between(rng, 0.4, 1.6));
            }
            age * pace
        })
    }),
    sound("a rise that is given back", |rng| {
        let end = between(rng, 0.4, 0.9);
        let size = spread(rng, 100.0, 4000.0);
        Shape::loaded(rng).plus(|x| if x < end { size * x } else { 0.0 })
    }),
    sound("a level that wanders", |rng| {
        let step = spread(rng, 5.0, 100.0);
        let mut level = 0.0;
        Shape::loaded(rng).plus(|_| {
            level = 0.97 * level + step * between(rng, -1.0, 1.0);
            (level + 8.0 * step).max(0.0)
        })
    }),
    sound("a few stages", |rng| {
        let stages: Vec<(f64, f64)> = (0..rng.usize(2..7)).map(|_| (rng.f64(), spread(rng, 50.0, 2000.0))).collect();
        Shape::loaded(rng).plus(|x| stages.iter().filter(|(at, _)| x > *at).map(|(_, size)| size).sum())
    }),
];
