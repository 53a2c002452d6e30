//! Which records are old enough to give way to a checkpoint.

use std::collections::HashSet;

use crate::Nanos;
use crate::analysis::attribution::{LONGEST_WAIT, Scan, awaits_departures};
use crate::recording::{Kind, Record};

/// A member's end, or what a new PID could be, is recorded within this time.
const SETTLING: Nanos = Nanos::secs(2);

/// How many of the first `records` can be analysed now. `scan` has seen them all.
pub fn ready_to_thin(records: &[Record], scan: &Scan, kind: Kind) -> usize {
    let is_stop = |record: &Record| matches!(record, Record::Stop(_));
    let measured = &records[..records.iter().position(is_stop).unwrap_or(records.len())];
    if scan.ended {
        return measured.len();
    }
    // However fast records come, only so many are kept.
    let overdue = past_waiting(measured);
    // A member has just ended, and which PID leaves with it is about to show.
    let is_evidence_due = scan.stop.is_some() || awaits_departures(scan, kind, scan.end_time());
    if is_evidence_due {
        return overdue;
    }
    let is_young = |record: &Record| record.time() > Some(scan.stop_time() - SETTLING);
    let settled = &measured[..measured.iter().position(is_young).unwrap_or(measured.len())];
    first_unlisted_reading(settled).max(overdue)
}

/// The position of the first reading that no list of its GPU follows, or else the end.
fn first_unlisted_reading(records: &[Record]) -> usize {
    let mut first = records.len();
    let mut listed = HashSet::new();
    for (position, record) in records.iter().enumerate().rev() {
        match record {
            Record::List(list) => _ = listed.insert(list.gpu),
            Record::Card { gpu, .. } if !listed.contains(gpu) => first = position,
            _ => {}
        }
    }
    first
}

/// How many records have so many after them that they would wait for no further list.
fn past_waiting(records: &[Record]) -> usize {
    let mut weight = 0;
    for (position, record) in records.iter().enumerate().rev() {
        if weight > LONGEST_WAIT {
            return position + 1;
        }
        weight += record.weight();
    }
    0
}
