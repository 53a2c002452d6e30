//! Whether two benchmarks were given the same work.

use super::pairing::Pair;
use crate::Nanos;
use crate::recording::ModelInput;
use crate::summary::{Benchmark, Summary};
use crate::warning::{BenchWarning, Warning};
use crate::words::spell_value;

/// `whose` says which results these are, where there are several.
pub fn inputs_differ(results: Pair<&Summary>, whose: Option<String>) -> Option<Warning> {
    let differences =
        differences(Pair { before: results.before.benchmark.as_ref()?, after: results.after.benchmark.as_ref()? });
    (!differences.is_empty()).then_some(Warning::Bench(BenchWarning::InputsDiffer { whose, differences }))
}

/// Each difference, in words. Inputs that only one has, and the types of inputs, belong to a change of
/// the model, which is what is being compared.
fn differences(Pair { before, after }: Pair<&Benchmark>) -> Vec<String> {
    let mut found = Vec::new();
    let mut compare = |what: &str, before: String, after: String| {
        if before != after {
            found.push(format!("{what} ({before} against {after})"));
        }
    };
    if !before.lacks_parameters && !after.lacks_parameters {
        let only_after = after.parameters.keys().filter(|&name| !before.parameters.contains_key(name));
        for name in before.parameters.keys().chain(only_after) {
            compare(name, parameter(before, name), parameter(after, name));
        }
    }
    compare("the pause", pause(before), pause(after));
    for earlier in &before.inputs {
        let Some(later) = after.inputs.iter().find(|later| later.name == earlier.name) else { continue };
        compare(&earlier.name, describe(earlier), describe(later));
        if let (Some(one), Some(other)) = (earlier.checksum, later.checksum)
            && earlier.shape == later.shape
        {
            compare(&format!("the checksum of {}", earlier.name), one.to_string(), other.to_string());
        }
    }
    found
}

fn parameter(benchmark: &Benchmark, name: &str) -> String {
    benchmark.parameters.get(name).map_or("not given".into(), spell_value)
}

fn pause(benchmark: &Benchmark) -> String {
    benchmark.pause_seconds.map_or("none".into(), |seconds| Nanos::from_seconds(seconds).to_string())
}

fn describe(input: &ModelInput) -> String {
    let sizes: Vec<String> = input.shape.iter().map(u64::to_string).collect();
    format!("[{}] {}", sizes.join("x"), input.values)
}
