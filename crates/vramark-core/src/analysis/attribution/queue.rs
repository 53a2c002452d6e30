//! Keeps records in their order while a reading among them waits for the next process list.

use std::collections::VecDeque;

use super::level::Level;
use crate::recording::Record;

/// About so many small records may wait, which bounds the memory used.
const MAX_WEIGHT: usize = 30_000;

/// A record's place in the queue.
#[derive(Clone, Copy, Debug)]
pub struct Ticket(u64);

enum Answer {
    NotNeeded,
    Awaited,
    Given(Level),
}

#[derive(Default)]
pub struct Queue {
    records: VecDeque<(Record, Answer)>,
    /// How many records have left the queue.
    served: u64,
    weight: usize,
}

impl Queue {
    /// The ticket of the record that is pushed next.
    pub fn next_ticket(&self) -> Ticket {
        Ticket(self.served + self.records.len() as u64)
    }

    /// With `awaits_level`, this record and all after it wait until its ticket is resolved.
    pub fn push(&mut self, record: Record, awaits_level: bool) {
        self.weight += weight(&record);
        self.records.push_back((record, if awaits_level { Answer::Awaited } else { Answer::NotNeeded }));
    }

    pub fn resolve(&mut self, ticket: Ticket, level: Level) {
        self.records[(ticket.0 - self.served) as usize].1 = Answer::Given(level);
    }

    /// The oldest record with its level, unless it still waits.
    pub fn pop(&mut self) -> Option<(Record, Option<Level>)> {
        let level = match self.records.front()?.1 {
            Answer::Awaited => return None,
            Answer::NotNeeded => None,
            Answer::Given(level) => Some(level),
        };
        let (record, _) = self.records.pop_front()?;
        self.served += 1;
        self.weight -= weight(&record);
        Some((record, level))
    }

    pub fn is_full(&self) -> bool {
        self.weight > MAX_WEIGHT
    }
}

/// Roughly its size, in small records.
fn weight(record: &Record) -> usize {
    match record {
        Record::List(list) => 1 + list.entries.len() / 4,
        _ => 1,
    }
}
