//! A leak is a steady rise of the floor that was never given back. `docs/findings.md` has the rules in words.
//!
//! `floor` and `climb` find such rises in any row of readings. `by_phase` judges those in the starts of a phase, and
//! `over_time` those in a timeline, with the help of `life` and `work`. `start_up` rules out more on the host.

mod by_phase;
mod climb;
mod floor;
mod life;
mod over_time;
mod start_up;
mod work;

pub use self::life::End;
use self::life::{Course, Memory};
use self::work::Work;
use crate::analysis::metrics::{Host, Phases, Series, Spans, StartSeries, Timeline};
use crate::finding::Leak;
use crate::summary::{Gpu, Method};
use crate::{Bytes, Nanos};

/// The least growth that is a leak. A phase's starts are better evidence than a timeline, and the host's heap is noisy.
const LEAST_ON_GPU: Bytes = Bytes::mib(16);
const LEAST_BY_PHASE: Bytes = Bytes::mib(4);
const LEAST_ON_HOST: Bytes = Bytes::mib(32);
/// A phase that is called so seldom, and has one of these words in its name, is meant to take memory.
const MOST_PREPARING_CALLS: usize = 3;
const PREPARING: [&str; 9] = ["load", "loading", "warm", "warmup", "init", "initialize", "setup", "build", "compile"];

/// What is known of the measurement around the memory that is looked at.
pub struct Surroundings<'a> {
    /// A block's own name.
    pub name: Option<&'a str>,
    pub length: Nanos,
    pub end: End,
    pub phases: &'a Phases,
    pub spans: &'a Spans,
    /// Those of the phases that were read on this memory.
    pub series: Vec<&'a StartSeries>,
}

pub fn on_gpu(gpu: &Gpu, timeline: &Timeline, limit: Option<Bytes>, surroundings: &Surroundings) -> Option<Leak> {
    let (series, memory) = match gpu.method? {
        Method::DeviceDelta => (&timeline.card, Memory::Card),
        Method::Device => (&timeline.held, Memory::Card),
        _ => (&timeline.held, Memory::Program),
    };
    let leak = clearest(find(series, memory, Some(&timeline.busy), gpu.capacity(), surroundings))?;

    // The card is full when the next peak no longer fits.
    let lately = leak.moment(0.9);
    let room = |size: Option<Bytes>, series: &Series| Some(size? - Bytes(series.highest_since(lately)?));
    let room = [room(gpu.capacity(), &timeline.card), room(limit, &timeline.held)].into_iter().flatten().min();
    Some(Leak { full_in_seconds: room.map(|room| room.0 as f64 / leak.bytes_per_second), ..leak })
}

pub fn on_host(host: &Host, surroundings: &Surroundings) -> Option<Leak> {
    let mut leaks = find(&host.series, Memory::Host, None, None, surroundings);
    leaks.retain(|leak| !start_up::explains(leak, host));
    clearest(leaks)
}

fn find(
    series: &Series,
    memory: Memory,
    busy: Option<&Series>,
    capacity: Option<Bytes>,
    surroundings: &Surroundings,
) -> Vec<Leak> {
    let (least, least_by_phase) =
        if memory == Memory::Host { (LEAST_ON_HOST, LEAST_ON_HOST) } else { (LEAST_ON_GPU, LEAST_BY_PHASE) };
    // Each block is analysed as it ends, and a running one whenever it is read, so the usual case must be quick.
    let may_climb = series.steps() >= climb::FEWEST_STEPS && series.spread() >= least.0;
    let starts_may_climb = surroundings.series.iter().any(|series| by_phase::may_climb(series, least_by_phase));
    if !starts_may_climb && (!may_climb || surroundings.name.is_some_and(is_preparing)) {
        return Vec::new();
    }
    let course = Course::new(series, surroundings.length, memory, surroundings.end);
    let work = Work { course: &course, busy, calls: surroundings.spans };
    let mut leaks = over_time::find(work, least, capacity);
    leaks.retain(|leak| !surroundings.series.iter().any(|starts| by_phase::is_cache(leak, starts)));
    leaks.extend(
        surroundings
            .series
            .iter()
            .filter_map(|starts| by_phase::find(starts, surroundings.phases, work, least_by_phase)),
    );
    leaks.retain(|leak| !came_while_preparing(leak, surroundings.spans));
    leaks
}

/// Several may show the same leak. The phase that is called most often shows it best.
fn clearest(mut leaks: Vec<Leak>) -> Option<Leak> {
    let largest = leaks.iter().map(|leak| leak.growth_bytes).max()?;
    leaks.retain(|leak| leak.growth_bytes >= largest.times(0.5));
    leaks.into_iter().max_by_key(|leak| (leak.phase.as_ref().map(|phase| phase.calls), leak.growth_bytes))
}

/// A load test is not.
fn is_preparing(name: &str) -> bool {
    let name = name.to_lowercase();
    let mut words = name.split(|c: char| !c.is_alphabetic());
    !words.clone().any(|word| word == "test") && words.any(|word| PREPARING.contains(&word))
}

fn came_while_preparing(leak: &Leak, spans: &Spans) -> bool {
    let (from, to) = (leak.moment(0.0), leak.moment(1.0));
    let meanwhile = spans.iter().filter(|span| span.from < to && from < span.to);
    let preparing: Vec<_> = meanwhile.filter(|span| span.name.as_deref().is_some_and(is_preparing)).collect();
    let time: Nanos = preparing.iter().map(|span| span.to.min(to) - span.from.max(from)).sum();
    preparing.len() <= MOST_PREPARING_CALLS && time.seconds() >= 0.8 * leak.over_seconds
}
