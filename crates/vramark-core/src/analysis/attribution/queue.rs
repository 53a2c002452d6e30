//! Keeps records in their order while a reading among them waits for the next process list.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::level::Level;
use crate::recording::Record;

/// A reading waits behind records of at most this weight, which bounds the memory used.
pub const LONGEST_WAIT: u64 = 50_000;

/// A record's place: the weight of all those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Ticket(u64);

impl Ticket {
    /// The last ticket that this one's record waits for.
    pub fn expiry(self) -> Self {
        Self(self.0.saturating_add(LONGEST_WAIT))
    }
}

#[derive(Clone)]
enum Answer {
    NotNeeded,
    Awaited,
    Given(Level),
}

#[derive(Clone)]
struct Queued {
    ticket: Ticket,
    record: Record,
    answer: Answer,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Queue {
    #[serde(skip)]
    records: VecDeque<Queued>,
    pub next_ticket: Ticket,
    /// New records only take a ticket.
    #[serde(skip)]
    is_closed: bool,
}

impl Queue {
    /// With `awaits_level`, this record and all after it wait until its ticket is resolved.
    pub fn push(&mut self, record: Record, awaits_level: bool) {
        let ticket = self.next_ticket;
        self.next_ticket = Ticket(ticket.0.saturating_add(record.weight()));
        let answer = if awaits_level { Answer::Awaited } else { Answer::NotNeeded };
        if !self.is_closed {
            self.records.push_back(Queued { ticket, record, answer });
        }
    }

    /// A record that has been split off needs no level.
    pub fn resolve(&mut self, ticket: Ticket, level: Level) {
        if let Ok(position) = self.records.binary_search_by_key(&ticket, |queued| queued.ticket) {
            self.records[position].answer = Answer::Given(level);
        }
    }

    /// The oldest record with its level, unless it still waits.
    pub fn pop(&mut self) -> Option<(Record, Option<Level>)> {
        let level = match self.records.front()?.answer {
            Answer::Awaited => return None,
            Answer::NotNeeded => None,
            Answer::Given(level) => Some(level),
        };
        Some((self.records.pop_front()?.record, level))
    }

    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    /// Moves all records into a queue that takes no more.
    pub fn split_off(&mut self) -> Self {
        Self { records: std::mem::take(&mut self.records), next_ticket: self.next_ticket, is_closed: true }
    }
}
