//! Reads a result that `--json` or `to_dict()` gave.

use std::io::{BufReader, Read};

use serde::Deserialize;
use serde_json::{Deserializer, Value};

use super::nesting::NestingLimit;
use super::text::decoded;
use crate::doubt::BlindSpot;
use crate::recording::Hole;
use crate::summary::{SCHEMA, SIGN_OF_USE, Summary};

/// Enough for the ten million times of the longest benchmark.
const MAX_BYTES: u64 = 512 << 20;

#[derive(Debug, thiserror::Error)]
pub enum SavedError {
    #[error("its JSON is damaged or cut short ({0}); save the result again")]
    Json(serde_json::Error),
    #[error("it is larger than 512 MiB, which no result is")]
    TooLarge,
    #[error("its schema is {0}, and this vramark reads up to {SCHEMA}; upgrade vramark")]
    Newer(u64),
    #[error("it holds no measurement; give a recording, or the JSON of run, bench, watch or report")]
    NoMeasurement,
}

/// `length` is the source's, in bytes.
pub fn read(source: impl Read, length: u64) -> Result<Vec<Summary>, SavedError> {
    if length > MAX_BYTES {
        return Err(SavedError::TooLarge);
    }
    let mut value = parse(source).map_err(SavedError::Json)?;
    if let Some(schema) = value["schema"].as_u64()
        && schema > SCHEMA.into()
    {
        return Err(SavedError::Newer(schema));
    }
    let (results, shared) = match value.get_mut("results").map(Value::take) {
        Some(Value::Array(results)) => (results, blind_spots(&value)),
        _ => (vec![value], Vec::new()),
    };
    let is_measurement = |result: &Value| result.get("peak_bytes").is_some() && result.get("seconds").is_some();
    if results.is_empty() || !results.iter().all(is_measurement) {
        return Err(SavedError::NoMeasurement);
    }
    results.into_iter().map(|result| summary(result, &shared)).collect()
}

fn parse(source: impl Read) -> serde_json::Result<Value> {
    let mut parser = Deserializer::from_reader(BufReader::new(NestingLimit::new(decoded(source))));
    parser.disable_recursion_limit();
    let value = Value::deserialize(&mut parser)?;
    parser.end()?;
    Ok(value)
}

/// `shared` has the blind spots of all the results together.
fn summary(result: Value, shared: &[BlindSpot]) -> Result<Summary, SavedError> {
    let mut blind_spots = blind_spots(&result);
    blind_spots.extend_from_slice(shared);
    let lacks_phases = codes(&result).any(|code| matches!(code, "phases_lost" | "too_many_phases"));
    let saved: Summary = serde_json::from_value(result).map_err(SavedError::Json)?;
    if !saved.complete {
        blind_spots.push(BlindSpot::NotWhole);
    }
    // A result that somebody has trimmed may lack this key.
    let seen_on_gpu = saved.seen_on_gpu || saved.peak_bytes > Some(SIGN_OF_USE);
    Ok(Summary { blind_spots, lacks_phases, seen_on_gpu, ..saved })
}

/// JSON keeps a warning only as its code and its words. So a saved summary has no warnings, and gets its blind spots
/// back from their codes.
fn blind_spots(result: &Value) -> Vec<BlindSpot> {
    codes(result).filter_map(blind_spot).collect()
}

fn codes(result: &Value) -> impl Iterator<Item = &str> {
    result["warnings"].as_array().into_iter().flatten().filter_map(|warning| warning["code"].as_str())
}

/// A code does not say whether the lost reading was one of memory, so this errs on the side of doubt.
fn blind_spot(code: &str) -> Option<BlindSpot> {
    Some(match code {
        "spilled" => BlindSpot::Spilled,
        "may_have_spilled" => BlindSpot::MayHaveSpilled,
        "gpu_lost" | "driver_hung" | "driver_slow" | "driver_error" | "no_permission" | "unsupported" => {
            BlindSpot::GpuFailed { gpu: "a GPU".into() }
        }
        "no_driver" | "driver_not_loaded" | "driver_mismatch" | "no_gpus" => BlindSpot::DriverFailed,
        "missing_ranks" | "unreadable_file" => BlindSpot::RanksMissing,
        "limit_not_enforced" => BlindSpot::LimitNotEnforced,
        "left_running" => BlindSpot::LeftRunning,
        "sampling_gap" => BlindSpot::SamplingGap(None),
        "thinned_in_error" => BlindSpot::ThinnedInError,
        "skipped_rows" => BlindSpot::Hole(Hole::Unreadable),
        "unknown_values" => BlindSpot::Hole(Hole::NoFigure),
        "last_row_unsure" => BlindSpot::Hole(Hole::Unsure),
        _ => return None,
    })
}
