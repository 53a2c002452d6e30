//! What a benchmark adds to the report of its run.

use crate::report::model::{Fact, Group};
use crate::report::table::or_dash;
use crate::summary::{Benchmark, Latency};
use crate::units::three_digits;
use crate::words::{known, plural};
use crate::{Bytes, Nanos};

pub fn latency(bench: &Benchmark) -> Group {
    let runs = bench.runs as u64;
    let mut facts = Vec::new();
    if let Some(latency) = bench.latency_seconds {
        let stddev = or_dash(latency.stddev.map(time));
        let calls = format!("± {stddev}, of {} after {} to warm up", plural(bench.runs, "call", "calls"), bench.warmup);
        facts.push(Fact::new("mean", time(latency.mean)).note(calls));
        facts.push(Fact::new("median", time(latency.median)).note(spread(latency, runs)));
    }
    if let Some(first) = bench.first_item_seconds {
        facts.push(Fact::new("1st item", time(first.median)).note(spread(first, runs)));
    }
    if let (Some(next), Some(items)) = (bench.next_item_seconds, bench.streamed_items) {
        facts.push(Fact::new("next item", time(next.median)).note(spread(next, items.saturating_sub(runs))));
    }
    facts.extend(rate(bench));
    if let Some(pause) = bench.pause_seconds {
        facts.push(Fact::new("pause", time(pause)).note("before each call, and not timed"));
    }
    facts.push(Fact::new("first", or_dash(bench.first_seconds.map(time))));
    if let Some(load) = bench.load_seconds {
        facts.push(Fact::new("load", time(load)).minor());
    }
    if let Some(device) = &bench.device {
        facts.push(Fact::new("device", device).note(format!("batch {}", bench.batch)).minor());
    }
    if let Some(error) = error_in_words(bench) {
        facts.push(Fact::new("failed", error));
    }
    if let Some(steady) = bench.steady_peak_bytes.filter(|&steady| steady > Bytes::ZERO) {
        let mut note = format!("once warm; {} in the first call", known(bench.first_peak_bytes));
        if let Some(growth @ 1..) = bench.growth_per_call_bytes {
            note += &format!("; {} more with each", Bytes(growth as u64));
        }
        facts.push(Fact::new("memory", steady).note(note));
    }
    Group { title: Some("Latency".into()), facts, ..Group::default() }
}

fn spread(latency: Latency, count: u64) -> String {
    let range = format!("from {} to {}", time(latency.min), time(latency.max));
    match (latency.p90_of(count), latency.p99_of(count)) {
        (Some(p90), Some(p99)) => format!("p90 {}, p99 {}; {range}", time(p90), time(p99)),
        (Some(p90), None) => format!("p90 {}; {range}", time(p90)),
        (None, _) => range,
    }
}

fn rate(bench: &Benchmark) -> Option<Fact> {
    let (calls, items) = (three_digits(bench.per_second?), three_digits(bench.items_per_second?));
    if bench.unit.is_some() || bench.streamed_items.is_some() {
        return Some(Fact::new("rate", items).note(format!("{}, in {calls} calls a second", bench.rate_unit())));
    }
    let unit = if bench.batch == 1 { "calls a second".into() } else { format!("calls, {items} items a second") };
    Some(Fact::new("rate", calls).note(unit))
}

pub fn time(seconds: f64) -> Nanos {
    Nanos::from_seconds(seconds)
}

pub fn error_in_words(bench: &Benchmark) -> Option<String> {
    bench.error.as_ref().map(|error| error.code.to_string().replace('_', " "))
}
