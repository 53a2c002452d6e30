//! Reads a result that `--json` or `to_dict()` gave.

use std::io::{BufReader, Read};

use serde::Deserialize;
use serde_json::{Deserializer, Value};

use super::nesting::NestingLimit;
use super::text::decoded;
use crate::Bytes;
use crate::doubt::BlindSpot;
use crate::summary::{ParameterSearch, SCHEMA, SIGN_OF_USE, Summary, inputs_from_note};
use crate::warning::Warning;

/// Enough for the ten million times of the longest benchmark.
const MAX_BYTES: u64 = 512 << 20;

#[derive(Debug, thiserror::Error)]
pub enum SavedError {
    #[error("its JSON is damaged or cut short ({0}); save the result again")]
    Json(serde_json::Error),
    #[error("a benchmark in it has a key of the wrong kind; save the result again")]
    DamagedBenchmark,
    #[error("it is larger than 512 MiB, which no result is")]
    TooLarge,
    #[error("its schema is {0}, and this vramark reads up to {SCHEMA}; upgrade vramark")]
    Newer(u64),
    #[error("it holds no measurement; give a recording, or the JSON of run, bench, estimate, watch or report")]
    NoMeasurement,
}

pub struct Saved {
    pub summaries: Vec<Summary>,
    /// They are under `results`, as those of benchmarks and jobs are.
    pub is_list: bool,
    /// Those that concern the results together.
    pub warnings: Vec<Warning>,
    /// An estimate with `--param` has one.
    pub search: Option<ParameterSearch>,
}

/// `length` is the source's, in bytes.
pub fn read(source: impl Read, length: u64) -> Result<Saved, SavedError> {
    if length > MAX_BYTES {
        return Err(SavedError::TooLarge);
    }
    let mut value = parse(source).map_err(SavedError::Json)?;
    if let Some(schema) = value["schema"].as_u64()
        && schema > SCHEMA.into()
    {
        return Err(SavedError::Newer(schema));
    }
    let Some(Value::Array(results)) = value.get_mut("results").map(Value::take) else {
        let search = ParameterSearch::deserialize(&value).ok();
        return Ok(Saved { summaries: vec![summary(value, &[])?], is_list: false, warnings: Vec::new(), search });
    };
    if results.is_empty() {
        return Err(SavedError::NoMeasurement);
    }
    let shared = Option::<Vec<Warning>>::deserialize(&value["warnings"]).map_err(SavedError::Json)?.unwrap_or_default();
    let mut summaries = Vec::new();
    for (position, result) in results.into_iter().enumerate() {
        let file = value["files"][position].as_str().map(String::from);
        summaries.push(Summary { file, ..summary(result, &shared)? });
    }
    Ok(Saved { summaries, is_list: true, warnings: shared, search: None })
}

fn parse(source: impl Read) -> serde_json::Result<Value> {
    let mut parser = Deserializer::from_reader(BufReader::new(NestingLimit::new(decoded(source))));
    parser.disable_recursion_limit();
    let value = Value::deserialize(&mut parser)?;
    parser.end()?;
    Ok(value)
}

/// Restores what JSON leaves out. `shared` has the warnings of all the results together.
fn summary(result: Value, shared: &[Warning]) -> Result<Summary, SavedError> {
    if result.get("peak_bytes").is_none() || result.get("seconds").is_none() {
        return Err(SavedError::NoMeasurement);
    }
    let is_benchmark = result.get("runs").is_some();
    let lacks_parameters = result.get("parameters").is_none();
    let mut saved: Summary = serde_json::from_value(result).map_err(SavedError::Json)?;
    if is_benchmark {
        saved.benchmark.as_mut().ok_or(SavedError::DamagedBenchmark)?.lacks_parameters = lacks_parameters;
    }
    for warning in saved.warnings.iter().chain(shared) {
        if let Warning::Saved(warning) = warning {
            saved.blind_spots.extend(warning.blind_spot());
        }
    }
    if !saved.complete {
        saved.blind_spots.push(BlindSpot::NotWhole);
    }
    saved.lacks_phases =
        saved.warnings.iter().any(|warning| matches!(warning.code(), "phases_lost" | "too_many_phases"));
    // A result that somebody has trimmed may lack this key.
    saved.seen_on_gpu |= saved.peak_bytes > Some(SIGN_OF_USE);
    migrate(&mut saved);
    Ok(saved)
}

/// Fills in the keys that the first release did not write, as far as its own keys tell.
fn migrate(saved: &mut Summary) {
    for leak in saved.gpus.iter_mut().filter_map(|gpu| gpu.leak.as_mut()) {
        if leak.growth_bytes == Bytes::ZERO {
            leak.growth_bytes = Bytes((leak.bytes_per_second * leak.over_seconds).round() as u64);
        }
    }
    if let Some(benchmark) = &mut saved.benchmark
        && benchmark.inputs.is_empty()
    {
        benchmark.inputs = benchmark.notes.iter().find_map(|note| inputs_from_note(note)).unwrap_or_default();
    }
}
